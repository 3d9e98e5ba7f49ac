"""A cohort scenario's true values."""

from collections.abc import Collection, Sequence

import numpy as np
from attrs import frozen
from scipy.special import expit, logit, ndtr, softmax

from dxeval import Array, Fit, InputError, Parameter
from dxeval.stats import RISKS, bisect
from dxeval_prognosis.hazards.conversion import required_hazard_ratio
from dxeval_prognosis.hazards.distributions import Discrete
from dxeval_prognosis.markers import BinaryMarker
from dxeval_prognosis.scenario import CohortScenario
from dxeval_prognosis.timing import CURVE, CURVE_POSITIVITY, OF_RISKS, OverTime, extrapolation, wants_curve

#: Normal scores at which a continuous marker is cut into thin slices.
_EDGES = np.linspace(-7, 7, 1401)
_SCORES = (_EDGES[1:] + _EDGES[:-1]) / 2


def true_fit(
    design: OverTime, scenario: CohortScenario, needs: Collection[str], risk_thresholds: Sequence[float]
) -> Fit:
    """One marker with no competing event is exact. The rest are sums over slices, good to about 0.0001."""
    model, names = scenario.model(), list(scenario.thresholds)
    plain = len(names) == 1 and not scenario.competing
    sliced = (
        [] if plain and "concordance" not in needs else [_slices(design, scenario, t) for t in design.times]
    )
    if plain:
        found = model.accuracy(design, design.times[None, None], curve=wants_curve(needs))
    else:
        if design.definition != "cumulative/dynamic" or design.target_auc:
            raise InputError("With `competing`, `others` or `risk`, leave out `definition` and `target_auc`.")
        each = [[own.accuracy(design.event_free) for own in at_time] for at_time in sliced]
        wanted = [*design.measures, *(CURVE if wants_curve(needs) else ())]
        found = {
            name: np.array([[own[name] for own in at_time] for at_time in each]).swapaxes(0, 1)[None]
            for name in wanted
        }
    cut_notes = [
        [_cut_note(scenario)],
        *([f"Positive above {scenario.thresholds[name]:g}."] for name in names[1:]),
    ]
    parameters = design.parameters(found, model.time_note(design)[None], np.array(cut_notes, object))
    ratios = [scenario.hazard_ratio, *[np.nan] * (len(names) - 1)]
    parameters["hazard_ratio"] = Parameter(np.array([ratios]), ("marker",), "log", listed=False)
    labels = design.labels(names)
    if sliced:
        shares = np.array([[own.concordance() for own in at_time] for at_time in sliced]).T[None]
        parameters["concordance"] = Parameter(shares, ("marker", "time"), "logit", listed=False)
    if scenario.risk and any(name in needs for name in OF_RISKS):
        labels |= {"risk_threshold": np.array(risk_thresholds), "step": np.arange(len(RISKS))}
        parameters |= _of_risks(scenario, sliced[0][-1], labels["risk_threshold"], len(names))
    if design.target_auc:
        parameters["required_hazard_ratio"] = required_hazard_ratio([model], design, [""])
        labels["target_auc"] = np.array(design.target_auc)
    notes = [design.definition_sentence]
    if scenario.competing:
        notes.append(f"Patients with the competing event are {'not ' if design.event_free else ''}controls.")
    compare = "marker" if len(names) > 1 else ""
    return Fit(
        parameters,
        labels=labels,
        compare=compare,
        notes=notes,
        cautions=extrapolation(design, [scenario.survival]),
    )


@frozen(eq=False)
class _Slices:
    """A marker's slices in rising order, with each one's share of the cohort.

    `events` and `competing` are the shares with each cause in each step of time: (step, slice).
    """

    values: Array
    shares: Array
    events: Array
    competing: Array
    positivity: float

    @np.errstate(invalid="ignore")
    def accuracy(self, event_free: bool) -> dict[str, Array]:
        cases = self.events.sum(axis=0)
        controls = self.shares - cases - event_free * self.competing.sum(axis=0)
        below = [
            np.cumulative_sum(each / each.sum(), include_initial=True)
            for each in (self.shares, cases, controls)
        ]
        missed, cleared = (
            np.interp(1 - np.append(self.positivity, CURVE_POSITIVITY), below[0], each) for each in below[1:]
        )
        return {
            "auc": cases @ _outranked(controls) / (cases.sum() * controls.sum()),
            "sensitivity": 1 - missed[0],
            "specificity": cleared[0],
            "prevalence": cases.sum(),
            "curve_sensitivity": 1 - missed[1:],
            "curve_specificity": cleared[1:],
        }

    @np.errstate(invalid="ignore")
    def concordance(self) -> float:
        """Rounded, so that markers which rank patients alike are exactly equal."""
        others = self.shares - self.events.cumsum(axis=0) + self.events / 2
        return round(
            (self.events * _outranked(others)).sum() / (self.events.sum(axis=1) @ others.sum(axis=1)), 7
        )


def _outranked(shares: Array) -> Array:
    return shares.cumsum(axis=-1) - shares / 2


@np.errstate(all="ignore")
def _slices(design: OverTime, scenario: CohortScenario, horizon: float) -> list[_Slices]:
    """For each marker."""
    marker, normal = scenario.marker.distribution(), np.diff(ndtr(_EDGES))
    values, shares = (
        (marker.values, marker.shares) if isinstance(marker, Discrete) else (marker.value(_SCORES), normal)
    )
    events, competing = (shares * each for each in scenario.course(horizon, values))
    found = [_Slices(values, shares, events, competing, marker.share_above(scenario.threshold))]
    for correlation in scenario.others.values():
        given_first = softmax(
            -((_SCORES - correlation * _SCORES[:, None]) ** 2) / (2 - 2 * correlation**2), axis=1
        )
        found.append(
            _Slices(_SCORES, shares @ given_first, events @ given_first, competing @ given_first, 0.5)
        )
    if scenario.risk:
        risk = scenario.predicted_risk(design, values)
        order, positivity = risk.argsort(), shares @ _at_least(risk, scenario.thresholds["risk"], marker)
        found.append(_Slices(risk[order], shares[order], events[:, order], competing[:, order], positivity))
    return found


def _at_least(risk: Array, threshold: float | Array, marker: object) -> Array:
    """The part of each slice whose risk reaches the threshold. A continuous marker's slices are split."""
    if isinstance(marker, Discrete):
        return 1.0 * (risk >= threshold)
    return (0.5 + (risk - threshold) / np.abs(np.gradient(risk)).clip(1e-300)).clip(0, 1)


def _of_risks(
    scenario: CohortScenario, own: _Slices, thresholds: Array, markers: int
) -> dict[str, Parameter]:
    """Of the last marker."""
    assert scenario.risk
    risk, cases, harm = own.values, own.events.sum(axis=0), thresholds / (1 - thresholds)
    overall, treated = cases.sum(), _at_least(risk, thresholds[:, None], scenario.marker.distribution())
    brier = cases @ (1 - risk) ** 2 + (own.shares - cases) @ risk**2
    benefit = treated @ cases - harm * (treated @ (own.shares - cases))
    values = {
        "brier": brier,
        "scaled_brier": 1 - brier / (overall * (1 - overall)),
        "observed_expected_ratio": overall / (own.shares @ risk),
        "calibration_intercept": bisect(
            lambda shift: own.shares @ expit(logit(risk) + shift) > overall, -20, 20
        ),
        "calibration_slope": scenario.risk.slope,
        "observed_risk": expit(scenario.risk.intercept + scenario.risk.slope * logit(RISKS)),
        "net_benefit": benefit,
        "decision_curve": benefit,
        "treat_all": overall - (1 - overall) * harm,
    }
    parameters = {}
    for name, value in values.items():
        whole = np.full((1, markers, 1, *np.shape(value)), np.nan)
        whole[0, -1, 0] = value
        parameters[name] = Parameter(whole, ("marker", "time", *OF_RISKS[name]), listed=False)
    return parameters


def _cut_note(scenario: CohortScenario) -> str:
    if isinstance(scenario.marker, BinaryMarker):
        return ""
    source = " (the median)" if scenario.marker.threshold is None else ""
    return f"Positive above {scenario.threshold:g}{source}."
