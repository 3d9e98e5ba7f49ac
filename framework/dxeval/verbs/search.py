"""Finds the size at which a noisy, rising chance of success reaches a goal.

Doubling and halving bracket the size. A probit curve is then fitted to sizes nearby. The size's interval
is where the curve's confidence band holds the goal, which is Fieller's if the curve is straight.
"""

import math
from collections.abc import Callable, Mapping
from typing import Self

import numpy as np
from attrs import frozen
from scipy.special import log_ndtr, ndtri

from dxeval.arrays import Array
from dxeval.stats.numerics import newton

#: Monte Carlo intervals are at 95%, whatever the level of the planned analysis.
Z = 1.959964
_SCOUTING = 200
_SPREAD = np.array([-1, -0.5, 0, 0.5, 1])
#: For each unit of log size, the probit of an ordinary power of 80% rises by 1.4. An assurance levels off.
_ORDINARY_RISE = 1.15
#: Where the curve is too flat to bound the size, the replicates are multiplied by at most this.
_MOST_GROWTH = 16
_ROUNDS = 12


@frozen
class Found:
    """A size, with its Monte Carlo error."""

    size: float = math.nan
    se: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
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
            return Found(note=f"The target is not reached at the upper limit, {most:,}.")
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
    near: list[int] = []
    count = replicates
    for _ in range(_ROUNDS):
        window = _around(centre, half_width, limits)
        near = sorted({*near, *window})
        met = [size for size in near if reaches(size, count if size in window else replicates)]
        curve = _Curve.through({size: tried[size] for size in near})
        lower, root, upper = curve.crossings(goal, Z) if curve else (math.nan,) * 3
        inside, can_grow = near[0] <= root <= near[-1], count < _MOST_GROWTH * replicates
        if curve and inside and (curve.is_clear(goal) if can_grow else math.isfinite(lower + upper)):
            se = root * math.log(upper / lower) / (2 * Z)
            return Found(math.ceil(root), se, max(math.floor(lower), least), math.ceil(upper))
        if met and len(met) < len(near) and not curve:
            return Found(met[0], note="It is the smallest size tried that met the target.")
        if inside and can_grow:
            centre, half_width, count = root, 1.2 * half_width, 2 * count
        elif met and met[0] == least:
            return Found(least, note="It is the smallest size tried that met the target.")
        else:
            too_large = math.isnan(lower) if inside else len(met) > len(near) / 2
            centre = near[0] if too_large else near[-1]
    note = (
        f"The chance of success hardly changes from {near[0]:,} to {near[-1]:,}, where it is near the "
        "target. Lower the target, or add replicates."
    )
    return Found(note=note)


def _around(centre: float, half_width: float, limits: tuple[int, int]) -> set[int]:
    """Five sizes evenly spaced in the logarithm; or if some coincide, the centre's neighbours too."""
    sizes = set(np.round(centre * np.exp(half_width * _SPREAD)).clip(*limits))
    if len(sizes) < len(_SPREAD):
        sizes |= set(np.clip([math.floor(centre), math.floor(centre) + 1], *limits))
    return {int(size) for size in sizes}


@frozen(eq=False)
class _Curve:
    """The probit of the chance of success, and its standard error, on a fine grid of sizes."""

    sizes: Array
    probit: Array
    se: Array
    #: Between which sizes it can be relied on. A parabola is loose near the ends of those that were tried.
    firm: tuple[float, float]

    @classmethod
    def through(cls, tried: Mapping[int, Array]) -> Self | None:
        """Straight in √size, as a power is; or if it rises too slowly for that, a parabola in log size."""
        straight = cls._fitted(tried, np.sqrt, degree=1)
        if not straight or len(tried) < len(_SPREAD):
            return straight
        rise = (straight.probit[-1] - straight.probit[0]) / math.log(straight.sizes[-1] / straight.sizes[0])
        return straight if rise > _ORDINARY_RISE else cls._fitted(tried, np.log, degree=2)

    @classmethod
    def _fitted(cls, tried: Mapping[int, Array], scale: Callable[[Array], Array], degree: int) -> Self | None:
        sizes = np.array(list(tried))
        successes = np.array([outcome.sum() for outcome in tried.values()])
        failures = np.array([len(outcome) for outcome in tried.values()]) - successes
        if np.count_nonzero(successes * failures) <= degree:
            return None

        def terms_at(at: Array) -> Array:
            return np.vander((scale(at) - scale(sizes).mean()) / scale(sizes).std(), degree + 1)

        terms = terms_at(sizes)

        def likelihood(coefficients: Array, _: Array) -> tuple[Array, Array, Array]:
            z = coefficients @ terms.T
            log_density, log_up, log_down = -z * z / 2 - math.log(2 * math.pi) / 2, log_ndtr(z), log_ndtr(-z)
            up, down = np.exp(log_density - log_up), np.exp(log_density - log_down)
            value = (successes * log_up + failures * log_down).sum(axis=1)
            gradient = (successes * up - failures * down) @ terms
            return (
                value,
                gradient,
                np.einsum("bs,si,sj->bij", (successes + failures) * up * down, terms, terms),
            )

        fitted = newton(likelihood, np.zeros((1, degree + 1)))
        if not fitted.converged[0]:
            return None
        beyond = math.sqrt(sizes[-1] / sizes[0])
        grid = np.geomspace(sizes[0] / beyond, sizes[-1] * beyond, 2001)
        along = terms_at(grid)
        variance = (along @ np.linalg.inv(fitted.information[0]) * along).sum(axis=1)
        span = float(sizes[degree - 1]), float(sizes[-degree])
        return cls(grid, along @ fitted.coefficients[0], np.sqrt(variance), span)

    def crossings(self, goal: float, z: float) -> tuple[float, ...]:
        """The sizes at which the band's top, the curve and the band's bottom rise past the goal, or NaN."""
        return tuple(self._rising(self.probit + each * self.se - ndtri(goal)) for each in (z, 0, -z))

    def is_clear(self, goal: float) -> bool:
        """Stricter than a closed interval: to stop at that would favour curves that are steep by chance."""
        lower, root, upper = self.crossings(goal, 3)
        return math.isfinite(lower + upper) and self.firm[0] <= root <= self.firm[1]

    def _rising(self, excess: Array) -> float:
        rises = np.flatnonzero((excess[:-1] < 0) & (excess[1:] >= 0))
        if not len(rises):
            return math.nan
        step = slice(rises[0], rises[0] + 2)
        return float(np.interp(0, excess[step], self.sizes[step]))
