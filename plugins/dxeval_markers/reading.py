"""From a table to the data of `markers`, with notes on values that are missing or beyond an assay's limit."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from dxeval import Array, Caution, FitError, Formula, InputError, Table, counted, repeated_patients
from dxeval_markers.marker import Marker

if TYPE_CHECKING:
    from dxeval_markers.design import Markers

MOST_PATIENTS = 5_000_000
#: The share of one group that may be lost without a caution.
_TOLERATED = 0.1
_WHOM = {1: "with the disease", 0: "without the disease"}


def select(design: Markers, table: Table) -> Table:
    if not design.markers:
        raise InputError("Name the columns to evaluate, with `markers` under the design.")
    if any(design.disease in marker.columns for marker in design.measured):
        raise InputError(f"The column {design.disease!r} is the reference standard, so no marker may use it.")
    if design.incomplete == "keep":
        return table.keep(
            ~np.all([_lacking(marker, table) for marker in design.measured], axis=0),
            "every marker is missing",
        )
    for marker in design.measured:
        table = table.keep(~_lacking(marker, table), f"{marker.title} is missing")
    return table


def read(design: Markers, table: Table) -> xr.Dataset:
    markers, disease, rows = design.measured, table.binary(design.disease), _rows(design, table)
    for status, whom in ((1, "has"), (0, "is without")):
        if not (disease[rows] == status).any():
            raise FitError(f"By {table.header(design.disease)!r}, no patient {whom} the disease.")
    notes: list[Any] = [
        f"Low values of {each.title} were declared risky." for each in markers if each.sign < 0
    ]
    cluster = None
    if design.cluster:
        cluster, names = pd.factorize(table.text(design.cluster))
        table.refuse((names == "")[cluster], design.cluster, "The patient is missing.")
    elif not design.count:
        advice = "If the rows are a patient's samples, name the patient's column with `cluster`. "
        notes += repeated_patients(table, design.independent, design.id, advice)
    score = np.stack(
        [np.zeros(len(table)) if each.model else each.sign * each.values(table) for each in markers]
    )
    notes += dict.fromkeys(note for each in markers for note in _assay_limits(each, table))
    notes += _losses(design, table)
    notes += _kept_gaps(markers, score[:, rows], disease[rows])
    columns = {
        name: table.values(name, categories=True)[None, rows]
        for each in markers
        if each.model
        for name in each.columns
    }
    data = dataset(score[None, :, rows], disease[None, rows], markers, columns)
    data = data if cluster is None else data.assign(cluster=("patient", cluster[rows]))
    return data.assign_attrs(notes=notes)


def _rows(design: Markers, table: Table) -> Array | slice:
    """The table's row for each patient."""
    if not design.count:
        return slice(None)
    counts = table.counts(design.count)
    table.refuse(np.isnan(counts), design.count, "The number of patients is missing.")
    if np.nansum(counts) > MOST_PATIENTS:
        raise InputError(f"There are {np.nansum(counts):,.0f} patients, and the limit is {MOST_PATIENTS:,}.")
    return np.arange(len(table)).repeat(np.nan_to_num(counts).astype(int))


def dataset(
    score: Array, disease: Array, markers: Sequence[Marker], columns: Mapping[str, Array]
) -> xr.Dataset:
    """A model has no score yet, but its `terms`."""
    variables: dict[str, Any] = {
        "score": (("replicate", "marker", "patient"), score),
        "disease": (("replicate", "patient"), disease),
        "marker_label": ("marker", np.array([marker.title for marker in markers], dtype=object)),
    }
    for position, marker in enumerate(markers):
        if marker.model:
            rows = ({name: values[at] for name, values in columns.items()} for at in range(len(score)))
            terms = np.stack([Formula(marker.model).terms(own).matrix.T for own in rows])
            variables[f"terms_{position}"] = (("replicate", f"term_{position}", "patient"), terms)
    return xr.Dataset(variables)


def _lacking(marker: Marker, table: Table) -> Array:
    if marker.model:
        return np.any([table.missing(name) for name in marker.columns], axis=0)
    unusable = ~np.isfinite(marker.values(table))
    if unusable.any():
        blank = np.any([table.missing(name) for name in marker.columns], axis=0)
        table.refuse(unusable & ~blank, marker.columns[0], f"{marker.title} has no finite value here.")
    return unusable


def _losses(design: Markers, table: Table) -> Iterator[Caution]:
    """If many of one group were left out for lack of a marker."""
    reasons = [f"{marker.title} is missing" for marker in design.measured]
    if not (lines := [table.omitted[reason] for reason in reasons if reason in table.omitted]):
        return

    def patients(rows: Table, status: int) -> int:
        among = rows.binary(design.disease) == status
        return int(np.nansum(among * rows.counts(design.count) if design.count else among))

    lost = table.whole.keep(np.isin(table.whole.lines, np.concatenate(lines)), "")
    for status, whom in _WHOM.items():
        count, kept = patients(lost, status), patients(table.unsplit, status)
        if count > _TOLERATED * (count + kept):
            yield Caution(
                "missing_markers",
                f"{count:,} of the {count + kept:,} patients {whom} were left out for lack of a marker. "
                "The results may be biased if they differ from the rest.",
            )


def _kept_gaps(markers: Sequence[Marker], score: Array, disease: Array) -> Iterator[Caution]:
    for marker, own in zip(markers, np.isnan(score), strict=True):
        if own.any():
            ill, well = ((disease[own] == status).sum() for status in _WHOM)
            yield Caution(
                "different_patients",
                f"{marker.title} is missing for {counted(int(ill), 'patient')} with the disease and "
                f"{well:,} without, so its results are for other patients than the rest. Differences of "
                "areas and heights mix the two sets; those at a threshold use patients who have both "
                "markers.",
                rows={"marker": [marker.title]},
            )


def _assay_limits(marker: Marker, table: Table) -> Iterator[str]:
    """A value coded from `<0.3` could lie anywhere below that, so no cut may fall there."""
    cuts = [*marker.bands, *([] if marker.cut is None else [marker.cut])]
    for name in marker.columns:
        for text, value in (table.coding(name) or {}).items():
            if value is None or not (found := re.fullmatch(r"([<≤>≥])=?\s*(\d*[.,]?\d+)", text.strip())):
                continue
            side, limit = 1 if found[1] in "<≤" else -1, float(found[2].replace(",", "."))
            if marker.column and (beyond := [cut for cut in cuts if side * cut < side * limit]):
                raise InputError(
                    f"{marker.title} has the value {text!r}, which may lie on either side of the cut "
                    f"{beyond[0]:g}. Keep cuts within the assay's range."
                )
            yield f"In {table.header(name)!r}, {text!r} was taken as {value:g}."
