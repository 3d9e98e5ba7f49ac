"""Survival curves by arm, and what the report says about censoring."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxeval import Array, Chart, Listing, Section, listed
from dxeval.reporting import Citation, format_label, format_percent, legend_below, series_style, short
from dxeval.stats import FollowUp, product_limit
from dxeval_trials.equations.regressors import Columns
from dxeval_trials.estimator import TrialEstimator
from dxeval_trials.report.flow import arms_of
from dxeval_trials.trial import Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROBINS_ROTNITZKY = Citation(
    "Robins JM, Rotnitzky A",
    1992,
    "Recovery of information and adjustment for dependent censoring using surrogate markers. In AIDS "
    "Epidemiology: Methodological Issues, 297–331. Boston: Birkhäuser.",
)
#: Curves are read off at evenly spaced times, so that the page holds no patient's own.
_POINTS, _STEPS = 201, 5


def kaplan_meier(time: Array, event: Array, at: Array) -> tuple[Array, Array]:
    """The share free of the event, which is NaN once follow-up has run out, and the number at risk."""
    patients = FollowUp.of(time[None], event[None], np.empty((1, 0, len(time))), np.inf)
    ordered = np.sort(time)
    free = product_limit(patients.event[0])[ordered.searchsorted(at, "right")]
    at_risk = len(time) - ordered.searchsorted(at)
    return np.where((at_risk > 0) | (free == 0), free, np.nan), at_risk


def section(design: Trial, columns: Columns, estimators: Sequence[TrialEstimator], pooled: str) -> Section:
    times = np.linspace(0, design.horizon or 0, _POINTS)
    marks = slice(None, None, (_POINTS - 1) // _STEPS)
    time, event = columns["follow_up"], columns["event"]
    curves = {
        arm.name: kaplan_meier(time[inside], event[inside], times)
        for arm in arms_of(columns)
        if (inside := arm.inside & ~np.isnan(time + event)).any()
    }
    axis = f"Time ({design.time_unit})" if design.time_unit else "Time"

    def draw(figure: Figure) -> None:
        axes, table = figure.subplots(2, sharex=True, height_ratios=[9, 0.4 + 0.7 * len(curves)])
        for number, (name, (free, at_risk)) in enumerate(curves.items()):
            style = series_style(number) | {"marker": ""}
            axes.plot(times, 100 * free, drawstyle="steps-post", label=name, **style)
            for x, count in zip(times[marks], at_risk[marks], strict=True):
                table.text(x, number, f"{count:,}", ha="center", va="center", size="small")
        axes.set(xlabel=axis, ylabel="Free of the event (%)", xticks=times[marks])
        axes.tick_params(labelbottom=True)
        table.set_title("Number at risk", loc="left", size="small")
        table.set_yticks(range(len(curves)), [short(name) for name in curves], size="small")
        table.set(ylim=(len(curves) - 0.5, -0.5), frame_on=False)
        table.tick_params(length=0, labelbottom=False, pad=14)
        table.grid(False)
        legend_below(figure)

    rows = [
        (name, f"{x:g}", f"{count:,}", "" if np.isnan(share) else format_percent(share))
        for name, (free, at_risk) in curves.items()
        for x, share, count in zip(times[marks], free[marks], at_risk[marks], strict=True)
    ]
    caption = f"Kaplan–Meier curves of {format_label(design.outcome)} by arm, as randomised.{pooled}"
    listing = pd.DataFrame(rows, columns=["Arm", axis, "At risk", "Free of the event"])
    return Section(
        figures=[Chart("survival", caption, draw, (6.5, 4.6))] if curves else [],
        tables=[
            Listing(f"Follow-up by arm.{pooled}" if pooled else "Follow-up by arm", listing, name="survival")
        ],
        assumptions=[_assumption(estimators)] if estimators else [],
        methods=_methods(design),
        references=[ROBINS_ROTNITZKY],
    )


def _strata(estimator: TrialEstimator) -> str:
    if formula := estimator.formulas().get("censoring_model"):
        return (
            listed([name.replace("_", " ") for name in sorted(formula.columns)], most=200) or "all patients"
        )
    return "disease, test and treatment" if estimator.adjusts_for_disease else "arm"


def _assumption(estimators: Sequence[TrialEstimator]) -> str:
    strata = "; ".join(f"for {format_label(each.title)}, {_strata(each)}" for each in estimators)
    return f"Censoring is unrelated to prognosis among patients who share a censoring curve ({strata})."


def _methods(design: Trial) -> str:
    outcome = "the event by" if design.measure == "risk" else "the time free of the event, up to"
    return (
        f"The outcome was {outcome} {design.moment}. Censoring was handled by augmented inverse probability "
        f"weighting ({ROBINS_ROTNITZKY}), with stratified Kaplan–Meier curves of censoring, whose estimation "
        "the intervals allow for."
    )
