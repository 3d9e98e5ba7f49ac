"""The estimator `calibration`, for predicted risks."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from attrs import frozen
from scipy.special import logit

from dxeval import Array, Context, Design, Fit, InputError
from dxeval.reporting import Citation
from dxeval.stats import RISKS, brier, calibration_curve, calibration_line, covariance_root, influence_roots
from dxeval_markers.design import Markers, as_markers
from dxeval_markers.estimator import MarkerEstimator, wanted
from dxeval_markers.roc.assembly import Assembly, each_replicate
from dxeval_markers.roc.patients import Patients
from dxeval_markers.roc.summaries import DRAWN_THRESHOLDS, weight_from
from dxeval_markers.words import Sentence

if TYPE_CHECKING:
    from dxeval.reporting import Findings

VICKERS = Citation(
    "Vickers AJ, Elkin EB",
    2006,
    "Decision curve analysis: a novel method for evaluating prediction models. Medical Decision Making "
    "26:565–574.",
)
_OF_A_COHORT = ("prevalence", "brier", "calibration_intercept", "calibration_slope", "observed_risk")


@frozen(kw_only=True)
class Calibration(MarkerEstimator):
    """Whether predicted risks are right, and what acting on them is worth."""

    name = "calibration"
    called = "predicted risks"
    takes = ("gaps",)
    assumes = "The risks were not fitted to these patients. If they were, every figure flatters them."

    def supplies(self, design: Design) -> Collection[str]:
        return [
            "cases_treated",
            "controls_treated",
            "harm",
            *(_OF_A_COHORT if as_markers(design).sampling == "cohort" else ()),
        ]

    def check(self, data: xr.Dataset, design: Design) -> None:
        super().check(data, design)
        patients = Patients.of(data)
        for marker, risks in zip(
            as_markers(design).named(patients.names), patients.score.swapaxes(0, 1), strict=True
        ):
            if marker.sign < 0 or (risks < 0).any() or (risks > 1).any():
                raise InputError(
                    f"{marker.title} is not a risk of the disease from 0 to 1. For percentages, give "
                    "the marker as `{expression: risk / 100}`; for a chance of health, "
                    "`{expression: 1 - chance}`."
                )
        if not patients.known.all() and as_markers(design).sampling == "cohort":
            raise InputError("Risks are compared on the same patients. Take out `incomplete: keep`.")

    def fit_checked(self, data: xr.Dataset, design: Markers, context: Context) -> Fit:
        patients, names = Patients.of(data), wanted(self.supplies(design), context)
        return each_replicate(
            lambda at: _fit_one(patients.replicate(at), names, design, context.detailed), len(patients.score)
        )

    def methods(self, found: Findings) -> Iterator[Sentence]:
        if as_markers(found.analysis.design).sampling == "cohort":
            yield (
                "Calibration was judged by logistic models of the outcome on the predicted log odds: as "
                "an offset for the intercept, as a slope, and as a natural spline on three degrees of "
                "freedom for the curve.",
                [],
            )
        yield (
            f"Net benefit follows {VICKERS}, treating at or above each threshold. Intervals are Wald's.",
            [VICKERS],
        )


def _fit_one(patients: Patients, names: list[str], design: Markers, detailed: bool) -> Fit:
    found, risks, outcome = Assembly(design, patients.names), patients.score[0], patients.disease[0]
    _add_treated(found, patients)
    if "brier" in names:
        score, influence = brier(risks, outcome, np.ones_like(outcome))
        found.add("brier", score[None], influence_roots(influence[None]))
    if {"calibration_intercept", "calibration_slope"} & set(names):
        _add_lines(found, risks, outcome)
    if "observed_risk" in names:
        curves = np.stack([_curve(risk, outcome) for risk in risks], axis=1)[:, None]
        found.add("observed_risk", curves[0], curves[1][None], compared=False)
        found.add("predicted_risk", np.where(np.isnan(curves[0]) & detailed, np.nan, RISKS))
    if detailed:
        among = (patients.cases[0], patients.controls[0])
        found.details["treated"] = np.stack(
            [weight_from(each / each.sum(axis=1, keepdims=True), risks, DRAWN_THRESHOLDS) for each in among]
        )
    return found.fit()


def _add_treated(found: Assembly, patients: Patients) -> None:
    """The shares of cases and of controls at or above each threshold, and their roots with the prevalence."""
    thresholds, outcome = np.array(found.design.risk_thresholds), patients.disease[0]
    of_prevalence = (outcome - outcome.mean()) / len(outcome)
    shares = np.stack(
        [each[0] / each[0].sum(axis=1, keepdims=True) for each in (patients.cases, patients.controls)]
    )
    rates, roots = [], []
    for threshold in thresholds:
        treated = patients.score[0] >= threshold
        rates.append(rate := np.vecdot(shares, treated))
        influence = (shares * (treated - rate[..., None])).reshape(1, -1, len(outcome))
        roots.append(influence_roots(influence).reshape(-1, 2, 1, len(treated)))
    # Within each group the errors are apart from that of the prevalence, which takes a root of its own.
    root = np.pad(np.stack(roots, axis=-1), ((1, 0), *[(0, 0)] * 4))
    for position, name in enumerate(("cases_treated", "controls_treated")):
        found.add(name, np.stack(rates, axis=-1)[position][None], root[:, position])
    found.add("harm", (thresholds / (1 - thresholds))[None])
    if found.design.sampling == "cohort":
        found.add(
            "prevalence", np.array([outcome.mean()]), influence_roots(of_prevalence[None, None])[..., 0]
        )


def _add_lines(found: Assembly, risks: Array, outcome: Array) -> None:
    """Their standard errors are the models', and two markers' correlation is that of their influences."""
    certain = ((risks == 0) | (risks == 1)).any(axis=1)
    lines = [
        calibration_line(logit(risk.clip(1e-12, 1 - 1e-12)), outcome, np.ones_like(outcome)) for risk in risks
    ]
    for name, fits in zip(
        ("calibration_intercept", "calibration_slope"), zip(*lines, strict=True), strict=True
    ):
        lost = certain | [fit.separated or not fit.covariance[-1, -1] > 0 for fit in fits]
        scaled = np.stack(
            [
                fit.influence[-1] * np.sqrt(fit.covariance[-1, -1]) / np.linalg.norm(fit.influence[-1])
                for fit in fits
            ]
        )
        scaled = np.nan_to_num(scaled)
        note = np.select(
            [certain, lost],
            ["A risk of exactly 0 or 1 has no log odds.", "The logistic model has no estimate."],
            "",
        )
        value = np.where(lost, np.nan, [fit.coefficients[-1] for fit in fits])
        found.add(
            name, value[None], covariance_root((scaled @ scaled.T)[None]), note=note[None].astype(object)
        )


def _curve(risk: Array, outcome: Array) -> Array:
    """The observed risk and its standard error, over the range of the predicted ones."""
    if not (found := calibration_curve(risk, outcome, np.ones_like(outcome))):
        return np.full((2, len(RISKS)), np.nan)
    observed, slopes, fit = found
    return np.array([observed, np.sqrt(np.einsum("pi,pq,qi->i", slopes, fit.covariance, slopes))])
