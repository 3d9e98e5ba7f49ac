"""Ways to state a marker's distribution in a scenario."""

from typing import ClassVar

import numpy as np
from attrs import field, frozen

from dxeval import InputError, validators
from dxeval_prognosis.hazards.distributions import Discrete, Gaussian
from dxeval_prognosis.survival import finite


@frozen(kw_only=True)
class BinaryMarker:
    """A marker that is positive or negative. The reference group is the negative one.

    Parameters
    ----------
    positivity
        The proportion of the cohort who are positive.
    """

    name: ClassVar[str] = "binary"
    threshold: ClassVar[float] = 0.0
    positivity: float = field(validator=validators.inside(0, 1))

    def distribution(self) -> Discrete:
        return Discrete(np.array([0.0, 1.0]), np.array([1 - self.positivity, self.positivity]))

    def __str__(self) -> str:
        return f"binary, with {100 * self.positivity:.4g}% positive"


@frozen(kw_only=True)
class _Graded:
    """A marker with many values.

    Parameters
    ----------
    threshold
        For sensitivity and the like, values above this are positive. By default it is the median.
    """

    threshold: float | None = field(default=None, validator=finite)


@frozen(kw_only=True)
class NormalMarker(_Graded):
    """A normally distributed marker. The hazard ratio is per unit.

    Parameters
    ----------
    mean
        Its mean in the cohort.
    sd
        Its standard deviation in the cohort. Give 1 for a hazard ratio per SD.
    """

    name: ClassVar[str] = "normal"
    mean: float = field(default=0.0, validator=finite)
    sd: float = field(validator=[validators.positive, finite])

    def distribution(self) -> Gaussian:
        return Gaussian(self.mean, self.sd)

    def __str__(self) -> str:
        return f"normal, with mean {self.mean:g} and SD {self.sd:g}"


@frozen(kw_only=True)
class LogNormalMarker(_Graded):
    """A skewed marker whose logarithm is normal. The hazard ratio is per unit of the marker itself.

    For a hazard ratio per unit of its logarithm, use `normal`.

    Parameters
    ----------
    log_mean
        The mean of its natural logarithm.
    log_sd
        The standard deviation of its natural logarithm.
    """

    name: ClassVar[str] = "lognormal"
    log_mean: float = field(default=0.0, validator=validators.between(-50, 50))
    log_sd: float = field(validator=validators.inside(0, 5))

    def __attrs_post_init__(self) -> None:
        if self.threshold is not None and self.threshold <= 0:
            raise InputError("A log-normal marker is positive, so its threshold must be above 0.")

    def distribution(self) -> Gaussian:
        return Gaussian(self.log_mean, self.log_sd, logarithmic=True)

    def __str__(self) -> str:
        return f"log-normal, with mean {self.log_mean:g} and SD {self.log_sd:g} on the log scale"


@frozen(kw_only=True)
class ObservedMarker(_Graded):
    """A marker distributed as these values are. The hazard ratio is per unit.

    Parameters
    ----------
    values
        The marker's values in a sample of the cohort, or its categories' scores.
    counts
        How many patients have each value. By default, one.
    """

    name: ClassVar[str] = "observed"
    values: tuple[float, ...] = field(validator=finite)
    counts: tuple[float, ...] | None = field(default=None, validator=[validators.positive, finite])

    def __attrs_post_init__(self) -> None:
        if len(np.unique(self.values)) < 2:
            raise InputError("An observed marker needs at least two different values.")
        if self.counts is not None and np.size(self.counts) != len(self.values):
            raise InputError(f"There are {len(self.values)} values but {np.size(self.counts)} counts.")

    def distribution(self) -> Discrete:
        values, which = np.unique(np.array(self.values, dtype=float), return_inverse=True)
        counts = np.bincount(which, self.counts)
        return Discrete(values, counts / counts.sum())

    def __str__(self) -> str:
        return f"distributed as {len(self.values)} given values"


MarkerDistribution = BinaryMarker | NormalMarker | LogNormalMarker | ObservedMarker
