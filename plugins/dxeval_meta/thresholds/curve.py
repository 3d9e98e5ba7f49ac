"""The summary study's accuracy at any threshold, and the parameters of a fit that hold it."""

from collections.abc import Mapping

import numpy as np
from attrs import frozen
from scipy.special import expit, exprel

from dxeval import Array
from dxeval_meta.thresholds.link import bent

RATES, CURVE = ("sensitivity", "specificity"), ("curve_sensitivity", "curve_specificity")
EFFECTS = ("location_healthy", "location_diseased", "log_scale_healthy", "log_scale_diseased")
#: The logarithms of each group's powers a and b in `bent`. They are 0 unless the shape is flexible.
TAILS = ("positive_tail_healthy", "positive_tail_diseased", "negative_tail_healthy", "negative_tail_diseased")
TRANSFORM = ("centre", "sign", "logarithmic", "box_cox_power")
RANGE = ("lowest_threshold", "highest_threshold")


@frozen(eq=False)
class Transform:
    """g(c): Box and Cox's for c over `centre`, or c − centre if that is not `logarithmic`.

    `sign` is −1 where a low result is positive. `power` is λ, and 0 gives the logarithm.
    """

    centre: Array | float
    sign: Array | float
    logarithmic: Array | float
    power: Array | float = 0.0

    @np.errstate(all="ignore")
    def __call__(self, threshold: Array | float) -> Array:
        log = np.log(threshold / self.centre)
        return self.sign * np.where(self.logarithmic, log * exprel(self.power * log), threshold - self.centre)


def accuracy(threshold: Array | float, parameters: Mapping[str, Array]) -> tuple[Array, Array]:
    """Sensitivity and specificity, from parameters that broadcast against the thresholds."""
    g = Transform(*(parameters[name] for name in TRANSFORM))(threshold)

    def logit_positive(group: int) -> Array:
        location, log_scale, *tails = (parameters[name] for name in (*EFFECTS, *TAILS)[group::2])
        return bent((location - g) / np.exp(log_scale), np.array(tails)).value

    return expit(logit_positive(1)), expit(-logit_positive(0))


@np.errstate(all="ignore")
def between(lowest: Array, highest: Array, share: Array, logarithmic: Array | float) -> Array:
    """The threshold that share of the way up a range."""
    return np.where(logarithmic, lowest * (highest / lowest) ** share, lowest + share * (highest - lowest))
