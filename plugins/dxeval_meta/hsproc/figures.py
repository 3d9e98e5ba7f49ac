"""HSPROC's figures, after Figures 1.3 to 1.7 of Yue (2017), and its trace plots."""

from collections.abc import Sequence
from functools import partial
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np

from dxeval import Array, Chart, Draws, series_style
from dxeval.reporting import doubt, legend_below, panels, roc_frame, short
from dxeval_meta.hsproc.review import CORRELATIONS, INTERCEPTS, POSITIVE, SLOPES
from dxeval_meta.hsproc.series import PosteriorSeries
from dxeval_meta.report.plots import draw_studies, proc_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SERIES_A_CHART = 6
_MOST_BANDS = 3
_TRACE_POINTS = 200


def curve_charts(series: Sequence[PosteriorSeries], targets: Sequence[float]) -> list[Chart]:
    """The summary curves, then again at the prevalences asked for, or else over the pooled one's."""
    percent = series[0].confidence
    prevalence = float(np.mean([each.interval("prevalence")[0] for each in series]))
    at = f"{'a shared' if len(series) > 1 else 'the pooled'} prevalence of {prevalence:.2g}"
    # The main figure's own prevalence would only repeat it.
    targets = sorted(targets)[:_SERIES_A_CHART] if set(targets) - {float(f"{prevalence:.2g}")} else []
    charts = []
    for positions in np.array_split(range(len(series)), ceil(len(series) / _SERIES_A_CHART)):
        part = [series[position] for position in positions]
        bands = f" Bands are pointwise {percent} credible intervals." if len(part) <= _MOST_BANDS else ""
        warning = doubt(each.run for each in part)
        charts.append(
            Chart(
                "hsproc",
                f"HSPROC summary curves, over the observed false positive rates: the PROC curve at {at}, and "
                f"the ROC curve.{bands} Filled marks are summary points, with their intervals in ROC space. "
                f"Open marks are studies, sized by sample.{warning}",
                partial(_draw_summary, series=part, prevalence=prevalence),
                (6.5, 3.3),
            )
        )
        if targets:
            charts.append(
                Chart(
                    "hsproc_at_prevalence",
                    "HSPROC summary PROC curves at chosen prevalences. Higher and further left is better."
                    f"{bands}{warning}",
                    partial(_draw_targets, series=part, targets=targets),
                    (6.5, _height(len(targets))),
                )
            )
            continue
        charts.append(
            Chart(
                "hsproc_by_prevalence",
                f"HSPROC summary PROC curves at the median and {percent} limits of the pooled prevalence."
                f"{warning}",
                partial(_draw_prevalences, series=part),
                (6.5, _height(len(part)) + 0.3),
            )
        )
    return charts


def trace_chart(fitted: PosteriorSeries) -> Chart:
    draws = fitted.fit.spread
    assert isinstance(draws, Draws)
    names = [
        *POSITIVE,
        *(name for pair in zip(INTERCEPTS, SLOPES, strict=True) for name in pair),
        *CORRELATIONS,
    ]
    columns = [
        draws.values[name].reshape(len(draws.values[name]), -1) for name in names if name in draws.values
    ]
    traces = np.hstack(columns).T.reshape(-1, draws.chains, len(columns[0]) // draws.chains)
    return Chart(
        "hsproc_traces",
        f"Thinned traces of the {draws.chains} chains{fitted.fit_name and f' for {fitted.fit_name}'}. "
        "Chains that have converged overlap, and do not drift.",
        partial(_draw_traces, names=fitted.fit.details["hyperparameter"], traces=traces),
        (6.5, 0.3 + 1.1 * ceil(len(traces) / 3)),
    )


def _height(panels: int) -> float:
    return 3.2 if panels <= 2 else 2.4 * ceil(panels / 3)


def _proc(fpr: Array, sensitivity: Array, prevalence: float) -> tuple[Array, Array]:
    """1 − NPV and PPV. Each is monotone in sensitivity, so its quantiles carry over to them."""
    missed, found = prevalence * (1 - sensitivity), prevalence * sensitivity
    return missed / (missed + (1 - prevalence) * (1 - fpr)), found / (found + (1 - prevalence) * fpr)


def _draw_curve(axes: Axes, x: Array, y: Array, number: int, series: Sequence[PosteriorSeries]) -> None:
    """`x` and `y` have a row each for the median, the lower and the upper limit."""
    style = series_style(number)
    if len(series) <= _MOST_BANDS:
        outline = np.r_[x[1], x[2][::-1]], np.r_[y[1], y[2][::-1]]
        axes.fill(*outline, color=style["color"], alpha=0.15, linewidth=0)
    axes.plot(x[0], y[0], color=style["color"], linestyle=style["linestyle"])


def _legend(figure: Figure, series: Sequence[PosteriorSeries], **changes: Any) -> None:
    if len(series) > 1:
        legend_below(figure, {each.full_name: series_style(n) | changes for n, each in enumerate(series)})


def _draw_summary(figure: Figure, series: Sequence[PosteriorSeries], prevalence: float) -> None:
    proc, roc = figure.subplots(1, 2)
    proc_frame(proc)
    roc_frame(roc)
    draw_studies(roc, series)
    for number, each in enumerate(series):
        fpr, sensitivity = each.curve
        _draw_curve(proc, *_proc(fpr, sensitivity, prevalence), number, series)
        _draw_curve(roc, np.broadcast_to(fpr, sensitivity.shape), sensitivity, number, series)
        point = 1 - each.interval("specificity")[0], each.interval("sensitivity")[0]
        color = series_style(number)["color"]
        roc.hlines(point[1], *1 - each.interval("specificity")[1:], color=color, linewidth=0.8)
        roc.vlines(point[0], *each.interval("sensitivity")[1:], color=color, linewidth=0.8)
        for axes, (x, y) in ((proc, _proc(*point, prevalence)), (roc, point)):
            axes.plot(x, y, **series_style(number), markersize=7, markeredgecolor="black", zorder=4)
    _legend(figure, series)


def _draw_targets(figure: Figure, series: Sequence[PosteriorSeries], targets: Sequence[float]) -> None:
    for axes, prevalence in zip(panels(figure, len(targets), across=3), targets, strict=True):
        proc_frame(axes)
        axes.set(title=f"Prevalence {prevalence:g}", ylim=(0, 1.02))
        for number, each in enumerate(series):
            _draw_curve(axes, *_proc(*each.curve, prevalence), number, series)
        axes.set_xlim(left=0)
    _legend(figure, series, marker="")


def _draw_prevalences(figure: Figure, series: Sequence[PosteriorSeries]) -> None:
    for number, (axes, each) in enumerate(zip(panels(figure, len(series), across=3), series, strict=True)):
        proc_frame(axes)
        fpr, (sensitivity, _, _) = each.curve
        median, lower, upper = each.interval("prevalence")
        for prevalence, dashes in ((lower, ":"), (median, "-"), (upper, "--")):
            curve = _proc(fpr, sensitivity, prevalence)
            axes.plot(
                *curve, color=series_style(number)["color"], linestyle=dashes, label=f"{prevalence:.2g}"
            )
        axes.set_title(short(each.full_name, 24))
        axes.legend(title="Prevalence", fontsize=7, title_fontsize=7)


def _draw_traces(figure: Figure, names: Array, traces: Array) -> None:
    # Fixed margins, in inches: with so many panels, a constrained layout takes longer than the sampler.
    figure.set_layout_engine("none")
    height = figure.get_figheight()
    margins = {"left": 0.1, "right": 0.97, "bottom": 0.42 / height, "top": 1 - 0.25 / height}
    grid = figure.add_gridspec(ceil(len(traces) / 3), 3, wspace=0.3, hspace=0.8, **margins)
    shown = np.arange(0, traces.shape[-1], ceil(traces.shape[-1] / _TRACE_POINTS))
    for place, (name, chains) in enumerate(zip(names, traces, strict=True)):
        axes = figure.add_subplot(grid[place])
        for number, chain in enumerate(chains):
            axes.plot(shown, chain[shown], color=series_style(number)["color"], linewidth=0.4, alpha=0.8)
        axes.set_title(short(name, 30), fontsize=8)
        axes.tick_params(labelsize=7)
        axes.locator_params(nbins=2)
    figure.supxlabel("Draw", fontsize=8)
    figure.supylabel("Value", x=0.005, fontsize=8)
