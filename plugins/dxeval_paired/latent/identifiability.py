"""What the data can tell apart, from the rank of the patterns' probabilities as the parameters move."""

from functools import lru_cache

import numpy as np

from dxeval import Array
from dxeval_paired.latent.model import RATES, LatentModel

_STEP, _TOLERANCE = 1e-4, 1e-8


@lru_cache(maxsize=16)
def _jacobian(model: LatentModel) -> Array:
    """(cell, parameter), at an arbitrary point. A cell is linear in each, so differences are exact."""
    size = len(model.rows)
    point = np.random.default_rng(0).uniform(0.1, 0.9, (size, 1))
    right = model.split(point)[1]
    right[:] = 0.6 + 0.4 * right
    moved = model.chances(point + _STEP * np.eye(size)) - model.chances(point)
    return moved.reshape(-1, size) / _STEP


def _rank(model: LatentModel, columns: Array) -> int:
    return int(np.linalg.matrix_rank(_jacobian(model)[:, columns], _TOLERANCE)) if columns.any() else 0


def residual_df(model: LatentModel) -> int:
    """The degrees of freedom that remain to check the fit."""
    free_cells = len(model.populations) * (2 ** len(model.tests) - 1)
    return free_cells - _rank(model, np.ones(len(model.rows), dtype=bool))


def priors_needed(model: LatentModel, known: Array) -> int:
    """How many more rates need informative priors, when the rows marked `known` have them.

    The dependences need not be told from each other, so long as they cannot be mistaken for a rate.
    """
    is_rate = np.array([name in RATES for name, _ in model.rows])
    return int((is_rate & ~known).sum()) + _rank(model, ~is_rate & ~known) - _rank(model, ~known)


def unidentified(model: LatentModel, known: Array) -> list[tuple[str, str]]:
    """The rows that can change, along with others, and leave every pattern's probability as it was."""
    rank, positions = _rank(model, ~known), np.arange(len(known))
    return [
        model.rows[row] for row in np.flatnonzero(~known) if _rank(model, ~known & (positions != row)) == rank
    ]
