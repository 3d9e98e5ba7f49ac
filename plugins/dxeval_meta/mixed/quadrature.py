"""A study's binomial likelihood, integrated over its random effects by adaptive Gauss-Hermite quadrature.

Outcome j has logit η_j = μ_j + Σ_l L_jl z_l, with z standard normal. The loadings L are unconstrained, so a
zero variance or a correlation of ±1 is an ordinary point. Every array has one row for each study.
"""

from collections.abc import Callable

import numpy as np
from attrs import frozen
from scipy.special import expit

from dxeval import Array, newton, solve
from dxeval_meta.quadrature import cholesky, normalised, precision_adjoint, rule

Sums = tuple[Array, Array, Array, Array]
"""Over nodes z = mode + spread x: the log sum, gradient, information and tilt E[∇ log density (x, 1)ᵀ]."""
Moments = Callable[[Array, Array, Array, Array, Array, int], Sums]

_NODES_AT_ONCE = 8000
_LARGEST_LOGIT = 600


def empirical_logits(successes: Array, trials: Array) -> tuple[Array, Array]:
    """Logits with half a patient added, and their precisions. They never enter the likelihood."""
    right, wrong = successes + 0.5, trials - successes + 0.5
    return np.log(right / wrong), (trials > 0) * right * wrong / (right + wrong)


def integrate(
    successes: Array, trials: Array, effects: Array, free: Array, nodes: int, moments: Moments | None = None
) -> tuple[Array, Array, Array]:
    """Each study's log likelihood, less the binomial coefficients, with its gradient and information.

    `effects` is [L μ], shaped (study, outcome, d + 1). Derivatives are for the entries that `free` marks. The
    gradient is exactly that of the quadrature sum. The information is Louis's (1982), from the same nodes.
    One node is Laplace's approximation. `moments` may sum over the nodes in a quicker way.
    """
    loadings, means = effects[..., :-1], effects[..., -1]
    mode, precision = _mode(successes, trials, means, loadings)
    spread = np.linalg.inv(cholesky(precision)).mT
    placement = np.zeros((len(mode), *[mode.shape[1] + 1] * 2))
    placement[:, :-1, :-1], placement[:, :-1, -1], placement[:, -1, -1] = spread, mode, 1
    moments = _at_the_mode if nodes == 1 else moments or _over_the_grid
    height, gradient, information, tilt = moments(successes, trials, effects, placement, free, nodes)
    gradient += _node_drift(successes, trials, effects, mode, spread, tilt)[:, free]
    return height + np.log(np.einsum("sii->si", spread)).sum(axis=1), gradient, information


def in_chunks(function: Callable[..., Sums], nodes: int, *arrays: Array) -> Sums:
    """Studies are taken a few at a time, so that their nodes stay in the processor's cache."""
    step = max(1, _NODES_AT_ONCE // nodes)
    parts = [function(*(each[at : at + step] for each in arrays)) for at in range(0, len(arrays[0]), step)]
    height, gradient, information, tilt = map(np.concatenate, zip(*parts, strict=True))
    return height, gradient, information, tilt


def _precision(loadings: Array, weights: Array) -> Array:
    return np.eye(loadings.shape[-1]) + loadings.mT @ (weights[..., None] * loadings)


def _times(matrix: Array, vector: Array) -> Array:
    return np.einsum("sij,sj->si", matrix, vector)


def _mode(successes: Array, trials: Array, means: Array, loadings: Array) -> tuple[Array, Array]:
    """The most likely random effects, and the curvature there."""

    def evaluate(z: Array, rows: Array) -> tuple[Array, Array, Array]:
        y, n, factor = successes[rows], trials[rows], loadings[rows]
        logits = means[rows] + _times(factor, z)
        rates = expit(logits)
        log_density = (y * logits - n * np.logaddexp(0, logits)).sum(axis=1) - (z**2).sum(axis=1) / 2
        return log_density, _times(factor.mT, y - n * rates) - z, _precision(factor, n * rates * (1 - rates))

    logits, weights = empirical_logits(successes, trials)
    start = solve(_precision(loadings, weights), _times(loadings.mT, weights * (logits - means)))
    found = newton(evaluate, start, tolerance=1e-11)
    return found.coefficients, found.information


@frozen(eq=False)
class Nodes:
    """The random effects (z, 1) at some nodes, which are the last axis, and the binomials' terms there."""

    z: Array
    log_likelihood: Array
    residuals: Array
    weights: Array

    @classmethod
    def at(cls, z: Array, successes: Array, trials: Array, effects: Array) -> Nodes:
        logits = np.minimum(effects @ z, _LARGEST_LOGIT)
        odds, y, n = np.exp(logits), successes[..., None], trials[..., None]
        failing = 1 / (1 + odds)
        expected = n * odds * failing
        return cls(z, (y.mT @ logits - n.mT @ np.log1p(odds))[..., 0, :], y - expected, expected * failing)

    def scores(self, posterior: Array, free: Array) -> tuple[Array, Array]:
        """Each node's weighted score, and the mean information less the mean squared score."""
        outcome, factor = np.nonzero(free)
        deviates = self.z[..., factor, :]
        scores = self.residuals[..., outcome, :] * deviates
        weighted = scores * posterior
        complete = ((self.weights * posterior)[..., outcome, :] * deviates) @ deviates.mT
        return weighted, complete * (outcome[:, None] == outcome) - weighted @ scores.mT


def _over_the_grid(
    successes: Array, trials: Array, effects: Array, placement: Array, free: Array, nodes: int
) -> Sums:
    points, log_weights = rule(nodes, effects.shape[-1] - 1)

    def sums(successes: Array, trials: Array, effects: Array, placement: Array) -> Sums:
        found = Nodes.at(placement @ points, successes, trials, effects)
        z = found.z[:, :-1]
        height, posterior = normalised(
            found.log_likelihood + log_weights - np.einsum("sdq,sdq->sq", z, z) / 2
        )
        weighted, information = found.scores(posterior[:, None], free)
        gradient = weighted.sum(axis=2)
        tilt = ((effects[..., :-1].mT @ found.residuals - z) * posterior[:, None]) @ points.T
        return height, gradient, information + gradient[:, :, None] * gradient[:, None], tilt

    return in_chunks(sums, len(log_weights), successes, trials, effects, placement)


def _at_the_mode(
    successes: Array, trials: Array, effects: Array, placement: Array, free: Array, nodes: int
) -> Sums:
    """One node says nothing of the scores' variance, so the information is that of a normal likelihood."""
    found = Nodes.at(placement[..., -1:], successes, trials, effects)
    z, residuals, weights = found.z[..., 0], found.residuals[..., 0], found.weights
    covariance = placement[..., :-1] @ placement[..., :-1].mT
    pull = weights * effects @ covariance
    precision = weights * np.eye(weights.shape[1]) - pull @ (weights * effects).mT

    outcome, factor = np.nonzero(free)
    r, z_free, pull = residuals[:, outcome, None], z[:, None, factor], pull[:, outcome[:, None], factor]
    covariance, precision = covariance[:, factor[:, None], factor], precision[:, outcome[:, None], outcome]
    crossed = r * z_free * pull.mT
    information = precision * (z_free.mT * z_free + covariance) - r * r.mT * covariance
    information += crossed + crossed.mT - pull * pull.mT
    height = found.log_likelihood[:, 0] - (z[:, :-1] ** 2).sum(axis=1) / 2
    return height, r[..., 0] * z_free[:, 0], information, np.zeros_like(placement[:, :-1])


def _node_drift(
    successes: Array, trials: Array, effects: Array, mode: Array, spread: Array, tilt: Array
) -> Array:
    """The part of the gradient for [L μ] that comes from the nodes' following the mode and its curvature.

    It vanishes as the rule becomes exact. Without it, a line search can stall short of the maximum.
    """
    d = mode.shape[1]
    loadings, z = effects[..., :d], np.column_stack([mode, np.ones(len(mode))])
    rates = expit(_times(effects, z))
    weights = trials * rates * (1 - rates)

    # Reverse-mode differentiation: through the Cholesky factor, then the weights, then the mode.
    carried = loadings @ precision_adjoint(spread, tilt)
    by_logits = (carried * loadings).sum(axis=2) * weights * (1 - 2 * rates)
    by_mode = _times(spread @ spread.mT, tilt[..., d] + _times(loadings.mT, by_logits))

    drift = (by_logits - weights * _times(loadings, by_mode))[..., None] * z[:, None]
    drift[..., :d] += 2 * weights[..., None] * carried
    drift[..., :d] += (successes - trials * rates)[..., None] * by_mode[:, None]
    return drift
