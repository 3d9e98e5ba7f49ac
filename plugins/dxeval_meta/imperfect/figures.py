"""The priors beside the posteriors, and the corrected summary among the studies."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv

from dxeval import Array, series_style
from dxeval.mcmc import Beta
from dxeval.reporting import legend_below, roc_frame, wrapped
from dxeval_meta.report.plots import draw_studies
from dxeval_meta.report.series import Series

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BINS = 50


class Belief(NamedTuple):
    """A rate's prior, or None if it is fixed at 1, and its posterior draws."""

    title: str
    prior: Beta | None
    draws: Array


def priors_size(count: int) -> tuple[float, float]:
    return 6.5, 0.4 + 1.5 * ceil(count / 2)


def draw_priors(beliefs: Sequence[Belief], figure: Figure) -> None:
    """Both are drawn as shares of the same bins, since a beta density can be infinite at its ends."""
    for number, (title, prior, draws) in enumerate(beliefs, start=1):
        assert prior
        axes = figure.add_subplot(ceil(len(beliefs) / 2), 2, number)
        tails = [0.001, 0.999]
        ends = [*betaincinv(*prior.shapes, tails), *np.quantile(draws, tails)]
        edges = np.linspace(min(ends), max(ends), _BINS + 1)
        shares = np.histogram(draws, edges)[0] / len(draws)
        middles, colour = (edges[1:] + edges[:-1]) / 2, series_style(0)["color"]
        axes.fill_between(middles, shares, color=colour, alpha=0.25, linewidth=0)
        axes.plot(middles, shares, color=colour, label="Posterior")
        axes.plot(middles, np.diff(betainc(*prior.shapes, edges)), "--", color="black", label="Prior")
        axes.set(xlabel=wrapped(title), yticks=[])
        axes.set_ylim(bottom=0)
        axes.locator_params("x", nbins=5)
    legend_below(figure)


def draw_points(fitted: Series, points: Mapping[str, Array], figure: Figure) -> None:
    """Each point is shaped (sensitivity or specificity, median and limits)."""
    axes = figure.subplots()
    roc_frame(axes)
    draw_studies(axes, [fitted])
    for number, (label, (sensitivity, specificity)) in enumerate(points.items(), start=1):
        style: dict[str, Any] = series_style(number) | {"linestyle": "none", "markersize": 7}
        fpr = 1 - specificity
        axes.plot(fpr[0], sensitivity[0], label=label, clip_on=False, zorder=4, **style)
        axes.hlines(sensitivity[0], *fpr[1:], color=style["color"])
        axes.vlines(fpr[0], *sensitivity[1:], color=style["color"])
    legend_below(figure)
