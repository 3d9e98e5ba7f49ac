"""Numerical steps that several methods share. Each works on a batch, and no member affects another."""

from collections.abc import Callable, Mapping

import numpy as np
from attrs import frozen

from dxeval.arrays import Array

# In standard errors: small enough for curvature to vanish, large enough for rounding to.
_STEP = 1e-4
_HALVINGS = 30
_LONGEST_STEP = 2.0
_FEW_ELEMENTS = 32


def covariance_root(covariance: Array) -> Array:
    """Turn covariances (..., p, p), singular or not, into roots (p, ..., p). NaN variances stay NaN."""
    variance = np.diagonal(covariance, axis1=-2, axis2=-1)
    known = np.isfinite(variance)
    sd = np.sqrt(np.where(known, variance, np.nan).clip(0))
    with np.errstate(all="ignore"):
        correlation = covariance / (sd[..., :, None] * sd[..., None, :])
    values, vectors = np.linalg.eigh(np.nan_to_num(correlation, posinf=0, neginf=0))
    # The root of rounding error is no longer small.
    lengths = np.sqrt(np.where(values > 1e-14, values, 0))
    return np.moveaxis(sd[..., :, None] * vectors * lengths[..., None, :], -1, 0)


def slopes(
    function: Callable[[dict[str, Array]], Mapping[str, Array]],
    at: Mapping[str, Array],
    directions: Mapping[str, Array],
) -> dict[str, Array]:
    """Central differences of each output of `function`, along each direction on the leading axis."""
    moved = {name: value[None] for name, value in at.items()}
    for name, direction in directions.items():
        moved[name] = at[name] + _STEP * np.concatenate([direction, -direction])
    with np.errstate(all="ignore"):
        return {
            name: np.subtract(*np.split(values, 2)) / (2 * _STEP)
            for name, values in function(moved).items()
            if len(values) > 1
        }


def solve(matrix: Array, vector: Array) -> Array:
    """Solve (batch, p, p) x = (batch, p). A singular system gets its least-norm solution."""
    try:
        return np.linalg.solve(matrix, vector[..., None])[..., 0]
    except np.linalg.LinAlgError:
        singular = np.linalg.slogdet(matrix).sign == 0
        solution = np.empty_like(vector)
        solution[~singular] = np.linalg.solve(matrix[~singular], vector[~singular, :, None])[..., 0]
        inverse = np.linalg.pinv(np.nan_to_num(matrix[singular], posinf=0, neginf=0))
        solution[singular] = (inverse @ vector[singular, :, None])[..., 0]
        return solution


def damped(information: Array, gradient: Array, flat: float = 1e-7) -> Array:
    """A positive definite stand-in for (batch, p, p), whose Newton step leads away from saddles.

    No step along an eigenvector is longer than 2, and no curvature is less than `flat`.
    """
    values, vectors = np.linalg.eigh(np.nan_to_num(information, posinf=0, neginf=0))
    pull = np.abs(gradient[:, None] @ vectors)[:, 0]
    return (vectors * np.maximum(np.abs(values), pull / _LONGEST_STEP + flat)[:, None]) @ vectors.mT


@frozen(eq=False)
class Solution:
    """Where Newton's method ended for each member of a batch, and what it found there."""

    coefficients: Array
    merit: Array
    information: Array
    converged: Array


def newton(
    evaluate: Callable[[Array, Array], tuple[Array, Array, Array]],
    start: Array,
    tolerance: float = 1e-14,
    iterations: int = 100,
) -> Solution:
    """Newton's method with step halving, for a batch of problems from `start`, shaped (batch, p).

    `evaluate(coefficients, members)` is called for the members that are still moving, and returns their
    merit, gradient and information. To maximise, these are the objective, its gradient and a positive
    definite stand-in for minus its Hessian. To solve U = 0, they are -|U|², U and minus its Jacobian.
    A member has converged when Σ |gradient × step| is under `tolerance`.
    """
    coefficients = np.array(start, dtype=float)
    members = np.arange(len(coefficients))
    converged = np.zeros(len(members), dtype=bool)
    with np.errstate(all="ignore"):
        merit, gradient, information = (np.array(part) for part in evaluate(coefficients, members))
        for _ in range(iterations):
            step = solve(information[members], gradient[members])
            gain = np.abs(step * gradient[members]).sum(axis=-1)
            converged[members] = gain < tolerance
            moving = (gain >= tolerance) & np.isfinite(gain)
            members, step = members[moving], step[moving]
            waiting = members
            for _ in range(_HALVINGS):
                if not len(waiting):
                    break
                trial = coefficients[waiting] + step
                found = evaluate(trial, waiting)
                better = found[0] >= merit[waiting] - 1e-13 * (1 + np.abs(merit[waiting]))
                for kept, new in zip(
                    (coefficients, merit, gradient, information), (trial, *found), strict=True
                ):
                    kept[waiting[better]] = new[better]
                waiting, step = waiting[~better], step[~better] / 2
            if len(waiting):
                members = np.setdiff1d(members, waiting, assume_unique=True)
            if not len(members):
                break
    return Solution(coefficients, merit, information, converged)


@np.errstate(all="ignore")
def bisect(
    passed: Callable[[Array], Array],
    low: Array | float,
    high: Array | float,
    steps: int = 48,
    stacks: bool = False,
) -> Array:
    """For each element, the point between two at which `passed` turns from False to True.

    With `stacks`, `passed` also takes several trials on a leading axis. A few elements are then found sooner.
    """
    below, above = np.broadcast_arrays(low, high)
    if stacks and below.size <= _FEW_ELEMENTS:
        sixteenths = np.arange(1, 16).reshape(-1, *[1] * below.ndim)
        for _ in range(steps // 4):
            step = (above - below) / 16
            short = np.logical_and.accumulate(~passed(below + step * sixteenths)).sum(axis=0)
            below, above = below + step * short, below + step * (short + 1)
        steps %= 4
    for _ in range(steps):
        middle = (below + above) / 2
        beyond = passed(middle)
        below, above = np.where(beyond, below, middle), np.where(beyond, middle, above)
    return (below + above) / 2
