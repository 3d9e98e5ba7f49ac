"""Parts that figures share: panels, the frame of ROC space, labels and the legend."""

import math
import re
import textwrap
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: The look of a line that is only there to compare with.
GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.7, "zorder": 0}
#: The size of a point's label, as shares of a full-page ROC plot.
_LETTER, _LINE = 0.014, 0.028
#: What matplotlib calls an artist that was given no label.
_UNLABELLED = re.compile(r"|_(child|container)\d+|_nolegend_")


def panels(figure: Figure, count: int, across: int = 2, **options: Any) -> list[Axes]:
    """A grid with no spare panel. The options are those of `Figure.subplots`."""
    grid = figure.subplots(math.ceil(count / across), min(count, across), squeeze=False, **options).ravel()
    for spare in grid[count:]:
        spare.remove()
    return list(grid[:count])


def panels_size(count: int, across: int = 2, square: bool = False) -> tuple[float, float]:
    """With `square`, panels of ROC space fill the page's width."""
    if square:
        return 6.5, 4.4 if count == 1 else 6.6 / min(count, across) * math.ceil(count / across)
    height = (
        3.8 if count == 1 else 0.3 + (2.8 if min(count, across) == 2 else 2.2) * math.ceil(count / across)
    )
    return 6.5, height


def roc_frame(axes: Axes, title: str = "") -> None:
    """Label ROC space, and draw the diagonal of a useless test."""
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(
        title=title, xlabel="1 − specificity", ylabel="Sensitivity", xlim=(-0.04, 1.04), ylim=(-0.04, 1.04)
    )
    axes.set_box_aspect(1)


def label_points(axes: Axes, x: Iterable[float], y: Iterable[float], names: Iterable[str]) -> None:
    """Name points in the unit square. A name that would cover another moves aside, on a line."""
    taken: list[tuple[float, float, float]] = []
    for across, up, name in sorted(zip(x, y, map(partial(short, width=20), names), strict=True)):
        if not np.isfinite(across + up):
            continue
        width = _LETTER * len(name)
        left = across + 0.025 if across + width < 0.97 else across - 0.025 - width
        heights = (up + _LINE * step * sign for step in range(12) for sign in (-1, 1))
        free = (
            height
            for height in heights
            if 0 <= height <= 1
            and all(
                abs(height - at) >= _LINE or left > end or left + width < start for start, end, at in taken
            )
        )
        height = next(free, up)
        taken.append((left, left + width, height))
        axes.text(left, height, name, va="center", fontsize=6, in_layout=False)
        if height != up:
            axes.plot(
                [across, left if left > across else left + width], [up, height], color="0.6", linewidth=0.4
            )


def legend_below(figure: Figure, styles: Mapping[str, Mapping[str, Any]] | None = None) -> None:
    """One legend under the figure, which grows to hold it: each label drawn, then a line for each style."""
    from matplotlib.lines import Line2D

    # matplotlib's own search would pass over a user's label that starts with an underscore.
    drawn: Any = (
        artist for axes in figure.axes for artist in (*axes.lines, *axes.collections, *axes.containers)
    )
    entries = {
        str(each.get_label()): each
        for each in drawn
        if not _UNLABELLED.fullmatch(str(each.get_label() or ""))
    }
    entries |= {label: Line2D([], [], **style) for label, style in (styles or {}).items() if label}
    if not entries:
        return
    labels = [wrapped(label, 44) for label in entries]
    lines = [line for label in labels for line in label.split("\n")]
    across = int(np.clip(92 // (max(map(len, lines)) + 8), 1, 5))
    figure.set_figheight(figure.get_figheight() + 0.18 * math.ceil(len(lines) / across))
    figure.legend(list(entries.values()), labels, loc="outside lower center", ncols=across, handlelength=3)


def wrapped(label: str, width: int = 36) -> str:
    """A label on at most three lines."""
    return textwrap.fill(label, width, max_lines=3, placeholder="…")


def short(label: object, width: int = 26) -> str:
    """A label on one line, cut in the middle so that a year or a suffix survives."""
    text = " ".join(str(label).split())
    room = [letter_width(letter) for letter in text]
    if sum(room) <= width:
        return text
    kept = np.searchsorted(np.cumsum(room), width - 1.5 - sum(room[-5:]), side="right")
    return f"{text[:kept]}…{text[-5:]}"


def letter_width(letter: str) -> float:
    """Capitals and other scripts take more room than the average letter."""
    if east_asian_width(letter) in "WF":
        return 2
    return 1.3 if letter.isupper() or not letter.isascii() else 1
