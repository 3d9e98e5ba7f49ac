"""Score statistics for two tests on the same patients, and the score limits of an odds ratio."""

from typing import Self

import numpy as np
from attrs import frozen
from scipy.special import stdtr

from dxeval.arrays import Array
from dxeval.counting.cells import Cells
from dxeval.counting.shares import Share, cluster_variance, quantile
from dxeval.stats.mover import Limits
from dxeval.stats.numerics import bisect

_WIDEST_LOG = 40


@frozen(eq=False)
class Pair:
    """Of `n`, both tests are right in `a`, only the first in `b`, and only the second in `c`."""

    a: Array
    b: Array
    c: Array
    n: Array
    effect: Array
    df: Array

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, cells: Cells, among: Array) -> Self:
        """For every ordered pair, shaped (replicate, test × test), where both results can be read."""
        first, second = np.indices((cells.tests, cells.tests)).reshape(2, -1)
        both = among & cells.readable[:, first] & cells.readable[:, second]
        one, other = cells.right[..., first] & both, cells.right[..., second] & both
        a, b, c, n = map(cells.total, (one & other, one & ~other, ~one & other, both))
        if cells.cluster is None:
            return cls(a, b, c, n, np.ones_like(n), np.full_like(n, np.inf))
        lesions = cells.by_patient(both)
        variance = cluster_variance(cells.by_patient(one.astype(float) - other), lesions)
        if_independent = (b + c) / n - ((b - c) / n) ** 2
        effect = np.where(
            if_independent > 1e-12, np.maximum(n * variance / if_independent, 1), (lesions**2).sum(axis=1) / n
        )
        return cls(a, b, c, n, effect, (lesions > 0).sum(axis=1) - 1.0)

    def stacked(self) -> Array:
        return np.stack([self.a, self.b, self.c, self.n, self.effect, self.df])

    @np.errstate(all="ignore")
    def estimate(self, contrast: str) -> Array:
        return (
            (self.b - self.c) / self.n if contrast == "difference" else (self.a + self.b) / (self.a + self.c)
        )

    @np.errstate(all="ignore")
    def score(self, contrast: str, null: Array | float) -> Array:
        """Tango's (1998) Z for a difference, or Nam and Blackwelder's (2002) for a ratio.

        At equality both are McNemar's.
        """
        a, b, c, n = self.a, self.b, self.c, self.n
        if contrast == "difference":
            q = _larger_root(2 * n, (2 * n - b + c) * null - b - c, -c * null * (1 - null))
            gap, variance = b - c - n * null, n * (2 * q + null * (1 - null))
        else:
            q = _larger_root(
                n * (1 + null), (a + c) * null**2 - a - b - 2 * c, c * (1 - null) * (a + b + c) / n
            )
            gap, variance = a + b - null * (a + c), n * (1 + null) * q + (a + b + c) * (null - 1)
        score = np.where(gap == 0, 0, gap / np.sqrt(np.maximum(variance, 0) * self.effect))
        return np.where(np.isnan(self.estimate(contrast)), np.nan, score)

    def tail_above(self, score: Array) -> Array:
        return stdtr(self.df, -score)

    @np.errstate(all="ignore")
    def limits(self, contrast: str, tail: float) -> Limits:
        estimate, z = self.estimate(contrast), quantile(tail, self.df)
        link, inverse, end = (
            (np.log, np.exp, _WIDEST_LOG) if contrast == "ratio" else (np.positive, np.positive, 1)
        )
        centre = link(estimate).clip(-end, end)
        lower = inverse(
            bisect(lambda null: self.score(contrast, inverse(null)) <= z, -end, centre, stacks=True)
        )
        upper = inverse(
            bisect(lambda null: self.score(contrast, inverse(null)) < -z, centre, end, stacks=True)
        )
        found = np.minimum(lower, estimate), np.maximum(upper, estimate)
        return Limits(estimate, *(np.where(np.isnan(z), np.nan, limit) for limit in found))

    def smoothed(self) -> tuple[Array, Array, Array]:
        """The two shares and their covariance, with half a patient more in each of the four cells."""
        size = self.n + 2
        first, second = (self.a + self.b + 1) / size, (self.a + self.c + 1) / size
        return first, second, ((self.a + 0.5) / size - first * second) / size


def _larger_root(square: Array, linear: Array, constant: Array) -> Array:
    root = np.sqrt(np.maximum(linear**2 - 4 * square * constant, 0))
    return np.where(linear > 0, -2 * constant / (linear + root), (root - linear) / (2 * square))


@frozen(eq=False)
class PredictivePair:
    """Two predictive values. Both tests make the call in `right` patients rightly, and in `wrong` wrongly."""

    first: Share
    second: Share
    right: Array
    wrong: Array

    @np.errstate(all="ignore")
    def statistic(self) -> Array:
        """Kosinski's (2013) weighted generalised score, a χ² on one degree of freedom."""
        one, other = self.first.total, self.second.total
        pooled, gap = (
            (self.first.hits + self.second.hits) / (one + other),
            self.first.value - self.second.value,
        )
        shared = self.right * (1 - pooled) ** 2 + self.wrong * pooled**2
        variance = pooled * (1 - pooled) * (1 / one + 1 / other) - 2 * shared / (one * other)
        return np.where(gap == 0, 0, gap**2 / variance)

    def correlation(self) -> Array:
        one, other = ((each.hits + 1) / (each.total + 2) for each in (self.first, self.second))
        shared = (self.right + 0.5) * (1 - one) * (1 - other) + (self.wrong + 0.5) * one * other
        sizes = (self.first.total + 2) * (self.second.total + 2)
        return shared / np.sqrt(sizes * one * (1 - one) * other * (1 - other))


@np.errstate(all="ignore")
def odds_ratio_limits(sensitivity: Share, specificity: Share, tail: Array | float) -> Limits:
    """The score limits of Miettinen and Nurminen (1985)."""
    (tp, fn), (tn, fp) = (
        (s.hits / s.effect, (s.total - s.hits) / s.effect) for s in (sensitivity, specificity)
    )
    total = tp + fn + tn + fp
    most = quantile(tail, np.minimum(sensitivity.df, specificity.df)) ** 2 * total / (total - 1)

    def least(a: Array, b: Array, c: Array, d: Array) -> Array:
        """With the margins fixed, each odds ratio moves some patients from a and d to b and c."""
        moved = bisect(
            lambda k: k * k * (1 / (a - k) + 1 / (b + k) + 1 / (c + k) + 1 / (d - k)) > most,
            np.zeros(most.shape),
            np.minimum(a, d),
            stacks=True,
        )
        return np.where(np.minimum(a, d) == 0, 0, (a - moved) * (d - moved) / ((b + moved) * (c + moved)))

    ratio = tp * tn / (fp * fn)
    limits = least(tp, fp, fn, tn), 1 / least(fp, tp, tn, fn)
    return Limits(ratio, *(np.where(np.isnan(ratio + most), np.nan, limit) for limit in limits))
