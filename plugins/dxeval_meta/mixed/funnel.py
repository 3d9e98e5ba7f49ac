"""The test for funnel plot asymmetry of Deeks, Macaskill and Irwig (2005)."""

import numpy as np
from scipy.special import expit, stdtr

from dxeval import Array, Hypothesis, first_reason, format_p
from dxeval_meta.mixed.model import Model
from dxeval_meta.mixed.quadrature import empirical_logits

_LEAST_STUDIES = 10
_CORRECTED = "Deeks' test, corrected for heterogeneity and small counts."


def funnel_points(successes: Array, trials: Array) -> tuple[Array, Array]:
    """Each study's log diagnostic odds ratio and effective sample size, from arms shaped (..., 2).

    Half a patient is added to every cell of a study that has an empty one. One with an empty arm has size 0.
    """
    cells = np.stack([successes, trials - successes])
    cells = cells + 0.5 * (cells == 0).any(axis=(0, -1))[..., None]
    return np.log(cells[0] / cells[1]).sum(axis=-1), 4 * trials.prod(axis=-1) / trials.sum(axis=-1).clip(1)


def deeks_test(model: Model, coefficients: Array, corrected: bool) -> Hypothesis:
    """The t test of the log odds ratio's slope on 1/√size, adjusted for the model's covariates.

    The original weights studies by size. That overrates large studies when there is heterogeneity, and small
    counts bias the log odds ratio towards zero. The corrected test takes weights and bias from the fit.
    """
    observed, size = funnel_points(model.successes[..., :2], model.trials[..., :2])
    problem = first_reason(
        {
            "It needs independent rows. Keep one test with `where`.": np.full(len(size), model.is_paired),
            "It needs both sensitivity and specificity.": ~size.any(axis=1),
            "It is not run with fewer than ten studies.": (size > 0).sum(axis=1) < _LEAST_STUDIES,
        }
    )
    if problem.all():
        return Hypothesis(np.full(len(size), np.nan), np.full(len(size), np.nan), note=problem)
    response, weights = _modelled(model, coefficients) if corrected else (observed, size)
    covariates = model.design[..., model.is_mean & (model.outcome < 2)]
    statistics, df = _slope_test(
        np.stack([observed, response]), np.stack([size, weights * (size > 0)]), size, covariates
    )
    original, p_value = 2 * stdtr(df, -np.abs(statistics))
    notes = [f"{_CORRECTED} Uncorrected, p is {format_p(p)}." for p in original]
    problem[np.isnan(p_value) & (problem == "")] = "There are too few studies of different sizes."
    statistic, p_value, df = np.where(problem == "", [statistics[1], p_value, df[1]], np.nan)
    note = np.where(problem == "", notes if corrected else "Deeks' test.", problem)
    return Hypothesis(statistic, p_value, df, note=note)


def expected_logit(trials: Array, mean: Array, sd: Array) -> Array:
    """E log((y + ½) / (n − y + ½)), for binomial y whose logit is normal.

    By Frullani's integral, log(a / b) = ∫ (exp(−bt) − exp(−at)) dlog t, and E exp(−yt) has a closed form.
    """
    points, weights = np.polynomial.hermite_e.hermegauss(7)
    rate, n = expit(mean[..., None] + sd[..., None] * points)[..., None], trials[..., None, None]
    t = np.exp(np.arange(-26.0, 4))
    wrong, right = (np.exp(n * np.log1p(share * np.expm1(-t))) for share in (1 - rate, rate))
    return (wrong - right) @ np.exp(-t / 2) @ (weights / weights.sum())


def _modelled(model: Model, coefficients: Array) -> tuple[Array, Array]:
    """Each study's log odds ratio less what the fit expects of it, and its precision under the fit."""
    effects = model.effects(coefficients, model.design)[..., :2, :]
    loadings, means, trials = effects[..., :-1], effects[..., -1], model.trials[..., :2]
    logits, _ = empirical_logits(model.successes[..., :2], trials)
    residuals = logits - expected_logit(trials, means, np.linalg.norm(loadings, axis=-1))
    within = 1 / (trials * expit(means) + 0.5) + 1 / (trials * expit(-means) + 0.5)
    between = (loadings.sum(axis=-2) ** 2).sum(axis=-1)
    return residuals.sum(axis=-1), 1 / (between + within.sum(axis=-1))


def _slope_test(response: Array, weights: Array, size: Array, covariates: Array) -> tuple[Array, Array]:
    """The t statistic and df of 1/√size in weighted least squares. Studies are the last axis."""
    root = np.sqrt(np.nan_to_num(weights))
    basis = covariates * root[..., None]
    projection = np.linalg.pinv(basis, rtol=1e-10)

    def unexplained(values: Array) -> Array:
        return values - (basis @ (projection @ values[..., None]))[..., 0]

    regressor = root / np.sqrt(np.where(size > 0, size, 1))
    x, y = unexplained(regressor), unexplained(response * root)
    df = (size > 0).sum(axis=-1) - np.einsum("...ij,...ji->...", projection, basis).round() - 1
    spread = (x**2).sum(axis=-1)
    with np.errstate(all="ignore"):
        slope = (x * y).sum(axis=-1) / spread
        variance = ((y - slope[..., None] * x) ** 2).sum(axis=-1) / df / spread
        testable = (df > 0) & (spread > 1e-12 * (regressor**2).sum(axis=-1))
        return np.where(testable, slope / np.sqrt(variance), np.nan), df
