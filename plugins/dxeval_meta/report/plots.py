"""The studies, drawn in ROC and PROC space."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import xarray as xr

from dxeval import Array, series_style
from dxeval_meta.report.series import Series
from dxeval_meta.studies import observed, sizes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Space = Literal["roc", "proc"]
GREY = "0.45"
_RATES = {"roc": ("specificity", "sensitivity"), "proc": ("npv", "ppv")}


def proc_frame(axes: Axes, title: str = "") -> None:
    """Label PROC space. Its limits follow what is drawn, since 1 − NPV is often small."""
    axes.set(title=title, xlabel="1 − NPV", ylabel="PPV")


def draw_studies(axes: Axes, space: Space, series: Sequence[Series]) -> None:
    """Each series' studies in its style, or in grey if several share them."""
    largest = max(sizes(each.data).max() for each in series)
    for number, each in enumerate(series):
        if each.shows_studies:
            color = GREY if each.shares_studies else None
            scatter_studies(axes, space, each.data, number, each.studies, largest, color)


def scatter_studies(
    axes: Axes,
    space: Space,
    data: xr.Dataset,
    number: int = 0,
    rows: Array | slice = slice(None),
    largest: float | None = None,
    color: str | None = None,
) -> None:
    """Areas grow with the sample, up to the `largest`. In PROC space each is at its own prevalence."""
    patients, style = sizes(data)[0], series_style(number)
    across, up = (observed(data, rate)[0, rows] for rate in _RATES[space])
    axes.scatter(
        1 - across,
        up,
        s=8 + 160 * patients[rows] / (largest or patients.max()),
        marker=style["marker"],
        facecolors="none",
        edgecolors=color or style["color"],
        linewidths=0.7,
        alpha=0.75,
    )
