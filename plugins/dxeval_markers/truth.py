"""A scenario's true values: each estimate, on a population that stands on a fine grid."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from dxeval import Array, Fit
from dxeval.stats import RISKS, brier, calibration_line
from dxeval_markers.roc.assembly import Assembly
from dxeval_markers.roc.patients import ranked, roc_weights
from dxeval_markers.roc.summaries import SIMULATED_CUTS, curve, summary
from dxeval_markers.scenario import MarkerScenario

if TYPE_CHECKING:
    from dxeval_markers.design import Markers


@np.errstate(all="ignore")
def true_values(design: Markers, scenario: MarkerScenario, needs: Collection[str]) -> Fit:
    names = design.simulated_names(scenario)
    found, markers = Assembly(design, names), design.named(names)
    found.add("prevalence", np.array([scenario.prevalence]))
    if any(marker.model for marker in markers):
        # A fitted model's accuracy depends on the sample, unless nothing predicts the disease.
        found.add("auc", np.full((1, len(names)), 0.5 if (scenario.aucs == 0.5).all() else np.nan))
        return found.fit()
    score, cases, controls = scenario.population()
    # The markers stand where the replicates would.
    weights, ranking = roc_weights(cases, controls), ranked(score)
    for name in design.summaries:
        found.add(name, summary(name, weights, ranking, design)[None])
    found.add("latent_auc", scenario.aucs[None])
    for name, rates in curve(weights, score, SIMULATED_CUTS).items():
        found.add(name, rates[None])
    found.add_cuts(np.tile(SIMULATED_CUTS, (len(names), 1)), 1)
    gaps = np.cumsum(controls - cases, axis=-1)
    steps = np.diff(score) > 0
    best = np.where(steps, gaps[:, :-1], -1).argmax(axis=-1)[:, None]
    cutoffs = np.take_along_axis(score[:, :-1] + score[:, 1:], best, axis=-1)[:, 0] / 2
    found.add("cutoff", (np.array([marker.sign for marker in markers]) * cutoffs)[None], compared=False)
    positive = np.stack(
        [
            own > cut if marker.cut is None else marker.is_positive(own)
            for marker, own, cut in zip(markers, score, cutoffs, strict=True)
        ]
    )
    found.add("sensitivity", weights.sensitivity(positive)[0][None])
    found.add("specificity", weights.specificity(positive)[0][None])
    if bands := design.bands:
        inside = np.stack([(low <= score) & (score < high) for low, high in bands.values()], axis=1)
        found.add(
            "interval_lr",
            (np.vecdot(inside, cases[:, None]) / np.vecdot(inside, controls[:, None]))[None],
            compared=False,
        )
        found.add("has_band", design.has_band[None])
        found.labels["band"] = list(bands)
    if scenario.calibration:
        _add_calibration(found, scenario, score, cases, controls)
    return found.fit()


def _add_calibration(
    found: Assembly, scenario: MarkerScenario, risk: Array, cases: Array, controls: Array
) -> None:
    assert scenario.calibration
    risks, outcome = np.tile(risk, 2), np.repeat([1.0, 0.0], risk.shape[1])
    weights = 1e6 * np.hstack([scenario.prevalence * cases, (1 - scenario.prevalence) * controls])
    lines = [
        calibration_line(logit(own.clip(1e-12, 1 - 1e-12)), outcome, w)
        for own, w in zip(risks, weights, strict=True)
    ]
    found.add("calibration_intercept", np.array([[level.coefficients[0] for level, _ in lines]]))
    found.add("calibration_slope", np.full((1, len(risk)), scenario.calibration.slope))
    found.add("brier", brier(risks, outcome, weights)[0][None])
    thresholds = np.array(found.design.risk_thresholds)
    for name, share in (("cases_treated", cases), ("controls_treated", controls)):
        found.add(name, np.vecdot(risk[:, None] >= thresholds[:, None], share[:, None])[None])
    found.add("harm", (thresholds / (1 - thresholds))[None])
    observed = expit(scenario.calibration.intercept + scenario.calibration.slope * logit(RISKS))
    for name, values in (("observed_risk", observed), ("predicted_risk", RISKS)):
        found.add(name, np.tile(values, (1, len(risk), 1)), compared=False)
