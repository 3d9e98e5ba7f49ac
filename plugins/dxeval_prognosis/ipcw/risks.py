"""Concordance, and how good predicted risks are: the measures for a diagnosis, with weights for censoring."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
from attrs import evolve
from scipy.special import logit

from dxeval import Array, Context, Covariance, Fit, Parameter, first_reason
from dxeval.reporting import in_tenths
from dxeval.stats import (
    RISKS,
    Censoring,
    FollowUp,
    brier,
    calibration_curve,
    calibration_line,
    concordance,
    influence_roots,
)
from dxeval_prognosis.timing import OF_RISKS, sentences
from dxeval_prognosis.weighting.sample import Sample

DRAWN_THRESHOLDS = np.arange(1, 100) / 100
RIVALS_COUNT = "Unlike the AUC, concordance still compares cases with those who had a competing event first."
_NOT_A_RISK = "This marker is not a predicted risk from 0 to 1. Divide a percentage by 100."
_NO_LINE = "The logistic model has no estimate, as when a risk is exactly 0 or 1."


def with_concordance(fit: Fit, sample: Sample, weighted: bool) -> Fit:
    values, roots = [], []
    for horizon in sample.design.times:
        shares, influences = zip(
            *(concordance(sample.censoring, each, horizon, weighted) for each in sample.rankings), strict=True
        )
        values.append(np.stack(shares, axis=1))
        roots.append(influence_roots(np.stack(influences, axis=1)))
    # It is defined, and doubtful, where the AUC is.
    auc = fit.parameters["auc"]
    found = np.where(sample.fewest > 0, np.stack(values, axis=-1), np.nan)
    rivals = RIVALS_COUNT if sample.design.event_free and sample.patients.competing is not None else ""
    note = np.where(np.isnan(found), auc.note, sentences("" if weighted else "Harrell's.", rivals))
    parameter = evolve(auc, value=found, note=note, effective_size=sample.fewest)
    return _including(fit, {"concordance": parameter}, {"concordance": np.stack(roots, axis=-1)})


def with_risks(fit: Fit, sample: Sample, thresholds: Array, context: Context) -> Fit:
    scores, horizons = sample.data["score"].values, sample.data["risk_horizon"].values[:, None]
    is_risk = ((scores >= 0) & (scores <= 1)).all(axis=-1) & (sample.data["sign"].values > 0)
    reasons = {
        "A model that is fitted here is judged only by how well it ranks patients.": sample.fitted[:, None],
        _NOT_A_RISK: ~is_risk[..., None],
        "This marker's `horizon` is not this one.": (horizons != sample.design.times)
        & (len(sample.horizons) > 1),
        "There are no cases, or no controls.": sample.fewest == 0,
    }
    obstacle = first_reason(dict(zip(reasons, np.broadcast_arrays(*reasons.values()), strict=True)))
    labels = {"risk_threshold": thresholds, "step": np.arange(len(RISKS))}
    names = [name for name in OF_RISKS if name in context.needs]
    # The report's figures need the curve, which would take most of the time of a Brier score alone.
    if drawn := context.detailed and not set(names) <= {"brier", "scaled_brier"}:
        names = [name for name in OF_RISKS if name in (*names, "observed_risk")]
    shapes = {name: (*obstacle.shape, *(len(labels[dim]) for dim in OF_RISKS[name])) for name in names}
    values = {name: np.full(shape, np.nan) for name, shape in shapes.items()}
    roots = {name: np.zeros((len(horizons), *shape)) for name, shape in shapes.items()}
    for r, t in np.argwhere((obstacle == "").any(axis=1)):
        patients, horizon = sample.patients, sample.design.times[t]
        usable = np.flatnonzero(obstacle[r, :, t] == "")
        censoring = Censoring(FollowUp(patients.time[r, None], patients.event[r, None], []))
        outcome, weight = 1.0 * patients.cases(horizon)[r], sample.censoring.known(horizon)[r]
        each = (_measures(patients.markers[m][r], outcome, weight, thresholds, names) for m in usable)
        for found in zip(*each, strict=True):
            titles, measured, by_weight, direct = (list(part) for part in zip(*found, strict=True))
            influences = censoring.influence(np.vstack(by_weight), horizon).reshape(
                len(usable), -1, len(weight)
            )
            root = influence_roots((influences + np.array(direct, ndmin=2)[:, None]).swapaxes(0, 1))
            values[titles[0]][r, usable, t] = measured
            roots[titles[0]][: len(usable), r, usable, t] = root.swapaxes(1, 2).reshape(
                len(usable), *np.shape(measured)
            )

    parameters = {}
    for name, value in values.items():
        extra = (..., *[None] * len(OF_RISKS[name]))
        unfitted = np.where(
            np.isnan(value) & (obstacle[extra] == "") & (name != "observed_risk"), _NO_LINE, ""
        )
        note, dims = sentences(obstacle[extra], unfitted), ("marker", "time", *OF_RISKS[name])
        compared = name not in ("treat_all", "observed_risk")
        parameters[name] = Parameter(
            value, dims, note=note, listed=False, df=(sample.fewest - 1.0).clip(1)[extra], compared=compared
        )
    fit = evolve(_including(fit, parameters, roots), labels={**fit.labels, **labels})
    if not drawn:
        return fit
    predicted = np.where(np.isnan(values["observed_risk"]), np.nan, RISKS)
    along = Parameter(predicted, ("marker", "time", "step"), listed=False, names_rows=True)
    return evolve(
        _including(fit, {"predicted_risk": along}, {}),
        details=fit.details.including(_drawn(sample, obstacle[0] == "")),
    )


def _measures(
    risk: Array, outcome: Array, weight: Array, thresholds: Array, names: Collection[str]
) -> Iterator[tuple[str, Array | float, Array, Array]]:
    """Each name and value; its slopes in the logs of the weights; and any other influence."""
    shares, nothing = weight / weight.sum(), np.zeros(len(risk))
    overall = shares @ outcome
    by_overall, (score, by_score) = shares * (outcome - overall), brier(risk, outcome, weight)
    if "brier" in names:
        yield "brier", score, by_score, nothing
    if "scaled_brier" in names:
        null = overall * (1 - overall)
        yield (
            "scaled_brier",
            1 - score / null,
            (score / null * (1 - 2 * overall) * by_overall - by_score) / null,
            nothing,
        )
    if "observed_expected_ratio" in names:
        ratio = overall / risk.mean()
        yield (
            "observed_expected_ratio",
            ratio,
            by_overall / risk.mean(),
            ratio * (1 - risk / risk.mean()) / len(risk),
        )
    if lines := [name for name in ("calibration_intercept", "calibration_slope") if name in names]:
        fits = calibration_line(logit(risk.clip(1e-12, 1 - 1e-12)), outcome, weight)
        for name in lines:
            fit = fits[name == "calibration_slope"]
            lost = fit.separated or not fit.covariance[-1, -1] > 0 or np.isin(risk, (0, 1)).any()
            yield name, np.nan if lost else fit.coefficients[-1], fit.influence[-1] * (not lost), nothing
    for name in (name for name in names if OF_RISKS[name] == ("risk_threshold",)):
        treated = (name == "treat_all") | (risk >= thresholds[:, None])
        gains = treated * (outcome - (1 - outcome) * (thresholds / (1 - thresholds))[:, None])
        yield name, gains @ shares, shares * (gains - (gains @ shares)[:, None]), nothing
    if "observed_risk" in names:
        if curve := calibration_curve(risk, outcome, weight):
            yield "observed_risk", curve[0], np.nan_to_num(curve[1]).T @ curve[2].influence, nothing
        else:
            yield "observed_risk", np.nan * RISKS, np.zeros((len(RISKS), len(risk))), nothing


def _drawn(sample: Sample, usable: Array) -> dict[str, Array]:
    """For the figures: each usable marker and time, its points of calibration, and whom it treats."""
    places, tenths, treated = np.argwhere(usable), [], []
    for marker, time in places:
        horizon, risk = sample.design.times[time], sample.patients.markers[marker][0]
        outcome, weight = sample.patients.cases(horizon)[0], sample.censoring.known(horizon)[0]
        tenths.append(in_tenths(risk, outcome, weight))
        band = np.searchsorted(DRAWN_THRESHOLDS, risk, side="right")
        totals = (np.bincount(band, weight * own, len(DRAWN_THRESHOLDS) + 1) for own in (outcome, ~outcome))
        treated.append([1 - each.cumsum()[:-1] / each.sum() for each in totals])
    return {"risks": places, "tenths": np.array(tenths), "treated": np.array(treated)} if len(places) else {}


def _including(fit: Fit, parameters: Mapping[str, Parameter], roots: Mapping[str, Array]) -> Fit:
    assert fit.spread
    return evolve(
        fit,
        parameters={**fit.parameters, **parameters},
        uncertainty=Covariance({**fit.spread.values, **roots}),
    )
