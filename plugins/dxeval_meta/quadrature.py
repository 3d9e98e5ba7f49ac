"""Parts of adaptive Gauss–Hermite quadrature that a review's models share. Nodes are z = mode + spread x."""

from functools import cache
from itertools import product

import numpy as np

from dxeval import Array

_FLAT = 1e-7


@cache
def rule(nodes: int, dimensions: int) -> tuple[Array, Array]:
    """The rule's points (d + 1, q), ending in a row of ones, and log weights over the normal kernel."""
    points, weights = np.polynomial.hermite_e.hermegauss(nodes)
    index = np.array(list(product(range(nodes), repeat=dimensions))).T
    log_weights = np.log(weights / weights.sum()) + points**2 / 2
    return np.vstack([points[index], np.ones(index.shape[1])]), log_weights[index].sum(axis=0)


def cholesky(precision: Array) -> Array:
    # A wild trial step can lose definiteness to rounding, which must not stop the rest of the batch.
    usable = np.abs(precision).max(axis=(-2, -1), keepdims=True) < 1e14
    return np.where(
        usable, np.linalg.cholesky(np.where(usable, precision, np.eye(precision.shape[-1]))), np.nan
    )


def normalised(log_terms: Array, axis: int = -1) -> tuple[Array, Array]:
    """The log of the terms' sum, and their shares of it."""
    peak = log_terms.max(axis=axis, keepdims=True)
    terms = np.exp(log_terms - peak)
    total = terms.sum(axis=axis, keepdims=True)
    return (peak + np.log(total)).squeeze(axis), terms / total


def precision_adjoint(spread: Array, tilt: Array) -> Array:
    """The log sum's derivative in the precision that sets the spread. `tilt` is E[∇ log density (x, 1)ᵀ]."""
    d = spread.shape[-1]
    upper = (spread.mT @ tilt[..., :d] + np.eye(d)) * (np.tri(d).T - np.eye(d) / 2)
    return -spread @ (upper + upper.mT) @ spread.mT / 2


def inverse_information(information: Array) -> Array:
    """A flat direction, as when two loadings trade off, is left out."""
    values, vectors = np.linalg.eigh(np.nan_to_num(information))
    return (vectors / np.where(values > _FLAT, values, np.inf)[..., None, :]) @ vectors.mT
