"""The likelihood alone, at thousands of points at once.

The points are the last axis, and the small matrices come first. NumPy's own linear algebra, which takes one
matrix at a time, would be ten times slower.
"""

import numpy as np

from dxeval import Array
from dxeval_meta.mixed.quadrature import empirical_logits
from dxeval_meta.quadrature import rule

_NODES, _NEWTON_STEPS = 3, 2


def cholesky(matrix: Array) -> Array:
    """The lower factor of (n, n, ...)."""
    factor = np.zeros_like(matrix)
    for j in range(len(matrix)):
        column = matrix[j:, j] - np.einsum("ik...,k...->i...", factor[j:, :j], factor[j, :j])
        factor[j:, j] = column / np.sqrt(column[0])
    return factor


def forward(factor: Array, vector: Array) -> Array:
    """Solve factor x = vector, shaped (n, ...)."""
    solution: list[Array] = []
    for j, row in enumerate(factor):
        solution.append((vector[j] - sum(map(np.multiply, row, solution, strict=False))) / row[j])
    return np.array(solution)


def backward(factor: Array, vector: Array) -> Array:
    """Solve factorᵀ x = vector."""
    return forward(factor.swapaxes(0, 1)[::-1, ::-1], vector[::-1])[::-1]


def log_determinant(factor: Array) -> Array:
    return np.log(np.einsum("ii...->i...", factor)).sum(axis=0)


def _summed(first: Array, second: Array) -> Array:
    """The products of (..., j, study, point), summed over j."""
    return np.einsum("...jsp,...jsp->...sp", first, second)


def log_likelihood(successes: Array, trials: Array, effects: Array) -> Array:
    """By adaptive quadrature, from counts (outcome, study, 1) and [L μ] (outcome, d + 1, study, point)."""
    loadings, means = effects[:, :-1], effects[:, -1]
    products, identity = loadings[:, :, None] * loadings[:, None], np.eye(len(means))[..., None, None]

    # Newton's method for the mode starts from the studies' own logits.
    logits, weights = empirical_logits(successes, trials)
    pull = weights * (logits - means)
    for _ in range(_NEWTON_STEPS + 1):
        factor = cholesky(identity + np.einsum("j...,jab...->ab...", weights, products))
        mode = backward(factor, forward(factor, np.einsum("j...,ja...->a...", pull, loadings)))
        shift = np.einsum("ja...,a...->j...", loadings, mode)
        rates = 1 / (1 + np.exp(-means - shift))
        weights = trials * rates * (1 - rates)
        pull = successes - trials * rates + weights * shift

    points, log_weights = rule(_NODES, len(means))
    spread = backward(factor, identity)
    z = np.tensordot(points[:-1].T, spread, (1, 1)) + mode
    logits = np.einsum("ja...,qa...->qj...", loadings, z) + means
    # `log1p` takes twice as long, and only the absolute error matters here.
    terms = _summed(successes, logits) - _summed(trials, np.log(1 + np.exp(logits))) - _summed(z, z) / 2
    peak = terms.max(axis=0)
    total = np.tensordot(np.exp(log_weights), np.exp(terms - peak), 1)
    return (peak + np.log(total) - log_determinant(factor)).sum(axis=0)
