"""Figures of accuracy over time, in the manner of Figures 2.1 to 2.9 of Yue (2017)."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from attrs import frozen

from dxeval import Array, Chart, series_style
from dxeval.reporting import (
    GUIDE,
    ForestPanel,
    forest,
    format_label,
    heading,
    legend_below,
    panels,
    roc_frame,
    wrapped,
)
from dxeval_prognosis.report.wording import moment
from dxeval_prognosis.timing import evenly

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_SERIES = 9
MOST_PANELS = 4
_ISOCHRONE: dict[str, Any] = {"color": "0.25", "linewidth": 0.9, "linestyle": ":", "zorder": 0}
BY_TIME, BY_RISK = "time axis", "Proportion with the event"


@frozen(eq=False)
class Course:
    """One marker's or scenario's measures at many `times`, which include the `horizons`."""

    label: str
    times: Array
    horizons: Array
    values: Mapping[str, Array]

    def along(self, axis: str) -> Array:
        return self.times if axis == BY_TIME else self.values["prevalence"]

    @property
    def marked(self) -> Array:
        return np.searchsorted(self.times, evenly(self.horizons.tolist(), 5))


@frozen(eq=False)
class Panel:
    title: str
    axis: str
    courses: Sequence[Course]


def _legend_of(courses: Sequence[Course], **changes: Any) -> dict[str, Mapping[str, Any]]:
    return {
        c.label: {**series_style(i), "markersize": 4, **changes} for i, c in enumerate(courses) if c.label
    }


def time_axis(axes: Axes, horizons: Array) -> None:
    later = horizons[horizons > 0]
    if len(later) and later.max() > 500 * later.min():
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(later.min())))
        axes.set_xlim(0, 1.5 * later.max())
        axes.locator_params(axis="x", numticks=6)
        axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel(format_label(BY_TIME))


def _frame(axes: Axes, panel: Panel, measure: str) -> None:
    place = axes.get_subplotspec()
    axes.set(title=wrapped(panel.title), ylabel=measure if place and place.is_first_col() else "")
    if panel.axis == BY_TIME:
        time_axis(axes, panel.courses[0].horizons)
    else:
        axes.set_xlabel(BY_RISK)


def _line(axes: Axes, course: Course, axis: str, values: Array, style: Mapping[str, Any]) -> None:
    axes.plot(course.along(axis), values, **style, markevery=course.marked.tolist(), markersize=4)


def rates(figure: Figure, shown: Sequence[Panel], isochrones: bool) -> None:
    """True and false positive rates. Isochrones join the courses at each horizon."""
    for axes, panel in zip(panels(figure, len(shown), sharey=True), shown, strict=True):
        for i, course in enumerate(panel.courses):
            style = series_style(i)
            _line(axes, course, panel.axis, course.values["sensitivity"], {**style, "linestyle": "-"})
            false_positive = {**style, "linestyle": "-.", "markerfacecolor": "white"}
            _line(axes, course, panel.axis, 1 - course.values["specificity"], false_positive)
        if isochrones and panel.axis == BY_RISK:
            _isochrones(axes, panel.courses)
        _frame(axes, panel, "Positive rate")
        axes.set_ylim(-0.03, 1.03)
    kinds = {
        "Sensitivity (TPR)": {"color": "0.3", "linestyle": "-"},
        "1 − specificity (FPR)": {"color": "0.3", "linestyle": "-."},
    }
    legend_below(figure, {**_legend_of(shown[0].courses, linestyle="-"), **kinds})


def _isochrones(axes: Axes, courses: Sequence[Course]) -> None:
    for at in courses[0].marked:
        risk = [course.values["prevalence"][at] for course in courses]
        axes.plot(risk, [course.values["sensitivity"][at] for course in courses], **_ISOCHRONE)
        axes.plot(risk, [1 - course.values["specificity"][at] for course in courses], **_ISOCHRONE)


def measure_over_time(figure: Figure, shown: Sequence[Panel], youden: bool) -> list[Axes]:
    """Youden's index or the AUC."""
    drawn = panels(figure, len(shown), sharey=True)
    for axes, panel in zip(drawn, shown, strict=True):
        for i, course in enumerate(panel.courses):
            values = course.values
            measure = values["sensitivity"] + values["specificity"] - 1 if youden else values["auc"]
            _line(axes, course, panel.axis, measure, series_style(i))
        axes.axhline(0 if youden else 0.5, **GUIDE)
        if not youden:
            # A scale that stopped short of 1 would make a weak marker look strong.
            axes.axhline(1, **GUIDE)
        _frame(axes, panel, "Youden's index, J" if youden else "AUC")
    legend_below(figure, _legend_of(shown[0].courses))
    return drawn


def roc_curves(figure: Figure, shown: Sequence[tuple[str, float, Sequence[Course]]]) -> None:
    """Each panel is a title, a horizon, and courses that hold curves."""
    for axes, (title, horizon, courses) in zip(panels(figure, len(shown)), shown, strict=True):
        for i, course in enumerate(courses):
            at = np.searchsorted(course.times, horizon)
            x = np.r_[0, 1 - course.values["curve_specificity"][at], 1]
            y = np.r_[0, course.values["curve_sensitivity"][at], 1]
            axes.plot(x, y, **{**series_style(i), "marker": ""})
        roc_frame(axes, f"{wrapped(title)}\nAt {moment(horizon)}".strip())
    legend_below(figure, _legend_of(shown[0][2], marker=""))


def auc_forest(name: str, caption: str, rows: pd.DataFrame) -> Chart:
    """Each marker's AUC and interval, by each estimator, at up to three horizons."""
    rows = rows.assign(label=rows["name"], series=rows["estimator"].map(heading))
    values = np.append(rows[["estimate", "lower", "upper"]], 0.5)
    limits = np.nanmin(values) - 0.03, np.nanmax(values) + 0.03
    shown = [
        ForestPanel(rows[rows["time"] == time], "AUC", 0.5, limits=limits, title=f"At {moment(time)}")
        for time in evenly(rows.dropna(subset="estimate")["time"].unique(), 3)
    ]
    return forest(name, caption, shown, across=len(shown))
