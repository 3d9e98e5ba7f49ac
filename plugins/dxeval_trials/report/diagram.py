"""The flow diagram."""

from typing import TYPE_CHECKING

import numpy as np

from dxeval_trials.equations.regressors import Columns
from dxeval_trials.report.flow import arms_of, steps_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GREY = "0.45"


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
