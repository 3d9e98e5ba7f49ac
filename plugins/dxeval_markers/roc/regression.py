"""The regressions that make weights or scores, and that resamples fit again. Matrices are (term, row)."""

import numpy as np
import xarray as xr
from scipy.special import expit

from dxeval import Array, Formula, unpack_covariates
from dxeval.stats import gram, logistic_regression, solve

#: If a Newton step moves nobody's log odds by more than this, the next is under a seventh as long.
_SHORT_STEP = 0.25


def matrix_of(formula: Formula, data: xr.Dataset, replicate: int) -> Array:
    columns = {name: values[replicate] for name, values in unpack_covariates(data).items()}
    return standardised(formula.terms(columns, data.sizes["patient"]).matrix.T)


def standardised(matrix: Array) -> Array:
    """With each term of size one, which changes no fitted value."""
    lengths = np.sqrt((matrix**2).mean(axis=1, keepdims=True))
    return np.ascontiguousarray(matrix / np.where(lengths > 0, lengths, 1))


def refitted(matrix: Array, outcome: Array, weights: Array, fitted: Array, ridge: float = 0.0) -> Array:
    """A logistic model's log odds (batch, row) under these weights, given its `fitted` coefficients.

    One Newton step from those costs little, as the batch shares its start. In a large sample it is enough.
    """
    log_odds = fitted @ matrix
    risk = expit(log_odds)
    information = gram(matrix * risk * (1 - risk), weights, matrix) + (ridge + 1e-9) * np.eye(len(matrix))
    moves = solve(information, weights @ (matrix * (outcome - risk)).T - ridge * fitted) @ matrix
    far = np.maximum(moves.max(axis=1), -moves.min(axis=1)) > _SHORT_STEP
    found = log_odds + moves
    if far.any():
        found[far] = (
            logistic_regression(matrix, outcome, weights[far], ridge, start=fitted).coefficients @ matrix
        )
    return found
