"""ROC and PROC curves, the marker in each group, thresholds, and the curves of risk scores."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dxeval import Array, series_style
from dxeval.reporting import (
    Findings,
    capitalised,
    format_intervals,
    format_label,
    in_tenths,
    legend_below,
    panels,
    plot_calibration,
    plot_decision_curves,
    roc_frame,
    short,
    wrapped,
)
from dxeval_markers.design import Markers, as_markers
from dxeval_markers.roc.patients import Patients
from dxeval_markers.roc.summaries import BAND, DRAWN_THRESHOLDS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_SERIES, MOST_BANDS = 8, 3


def across(count: int) -> int:
    return 3 if count == 3 or count > 4 else 2


def _line(position: int) -> dict[str, Any]:
    return {**series_style(position), "marker": ""}


def _series(fits: Sequence[Findings]) -> list[tuple[Findings, int, str]]:
    """Each marker of each group, with its position in the fit and its name."""
    return [
        (found, position, ", ".join(format_label(part) for part in (marker, found.group) if part))
        for found in fits
        for position, marker in enumerate(found.fit.labels["marker"])
    ][:MOST_SERIES]


def _design(fits: Sequence[Findings]) -> Markers:
    return as_markers(fits[0].analysis.design)


def draw_roc(by_estimator: Sequence[Sequence[Findings]], figure: Figure) -> None:
    for axes, fits in zip(panels(figure, len(by_estimator)), by_estimator, strict=True):
        roc_frame(axes, capitalised(fits[0].called) if len(by_estimator) > 1 else "")
        series, lines, labels = _series(fits), [], []
        areas = format_intervals(
            pd.concat([found.rows("auc").iloc[[position]] for found, position, _ in series])
        )
        for number, ((found, position, name), area) in enumerate(zip(series, areas, strict=True)):
            _, sensitivity, specificity = found.fit.details["drawn"][:, position]
            known, style = ~np.isnan(sensitivity), _line(number)
            lines += axes.plot(np.r_[1, 1 - specificity[known], 0], np.r_[1, sensitivity[known], 0], **style)
            labels.append(f"{short(name, 24)}: {area}")
            if len(series) <= MOST_BANDS:
                _, lower, upper = found.fit.details["band"][:, position]
                axes.fill_between(1 - BAND, lower, upper, color=style["color"], alpha=0.12, linewidth=0)
        axes.legend(
            lines, labels, loc="lower right", fontsize=7, title="AUC", title_fontsize=7
        ).set_in_layout(False)


def draw_proc(fits: Sequence[Findings], prevalence: float | None, figure: Figure) -> None:
    axes = figure.subplots()
    for number, (found, position, name) in enumerate(_series(fits)):
        _, sensitivity, specificity = found.fit.details["drawn"][:, position]
        share = prevalence or found.interval("prevalence")[0]
        hit, missed = share * sensitivity, share * (1 - sensitivity)
        with np.errstate(all="ignore"):
            points = (
                missed / (missed + (1 - share) * specificity),
                hit / (hit + (1 - share) * (1 - specificity)),
            )
        axes.plot(*points, label=name, **_line(number))
    axes.set(xlabel="1 − NPV", ylabel="PPV", box_aspect=1)
    legend_below(figure)


def _marker_axis(axes: Axes, values: Array, name: str) -> bool:
    """Logarithmic, if the marker is positive and has a long tail."""
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    if log := bool(low > 0 and high - middle > 5 * (middle - low) and high > 20 * low):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
    axes.set_xlabel(wrapped(name, 30))
    return log


def _values(found: Findings, position: int) -> tuple[Array, Array]:
    patients = Patients.of(found.data)
    values = _design([found]).named(patients.names)[position].sign * patients.score[0, position]
    return values[patients.cases[0, position]], values[patients.controls[0, position]]


def draw_distributions(fits: Sequence[Findings], figure: Figure) -> None:
    series = _series(fits)
    for axes, (found, position, name) in zip(
        panels(figure, len(series), across(len(series))), series, strict=True
    ):
        groups = _values(found, position)
        distinct = np.unique(np.concatenate(groups))
        spaced: Any = np.geomspace if _marker_axis(axes, np.concatenate(groups), name) else np.linspace
        edges = spaced(distinct[0], distinct[-1], int(np.clip(np.sqrt(sum(map(len, groups))), 8, 40)))
        if len(distinct) <= 12:
            edges = np.r_[
                distinct[0] - 0.5 * np.diff(distinct[:2], append=distinct[0] + 1)[0],
                (distinct[1:] + distinct[:-1]) / 2,
            ]
            edges = np.r_[edges, 2 * distinct[-1] - edges[-1]]
        for number, own in enumerate(groups):
            shares, style = 100 * np.histogram(own, edges)[0] / max(len(own), 1), series_style(number)
            axes.stairs(shares, edges, color=style["color"], linestyle=style["linestyle"], linewidth=1.3)
            axes.stairs(shares, edges, color=style["color"], fill=True, alpha=0.12)
        axes.set_ylabel("Share of the group (%)")
    legend_below(figure, {"With disease": _line(0), "Without disease": _line(1)})


def draw_thresholds(fits: Sequence[Findings], chosen: Sequence[Findings], figure: Figure) -> None:
    series = _series(fits)
    for axes, (found, position, name) in zip(
        panels(figure, len(series), across(len(series))), series, strict=True
    ):
        cuts, *rates = found.fit.details["drawn"][:, position]
        known, marker = np.isfinite(cuts), _design(fits).named(list(found.fit.labels["marker"]))[position]
        _marker_axis(axes, np.concatenate(_values(found, position)), f"Threshold of {name}")
        for number, own in enumerate(rates):
            axes.plot(cuts[known], 100 * own[known], drawstyle="steps-pre", **_line(number))
        best = [
            each.rows("cutoff")["estimate"].iloc[position] for each in chosen if each.group == found.group
        ]
        for cut in filter(np.isfinite, [*best, *([] if marker.cut is None else [marker.cut])]):
            axes.axvline(cut, color="0.3", linestyle=":", linewidth=0.9)
        axes.set(ylabel="Percent", ylim=(-3, 103))
    legend_below(figure, {"Sensitivity": _line(0), "Specificity": _line(1)})


def draw_calibration(fits: Sequence[Findings], figure: Figure) -> None:
    series = _series(fits)
    for axes, (found, position, name) in zip(
        panels(figure, len(series), across(len(series))), series, strict=True
    ):
        rows = found.rows("calibration_curve", marker=found.fit.labels["marker"][position])
        risk, outcome = found.data["score"].values[0, position], found.data["disease"].values[0]
        plot_calibration(axes, rows, in_tenths(risk, outcome, np.ones_like(risk)), wrapped(name, 30))


def draw_decision(fits: Sequence[Findings], prevalence: float | None, figure: Figure) -> None:
    shown = slice(round(100 * max(*_design(fits).risk_thresholds, 0.3)) + 10)
    for axes, found in zip(panels(figure, len(fits)), fits, strict=True):
        treated = {
            format_label(found.fit.labels["marker"][position]): found.fit.details["treated"][
                :, position, shown
            ]
            for _, position, _ in _series([found])
        }
        share = prevalence or found.interval("prevalence")[0]
        plot_decision_curves(axes, DRAWN_THRESHOLDS[shown], share, treated, format_label(found.group))
    legend_below(figure)
