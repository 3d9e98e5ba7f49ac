"""What the report says about the nonparametric estimate."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from dxeval import Analysis, Chart, Section
from dxeval.reporting import (
    Citation,
    Findings,
    by_first_estimator,
    legend_below,
    panels,
    panels_size,
    plot_calibration,
    plot_decision_curves,
    wrapped,
)
from dxeval_prognosis.ipcw.risks import DRAWN_THRESHOLDS, RIVALS_COUNT
from dxeval_prognosis.report import wording
from dxeval_prognosis.timing import timed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PANELS = 6
UNO = Citation(
    "Uno H, Cai T, Tian L, Wei LJ",
    2007,
    "Evaluating prediction rules for t-year survivors with censored regression models. Journal of the "
    "American Statistical Association 102:527–537.",
)
BLANCHE = Citation(
    "Blanche P, Dartigues JF, Jacqmin-Gadda H",
    2013,
    "Estimating and comparing time-dependent areas under receiver operating characteristic curves for "
    "censored event times with competing risks. Statistics in Medicine 32:5381–5397.",
)
UNO_CONCORDANCE = Citation(
    "Uno H, Cai T, Pencina MJ, D'Agostino RB, Wei LJ",
    2011,
    "On the C-statistics for evaluating overall adequacy of risk prediction procedures with censored "
    "survival data. Statistics in Medicine 30:1105–1117.",
)
FINE = Citation(
    "Fine JP, Gray RJ",
    1999,
    "A proportional hazards model for the subdistribution of a competing risk. Journal of the American "
    "Statistical Association 94:496–509.",
)


def section(analysis: Analysis, kind: type) -> Section:
    every = Findings.of(analysis, kind)
    fits = by_first_estimator(every)
    methods = [
        "The nonparametric estimate weighted patients by the inverse of the Kaplan–Meier probability of "
        f"remaining uncensored ({UNO}; {BLANCHE}). Where it is 0 or 1, its interval rests on exact binomial "
        "limits."
    ]
    references = [UNO, BLANCHE]
    competing, event_free = getattr(analysis.design, "competing", ()), timed(analysis.design).event_free
    if competing:
        methods.append(
            "Competing events were not censored, so the risk is the Aalen–Johansen cumulative incidence."
        )
    if any("concordance" in each.fit.parameters for each in fits):
        weighted = fits[0].estimator.concordance == "uno"
        methods.append(
            "Concordance up to the horizon was "
            f"{f'weighted ({UNO_CONCORDANCE})' if weighted else 'unweighted, as Harrell defined it'}."
        )
        references += [UNO_CONCORDANCE] if weighted else []
        methods += [RIVALS_COUNT] if competing and event_free else []
    risks = [each for each in fits if "risks" in each.fit.details]
    if any("risk_threshold" in each.fit.labels for each in fits):
        methods.append(
            "Predicted risks were compared with the outcome at the horizon, under the same weights."
        )
    if any(marker.model for marker in getattr(analysis.design, "measured", ())):
        model = "cause-specific Cox regression" if competing else "Cox regression"
        if competing and not event_free:
            model = f"regression of the subdistribution hazard ({FINE})"
            references.append(FINE)
        methods.append(
            f"Each model was a {model}, judged by ten-fold cross-validation with a one-step approximation "
            "to each refit. Each patient's score was their rank under the model without their fold. By a "
            "construction of our own, intervals add the variance that comes from fitting."
        )
    if any("added_value" in each.fit.hypotheses for each in fits):
        methods.append("Added value was tested by the likelihood ratio of nested models.")
    return Section(
        figures=_risk_charts(risks) if risks else [],
        assumptions=["For the nonparametric estimate, censoring is independent of events and markers."],
        methods=" ".join(methods),
        references=references,
    )


def _risk_charts(fits: Sequence[Findings]) -> list[Chart]:
    curves: list[Any] = [
        (each, at, *place) for each in fits for at, place in enumerate(each.fit.details["risks"].tolist())
    ]
    moments = list(dict.fromkeys((each, time) for each, _, _, time in curves))[:_MOST_PANELS]
    shown = curves[:_MOST_PANELS]
    return [
        Chart(
            "calibration",
            "Observed against predicted risk: a spline with its interval, and tenths of the patients."
            + wording.selection(len(shown), len(curves)),
            partial(_draw_calibration, shown),
            panels_size(len(shown), square=True),
        ),
        Chart(
            "decision_curve",
            "The net benefit of treating those at or above each risk.",
            partial(_draw_benefit, moments),
            panels_size(len(moments)),
        ),
    ]


def _draw_calibration(curves: Sequence[tuple[Findings, int, int, int]], figure: Figure) -> None:
    for axes, (each, at, marker, time) in zip(panels(figure, len(curves)), curves, strict=True):
        name, horizon = each.fit.labels["marker"][marker], each.fit.labels["time"][time]
        title = wrapped(f"{wording.marker_name(name, each.group)}, {wording.moment(horizon)}")
        plot_calibration(
            axes,
            each.rows("calibration_curve", marker=name, time=horizon),
            each.fit.details["tenths"][at],
            title,
        )


def _draw_benefit(moments: Sequence[tuple[Findings, int]], figure: Figure) -> None:
    for axes, (each, time) in zip(panels(figure, len(moments)), moments, strict=True):
        details, horizon = each.fit.details, each.fit.labels["time"][time]
        shown = slice(round(100 * max(*each.fit.labels["risk_threshold"], 0.3)) + 10)
        treated = {
            wording.marker_name(each.fit.labels["marker"][marker], ""): shares[:, shown]
            for (marker, at), shares in zip(details["risks"].tolist(), details["treated"], strict=True)
            if at == time
        }
        title = wording.marker_name(wording.moment(horizon), each.group)
        plot_decision_curves(
            axes, DRAWN_THRESHOLDS[shown], each.interval("prevalence", time=horizon)[0], treated, title
        )
    legend_below(figure)
