"""Solvers for one block of equations. Matrices are (terms, rows), and the rest have a leading batch axis."""

import numpy as np
from scipy.special import logit

from dxeval import Array
from dxeval.stats import CERTAIN_LOG_ODDS, gram, newton, null_space, poisson_regression, sweep_inverse


def cell_proportions(matrix: Array, to_cells: Array, response: Array, weight: Array) -> Array:
    """The coefficients of a saturated logistic model."""
    cells = np.rint(to_cells @ matrix).T
    events, others = (weight * response) @ cells, (weight * (1 - response)) @ cells
    # Weights that are pseudo-values of censored outcomes can sum to just under 0.
    with np.errstate(invalid="ignore"):
        log_odds = np.nan_to_num(logit((events / (events + others)).clip(0, 1)))
    return log_odds.clip(-2 * CERTAIN_LOG_ODDS, 2 * CERTAIN_LOG_ODDS) @ to_cells


def _g_matrix(baseline: Array, blip: Array, instrument: Array, by_baseline: Array, by_blip: Array) -> Array:
    """Minus the Jacobian of one stage, from its weighted residual's slopes against the two predictors."""
    return np.block(
        [
            [gram(baseline, by_baseline, baseline), gram(baseline, by_blip, blip)],
            [gram(blip, instrument * by_baseline, baseline), gram(blip, instrument * by_blip, blip)],
        ]
    )


def _g_scores(baseline: Array, blip: Array, instrument: Array, residual: Array) -> Array:
    return np.concatenate([residual @ baseline.T, (instrument * residual) @ blip.T], axis=1)


def additive_blip(
    baseline: Array, blip: Array, action: Array, instrument: Array, outcome: Array, weight: Array
) -> tuple[Array, Array, Array]:
    """Solve Σ w (baseline, instrument × blip) (outcome − action × blip·ψ − baseline·ξ) = 0.

    Returns (ξ, ψ), the null space, and whether each member converged.
    """
    matrix = _g_matrix(baseline, blip, instrument, weight, weight * action)
    inverse, dropped = sweep_inverse(matrix)
    coefficients = (inverse @ _g_scores(baseline, blip, instrument, weight * outcome)[..., None])[..., 0]
    return coefficients, null_space(matrix, inverse, dropped), np.ones(len(weight), bool)


def free_directions(baseline: Array, blip: Array, action: Array, instrument: Array, weight: Array) -> Array:
    """The null space of `additive_blip`, when patients whose blip no equation sees are taken as untreated.

    Their blip is fixed arbitrarily. That moves the covariates' coefficients, and through them the other
    blips, but only by chance, since the instrument has mean zero: those blips are still identified.
    """
    seen = gram(blip, ((weight > 0) & (instrument != 0)).astype(float), blip)
    unseen = null_space(seen, *sweep_inverse(seen)).mT
    rounding = 1e-8 * np.abs(unseen) @ np.abs(blip).max(axis=1)[:, None]
    informed = (np.abs(unseen @ blip) <= rounding).all(axis=1)
    matrix = _g_matrix(baseline, blip, instrument, weight, weight * action * informed)
    return null_space(matrix, *sweep_inverse(matrix))


def multiplicative_blip(
    baseline: Array, blip: Array, action: Array, instrument: Array, outcome: Array, weight: Array
) -> tuple[Array, Array, Array]:
    """As `additive_blip`, for the residual outcome × exp(−action × blip·ψ) − exp(baseline·ξ)."""
    null = additive_blip(baseline, blip, action, instrument, outcome, weight)[1]
    free = np.diagonal(null, axis1=1, axis2=2) == 0
    # A Poisson regression is concave, and lands next to the solution.
    start = poisson_regression(np.concatenate([baseline, action * blip]), outcome, weight, 1e-2).coefficients
    start -= (null @ start[..., None])[..., 0]

    def evaluate(coefficients: Array, members: Array) -> tuple[Array, Array, Array]:
        xi, psi = np.split(coefficients, [len(baseline)], axis=1)
        fitted = weight[members] * np.exp(xi @ baseline)
        untreated = weight[members] * outcome[members] * np.exp(-action * (psi @ blip))
        moving = free[members]
        scores = _g_scores(baseline, blip, instrument[members], untreated - fitted) * moving
        matrix = _g_matrix(baseline, blip, instrument[members], fitted, untreated * action)
        matrix = np.where(moving[:, :, None] & moving[:, None, :], matrix, np.eye(moving.shape[1]))
        return -np.vecdot(scores, scores), scores, matrix

    found = newton(evaluate, start, 1e-12, iterations=30)
    finite = np.abs(found.coefficients[:, len(baseline) :] @ blip).max(axis=1) < CERTAIN_LOG_ODDS
    solved = np.sqrt(-found.merit) < 1e-5 * weight.sum(axis=1)
    return found.coefficients, null, found.converged & finite & solved
