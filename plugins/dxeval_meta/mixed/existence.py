"""When an outcome's likelihood has no finite maximum, and what to do instead."""

import numpy as np

from dxeval import Array, first_reason
from dxeval_meta.mixed.likelihood import Model

_PRIORS = "the estimator hsproc with informative priors"


def obstacles(model: Model, outcomes: tuple[str, ...]) -> Array:
    """For each replicate and outcome, why it cannot be estimated, or ""."""
    return np.stack([_obstacle(model, j, name) for j, name in enumerate(outcomes)], axis=1)


def _obstacle(model: Model, j: int, name: str) -> Array:
    y, n = model.successes[..., j], model.trials[..., j]
    matrix = model.design[..., model.is_mean & (model.outcome == j)]
    groups = model.design[..., (model.outcome == j) & (model.factor == j)] != 0
    seen, inside = n > 0, (y > 0) & (y < n)
    unbounded = "so the likelihood has no finite maximum."
    pool = f"Report the pooled counts with an exact binomial interval, or use {_PRIORS}."
    reasons = {
        f"No study has patients who inform {name}.": ~seen.any(axis=1),
        f"Every study has a {name} of 100%, {unbounded} {pool}": (y == n).all(axis=1),
        f"Every study has a {name} of 0%, {unbounded} {pool}": (y == 0).all(axis=1),
        f"Too few studies inform {name} to estimate its variance. Use `fixed: {name}`, or {_PRIORS}.": (
            groups.any(axis=(1, 2)) & (seen.sum(axis=1) <= matrix.shape[-1])
            | ((groups & seen[..., None]).sum(axis=1) < 2).any(axis=1)
        ),
        f"The covariates single out studies whose {name} is all 100%, all 0% or missing, {unbounded} "
        f"Merge levels, fit them apart with `by`, or use {_PRIORS}.": _separated(matrix, y, n),
        f"Each study's {name} is 0% or 100%, {unbounded} Use `fixed: {name}`, or {_PRIORS}.": (
            ~(groups & inside[..., None]).any(axis=1)
        ).any(axis=1),
    }
    return first_reason(reasons)


def _separated(matrix: Array, y: Array, n: Array) -> Array:
    """Whether the coefficients can move in some direction without any study's fit getting worse."""
    separated = np.zeros(len(y), dtype=bool)
    if (columns := matrix.shape[-1]) == 1:
        return separated
    inside, side = (y > 0) & (y < n), (y == n).astype(float) - (y == 0)
    for r in np.flatnonzero(np.linalg.matrix_rank(matrix * inside[..., None]) < columns):
        from scipy.optimize import linprog

        outward, held = matrix[r] * side[r, :, None], matrix[r] * inside[r, :, None]
        zeros = np.zeros(len(held))
        furthest = linprog(-outward.sum(axis=0), -outward, zeros, held, zeros, bounds=(-1, 1))
        separated[r] = furthest.fun < -1e-7 or np.linalg.matrix_rank(matrix[r, n[r] > 0]) < columns
    return separated
