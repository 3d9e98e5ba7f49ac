"""What the report shows of any study of binary tests: the cross-table, and the flow of patients."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from dxeval import Analysis, Array, Listing, Section, counted
from dxeval.counting import INDETERMINATE, NEGATIVE, POSITIVE
from dxeval.reporting import Box, Citation, flow_diagram, format_label, wrapped
from dxeval_paired.counts import Counts, cells_of

_RESULTS = {POSITIVE: "Positive", NEGATIVE: "Negative", INDETERMINATE: "Indeterminate"}
_STATUSES = ("With disease", "Without disease", "Not verified")
_MOST_DIAGRAMS = 3
STARD = Citation(
    "Bossuyt PM, Reitsma JB, Bruns DE, Gatsonis CA",
    2015,
    "STARD 2015: an updated list of essential items for reporting diagnostic accuracy studies. BMJ "
    "351:h5527.",
)


def section(analysis: Analysis) -> Section:
    first = analysis.data[0]
    tests = list(map(format_label, first["test_label"].values.tolist())) if "test_label" in first else [""]
    crossed = [_crossed(data) for data in analysis.data]
    whole, unit = np.sum(crossed, axis=0), "lesion" if "cell_cluster" in first else "patient"
    pooled = " All groups are shown together." if len(crossed) > 1 else ""
    left_out = first.attrs.get("left_out", {})
    diagrams = [
        flow_diagram(
            f"flow_{number}" if number > 1 else "flow",
            f"The flow of {unit}s{test and f' through {test}'}, as STARD asks ({STARD}).{pooled}",
            _flow(test, counts, unit, left_out),
        )
        for number, (test, counts) in enumerate(zip(tests[:_MOST_DIAGRAMS], whole, strict=False), 1)
    ]
    table = _cross_table(analysis.groups, tests, crossed, unit)
    return Section(tables=[table], figures=diagrams, references=[STARD], closing=True)


def _crossed(data: xr.Dataset) -> Array:
    """Counts shaped (test, result, status)."""
    cells = cells_of(data)
    unverified = Counts.of(data).unverified if "unverified" in data else np.zeros_like(cells.counts[:, 0])
    counts = np.concatenate([cells.counts[0], unverified])
    return np.stack([counts @ (cells.results == result) for result in _RESULTS]).transpose(2, 0, 1)


def _cross_table(groups: Sequence[str], tests: Sequence[str], crossed: Sequence[Array], unit: str) -> Listing:
    statuses = _STATUSES[: 3 if np.sum(crossed, axis=0)[..., 2].any() else 2]
    rows = []
    for group, own in zip(groups, crossed, strict=True):
        for test, counts in zip(tests, own, strict=True):
            lines = dict(zip(_RESULTS.values(), counts, strict=True)) | {"Total": counts.sum(axis=0)}
            for result, line in lines.items():
                if result != _RESULTS[INDETERMINATE] or line.any():
                    naming = ({"Group": format_label(group)} if group else {}) | (
                        {"Test": test} if test else {}
                    )
                    cells = {name: f"{count:,.0f}" for name, count in zip(statuses, line, strict=False)}
                    rows.append(naming | {"Result": result} | cells | {"Total": f"{line.sum():,.0f}"})
    return Listing(
        f"{unit.capitalize()}s by result and reference standard", pd.DataFrame(rows), name="cross_table"
    )


def _flow(test: str, counts: Array, unit: str, left_out: dict[str, int]) -> Box:
    statuses = _STATUSES[: 3 if counts[:, 2].any() else 2]
    results = [
        Box(
            f"{result}\nn = {line.sum():,.0f}",
            [Box("\n".join(f"{name}: {count:,.0f}" for name, count in zip(statuses, line, strict=False)))],
        )
        for result, line in zip(_RESULTS.values(), counts, strict=True)
        if result != _RESULTS[INDETERMINATE] or line.any()
    ]
    tested = Box(f"{wrapped(test or 'Index test', 24)}\n{counted(counts.sum(), unit)}", results)
    if not left_out:
        return tested
    reasons = [wrapped(f"{reason}: {count:,}", 26) for reason, count in left_out.items()]
    excluded = Box("\n".join([f"Left out: {sum(left_out.values()):,}", *reasons]))
    return Box(f"In the data\n{counted(counts.sum() + sum(left_out.values()), unit)}", [tested, excluded])
