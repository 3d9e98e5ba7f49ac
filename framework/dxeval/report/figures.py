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
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from dxeval.reporting.sections import Chart
from dxeval.reporting.style import series_style

# Quick to embed in a PDF; see fonts/README.md.
_COMMON = "DejaVu Sans Common"
# Tried in turn for the characters that DejaVu Sans lacks.
_OTHER_SCRIPTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS"),
    *("Hiragino Sans", "PingFang SC", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)

_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


@cache
def _settings() -> dict[Any, Any]:
    installed = set(font_manager.get_font_names())
    for name, weight in {"regular": 400, "bold": 700}.items():
        file = Path(__file__).with_name("fonts") / f"{name}.ttf"
        font_manager.fontManager.ttflist.append(
            font_manager.FontEntry(str(file), name=_COMMON, weight=weight, size="scalable")
        )
    return {
        "font.family": [
            _COMMON,
            "DejaVu Sans",
            *(name for name in _OTHER_SCRIPTS if name in installed),
            "sans-serif",
        ],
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


@contextmanager
def _house_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _settings()]), warnings.catch_warnings():
        # The SVG keeps such a character as text, for the browser to find a font.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def draw(chart: Chart) -> Figure:
    with _house_style():
        figure = Figure(figsize=chart.size, layout="constrained")
        chart.draw(figure)
    return figure


def render(figure: Figure, formats: Sequence[str]) -> dict[str, bytes]:
    """The figure's file in each format."""
    files = {}
    with _house_style():
        # Laying out is most of the work. Left to savefig, it would draw the figure an extra time.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        for suffix in formats:
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, dpi=300, metadata=_UNDATED[suffix])
            files[suffix] = _NOT_XML.sub(b" ", buffer.getvalue()) if suffix == "svg" else buffer.getvalue()
        figure.set_layout_engine(engine)
    return files
