"""Limits for a sum, difference or ratio, from those of its parts (MOVER; Zou and Donner 2008)."""

from typing import NamedTuple, Self

import numpy as np

from dxeval.arrays import Array

#: A comparison's value where its two sides are equal.
NULLS = {"difference": 0.0, "ratio": 1.0}


class Limits(NamedTuple):
    """An estimate between its limits. Each way to combine two takes their correlation, `r`."""

    estimate: Array
    lower: Array
    upper: Array

    def complement(self) -> Self:
        return type(self)(1 - self.estimate, 1 - self.upper, 1 - self.lower)

    def times(self, factor: Array | float) -> Self:
        """The factor is not negative."""
        return type(self)(*(factor * each for each in self))

    @np.errstate(all="ignore")
    def reciprocal(self) -> Self:
        return type(self)(1 / self.estimate, 1 / self.upper, 1 / self.lower)

    def compared(self, other: Limits, contrast: str | None, r: Array | float = 0) -> Self:
        """Their `difference`, or else their ratio."""
        return self.minus(other, r) if contrast == "difference" else self.over(other, r)

    def minus(self, other: Limits, r: Array | float = 0) -> Self:
        gap = self.estimate - other.estimate
        down = _length(self.estimate - self.lower, other.upper - other.estimate, r)
        up = _length(self.upper - self.estimate, other.estimate - other.lower, r)
        return type(self)(gap, gap - down, gap + up)

    @np.errstate(all="ignore")
    def over(self, other: Limits, r: Array | float = 0) -> Self:
        """Of two values that are not negative. Only 0/0 and ∞/∞ are undefined."""
        ratio = self.estimate / other.estimate
        limits = _least_ratio(self, other, r), 1 / _least_ratio(other, self, r)
        return type(self)(ratio, *(np.where(np.isnan(ratio), np.nan, limit) for limit in limits))


def _length(first: Array, second: Array, r: Array | float) -> Array:
    return np.sqrt(np.maximum(first**2 + second**2 - 2 * r * first * second, 0))


def _least_ratio(top: Limits, bottom: Limits, r: Array | float) -> Array:
    """The smaller root θ of (top − θ bottom)² = down² + θ² up² − 2rθ down up."""
    down, up = top.estimate - top.lower, bottom.upper - bottom.estimate
    square, constant = bottom.estimate**2 - up**2, top.estimate**2 - down**2
    linear = top.estimate * bottom.estimate - r * down * up
    root = constant / (linear + np.sqrt(np.maximum(linear**2 - square * constant, 0)))
    # Beside an infinite value, the limits themselves give a safe bound.
    unbounded = np.isinf(top.estimate) | np.isinf(bottom.upper) | (top.lower == 0)
    return np.where(unbounded, top.lower / bottom.upper, root)
