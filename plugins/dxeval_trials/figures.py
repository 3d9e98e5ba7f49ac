"""The report's figures."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxeval import format_estimate, series_style
from dxeval_trials.flow import arms_of, steps_of
from dxeval_trials.regressors import Columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GREY = "0.45"


def _forest(axes: Axes, rows: pd.DataFrame, null: float) -> None:
    """One line for each row, which has a `label`, a `series`, and an estimate with its interval."""
    for position, row in enumerate(rows.to_dict("records")):
        style = series_style(row["series"])
        axes.plot([row["lower"], row["upper"]], [position] * 2, color=style["color"])
        axes.plot(row["estimate"], position, color=style["color"], marker=style["marker"])
    axes.axvline(null, color=_GREY, linewidth=0.8, zorder=0)
    axes.set_yticks(range(len(rows)), [textwrap.fill(label, 34) for label in rows["label"]])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.grid(visible=False, axis="y")
    axes.locator_params(axis="x", nbins=5)
    numbers = [
        "not estimated" if np.isnan(estimate) else format_estimate(estimate, lower, upper)
        for estimate, lower, upper in rows[["estimate", "lower", "upper"]].to_numpy()
    ]
    beside = axes.secondary_yaxis("right")
    beside.set_ticks(range(len(rows)), numbers)
    beside.spines["right"].set_visible(False)
    for side in (axes, beside):
        side.tick_params(axis="y", length=0)


def draw_forests(figure: Figure, panels: Mapping[str, tuple[pd.DataFrame, float]]) -> None:
    """A panel for each axis label, with its rows and the value that means no effect."""
    for axes, (label, (rows, null)) in zip(
        figure.subplots(len(panels), squeeze=False)[:, 0], panels.items(), strict=True
    ):
        _forest(axes, rows, null)
        axes.set_xlabel(label)


def draw_flow(figure: Figure, columns: Columns) -> None:
    axes = figure.subplots()
    axes.set(xlim=(0, 1), ylim=(1, 0))
    axes.set_axis_off()
    arms = arms_of(columns)
    boxes = [
        [f"{arm.name}\n{arm.inside.sum():,} patients"]
        + ["\n".join(f"{name}: {count:,}" for name, count in step.items()) for step in steps_of(columns, arm)]
        for arm in arms
    ]
    # Heights in lines of text, with room for a border and an arrow.
    heights = np.array([1, *(text.count("\n") + 1 for text in boxes[0])]) + 1.0
    gap = 1.3
    tops = np.cumsum(heights + gap) - heights - gap
    tops, heights = np.array([tops, heights]) / (tops[-1] + heights[-1])
    width = min(0.94 / len(arms), 0.42)

    def box(centre: float, level: int, text: str, above: float | None) -> None:
        top, height = tops[level], heights[level]
        axes.bar(centre, height, width, top, facecolor="0.96", edgecolor=_GREY, linewidth=0.8, clip_on=False)
        axes.text(centre, top + height / 2, text, ha="center", va="center", fontsize=8)
        if above is not None:
            arrow = {"arrowstyle": "-|>", "color": _GREY, "shrinkA": 0, "shrinkB": 0}
            axes.annotate("", (centre, top), (above, tops[level - 1] + heights[level - 1]), arrowprops=arrow)

    start = "Randomised" if arms[0].test is not None else "Had both tests"
    box(0.5, 0, f"{start}: {len(columns['outcome']):,}", None)
    for position, texts in enumerate(boxes):
        centre = (position + 0.5) / len(arms)
        for level, text in enumerate(texts, 1):
            box(centre, level, text, 0.5 if level == 1 else centre)
