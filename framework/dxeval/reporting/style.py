"""The look that all figures share."""

from typing import Any

# Okabe and Ito's colours, ordered so that neighbours also differ in grey.
_COLOURS = ("#0072B2", "#E69F00", "#000000", "#56B4E9", "#D55E00", "#009E73", "#CC79A7", "#777777")
_LINES = ("-", "--", "-.", ":", (0, (6, 1.5)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 3)))
_MARKERS = "os^DvPX*<"


def series_style(position: int) -> dict[str, Any]:
    """Keywords for `Axes.plot` that tell one series from the others, with or without colour."""
    return {
        "color": _COLOURS[position % len(_COLOURS)],
        "linestyle": _LINES[position % len(_LINES)],
        "marker": _MARKERS[position % len(_MARKERS)],
    }
