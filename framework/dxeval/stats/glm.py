"""Weighted regressions for a batch. Model matrices are (terms, rows), and weights (batch, rows)."""

import numpy as np
from scipy.special import expit

from dxeval.arrays import Array
from dxeval.stats.numerics import Solution, newton

#: Log odds beyond which a probability counts as exactly 0 or 1, so that separation has one answer.
CERTAIN_LOG_ODDS = 16.0
#: A pivot this far below the largest value that its entry has had is rounding error.
_SINGULAR = 1e-10
#: Few enough for the processor's cache.
_ROWS_AT_ONCE = 4096


def gram(left: Array, weight: Array, right: Array) -> Array:
    """Σ weight × left rightᵀ over the rows, shaped (batch, left terms, right terms)."""
    batch, rows = weight.shape
    if batch > len(right):
        products = (left[:, None] * right).reshape(-1, rows)
        return (weight @ products.T).reshape(batch, len(left), len(right))
    total = np.zeros((batch, len(left), len(right)))
    for start in range(0, rows, _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        total += (left[:, part] * weight[:, None, part]) @ right[:, part].T
    return total


def sweep_inverse(matrix: Array) -> tuple[Array, Array]:
    """A generalised inverse by the sweep operator, and which terms it drops as aliased with earlier ones."""
    swept = np.moveaxis(matrix, 0, -1).copy()
    largest = np.zeros(swept.shape[1:])
    dropped = np.zeros(largest.shape, bool)
    for k in range(len(swept)):
        largest = np.maximum(largest, np.abs(np.diagonal(swept)).T)
        dropped[k] = ~(np.abs(swept[k, k]) > _SINGULAR * largest[k])
        reciprocal = np.divide(1, swept[k, k], out=np.zeros(len(matrix)), where=~dropped[k])
        row, column = swept[k] * reciprocal, swept[:, k].copy()
        swept -= column[:, None] * row
        swept[k], swept[:, k] = row, -column * reciprocal
        swept[k, k] = reciprocal
    return np.moveaxis(swept, -1, 0), dropped.T


def null_space(matrix: Array, inverse: Array, dropped: Array) -> Array:
    """Columns that span the directions in which the equations leave the coefficients free."""
    return (np.eye(matrix.shape[-1]) - inverse @ matrix) * dropped[:, None, :]


def _jitter(matrix: Array, weight: Array) -> Array:
    """Keeps a Newton step still in directions that have no information. It moves no solution."""
    scale = weight @ np.square(matrix).T + 1
    return 1e-14 * scale[:, :, None] * np.eye(len(matrix))


def logistic_regression(
    matrix: Array,
    response: Array,
    weight: Array,
    ridge: float = 0.0,
    offset: Array | float = 0.0,
    start: Array | float = 0.0,
) -> Solution:
    """For a 0/1 response that the batch shares. Separated rows get log odds past `CERTAIN_LOG_ODDS`."""
    sign = 2 * response - 1
    signed, signed_offset = sign * matrix, sign * offset
    floor = _jitter(matrix, weight) + ridge * np.eye(len(matrix))
    # The likelihood is made to level off smoothly, a little past certainty, so that it always has a maximum.
    limit = CERTAIN_LOG_ODDS + 4
    slack = expit(-limit)

    def evaluate(coefficients: Array, members: Array) -> tuple[Array, Array, Array]:
        margin = np.minimum(coefficients @ signed + signed_offset, limit)
        odds, weights = np.exp(-margin), weight[members]
        miss = odds / (1 + odds)
        return (
            -np.vecdot(weights, np.log1p(odds) + slack * margin)
            - ridge / 2 * np.vecdot(coefficients, coefficients),
            (weights * (miss - slack)) @ signed.T - ridge * coefficients,
            gram(matrix, weights * miss * (1 - miss) * (margin < limit), matrix) + floor[members],
        )

    return newton(evaluate, start + np.zeros((len(weight), len(matrix))), 1e-12)


def poisson_regression(matrix: Array, response: Array, weight: Array, tolerance: float = 1e-12) -> Solution:
    """With the log link, for a response of 0 or more that is shaped as the weights are."""
    floor = _jitter(matrix, weight)

    def evaluate(coefficients: Array, members: Array) -> tuple[Array, Array, Array]:
        log_mean = coefficients @ matrix
        mean, weights = np.exp(log_mean), weight[members]
        return (
            np.vecdot(weights, response[members] * log_mean - mean),
            (weights * (response[members] - mean)) @ matrix.T,
            gram(matrix, weights * mean, matrix) + floor[members],
        )

    return newton(evaluate, np.zeros((len(weight), len(matrix))), tolerance)
