"""Priors, as options of a spec. Each one's `kernel()` goes into a density's data, and works in NumPy too."""

from functools import cached_property
from math import inf, log
from typing import Any, ClassVar, NamedTuple

import numpy as np
from attrs import field, frozen
from scipy.special import betainc, betaincinv, btdtrib, ndtri

from dxeval import validators
from dxeval.arrays import Array
from dxeval.errors import InputError
from dxeval.stats.numerics import bisect

_scale = validators.between(1e-6, 1_000_000)
_location = validators.between(-1_000_000, 1_000_000)


class Kernel(NamedTuple):
    """Any prior of a positive x, as numbers, so that changing it needs no new compiled program."""

    power: float = 0.0
    linear: float = 0.0
    square: float = 0.0
    log_square: float = 0.0
    cauchy: float = 0.0
    lower: float = 0.0
    width: float = inf

    def log_density(self, x: Any) -> Any:
        """Up to a constant."""
        xp = x.__array_namespace__()
        log_x = xp.log(x)
        inside = (
            (self.power - self.log_square * log_x) * log_x
            - (self.linear + self.square * x) * x
            - xp.log1p(self.cauchy * x**2)
        )
        return xp.where((x < self.lower) | (x > self.lower + self.width), -inf, inside)

    def bounded(self, x: Any) -> tuple[Any, Any]:
        """Bend a positive x into range, smoothly, since a wall causes divergences. Gives the slope too."""
        shrinkage = 1 / (1 + x / self.width)
        return self.lower + x * shrinkage, shrinkage**2

    def constrain(self, free: Any) -> tuple[Any, Any]:
        """The x that any real number stands for, and that number's log prior density, Jacobian included."""
        xp = free.__array_namespace__()
        x, slope = self.bounded(xp.exp(free))
        return x, self.log_density(x) + xp.log(slope) + free


class NormalKernel(NamedTuple):
    """A normal prior, as numbers."""

    mean: float
    sd: float

    def log_density(self, x: Any) -> Any:
        return -(((x - self.mean) / self.sd) ** 2) / 2


@frozen(kw_only=True)
class Normal:
    """A normal distribution.

    Parameters
    ----------
    mean
        Its mean.
    sd
        Its standard deviation.
    """

    name: ClassVar[str] = "normal"
    mean: float = field(default=0.0, validator=_location)
    sd: float = field(default=100.0, validator=_scale)

    def kernel(self) -> NormalKernel:
        return NormalKernel(self.mean, self.sd)

    def quantile(self, chance: Array) -> Array:
        return self.mean + self.sd * ndtri(chance)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return rng.normal(self.mean, self.sd, count)

    def __str__(self) -> str:
        return f"normal (mean {self.mean:g}, SD {self.sd:g})"


@frozen(kw_only=True)
class Uniform:
    """A uniform prior.

    Parameters
    ----------
    lower, upper
        Its limits.
    """

    name: ClassVar[str] = "uniform"
    lower: float = field(default=0.0, validator=validators.not_negative)
    upper: float = field(default=100.0, validator=_scale)

    def __attrs_post_init__(self) -> None:
        if self.lower >= self.upper:
            raise InputError(f"lower ({self.lower:g}) must be below upper ({self.upper:g}).")

    def kernel(self) -> Kernel:
        return Kernel(lower=self.lower, width=self.upper - self.lower)

    def __str__(self) -> str:
        return f"uniform ({self.lower:g} to {self.upper:g})"


@frozen(kw_only=True)
class HalfNormal:
    """The positive half of a normal prior around zero.

    Parameters
    ----------
    sd
        The standard deviation of that normal.
    """

    name: ClassVar[str] = "half_normal"
    sd: float = field(validator=_scale)

    def kernel(self) -> Kernel:
        return Kernel(square=0.5 / self.sd**2)

    def __str__(self) -> str:
        return f"half-normal (scale {self.sd:g})"


@frozen(kw_only=True)
class HalfCauchy:
    """The positive half of a Cauchy prior around zero.

    Parameters
    ----------
    scale
        Its median.
    """

    name: ClassVar[str] = "half_cauchy"
    scale: float = field(validator=_scale)

    def kernel(self) -> Kernel:
        return Kernel(cauchy=self.scale**-2)

    def __str__(self) -> str:
        return f"half-Cauchy (scale {self.scale:g})"


@frozen(kw_only=True)
class Exponential:
    """An exponential prior.

    Parameters
    ----------
    rate
        One over its mean. The default, log 2, puts its median at 1.
    """

    name: ClassVar[str] = "exponential"
    rate: float = field(default=log(2), validator=_scale)

    def kernel(self) -> Kernel:
        return Kernel(linear=self.rate)

    def __str__(self) -> str:
        return f"exponential (rate {self.rate:.3g})"


@frozen(kw_only=True)
class Gamma:
    """A gamma prior, whose mean is shape / rate.

    Parameters
    ----------
    shape, rate
        Its shape and its rate.
    """

    name: ClassVar[str] = "gamma"
    shape: float = field(validator=_scale)
    rate: float = field(validator=_scale)

    def kernel(self) -> Kernel:
        return Kernel(power=self.shape - 1, linear=self.rate)

    def __str__(self) -> str:
        return f"gamma (shape {self.shape:g}, rate {self.rate:g})"


@frozen(kw_only=True)
class LogNormal:
    """A log-normal distribution.

    Parameters
    ----------
    median
        Its median.
    sd
        The standard deviation of its logarithm.
    """

    name: ClassVar[str] = "log_normal"
    median: float = field(default=1.0, validator=_scale)
    sd: float = field(validator=_scale)

    def kernel(self) -> Kernel:
        return Kernel(power=log(self.median) / self.sd**2 - 1, log_square=0.5 / self.sd**2)

    def quantile(self, chance: Array) -> Array:
        return self.median * np.exp(self.sd * ndtri(chance))

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return rng.lognormal(log(self.median), self.sd, count)

    def __str__(self) -> str:
        return f"log-normal (median {self.median:g}, SD of the log {self.sd:g})"


@frozen(kw_only=True)
class Beta:
    """A beta distribution of a rate. Give `a` and `b`, or else `between`.

    Parameters
    ----------
    a, b
        Its shapes. Its mean is a / (a + b), and it weighs about as much as a + b patients.
    between
        Its 2.5% and 97.5% points, such as `[0.49, 0.87]`.
    """

    name: ClassVar[str] = "beta"
    a: float | None = field(default=None, validator=_scale)
    b: float | None = field(default=None, validator=_scale)
    between: tuple[float, ...] | None = field(default=None, validator=validators.inside(0, 1))

    def __attrs_post_init__(self) -> None:
        if [self.a, self.b].count(None) != (2 if self.between else 0):
            raise InputError("A beta prior takes both `a` and `b`, or else `between: [0.49, 0.87]`.")
        if self.between and not (len(self.between) == 2 and self.between[0] < self.between[1]):
            raise InputError("between must be two rates, the lower first, such as [0.49, 0.87].")

    @cached_property
    def shapes(self) -> tuple[float, float]:
        """a and b, however it was given."""
        if self.a and self.b:
            return self.a, self.b
        assert self.between
        lower, upper = self.between

        def b_for(log_a: Array) -> Array:
            return btdtrib(np.exp(log_a), 0.025, lower)

        # With the lower point held, a larger a draws the upper one in.
        log_a = bisect(lambda each: betainc(np.exp(each), b_for(each), upper) > 0.975, -7.0, 25.0)
        return float(np.exp(log_a)), float(b_for(log_a))

    def quantile(self, chance: Array) -> Array:
        return betaincinv(*self.shapes, chance)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return rng.beta(*self.shapes, count)

    def __str__(self) -> str:
        return "beta ({:.4g}, {:.4g})".format(*self.shapes)


PositivePrior = Uniform | HalfNormal | HalfCauchy | Exponential | Gamma | LogNormal
