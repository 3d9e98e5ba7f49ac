"""Figures of the model of several thresholds."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit

from dxeval import Array, series_style
from dxeval.reporting import legend_below, roc_frame
from dxeval_meta.report.plots import proc_frame
from dxeval_meta.report.proc import draw_proc
from dxeval_meta.report.series import AtThreshold, joined
from dxeval_meta.thresholds.curve import RATES, TRANSFORM, Transform

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ONE_STUDY = {"One study": {"color": "0.6", "linewidth": 0.6, "marker": "."}}


def values_of(series: AtThreshold) -> dict[str, Array]:
    return {name: np.asarray(each.value)[0] for name, each in series.fit.parameters.items()}


def _studies(series: AtThreshold) -> tuple[Array, Array, Array]:
    """Thresholds (row,), positives and patients (group, row), with NaN between one study and the next."""
    table = series.fit.details["rows"]
    table = table[:, series.fit.details["level_studies"][series.position].astype(bool)[table[0].astype(int)]]
    table = np.insert(table, np.flatnonzero(np.diff(table[0])) + 1, np.nan, axis=1)
    return table[1], table[2:4], np.where(table[4:] > 0, table[4:], np.nan)


def _draw_studies(axes: Axes, x: Array, y: Array, color: str) -> None:
    axes.plot(x, y, ".-", color=color, alpha=0.35, linewidth=0.6, markersize=3)


def _curve(series: AtThreshold, estimand: object) -> Iterator[Array]:
    """For each output: the thresholds, the estimates and the limits."""
    for _, rows in series.rows(estimand).groupby("output", sort=False):
        yield rows[["curve_threshold", "estimate", "lower", "upper"]].to_numpy().T


def _looks(every: Sequence[AtThreshold]) -> Iterator[tuple[AtThreshold, dict]]:
    for number, each in enumerate(every):
        yield (
            each,
            series_style(number) | {"marker": "", "label": joined(each.group, each.level) or "Summary"},
        )


def draw_accuracy(every: Sequence[AtThreshold], figure: Figure) -> None:
    from matplotlib.ticker import LogLocator

    panels = figure.subplots(1, 2, sharey=True)
    for each, look in _looks(every):
        thresholds, positives, patients = _studies(each)
        observed = positives[1] / patients[1], 1 - positives[0] / patients[0]
        for axes, own, (at, estimate, lower, upper) in zip(
            panels, observed, _curve(each, "roc_curve"), strict=True
        ):
            _draw_studies(axes, thresholds, own, look["color"] if len(every) > 1 else "0.2")
            axes.fill_between(at, lower, upper, color=look["color"], alpha=0.2, linewidth=0)
            axes.plot(at, estimate, linewidth=2, **look)
    for axes, rate in zip(panels, RATES, strict=True):
        axes.set(xlabel="Threshold", ylabel=rate.capitalize(), ylim=(-0.03, 1.03))
        if at[0] > 0 and at[-1] > 10 * at[0]:
            axes.set_xscale("log")
            axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5) if at[-1] < 1000 * at[0] else (1,)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
    legend_below(figure, _ONE_STUDY)


def draw_curves(every: Sequence[AtThreshold], prevalence: float | None, figure: Figure) -> None:
    """The ROC curve, and at a prevalence the PROC curve."""
    roc, *proc = figure.subplots(1, 2 if prevalence else 1, squeeze=False)[0]
    roc_frame(roc)
    for each, look in _looks(every):
        _, positives, patients = _studies(each)
        false, true = positives / patients
        _draw_studies(roc, false, true, look["color"] if len(every) > 1 else "0.2")
        sensitivity, specificity = _curve(each, "roc_curve")
        roc.plot(1 - specificity[1], sensitivity[1], linewidth=2, **look)
        for axes in proc:
            proc_frame(axes)
            ppv, npv = _curve(each, {"type": "proc_curve", "prevalence": prevalence})
            # The false positive rate rises as a threshold of `above` falls.
            order = np.argsort(-specificity[1])
            draw_proc(axes, {"ppv": ppv[1, order], "npv": npv[1, order]}, look)
    for threshold in every[0].fit.details["featured"] if len(every) == 1 else ():
        y, x = (every[0].interval(rate, threshold=threshold)[0] for rate in RATES)
        roc.plot(1 - x, y, "o", color="black", markersize=4)
        roc.annotate(f"{threshold:g}", (1 - x, y), xytext=(5, -9), textcoords="offset points")
    legend_below(figure, _ONE_STUDY)


def draw_shape(every: Sequence[AtThreshold], figure: Figure) -> None:
    panels = figure.subplots(1, 2, sharey=True)
    for each, look in _looks(every):
        thresholds, positives, patients = _studies(each)
        g = Transform(*(values_of(each)[name] for name in TRANSFORM))(thresholds)
        # An empty cell has no logit, and half a patient there would bend the line.
        logits = logit(np.where((positives > 0) & (positives < patients), positives / patients, np.nan))
        for axes, own in zip(panels, logits, strict=True):
            _draw_studies(axes, g, own, look["color"])
    for axes, group in zip(panels, ("Without disease", "With disease"), strict=True):
        axes.set(title=group, xlabel="Transformed threshold")
    panels[0].set_ylabel("Logit of the share who are positive")
