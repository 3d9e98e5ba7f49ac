"""How well predicted risks agree with weighted binary outcomes."""

import numpy as np
from attrs import frozen
from scipy.special import expit, logit

from dxeval.arrays import Array
from dxeval.stats.glm import CERTAIN_LOG_ODDS, logistic_regression, sweep_inverse

#: The predicted risks at which a calibration curve is given.
RISKS = np.arange(1, 100, 2) / 100


@frozen(eq=False)
class Logistic:
    """One logistic fit, with its model-based `covariance` and each patient's `influence` (term, patient)."""

    coefficients: Array
    covariance: Array
    influence: Array
    chances: Array
    separated: bool

    @classmethod
    def of(cls, matrix: Array, outcome: Array, weight: Array, offset: Array | float = 0.0) -> Logistic:
        """The matrix is (term, patient). A term that others determine gets no variance."""
        found = logistic_regression(matrix, outcome, weight[None], offset=offset)
        log_odds = found.coefficients[0] @ matrix + offset
        chances = expit(log_odds)
        covariance = sweep_inverse(((matrix * weight * chances * (1 - chances)) @ matrix.T)[None])[0][0]
        # With a maximum, some patients' outcomes are always in real doubt.
        certain = (np.abs(log_odds) > CERTAIN_LOG_ODDS)[weight > 0].mean() > 0.5
        influence = covariance @ (matrix * weight * (outcome - chances))
        return cls(
            found.coefficients[0], covariance, influence, chances, bool(certain or not found.converged[0])
        )


def calibration_line(log_odds: Array, outcome: Array, weight: Array) -> tuple[Logistic, Logistic]:
    """The fit of an intercept beside the predicted log odds, and that of an intercept and their slope."""
    ones = np.ones((1, len(log_odds)))
    level = Logistic.of(ones, outcome, weight, offset=log_odds)
    return level, Logistic.of(np.vstack([ones, log_odds]), outcome, weight)


def brier(risk: Array, outcome: Array, weight: Array) -> tuple[Array, Array]:
    """The mean squared error, and each patient's influence on it. Patients are the last axis."""
    errors, shares = (outcome - risk) ** 2, weight / weight.sum(axis=-1, keepdims=True)
    score = np.vecdot(shares, errors)
    return score, shares * (errors - score[..., None])


def calibration_curve(risk: Array, outcome: Array, weight: Array) -> tuple[Array, Array, Logistic] | None:
    """The observed risk at `RISKS`, by a spline in the log odds; its slopes in the coefficients; the fit.

    It is NaN outside the predicted risks. There is none if a risk is 0 or 1, or most are tied.
    """
    if ((risk == 0) | (risk == 1)).any() or len(np.unique(risk)) < 8:
        return None
    if not np.diff(knots := np.quantile(logit(risk), np.linspace(0, 1, 4))).all():
        return None

    def basis(x: Array) -> Array:
        cubes = ((x - knots[:-1, None]).clip(0) ** 3 - (x - knots[-1]).clip(0) ** 3) / (
            knots[-1] - knots[:-1, None]
        )
        return np.vstack([np.ones_like(x), x, cubes[:-1] - cubes[-1]])

    fit, matrix = Logistic.of(basis(logit(risk)), outcome, weight), basis(logit(RISKS))
    known = (risk.min() <= RISKS) & (risk.max() >= RISKS) & (not fit.separated)
    observed = np.where(known, expit(fit.coefficients @ matrix), np.nan)
    return observed, matrix * observed * (1 - observed), fit
