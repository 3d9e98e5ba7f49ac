"""Each row's results, status and stratum, counted by cell."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from dxeval import Array, Caution, FitError, InputError, Table, repeated_patients
from dxeval.counting import Cells
from dxeval_paired.counts import UNVERIFIED, dataset
from dxeval_paired.reading import unlisted
from dxeval_paired.reading.results import columns_of, results_of
from dxeval_paired.words import CASE_CONTROL

if TYPE_CHECKING:
    from dxeval_paired.design import PairedTests

MAX_STRATA = 200


def select(design: PairedTests, table: Table) -> Table:
    if not design.tests:
        raise InputError("paired_tests needs `tests`: the columns that hold the tests' results.")
    if design.incomplete == "refuse":
        return table
    gaps = [np.isnan(results_of(table, test, design.indeterminate)) for test in design.tests]
    lacking = np.any(gaps + [table.text(name) == "" for name in design.strata], axis=0)
    reason = f"a test result{' or stratum' if design.strata else ''} is missing"
    if design.count:
        reason += f": {_counts(design, table)[lacking].sum():,.0f} patients"
    return table.keep(~lacking, reason)


def read(design: PairedTests, table: Table) -> xr.Dataset:
    patients, status = _counts(design, table), status_of(design, table)
    stratum, strata = _strata(design, table)
    results = [results_of(table, test, design.indeterminate) for test in design.tests]
    cell, base = stratum, 3 if design.has_cells else 2
    for test, result in zip(design.tests, results, strict=True):
        table.refuse(np.isnan(result), columns_of(table, test)[0], _lacking("test result"))
        cell *= base
        cell += result == 1 if base == 2 else np.nan_to_num(result).astype(int)
    if design.disease and not patients @ (status != UNVERIFIED):
        raise FitError("No patient was verified, so accuracy cannot be judged.")
    notes = _screen(design, table, patients, status, cell)
    if design.has_cells:
        data = _cells(design, table, patients, status, np.nan_to_num(results).astype(int))
    else:
        cells = len(strata) * 2 ** len(design.tests)
        counts = np.bincount(status * cells + cell, patients, minlength=3 * cells).astype(np.int64)
        data = dataset(counts.reshape(1, 3, len(strata), -1), design.tests, strata)
    return data.assign_attrs(notes=notes, left_out={} if design.count else table.left_out)


def _screen(
    design: PairedTests, table: Table, patients: Array, status: Array, cell: Array
) -> list[str | Caution]:
    """Refuses a table that is not what the design says, and gives the notes on one that may be."""
    listed = {column.name for column in design.columns()} | {table.header(design.id or "")}
    others, verified = [name for name in table.names if name not in listed], status != UNVERIFIED
    notes: list[str | Caution] = [CASE_CONTROL] if design.case_control else []
    if not design.count:
        unlisted.refuse_counts(table, others, 3 * cell + status, len(design.tests))
    if not design.count and not design.cluster:
        advice = "If the rows are a patient's lesions, name the patient's column with `cluster`. "
        notes += repeated_patients(table, design.independent, design.id, advice)
    if not design.disease:
        return notes
    if not verified.all():
        notes += unlisted.screen_predictors(table, others, cell, verified, patients)
    elif not _verified_column(design, table):
        unlisted.refuse_hidden_verification(table, others, cell, status == 0, patients)
    return [_assumption(design, patients.sum(), patients @ verified), *notes]


def _cells(design: PairedTests, table: Table, patients: Array, status: Array, results: Array) -> xr.Dataset:
    if not design.disease:
        raise InputError("`cluster` and `indeterminate` need a reference standard.")
    table.refuse(
        (status == UNVERIFIED) & (patients > 0),
        design.disease,
        "With `cluster` or `indeterminate`, every row needs the reference standard's result.",
    )
    patient = None
    if design.cluster:
        patient, names = pd.factorize(table.text(design.cluster))
        table.refuse((names == "")[patient], design.cluster, "The patient is missing.")
    cells = Cells.count(results[None], status[None] == 0, patients, patient)
    return cells.dataset(test_label=("test", np.array(design.tests)))


def _counts(design: PairedTests, table: Table) -> Array:
    if not design.count:
        return np.ones(len(table))
    patients = table.counts(design.count)
    table.refuse(np.isnan(patients), design.count, "The number of patients is missing.")
    table.refuse(patients > 1e10, design.count, "This is too many patients to be a count.")
    return np.nan_to_num(patients)


def _verified_column(design: PairedTests, table: Table) -> str | None:
    if design.verified or "verified" in map(unlisted.plain, design.named):
        return design.verified
    return "verified" if table.has("verified") else None


def status_of(design: PairedTests, table: Table) -> Array:
    """Each row's position in STATUSES."""
    if design.disease is None:
        return np.full(len(table), UNVERIFIED)
    disease = table.binary(design.disease)
    unverified = np.isnan(disease)
    if column := _verified_column(design, table):
        verified = table.binary(column)
        table.refuse(np.isnan(verified) & ~unverified, column, "Say whether this patient was verified.")
        table.refuse((verified == 1) & unverified, design.disease, "A verified patient needs a result.")
        table.refuse(
            (verified == 0) & (disease == 1), design.disease, "This patient is diseased, yet not verified."
        )
        unverified = verified != 1
    return np.where(unverified, UNVERIFIED, disease == 0)


def _strata(design: PairedTests, table: Table) -> tuple[Array, list[str]]:
    """Each row's stratum, and the strata's labels."""
    stratum, labels = np.zeros(len(table), dtype=int), [""]
    for name in design.strata:
        codes, levels = pd.factorize(table.categories(name), sort=True)
        table.refuse((levels == "")[codes], name, _lacking("stratum"))
        stratum, seen = pd.factorize(stratum * len(levels) + codes, sort=True)
        if len(seen) > MAX_STRATA:
            raise InputError(
                f"With {name!r} there are {len(seen):,} strata, and the limit is {MAX_STRATA}. "
                "Group its values into a few categories."
            )
        labels = [
            f"{labels[before]}, {name} = {levels[level]}".removeprefix(", ")
            for before, level in zip(*np.divmod(seen, len(levels)), strict=True)
        ]
    return stratum, labels


def _assumption(design: PairedTests, patients: float, verified: float) -> str:
    if verified == patients:
        return (
            f"All {patients:,.0f} {'lesions' if design.cluster else 'patients'} were verified. This "
            "assumes that no patient was left out of the data for lacking the reference standard."
        )
    return (
        f"{verified:,.0f} of {patients:,.0f} patients were verified. Unless an `unverified_odds_ratio` "
        f"is given, verification is assumed to depend only on {', '.join([*design.tests, *design.strata])}, "
        "and not otherwise on the disease."
    )


def _lacking(what: str) -> str:
    return (
        f"The {what} is missing. Fill it in, or set `incomplete: leave_out` to go on without such patients."
    )
