"""Values that were not measured: those that are missing, and those beyond an assay's limit."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from dxeval import Array, Caution, InputError, Table, counted
from dxeval_markers.marker import Marker

#: The share of one group that may be lost without a caution.
_TOLERATED = 0.1
_WHOM = {1: "with the disease", 0: "without the disease"}


def lacking(marker: Marker, table: Table) -> Array:
    if marker.model:
        return np.any([table.missing(name) for name in marker.columns], axis=0)
    unusable = ~np.isfinite(marker.values(table))
    if unusable.any():
        blank = np.any([table.missing(name) for name in marker.columns], axis=0)
        table.refuse(unusable & ~blank, marker.columns[0], f"{marker.title} has no finite value here.")
    return unusable


def losses(table: Table, disease: str, reasons: Sequence[str]) -> Iterator[Caution]:
    """If many of one group were left out for these reasons."""
    if not (lines := [table.omitted[reason] for reason in reasons if reason in table.omitted]):
        return
    lost = table.whole.keep(np.isin(table.whole.lines, np.concatenate(lines)), "").binary(disease)
    for status, whom in _WHOM.items():
        count, kept = (lost == status).sum(), (table.unsplit.binary(disease) == status).sum()
        if count > _TOLERATED * (count + kept):
            yield Caution(
                "missing_markers",
                f"{count:,} of the {count + kept:,} patients {whom} were left out for lack of a marker. "
                "The results may be biased if they differ from the rest.",
            )


def kept_gaps(markers: Sequence[Marker], score: Array, disease: Array) -> Iterator[Caution]:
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


def assay_limits(marker: Marker, table: Table) -> Iterator[str]:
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
