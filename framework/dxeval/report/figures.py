"""Draws charts in the house style, and turns them into files."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.style
from attrs import frozen
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from dxeval.report.layout import lay_out
from dxeval.report.recording import NeedsPixels, RecordingCanvas
from dxeval.reporting.sections import Chart
from dxeval.reporting.style import series_style

# Quick to embed in a PDF; see fonts/README.md.
_COMMON = "DejaVu Sans Common"
# Tried in turn for the characters that DejaVu Sans lacks.
_OTHER_SCRIPTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS"),
    *("Hiragino Sans", "PingFang SC", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)

_MISSING = "Glyph .* missing from font"
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


@frozen
class Rendered:
    """A figure's file in each format, and its width in inches."""

    files: dict[str, bytes]
    width: float


@cache
def _fonts(every_script: bool) -> dict[str, Any]:
    """Each family in the list is looked up whenever a text is measured, so the usual list has one."""
    if not every_script:
        return {"font.family": "sans-serif", "font.sans-serif": [_COMMON, "DejaVu Sans"]}
    installed = set(font_manager.get_font_names())
    others = [name for name in _OTHER_SCRIPTS if name in installed]
    return {"font.family": [_COMMON, "DejaVu Sans", *others, "sans-serif"]}


@cache
def _settings() -> dict[Any, Any]:
    for name, weight in {"regular": 400, "bold": 700}.items():
        file = Path(__file__).with_name("fonts") / f"{name}.ttf"
        font_manager.fontManager.ttflist.append(
            font_manager.FontEntry(str(file), name=_COMMON, weight=weight, size="scalable")
        )
    return {
        "font.size": 8.5,
        "axes.titlesize": 9,
        # Otherwise every draw measures the axes again, to place the title.
        "axes.titley": 1.0,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=[series_style(position)["color"] for position in range(8)]),
        "lines.linewidth": 1.4,
        "lines.markersize": 4.5,
        "legend.frameon": False,
        "legend.fontsize": 8,
        # A $ in a study's name is a dollar.
        "text.parse_math": False,
        "text.usetex": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "dxeval",
        # Journals refuse Type 3 fonts.
        "pdf.fonttype": 42,
    }


class _RareCharacter(Exception):
    """The common font lacks one."""


@contextmanager
def _house_style(every_script: bool) -> Iterator[None]:
    with matplotlib.style.context(["default", _settings(), _fonts(every_script)]), warnings.catch_warnings():
        # Where no font has a character, the SVG keeps it as text, for the browser to find one.
        warnings.filterwarnings("ignore" if every_script else "error", _MISSING)
        try:
            yield
        except UserWarning as warning:
            if re.match(_MISSING, str(warning)):
                raise _RareCharacter from None
            raise


def draw(chart: Chart) -> Figure:
    """A figure that users can edit."""
    with _house_style(every_script=True):
        figure = Figure(figsize=chart.size, layout="constrained")
        chart.draw(figure)
    return figure


def render(shown: Chart | Figure, formats: Sequence[str]) -> Rendered:
    if isinstance(shown, Chart):
        try:
            return _render_quickly(shown, formats)
        except _RareCharacter, NeedsPixels:
            shown = draw(shown)
    with _house_style(every_script=True):
        return Rendered({suffix: _file(shown, suffix) for suffix in formats}, shown.get_figwidth())


def _render_quickly(chart: Chart, formats: Sequence[str]) -> Rendered:
    with _house_style(every_script=False):
        figure = Figure(figsize=chart.size, layout="constrained")
        chart.draw(figure)
        canvas = RecordingCanvas(figure)
        lay_out(figure)
        recorded = canvas.recorded()
        files = {suffix: _file(figure if suffix == "png" else recorded, suffix) for suffix in formats}
    return Rendered(files, figure.get_figwidth())


def _file(figure: Figure, suffix: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=suffix, dpi=300, metadata=_UNDATED[suffix])
    return _NOT_XML.sub(b" ", buffer.getvalue()) if suffix == "svg" else buffer.getvalue()
