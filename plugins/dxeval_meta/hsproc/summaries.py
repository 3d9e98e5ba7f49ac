"""What follows from the posterior: the summary point and curve, a new study, and each study's own rates."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
from scipy.special import expit

from dxeval import Array
from dxeval.mcmc import Posterior
from dxeval_meta import hsroc, lomax
from dxeval_meta.hsproc.review import EFFECTS, INTERCEPTS, POSITIVE, SLOPES
from dxeval_meta.settings import Settings

RATES = ("sensitivity", "specificity", "prevalence", "ppv", "npv")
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


def hyperparameters(posterior: Posterior) -> Named:
    for name, draws in zip(POSITIVE, posterior.values["positive"].T, strict=True):
        yield name, draws, ()
    for effect, intercept, slope in zip(EFFECTS, INTERCEPTS, SLOPES, strict=True):
        draws = posterior.values[effect]
        yield intercept, draws[:, 0], ()
        if draws.shape[1] > 1:
            yield slope, draws[:, 1:], (f"{effect}_term",)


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
    beta = posterior.values["positive"][:, :1]
    summary = rates(theta, alpha, logit_prevalence, beta)
    found = {name: summary[name] for name in RATES[:3]}
    if any(name in wanted for name in PREDICTED):
        # The same new study is imagined at every level, so that levels differ by their covariates alone.
        deviations = posterior.values["positive"][:, 1:] * rng.standard_normal((len(beta), 3))
        theta_new, alpha_new, prevalence_new = np.array(means) + deviations.T[..., None]
        found |= dict(zip(PREDICTED, rates(theta_new, alpha_new, prevalence_new, beta).values(), strict=True))
    if "auc" in wanted:
        curves = (partial(lomax.sensitivity_at, alpha=each[:, None], beta=beta) for each in alpha.T)
        found["auc"] = np.stack([hsroc.area(curve) for curve in curves], axis=1)
    for name, draws in found.items():
        if name.endswith("prevalence") and len(settings.regressions["prevalence"].names) == 1:
            yield name, draws[:, 0], ()
        else:
            yield name, settings.squeeze(draws), settings.dims
    if "curve_sensitivity" in wanted:
        curve = lomax.sensitivity_at(fpr, alpha[..., None], beta[..., None])
        yield "curve_sensitivity", settings.squeeze(curve, axis=1), (*settings.dims, "fpr")


def by_study(posterior: Posterior, wanted: Collection[str]) -> Named:
    """Those shrunken rates that are wanted."""
    if any(name in wanted for name in SHRUNKEN):
        for name, draws in zip(SHRUNKEN, _study_rates(posterior).values(), strict=True):
            if name in wanted:
                yield name, draws, ("study",)


def study_intervals(posterior: Posterior, level: float) -> dict[str, Array]:
    """Each shrunken rate's median, lower and upper limit, shaped (3, study). A report needs no more."""
    thinned = _study_rates(posterior.thinned(_DRAWS_FOR_STUDIES))
    return {f"shrunken_{rate}": interval(draws, level) for rate, draws in thinned.items()}


def interval(draws: Array, level: float) -> Array:
    """The median, and the lower and upper limit, along the first axis."""
    return np.quantile(draws, [0.5, (1 - level) / 2, (1 + level) / 2], axis=0)


def _study_rates(posterior: Posterior) -> dict[str, Array]:
    theta, alpha, logit_prevalence = np.moveaxis(posterior.values["effects"], 1, 0)
    return rates(theta, alpha, logit_prevalence, posterior.values["positive"][:, :1])
