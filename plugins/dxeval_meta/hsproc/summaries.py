"""What follows from the posterior: the summary point and curve, a new study, and each study's own rates."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial

import numpy as np
from scipy.special import expit

from dxeval import Array
from dxeval.mcmc import Posterior
from dxeval_meta import hsroc, lomax
from dxeval_meta.hsproc.markers import Markers
from dxeval_meta.hsproc.review import CORRELATIONS, EFFECTS, INTERCEPTS, POSITIVE, SLOPES
from dxeval_meta.settings import Settings
from dxeval_meta.studies import RATES

#: The rates of the summary point, from which the others follow.
SUMMARY = ("sensitivity", "specificity", "prevalence")
PREDICTED = tuple(f"predicted_{rate}" for rate in RATES)
SHRUNKEN = tuple(f"study_{rate}" for rate in RATES)
_DRAWS_FOR_STUDIES = 4000

Named = Iterator[tuple[str, Array, tuple[str, ...]]]
"""Each parameter's name, draws and dimensions."""


def rates(theta: Array, alpha: Array, logit_prevalence: Array, beta: Array) -> dict[str, Array]:
    """The rates of a study with these effects. Predictive values go through logs, to avoid 0/0."""
    log_fpr, log_sensitivity = lomax.log_rate(theta, beta), lomax.log_rate(theta + alpha, beta)
    specificity, missed = -np.expm1(log_fpr), -np.expm1(log_sensitivity)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "sensitivity": np.exp(log_sensitivity),
            "specificity": specificity,
            "prevalence": expit(logit_prevalence),
            "ppv": expit(log_sensitivity - log_fpr + logit_prevalence),
            "npv": expit(np.log(specificity) - np.log(missed) - logit_prevalence),
        }


def hyperparameters(values: Mapping[str, Array], markers: Markers) -> Named:
    def along(dim: str, name: str, draws: Array) -> tuple[str, Array, tuple[str, ...]]:
        return (name, draws, (dim,)) if draws.shape[1] > 1 else (name, draws[:, 0], ())

    yield from (along("level", name, values[name]) for name in POSITIVE)
    for effect, intercept, slope in zip(EFFECTS, INTERCEPTS, SLOPES, strict=True):
        draws = values[effect]
        yield along("level", intercept, draws if markers.names else draws[:, :1])
        if draws.shape[1] > markers.count:
            yield slope, draws[:, 1:], (f"{effect}_term",)
    yield from (along("markers", name, values[name]) for name in CORRELATIONS if markers.names)


def mean_effects(posterior: Posterior, settings: Settings) -> list[Array]:
    """The mean threshold, accuracy and logit prevalence at each level, shaped (draw, level)."""
    return [
        (posterior.values[effect][:, None] * settings.regressions[effect].rows[0]).sum(axis=-1)
        for effect in EFFECTS
    ]


def by_level(
    posterior: Posterior, settings: Settings, wanted: Collection[str], fpr: Array, rng: np.random.Generator
) -> Named:
    """The summary point and, if wanted, the curve, its area and the rates of a new study."""
    theta, alpha, logit_prevalence = means = mean_effects(posterior, settings)
    beta = posterior.values["beta"]
    summary = rates(theta, alpha, logit_prevalence, beta)
    found = {name: summary[name] for name in SUMMARY}
    if any(name in wanted for name in PREDICTED):
        deviations = _new_study(posterior.values, rng)
        theta_new, alpha_new, prevalence_new = map(np.add, means, deviations, strict=True)
        found |= dict(zip(PREDICTED, rates(theta_new, alpha_new, prevalence_new, beta).values(), strict=True))
    if "auc" in wanted:
        shapes = np.broadcast_to(beta, alpha.shape)
        curves = (
            partial(lomax.sensitivity_at, alpha=accuracy[:, None], beta=shape[:, None])
            for accuracy, shape in zip(alpha.T, shapes.T, strict=True)
        )
        found["auc"] = np.stack([hsroc.area(curve) for curve in curves], axis=1)
    for name, draws in found.items():
        if name.endswith("prevalence") and len(settings.regressions["prevalence"].names) == 1:
            yield name, draws[:, 0], ()
        else:
            yield name, settings.squeeze(draws), settings.dims
    if "curve_sensitivity" in wanted:
        curve = lomax.sensitivity_at(fpr, alpha[..., None], beta[..., None])
        yield "curve_sensitivity", settings.squeeze(curve, axis=1), (*settings.dims, "fpr")


def _new_study(values: Mapping[str, Array], rng: np.random.Generator) -> list[Array]:
    """How far its three effects are from their means, each shaped (draw, marker).

    The same new study is imagined at every level, so that levels of a covariate differ by that alone.
    """
    draws, markers = values["beta"].shape
    *of_markers, of_prevalence = np.split(
        rng.standard_normal((draws, 2 * markers + 1)), [markers, -1], axis=1
    )
    for name, deviates in zip(CORRELATIONS, of_markers, strict=True):
        if name in values:
            matrices = np.tile(np.eye(markers), (draws, 1, 1))
            matrices[:, *np.triu_indices(markers, 1)] = values[name]
            deviates[:] = np.vecmat(deviates, np.linalg.cholesky(matrices, upper=True))
    return [values[sd] * each for sd, each in zip(POSITIVE[1:], [*of_markers, of_prevalence], strict=True)]


def by_study(posterior: Posterior, markers: Markers, wanted: Collection[str]) -> Named:
    """Those shrunken rates that are wanted."""
    if any(name in wanted for name in SHRUNKEN):
        for name, draws in zip(SHRUNKEN, _study_rates(posterior, markers).values(), strict=True):
            if name in wanted:
                yield name, draws, ("study",)


def study_intervals(posterior: Posterior, markers: Markers, level: float) -> dict[str, Array]:
    """Each shrunken rate's median, lower and upper limit, shaped (3, study). A report needs no more."""
    thinned = _study_rates(posterior.thinned(_DRAWS_FOR_STUDIES), markers)
    return {f"shrunken_{rate}": interval(draws, level) for rate, draws in thinned.items()}


def interval(draws: Array, level: float) -> Array:
    """The median, and the lower and upper limit, along the first axis."""
    return np.quantile(draws, [0.5, (1 - level) / 2, (1 + level) / 2], axis=0)


def _study_rates(posterior: Posterior, markers: Markers) -> dict[str, Array]:
    theta, alpha, logit_prevalence = np.moveaxis(posterior.values["effects"], 1, 0)
    return rates(theta, alpha, logit_prevalence, posterior.values["beta"][:, markers.marker])
