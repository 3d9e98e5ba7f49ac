"""Finds the size at which a noisy, rising chance of success reaches a goal."""

import math
from collections.abc import Callable

import numpy as np
from attrs import frozen
from scipy.special import log_ndtr, ndtri

from dxeval.arrays import Array
from dxeval.core.fit import Covariance
from dxeval.stats.numerics import newton

_SCOUTING = 200
#: Where the curve's slope is under this many standard errors, its root could be anywhere.
_LEAST_SLOPE = 4
#: The replicates are then multiplied, by at most this.
_MOST_GROWTH = 16
_SPREAD = np.array([-1, -0.5, 0, 0.5, 1])


@frozen
class Found:
    size: float
    se: float = math.nan
    note: str = ""


def smallest_size(
    succeeds: Callable[[int, int], Array], goal: float, start: int, limits: tuple[int, int], replicates: int
) -> Found:
    """`succeeds(size, replicates)` simulates that many studies, and says which met the target."""
    least, most = limits
    tried: dict[int, Array] = {}

    def reaches(size: int, count: int = min(_SCOUTING, replicates)) -> bool:
        if len(tried.get(size, ())) < count:
            tried[size] = succeeds(size, count)
        return bool(tried[size].mean() >= goal)

    low = high = min(max(start, least), most)
    while not reaches(high):
        if high == most and not reaches(most, replicates):
            return Found(math.nan, note=f"The target is not reached at the upper limit, {most:,}.")
        low, high = high, min(2 * high, most)
    while reaches(low):
        if low == least and reaches(least, replicates):
            return Found(least, note="That is the lower limit, and fewer may do.")
        low, high = max(low // 2, least), low
    # An interval's width varies so little that success goes from never to always within a few percent.
    while high > 1.02 * low + 1 and tried[high].mean() - tried[low].mean() > 0.4:
        middle = round(math.sqrt(low * high))
        low, high = (low, middle) if reaches(middle) else (middle, high)
    centre, half_width = math.sqrt(low * high), max(0.6 * math.log(high / low), 0.01)
    near: set[int] = set()
    count = replicates
    for _ in range(8):
        near |= {int(size) for size in np.clip(np.round(centre * np.exp(half_width * _SPREAD)), least, most)}
        near |= (
            {max(math.floor(centre), least), min(math.floor(centre) + 1, most)} if len(near) < 5 else set()
        )
        met = [size for size in sorted(near) if reaches(size, count)]
        root, se, is_flat = _crossing({size: tried[size] for size in sorted(near)}, goal)
        if is_flat and count < _MOST_GROWTH * replicates:
            count *= 4
            continue
        if min(near) <= root <= max(near):
            return Found(math.ceil(root), se)
        if met and (met[0] == least or (math.isnan(root) and not is_flat and len(met) < len(near))):
            return Found(met[0], note="It is the smallest size tried that met the target.")
        too_large = len(met) > len(near) / 2 if math.isnan(root) else root < min(near)
        centre = min(near) if too_large else max(near)
    note = (
        f"The chance of success hardly changes from {min(near):,} to {max(near):,}, where it is near the "
        "target. Lower the target, or add replicates."
    )
    return Found(math.nan, note=note)


def _crossing(tried: dict[int, Array], goal: float) -> tuple[float, float, bool]:
    """Where a probit curve in √size reaches the goal; its standard error; and if it is too flat to tell."""
    roots = np.sqrt(list(tried))
    centre, spread = roots.mean(), roots.std() or 1
    terms = np.stack([np.ones_like(roots), (roots - centre) / spread], axis=1)
    successes = np.array([outcome.sum() for outcome in tried.values()])
    counts = np.array([len(outcome) for outcome in tried.values()])

    def likelihood(coefficients: Array, _: Array) -> tuple[Array, Array, Array]:
        z = coefficients @ terms.T
        log_density, log_up, log_down = -z * z / 2 - math.log(2 * math.pi) / 2, log_ndtr(z), log_ndtr(-z)
        up, down = np.exp(log_density - log_up), np.exp(log_density - log_down)
        value = (successes * log_up + (counts - successes) * log_down).sum(axis=1)
        gradient = (successes * up - (counts - successes) * down) @ terms
        return value, gradient, np.einsum("bs,si,sj->bij", counts * up * down, terms, terms)

    def size(coefficients: Array) -> dict[str, Array]:
        return {"size": (centre + spread * (ndtri(goal) - coefficients[..., 0]) / coefficients[..., 1]) ** 2}

    mixed = (successes > 0) & (successes < counts)
    fitted = newton(likelihood, np.zeros((1, 2)))
    if mixed.sum() < 2 or not fitted.converged[0]:
        return math.nan, math.nan, False
    covariance = np.linalg.inv(fitted.information)
    if fitted.coefficients[0, 1] < _LEAST_SLOPE * math.sqrt(covariance[0, 1, 1]):
        return math.nan, math.nan, True
    slopes = Covariance.of(size, fitted.coefficients, covariance).values["size"]
    return size(fitted.coefficients)["size"].item(), float(np.linalg.norm(slopes)), False
