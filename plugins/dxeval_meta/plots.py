"""Figures and figure parts that every meta-analysis shares."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

import numpy as np
import xarray as xr

from dxeval import Analysis, Array, Chart, series_style, unpack_covariates
from dxeval.stats import clopper_pearson
from dxeval_meta.studies import CELLS, binomial, observed, sizes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ROWS_A_PAGE = 55
_LONGEST_LABEL = 26
_MOST_SUBGROUPS = 6


def roc_axes(axes: Axes) -> None:
    """Label ROC space, and draw the diagonal of a useless test."""
    axes.plot([0, 1], [0, 1], color="0.85", linewidth=0.8, zorder=0)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel="1 − specificity", ylabel="Sensitivity")
    axes.set_box_aspect(1)


def proc_axes(axes: Axes) -> None:
    """Label PROC space. Its limits follow what is drawn, since 1 − NPV is often small."""
    axes.set(xlabel="1 − NPV", ylabel="PPV")


def roc_studies(axes: Axes, data: xr.Dataset, series: int = 0, **options: Any) -> None:
    """Draw the studies in ROC space. The options are those of `scatter_studies`."""
    scatter_studies(
        axes, 1 - observed(data, "specificity"), observed(data, "sensitivity"), data, series, **options
    )


def proc_studies(axes: Axes, data: xr.Dataset, series: int = 0, **options: Any) -> None:
    """Draw the studies in PROC space, each at its own prevalence."""
    scatter_studies(axes, 1 - observed(data, "npv"), observed(data, "ppv"), data, series, **options)


def scatter_studies(
    axes: Axes,
    x: Array,
    y: Array,
    data: xr.Dataset,
    series: int,
    rows: Array | None = None,
    largest: float | None = None,
    label: str | None = None,
    color: str | None = None,
) -> None:
    """Draw the studies, or those that `rows` picks, with areas that grow to the `largest` sample's."""
    patients, style = sizes(data)[0], series_style(series)
    chosen = slice(None) if rows is None else rows
    axes.scatter(
        x[0, chosen],
        y[0, chosen],
        s=8 + 160 * patients[chosen] / (largest or patients.max()),
        marker=style["marker"],
        facecolors="none",
        edgecolors=color or style["color"],
        linewidths=0.7,
        alpha=0.75,
        label=label,
    )


def short(label: object, width: int = _LONGEST_LABEL) -> str:
    """A label on one line, cut in the middle so that a year or a suffix survives."""
    text = " ".join(str(label).split())
    # Capitals and other scripts take more room than the average letter.
    room = [
        2 if east_asian_width(letter) in "WF" else 1.3 if letter.isupper() or not letter.isascii() else 1
        for letter in text
    ]
    if sum(room) <= width:
        return text
    kept = np.searchsorted(np.cumsum(room), width - 1.5 - sum(room[-5:]), side="right")
    return f"{text[:kept]}…{text[-5:]}"


def pages(count: int) -> list[Array]:
    """Row numbers, split evenly so that each part fits a printed page."""
    return np.array_split(np.arange(count), -(-count // _ROWS_A_PAGE))


def text_column(axes: Axes, x: float, heading: str, cells: Sequence[str], align: str = "right") -> None:
    """A column of text beside rows at y = 0, 1, ..., with `x` as a share of the axes' width."""
    place: dict[str, Any] = {
        "transform": axes.get_yaxis_transform(),
        "ha": align,
        "va": "center",
        "fontsize": 7,
    }
    axes.text(x, -1.1, heading, fontweight="bold", in_layout=False, **place)
    for row, cell in enumerate(cells):
        axes.text(x, row, cell, in_layout=False, **place)


def forest_charts(analysis: Analysis) -> list[Chart]:
    """The coupled forest plot of each group, a page at a time."""
    charts: list[Chart] = []
    for group, data in _subgroups(analysis):
        parts = pages(data.sizes["study"])
        for number, rows in enumerate(parts, start=1):
            which = (f" for {group}" if group else "") + (
                f", part {number} of {len(parts)}" if len(parts) > 1 else ""
            )
            charts.append(
                Chart(
                    f"forest_{len(charts) + 1}" if charts else "forest",
                    f"Each study's sensitivity and specificity{which}, "
                    f"with exact {analysis.level * 100:g}% intervals.",
                    partial(_draw_forest, data=data.isel(study=rows), level=analysis.level),
                    (6.5, 0.7 + 0.15 * len(rows)),
                )
            )
    return charts


def _subgroups(analysis: Analysis) -> Iterator[tuple[str, xr.Dataset]]:
    """Each group's studies, split further by a covariate of a few categories, such as the test."""
    for group, data in zip(analysis.groups, analysis.data, strict=True):
        texts = [values[0] for values in unpack_covariates(data).values() if values.dtype.kind in "OUT"]
        levels = next((v for v in texts if len(set(v)) <= _MOST_SUBGROUPS), np.full(data.sizes["study"], ""))
        for level in sorted(set(levels)):
            yield ", ".join(filter(None, (group, level))), data.isel(study=levels == level)


def _draw_forest(figure: Figure, data: xr.Dataset, level: float) -> None:
    table, *panels = figure.subplots(1, 3, width_ratios=[4.6, 1, 1], sharey=True)
    rows = np.arange(data.sizes["study"])
    table.set(ylim=(len(rows) - 0.4, -1.7), yticks=[])
    table.set_axis_off()
    counts = [
        " / ".join(f"{n:.0f}" for n in study)
        for study in zip(*(data[c].values[0] for c in CELLS), strict=True)
    ]
    counts = [cell if len(cell) < 24 else cell.replace(" ", "") for cell in counts]
    labels = [
        short(label, max(12, 41 - len(beside)))
        for label, beside in zip(data["study_label"].values, counts, strict=True)
    ]
    text_column(table, 0, "Study", labels, "left")
    text_column(table, 0.55, "TP / FP / FN / TN", counts)
    for panel, rate, x in zip(panels, ("sensitivity", "specificity"), (0.79, 1.01), strict=True):
        successes, trials = binomial(data, rate)
        estimate, (lower, upper) = observed(data, rate)[0], clopper_pearson(successes[0], trials[0], level)
        cells = [
            "–" if np.isnan(value) else f"{value:.2f} ({low:.2f}–{high:.2f})"
            for value, low, high in zip(estimate, lower, upper, strict=True)
        ]
        text_column(table, x, rate.capitalize(), cells)
        color = series_style(0)["color"]
        panel.hlines(rows, lower, upper, color=color, linewidth=0.9)
        panel.plot(estimate, rows, "s", color=color, markersize=3)
        panel.set(xlim=(-0.05, 1.05))
        panel.set_xticks([0, 0.5, 1], ["0", "0.5", "1"], fontsize=7)
        panel.set_xlabel(rate.capitalize(), fontsize=8)
        panel.spines["left"].set_visible(False)


def legend_below(figure: Figure) -> None:
    """One legend under all panels, with each label once."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        columns = int(np.clip(95 // (max(map(len, entries)) + 8), 1, 5))
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False)
