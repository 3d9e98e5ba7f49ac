"""Figures of the mixed models: the summary ROC plot, leave-one-out influence and Deeks' funnel plot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from dxeval import series_style
from dxeval.reporting import legend_below, roc_frame, short
from dxeval_meta.mixed.funnel import funnel_points
from dxeval_meta.mixed.influence import most_influential
from dxeval_meta.mixed.layout import ACCURACY
from dxeval_meta.mixed.report.series import MixedSeries
from dxeval_meta.report.plots import draw_studies
from dxeval_meta.studies import binomial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PREDICTIONS, MOST_CURVES = 3, 6


def draw_summary_roc(series: Sequence[MixedSeries], figure: Figure) -> None:
    axes, first = figure.subplots(), series[0]
    roc_frame(axes)
    draw_studies(axes, series)
    regions = {"confidence": "--"}
    if len(series) <= _MOST_PREDICTIONS and set(first.estimator.random) >= set(ACCURACY):
        regions["prediction"] = ":"
    for number, each in enumerate(series):
        style: dict[str, Any] = series_style(number) | {"linestyle": "none", "markeredgecolor": "black"}
        for kind, dashes in regions.items():
            sensitivity, specificity = each.region(first.analysis.level, prediction=kind == "prediction")
            axes.plot(1 - specificity, sensitivity, dashes, color=style["color"], linewidth=1.1)
        within = each.spans(fpr := np.asarray(each.fit.labels["fpr"]))
        if len(series) <= MOST_CURVES:
            axes.plot(fpr[within], each.value("curve_sensitivity")[within], "-", color=style["color"])
        sensitivity, specificity = expit(each.means)
        axes.plot(1 - specificity, sensitivity, markersize=7, label=each.label or "Summary point", **style)
    lines = {"HSROC curve": "-"} if len(series) <= MOST_CURVES else {}
    for kind, dashes in regions.items():
        lines[
            f"{first.confidence} {'credible' if first.is_posterior and kind == 'confidence' else kind} region"
        ] = dashes
    color = "0.2" if len(series) > 1 else series_style(0)["color"]
    legend_below(figure, {label: {"linestyle": dashes, "color": color} for label, dashes in lines.items()})


def draw_influence(series: Sequence[MixedSeries], figure: Figure) -> None:
    """The series are the levels of one fit."""
    details = series[0].fit.details
    distances, rates, labels = details["cooks_distance"][0], details["without_influential"], details["study"]
    omitted = most_influential(distances)
    rows = np.arange(len(omitted))
    *panels, bars = figure.subplots(1, 3, sharey=True, gridspec_kw={"wspace": 0.1})
    for j, (panel, name) in enumerate(zip(panels, ACCURACY, strict=True)):
        for each in series:
            style = series_style(each.position)
            panel.axvline(each.value(name), color=style["color"], linewidth=0.8)
            label = short(each.level)
            panel.plot(
                rates[each.position, :, j], rows, style["marker"], color=style["color"], ms=4, label=label
            )
        panel.set_xlabel(f"{name.capitalize()} without it")
        panel.locator_params(axis="x", nbins=3)
        panel.ticklabel_format(axis="x", useOffset=False)
    bars.barh(rows, distances[omitted], height=0.6, color="0.6")
    bars.set(xlabel="Cook's distance", ylim=(len(rows) - 0.4, -0.6))
    panels[0].set_yticks(rows, [short(labels[study]) for study in omitted], fontsize=8)
    legend_below(figure)


def draw_funnel(series: Sequence[MixedSeries], figure: Figure) -> None:
    from matplotlib.ticker import LogLocator

    axes = figure.subplots()
    for number, each in enumerate(series):
        if not each.shows_studies:
            continue
        counts = np.stack([binomial(each.data, name) for name in ACCURACY], axis=-1)
        successes, trials = counts[:, 0, each.studies]
        log_odds_ratio, size = funnel_points(successes, trials)
        log_odds_ratio, size, style = log_odds_ratio[size > 0], size[size > 0], series_style(number)
        label = short(each.group if each.shares_studies else each.label, 34)
        color = style["color"]
        axes.plot(np.exp(log_odds_ratio), size**-0.5, style["marker"], color=color, mfc="none", label=label)
        if len(np.unique(size)) > 2:
            line = np.polynomial.Polynomial.fit(size**-0.5, log_odds_ratio, 1, w=size**0.5)
            axes.plot(np.exp(line(line.domain)), line.domain, color=color, linestyle=style["linestyle"])
    axes.set(xscale="log", xlabel="Diagnostic odds ratio", ylabel="1 / √(effective sample size)")
    axes.set_ylim(axes.get_ylim()[1], 0)
    axes.xaxis.set_major_formatter("{x:g}")
    narrow = np.ptp(np.log10(axes.get_xlim())) < 2.5
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,)))
    axes.xaxis.set_minor_formatter("")
    legend_below(figure)
