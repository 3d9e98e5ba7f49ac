"""Draws a figure once, for both its SVG and its PDF.

Most of a drawing's time goes on working out what to draw, which is the same in both formats.
"""

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from typing import Any

from matplotlib.artist import Artist
from matplotlib.backend_bases import FigureCanvasBase, GraphicsContextBase, RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

#: A point is the unit of both formats.
_DPI = 72


class NeedsPixels(Exception):
    """An image depends on the resolution of its file, and cannot be recorded."""


def _recorded(method: str) -> Callable[..., None]:
    def record(self: Recorder, style: GraphicsContextBase, *arguments: Any, **options: Any) -> None:
        self.calls.append((method, copy(style), arguments, options))

    return record


class Recorder(RendererBase):
    """Keeps what it is told to draw."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__()
        self.size = (width, height)
        self.calls: list[tuple[str, GraphicsContextBase, tuple[Any, ...], dict[str, Any]]] = []

    draw_path = _recorded("draw_path")
    draw_markers = _recorded("draw_markers")
    draw_path_collection = _recorded("draw_path_collection")
    draw_gouraud_triangles = _recorded("draw_gouraud_triangles")
    draw_text = _recorded("draw_text")

    def draw_image(self, *arguments: Any, **options: Any) -> None:
        raise NeedsPixels

    def start_rasterizing(self) -> None:
        raise NeedsPixels

    def flipy(self) -> bool:
        return False

    def get_canvas_width_height(self) -> tuple[float, float]:
        return self.size

    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> Any:
        return _text_size(s, prop, ismath)


# Most tick labels are in many figures.
_text_size = lru_cache(4096)(RendererBase().get_text_width_height_descent)


class RecordingCanvas(FigureCanvasBase):
    """The figure's layout and its drawing share one renderer, and so its measurements."""

    def __init__(self, figure: Figure) -> None:
        super().__init__(figure)
        figure.set_dpi(_DPI)
        self.recorder = Recorder(*figure.bbox.size)

    def get_renderer(self) -> Recorder:
        return self.recorder

    def recorded(self) -> Figure:
        """A figure that draws the same, and has nothing left to work out."""
        self.figure.draw(self.recorder)
        copied = Figure((self.figure.get_figwidth(), self.figure.get_figheight()), _DPI, frameon=False)
        copied.add_artist(_Replay(self.recorder))
        return copied


class _Replay(Artist):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def draw(self, renderer: RendererBase) -> None:
        for method, recorded, arguments, options in self.recorder.calls:
            style = renderer.new_gc()
            style.copy_properties(recorded)
            if method == "draw_text" and renderer.flipy():
                x, y, *rest = arguments
                arguments = (x, self.recorder.size[1] - y, *rest)
            getattr(renderer, method)(style, *arguments, **options)
