"""The forest plot."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from attrs import frozen

from dxeval.arrays import Array
from dxeval.reporting.frames import GUIDE, legend_below, letter_width, panels, short, wrapped
from dxeval.reporting.numbers import Unit, format_intervals
from dxeval.reporting.options import report_options
from dxeval.reporting.sections import Chart
from dxeval.reporting.style import series_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: In inches: the page, and a letter of a text column.
_PAGE, _LETTER = 6.5, 0.052
#: The most of a figure's width that text may take, and the most letters in a column of it.
_TEXT_SHARE, _LONGEST = 0.47, 30
# A marker on the edge is drawn whole, and takes no room in the layout.
_MARKER: dict[str, Any] = {"linestyle": "none", "clip_on": False, "in_layout": False}


@frozen(eq=False)
class ForestPanel:
    """One panel of a forest plot.

    Parameters
    ----------
    rows
        `label`, `estimate`, `lower` and `upper`. With `series`, each has its own style and is in the legend.
        A row that is `pooled` is drawn as a diamond.
    axis
        What the values are.
    null
        The value that means no effect.
    log
        Whether the scale is logarithmic. An arrow then marks a limit of 0 or infinity.
    unit
        As for `format_column`. The axis follows it.
    """

    rows: pd.DataFrame
    axis: str
    null: float | None = None
    log: bool = False
    limits: tuple[float, float] | None = None
    title: str = ""
    unit: Unit = "plain"


def forest(
    name: str,
    caption: str,
    shown: Sequence[ForestPanel],
    across: int = 1,
    columns: Mapping[str, Sequence[str]] | None = None,
) -> Chart:
    """Panels side by side share their rows. One that stands alone has its numbers beside it.

    `columns` are text, by heading, to stand in place of the labels of one row of panels.
    """
    strips = [shown[start : start + across] for start in range(0, len(shown), across)]
    labels = [
        list(dict.fromkeys(label for panel in strip for label in panel.rows["label"])) for strip in strips
    ]
    series = list(dict.fromkeys(each for panel in shown for each in panel.rows.get("series", ())))
    lines = max(wrapped(label, 32).count("\n") + 1 for strip in labels for label in strip)
    marks = max(panel.rows["label"].value_counts().max() for panel in shown if len(panel.rows))
    step = max(0.12 + 0.15 * lines, 0.12 + 0.12 * marks)
    widths = {name: _width(name, cells) for name, cells in (columns or {}).items()}
    if columns:
        step = max(0.15 if len(labels[0]) > 12 else 0.22, 0.12 * marks)

    def draw(figure: Figure) -> None:
        if columns:
            drawn = _beside_text(figure, columns, widths, shown)
        else:
            heights = [2 + len(strip) for strip in labels]
            drawn = panels(
                figure, len(shown), across, sharey="row", height_ratios=heights, gridspec_kw={"wspace": 0.08}
            )
        for position, (axes, panel) in enumerate(zip(drawn, shown, strict=True)):
            own = labels[position // across]
            _draw_panel(axes, panel, own, series)
            if not columns:
                axes.set_yticks(range(len(own)), [wrapped(label, 32) for label in own])
                axes.set_ylim(len(own) - 0.4, -0.6)
                axes.tick_params(axis="y", length=0, pad=8)
            if across == 1 and marks == 1 and not columns:
                _numbers_beside(axes, panel)
        if len(series) > 1 and marks > 1:
            legend_below(
                figure, {each: series_style(series.index(each)) | {"linestyle": "none"} for each in series}
            )

    inches = _LETTER * sum(widths.values())
    # Past a landscape page, the text would shrink too far.
    width = max(_PAGE, min(inches / _TEXT_SHARE, 10), inches + 3)
    return Chart(name, caption, draw, (width, sum(0.85 + step * len(strip) for strip in labels)))


def _width(heading: str, cells: Sequence[str]) -> float:
    """In letters, with a gap. Headings are bold, and may have two lines."""
    tops = (1.15 * sum(map(letter_width, line)) for line in heading.split("\n"))
    return 1.5 + max(*tops, min(max(sum(map(letter_width, cell)) for cell in cells), _LONGEST))


def _draw_panel(axes: Axes, panel: ForestPanel, labels: list[str], series: list[str]) -> None:
    rows = panel.rows
    values = np.array([rows[name] for name in ("estimate", "lower", "upper")], dtype=float)
    axes.set(xlabel=panel.axis, title=panel.title)
    if panel.log:
        _log_axis(axes, values.ravel())
    else:
        axes.locator_params(axis="x", nbins=5 if panel.limits else 4, steps=[1, 2, 5, 10])
    if panel.unit != "plain" and report_options().in_percent:
        axes.xaxis.set_major_formatter(lambda value, _: f"{round(100 * value, 8):g}".replace("-", "−"))
        axes.set_xlabel(f"{panel.axis} ({'%' if panel.unit == 'share' else 'percentage points'})")
    if panel.limits:
        axes.set_xlim(panel.limits)
    if panel.null is not None:
        axes.axvline(panel.null, **GUIDE)
    left, right = axes.get_xlim() if panel.log or panel.limits else (-np.inf, np.inf)
    marks = np.vstack([values, _places(list(rows["label"]), labels)])
    pooled = np.asarray(rows.get("pooled", np.zeros(len(rows)))) == 1
    names = np.asarray(rows.get("series", [""] * len(rows)), dtype=object)
    for estimate, lower, upper, place in marks[:, pooled].T:
        axes.fill(
            [lower, estimate, upper, estimate], place + np.array([0, -0.38, 0, 0.38]), color="0.15", lw=0
        )
    for name in dict.fromkeys(names[~pooled]):
        style = series_style(series.index(name) if name in series else 0) | _MARKER
        estimate, lower, upper, place = marks[:, ~pooled & (names == name)]
        axes.hlines(
            place, lower.clip(left, right), upper.clip(left, right), color=style["color"], linewidth=1.1
        )
        inside = (left <= estimate) & (estimate <= right)
        axes.plot(estimate[inside], place[inside], **style, markersize=3.5 if len(labels) > 8 else 4.5)
        for edge, beyond, marker in ((left, lower < left, "<"), (right, upper > right, ">")):
            if beyond.any():
                arrow: dict[str, Any] = style | {"marker": marker}
                axes.plot(np.full(beyond.sum(), edge), place[beyond], **arrow)
    if np.isnan(values[:2]).all():
        box = {"facecolor": "white", "edgecolor": "none"}
        axes.text(0.5, 0.5, "Not estimable", ha="center", va="center", transform=axes.transAxes, bbox=box)


def _places(marked: list[str], labels: list[str]) -> list[float]:
    """The height of each mark. Those that share a row are spread over it."""
    row, sharing, seen = {label: row for row, label in enumerate(labels)}, Counter(marked), Counter[str]()
    places = []
    for label in marked:
        places.append(row[label] + 0.6 * ((seen[label] + 0.5) / sharing[label] - 0.5))
        seen[label] += 1
    return places


def _log_axis(axes: Axes, values: Array) -> None:
    """It takes in 1 and every finite value, with the finest round ticks for which there is room."""
    logs = np.log10([1, *values[np.isfinite(values) & (values > 0)]])
    margin = (0.3 if np.isinf(values).any() or (values == 0).any() else 0.1) * max(np.ptp(logs), 0.5)
    low, high = 10 ** (logs.min() - margin), 10 ** (logs.max() + margin)
    for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = [
            tick for power in range(-12, 13) for step in steps if low <= (tick := step * 10.0**power) <= high
        ]
        if len(ticks) <= 5:
            break
    ticks = ticks[:: len(ticks) // 6 + 1]
    axes.set(xscale="log", xlim=(low, high))
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()


def _numbers_beside(axes: Axes, panel: ForestPanel) -> None:
    from matplotlib.transforms import offset_copy

    edge = offset_copy(axes.get_yaxis_transform(), axes.get_figure(root=True), x=4, units="points")
    for row, text in enumerate(format_intervals(panel.rows, panel.unit)):
        axes.text(1, row, text.removesuffix(" points"), va="center_baseline", transform=edge)


def _beside_text(
    figure: Figure,
    columns: Mapping[str, Sequence[str]],
    widths: Mapping[str, float],
    shown: Sequence[ForestPanel],
) -> list[Axes]:
    """Draws the text columns, and gives the panels to their right."""
    letters = sum(widths.values()) + 1
    inches = _LETTER * letters
    table, *drawn = figure.subplots(
        1,
        1 + len(shown),
        width_ratios=[inches, *[(figure.get_figwidth() - inches - 0.4) / len(shown)] * len(shown)],
        sharey=True,
    )
    text: dict[str, Any] = {"transform": table.get_yaxis_transform(), "fontsize": 6.5, "in_layout": False}
    pooled = set(np.flatnonzero(shown[0].rows.get("pooled", [])))
    for position, (end, (heading, cells)) in enumerate(
        zip(accumulate(widths.values()), columns.items(), strict=True)
    ):
        x, side = (end / letters, "right") if position else (0, "left")
        table.text(x, -0.6, heading, ha=side, va="bottom", fontweight="bold", **text)
        for row, cell in enumerate(cells):
            weight = "bold" if row in pooled and not position else "normal"
            table.text(x, row, short(cell, _LONGEST), ha=side, va="center", fontweight=weight, **text)
    table.set(ylim=(len(cells) - 0.4, -1.7), yticks=[])
    table.set_axis_off()
    for axes in drawn:
        axes.spines["left"].set_visible(False)
        axes.tick_params(labelsize=7)
    return drawn
