"""The summary study's accuracy at any threshold."""

import numpy as np
from attrs import frozen
from scipy.special import expit, exprel

from dxeval import Array


@frozen(eq=False)
class Transform:
    """g(c): Box and Cox's for c over `centre`, or c − centre if that is not `logarithmic`.

    `sign` is −1 where a low result is positive. `power` is λ, and 0 gives the logarithm.
    """

    centre: Array | float
    sign: Array | float
    logarithmic: Array | float
    power: Array | float = 0.0

    def __call__(self, threshold: Array) -> Array:
        with np.errstate(all="ignore"):
            log = np.log(threshold / self.centre)
            return self.sign * np.where(
                self.logarithmic, log * exprel(self.power * log), threshold - self.centre
            )


def accuracy(g: Array, effects: Array) -> tuple[Array, Array]:
    """Sensitivity and specificity, from μ₀, μ₁, log σ₀ and log σ₁ on the first axis."""
    healthy, diseased, healthy_scale, diseased_scale = effects
    return expit((diseased - g) / np.exp(diseased_scale)), expit((g - healthy) / np.exp(healthy_scale))


def between(lowest: Array, highest: Array, share: Array, logarithmic: Array | float) -> Array:
    """The threshold that share of the way up a range."""
    with np.errstate(all="ignore"):
        return np.where(
            logarithmic, lowest * (highest / lowest) ** share, lowest + share * (highest - lowest)
        )
