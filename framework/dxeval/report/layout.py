"""Lays a figure out, measuring each axis once.

Left to itself, matplotlib chooses an axis's ticks and measures their labels a dozen times, to lay a figure
out and draw it. Here the ticks are fixed first. The room that they need then stays the same when the axes
move, so an empty frame of that size can stand for them in the layout.
"""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Bbox, offset_copy


def lay_out(figure: Figure) -> None:
    """Afterwards the figure can be drawn, but no longer edited."""
    for axes in figure.axes:
        for each in (axes, *axes.child_axes):
            # With `axis("equal")` the limits follow the layout, and so must the ticks.
            limits_move = each.get_aspect() != "auto" and each.get_adjustable() == "datalim"
            if each.axison and each.name == "rectilinear" and not limits_move:
                _measure(each, figure)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)


class _Room(Artist):
    """The axes, with margins that keep their size."""

    def __init__(self, axes: Axes, outline: Bbox) -> None:
        super().__init__()
        self.inside, self.margins = axes.bbox, outline.get_points() - axes.bbox.get_points()
        self.set_clip_on(False)

    def get_window_extent(self, renderer: Any = None) -> Bbox:
        return Bbox(self.inside.get_points() + self.margins)


def _measure(axes: Any, figure: Figure) -> None:
    locate = axes.get_axes_locator()
    axes.apply_aspect(locate(axes, None) if locate else None)
    boxes: list[Any] = [axes.bbox]
    for axis in (axes.xaxis, axes.yaxis):
        _fix_ticks(axis)
        if not axis.label.get_text():
            # Even an empty label is placed, by measuring the ticks again.
            axis.set_label_coords(0.5, 0.5)
        boxes.append(axis.get_tightbbox(for_layout_only=True))
        _fix_label(axis, figure)
    for part in (axes.xaxis, axes.yaxis, *axes.spines.values()):
        part.set_in_layout(False)
    axes.add_artist(_Room(axes, Bbox.union([box for box in boxes if box is not None])))


def _fix_ticks(axis: Axis) -> None:
    """A locator adds a tick past each end, which is built and never drawn."""
    if isinstance(axis.get_major_locator(), FixedLocator):
        return
    low, high = sorted(axis.get_view_interval())
    ticks, slack = np.asarray(axis.get_majorticklocs()), 1e-10 * (high - low)
    axis.set_major_locator(FixedLocator(ticks[(low - slack <= ticks) & (ticks <= high + slack)].tolist()))


def _fix_label(axis: Axis, figure: Figure) -> None:
    """It keeps its distance from the edge of the axes."""
    x, y = axis.label.get_position()
    edge = {"bottom": (x, 0), "top": (x, 1), "left": (0, y), "right": (1, y)}[axis.get_label_position()]
    shares = axis.axes.transAxes
    across, up = (axis.label.get_transform().transform((x, y)) - shares.transform(edge)) / figure.dpi
    axis.set_label_coords(*edge, transform=offset_copy(shares, figure, across, up))
