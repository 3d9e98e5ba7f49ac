"""Arrays that carry their derivatives, so that each estimating equation is written once."""

from collections.abc import Hashable, Mapping

import numpy as np
from attrs import field, frozen

from dxeval import Array
from dxeval.stats import CERTAIN_LOG_ODDS


@frozen(eq=False)
class Dual:
    """A value for each row, and its slope against each linear predictor of that row."""

    value: Array
    slopes: Mapping[Hashable, Array | float] = field(factory=dict)

    # Makes `array * dual` call our method, not NumPy's.
    __array_ufunc__ = None

    def _scaled(self, factor: Array | float) -> dict[Hashable, Array | float]:
        if np.size(factor) == 1 and factor == 1:
            return dict(self.slopes)
        return {key: slope * factor for key, slope in self.slopes.items()}

    def __add__(self, other: Dual | Array | float) -> Dual:
        if not isinstance(other, Dual):
            return Dual(self.value + other, self.slopes)
        return Dual(self.value + other.value, _summed(self.slopes, other.slopes))

    def __mul__(self, other: Dual | Array | float) -> Dual:
        if not isinstance(other, Dual):
            return Dual(self.value * other, self._scaled(other))
        return Dual(self.value * other.value, _summed(self._scaled(other.value), other._scaled(self.value)))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dual:
        return self * -1.0

    def __sub__(self, other: Dual | Array | float) -> Dual:
        return self + -other

    def __rsub__(self, other: Array | float) -> Dual:
        return -self + other

    def exp(self) -> Dual:
        value = np.exp(self.value)
        return Dual(value, self._scaled(value))

    def expit(self, certain: float = CERTAIN_LOG_ODDS) -> Dual:
        value = np.where(np.abs(self.value) < certain, 1 / (1 + np.exp(-self.value)), self.value > 0)
        return Dual(value, self._scaled(value * (1 - value)) if self.slopes else {})


#: The weight of an equation in which all patients count alike.
EVERYONE = Dual(np.ones(()))


def _summed(
    first: Mapping[Hashable, Array | float], second: Mapping[Hashable, Array | float]
) -> dict[Hashable, Array | float]:
    return {**first, **{key: first[key] + slope if key in first else slope for key, slope in second.items()}}
