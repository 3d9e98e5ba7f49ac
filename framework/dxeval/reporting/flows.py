"""Flow diagrams, as STARD and CONSORT ask for them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from attrs import frozen

from dxeval.reporting.sections import Chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GREY = "0.45"
#: In lines of text: a box's border, and the arrow between two.
_BORDER, _ARROW = 1.0, 1.4


@frozen(eq=False)
class Box:
    """Some lines of text, and the boxes that follow from it."""

    text: str
    below: Sequence[Box] = ()

    @property
    def columns(self) -> int:
        return sum(box.columns for box in self.below) or 1


def flow_diagram(name: str, caption: str, first: Box) -> Chart:
    placed = list(_placed(first, 0, 0, None))
    lines = np.zeros(1 + max(level for _, level, _, _ in placed))
    for box, level, _, _ in placed:
        lines[level] = max(lines[level], box.text.count("\n") + 1 + _BORDER)
    tops = np.cumsum(lines + _ARROW) - lines - _ARROW
    width = min(0.92, 0.36 * first.columns)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.set(xlim=(0, first.columns), ylim=(tops[-1] + lines[-1], 0))
        axes.set_axis_off()
        for box, level, centre, above in placed:
            top, height = tops[level], lines[level]
            axes.bar(
                centre, height, width, top, facecolor="0.96", edgecolor=_GREY, linewidth=0.8, clip_on=False
            )
            axes.text(
                centre, top + height / 2, box.text, ha="center", va="center", fontsize=8, in_layout=False
            )
            if above is not None:
                arrow = {"arrowstyle": "-|>", "color": _GREY, "shrinkA": 0, "shrinkB": 0}
                axes.annotate("", (centre, top), (above, top - _ARROW), arrowprops=arrow)

    return Chart(name, caption, draw, (6.5, 0.2 + 0.17 * (tops[-1] + lines[-1])))


def _placed(
    box: Box, level: int, left: int, above: float | None
) -> Iterator[tuple[Box, int, float, float | None]]:
    """Each box, with its level, its centre and that of the box above it."""
    centre = left + box.columns / 2
    yield box, level, centre, above
    for each in box.below:
        yield from _placed(each, level + 1, left, centre)
        left += each.columns
