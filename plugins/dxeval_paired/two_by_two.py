"""The design `two_by_two`, and its scenario."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from attrs import evolve, field, frozen

from dxeval import (
    CELL_COLUMNS,
    FILL_IN,
    Array,
    Column,
    Design,
    Draft,
    Explained,
    Fit,
    FitError,
    InputError,
    Parameter,
    Survey,
    Table,
    Target,
    listed,
    validators,
)
from dxeval.counting import INDETERMINATE, NEGATIVE, POSITIVE, Cells
from dxeval_paired.textbook import textbook_size
from dxeval_paired.words import CASE_CONTROL, UNREAD, vocabulary

_RESULTS = np.array([POSITIVE, NEGATIVE, INDETERMINATE])
#: Shaped (status, result).
_COUNTS = (("tp", "fn", "indeterminate_diseased"), ("fp", "tn", "indeterminate_healthy"))
_MOST_PATIENTS = 10**10


@frozen(kw_only=True)
class TwoByTwoScenario:
    """One test in one population.

    Parameters
    ----------
    n
        Patients.
    prevalence
        The chance of disease. In a case–control study, exactly this share of the sample has it.
    sensitivity, specificity
        Among results that can be read.
    indeterminate
        The chance that a result cannot be read.
    lesions
        The mean number for each patient, all with the disease or all without. Everyone has at least one.
    correlation
        Between the results of one patient's lesions.
    """

    array_fields: ClassVar[tuple[str, ...]] = ("prevalence", "sensitivity", "specificity")

    n: int = field(validator=validators.between(1, 10**9))
    prevalence: float = field(validator=validators.inside(0, 1))
    sensitivity: float = field(validator=validators.between(0, 1))
    specificity: float = field(validator=validators.between(0, 1))
    indeterminate: float = field(default=0.0, validator=validators.between(0, 0.99))
    lesions: float = field(default=1.0, validator=validators.between(1, 100))
    correlation: float = field(default=0.0, validator=validators.between(0, 0.99))

    def __attrs_post_init__(self) -> None:
        if self.lesions > 1 and self.n > 100_000:
            raise InputError("With several lesions a patient, n can be at most 100,000.")


@frozen(kw_only=True)
class TwoByTwo(Design):
    """One binary test against a reference standard, as four counts.

    Parameters
    ----------
    case_control
        Patients were chosen by their disease status. Predictive values and accuracy then need a prevalence.
    cluster
        The column that names patients, if each row counts the lesions of one.
    add_rows
        Add several rows into one table. They must be different patients of one study.
    """

    name = "two_by_two"
    gives_way = True
    scenario_type: ClassVar[Any] = TwoByTwoScenario
    default_estimands = (
        *("sensitivity", "specificity", "ppv", "npv", "accuracy"),
        *("lr_positive", "lr_negative", "diagnostic_odds_ratio", "prevalence"),
    )

    case_control: bool = False
    cluster: str | None = None
    add_rows: bool = False

    def columns(self) -> Sequence[Column]:
        unread = [
            Column(
                f"indeterminate_{status}",
                tuple(f"{word} {whom}" for word in UNREAD for whom in (status, other)),
                required=False,
                doc=f"Results that could not be read, in patients {other}.",
                additive=True,
            )
            for status, other in (("diseased", "with disease"), ("healthy", "without disease"))
        ]
        cells = [evolve(column, required=False) for column in CELL_COLUMNS]
        return [*cells, *unread, *([Column(self.cluster, doc="The patient.")] if self.cluster else [])]

    @classmethod
    def draft(cls, survey: Survey) -> Draft:
        missing = [column.name for column in CELL_COLUMNS if not survey.find(column.name, *column.synonyms)]
        hints = [
            "If patients were chosen by their disease status, make the design {type: two_by_two, "
            "case_control: true}"
        ]
        table = survey.table
        if not missing or len(table) == 1:
            return Draft(evidence=5 * (not missing and len(table) == 1), missing=missing, hints=hints)
        # Nothing says whether a cross-table's rows are the test's results or the reference standard's.
        is_crossed = len(table) <= 3 and 2 <= sum(map(table.looks_numeric, table.names)) <= 3
        question = "Type the counts: true positives, false positives, false negatives and true negatives."
        counts = Explained(dict.fromkeys(("TP", "FP", "FN", "TN"), FILL_IN), question)
        return Draft(evidence=4 * is_crossed, arguments={"data": counts}, hints=hints)

    def default_estimators(self, source: Any) -> Sequence[str]:
        return ["proportions"]

    def arrange(self, table: Table) -> Table:
        if missing := [column.name.upper() for column in CELL_COLUMNS if not table.has(column.name)]:
            raise InputError(
                f"There is no count {listed(missing)}. Give the table as one row under the headers TP, FP, "
                "FN and TN, or in the spec: `data: {TP: ..., FP: ..., FN: ..., TN: ...}`. For rows of "
                "patients, use the design paired_tests."
            )
        return table

    def units(self, data: xr.Dataset) -> Collection[str]:
        """Two tables with the same totals may well be two tests on the same patients."""
        diseased, healthy = Cells.of(data).counts[0].sum(axis=1)
        return [
            f"their totals ({diseased:,.0f} with the disease, {healthy:,.0f} without), as if they were the "
            "same patients"
        ]

    def read(self, table: Table) -> xr.Dataset:
        if len(table) > 1 and not (self.cluster or self.add_rows):
            raise InputError(
                f"There are {len(table):,} rows, and a two-by-two table is one. To compare them, name the "
                "column that tells them apart with `by`. For studies, use the design meta_analysis. For "
                "patients' lesions, give the design `cluster`. For parts of one study, give it `add_rows: "
                "true`."
            )
        self._refuse_unplaced(table)
        counts = np.array([[_counts(table, name) for name in names] for names in _COUNTS])
        if not counts.any():
            raise FitError("Every count is 0.")
        notes = [CASE_CONTROL] if self.case_control else []
        if not self.cluster:
            return _cells(counts.sum(axis=-1)[None, :, None]).dataset().assign_attrs(notes=notes)
        patient, names = pd.factorize(table.text(self.cluster))
        table.refuse((names == "")[patient], self.cluster, "The patient is missing.")
        by_patient = np.zeros((len(names), 2, 3))
        np.add.at(by_patient, patient, counts.transpose(2, 0, 1))
        return _cells(by_patient.swapaxes(0, 1)[None], clustered=True).dataset().assign_attrs(notes=notes)

    def _refuse_unplaced(self, table: Table) -> None:
        for name in table.unused:
            if any(word in name.casefold() for word in UNREAD):
                raise InputError(
                    f"The column {name!r} seems to count results that could not be read. Split it by disease "
                    "status, as indeterminate_diseased and indeterminate_healthy, or remove it."
                )

    def tally(self, data: xr.Dataset) -> Mapping[str, Array]:
        return Cells.of(data).tally()

    vocabulary = staticmethod(vocabulary)

    def truth(self, scenario: TwoByTwoScenario, needs: Collection[str]) -> Fit:
        read, values = 1 - scenario.indeterminate, {"prevalence": scenario.prevalence}
        for name in ("sensitivity", "specificity"):
            rate = getattr(scenario, name)
            values |= {
                name: rate,
                f"{name}_worst_case": read * rate,
                f"{name}_best_case": 1 - read * (1 - rate),
            }
        values |= dict.fromkeys(("yield", "yield_diseased", "yield_healthy"), read)
        columns = zip(values, np.broadcast_arrays(*map(np.atleast_1d, values.values())), strict=True)
        return Fit({name: Parameter(value, scale="logit", listed=False) for name, value in columns})

    def textbook_size(
        self, scenario: TwoByTwoScenario, target: Target, level: float
    ) -> tuple[str, float] | None:
        if scenario.lesions > 1 or scenario.indeterminate:
            return None
        rates = {"sensitivity": scenario.sensitivity, "specificity": scenario.specificity}
        return textbook_size(target, level, scenario.prevalence, rates)

    def simulate(self, scenario: TwoByTwoScenario, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        n = scenario.n
        right = np.stack(np.broadcast_arrays(scenario.sensitivity, scenario.specificity), axis=-1)[..., None]
        cases = (
            np.round(n * scenario.prevalence).astype(int)
            if self.case_control
            else rng.binomial(n, scenario.prevalence, replicates)
        )
        cases = np.broadcast_to(cases, replicates)
        if clustered := scenario.lesions > 1:
            diseased = np.arange(n) < cases[:, None]
            lesions = 1 + rng.poisson(scenario.lesions - 1, diseased.shape)
            tested = np.stack([diseased, ~diseased], axis=1) * lesions[:, None]
            if scenario.correlation:
                weight = 1 / scenario.correlation - 1
                right = rng.beta(weight * right + 1e-12, weight * (1 - right) + 1e-12, tested.shape)
        else:
            tested = np.stack([cases, n - cases], axis=1)[..., None]
        unread = rng.binomial(tested, scenario.indeterminate)
        hits = rng.binomial(tested - unread, right)
        positive = np.where([[True], [False]], hits, tested - unread - hits)
        return _cells(np.stack([positive, tested - unread - positive, unread], axis=-1), clustered).dataset()

    def block_size(self, scenario: TwoByTwoScenario) -> int:
        return 5000 if scenario.lesions == 1 else int(np.clip(50_000 // scenario.n, 1, 1000))


def _counts(table: Table, name: str) -> Array:
    if not table.has(name):
        return np.zeros(len(table))
    counts = table.counts(name)
    table.refuse(np.isnan(counts), name, "This count is missing. If there were none, write 0.")
    table.refuse(counts > _MOST_PATIENTS, name, "This is too many patients to be a count.")
    return np.nan_to_num(counts)


def _cells(counts: Array, clustered: bool = False) -> Cells:
    """From counts shaped (replicate, status, patient, result)."""
    patients = counts.shape[2]
    cluster = np.arange(patients).repeat(len(_RESULTS)) if clustered else None
    return Cells(counts.reshape(len(counts), 2, -1), np.tile(_RESULTS, patients)[:, None], cluster)
