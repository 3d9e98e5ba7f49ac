"""The frame of PROC space, and the studies in ROC space."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dxeval import series_style
from dxeval.reporting import label_points, report_options
from dxeval_meta.report.series import Series
from dxeval_meta.studies import observed, sizes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GREY = "0.45"


def proc_frame(axes: Axes, title: str = "") -> None:
    """Its limits follow what is drawn, since 1 − NPV is often small.

    Studies are never drawn in it. Each has its own prevalence, so a curve at one would seem to miss them.
    """
    axes.set(title=title, xlabel="1 − NPV", ylabel="PPV")
    axes.set_box_aspect(1)


def draw_studies(axes: Axes, series: Sequence[Series]) -> None:
    """Each series' studies in its style, or in grey if several share them. Areas grow with the sample."""
    largest = max(sizes(each.data).max() for each in series)
    for number, each in enumerate(series):
        if not each.shows_studies:
            continue
        style = series_style(number)
        specificity, sensitivity = (
            observed(each.data, r)[0, each.studies] for r in ("specificity", "sensitivity")
        )
        axes.scatter(
            1 - specificity,
            sensitivity,
            s=8 + 160 * sizes(each.data)[0, each.studies] / largest,
            marker=style["marker"],
            facecolors="none",
            edgecolors=_GREY if each.shares_studies else style["color"],
            linewidths=0.7,
            alpha=0.75,
            clip_on=False,
            in_layout=False,
        )
        if report_options().label_studies:
            label_points(axes, 1 - specificity, sensitivity, each.data["study_label"].values[each.studies])
