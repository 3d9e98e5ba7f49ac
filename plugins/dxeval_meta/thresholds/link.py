"""The flexible model's logit, which bends in each tail.

It is a sinh–arcsinh transform with a power for each tail. With s = asinh(t/k),

    h(t) = k (exp(a s) − exp(−b s)) / (a + b)

So h(0) = 0 and h′(0) = 1, and h always rises. Far out it goes as t to the power a, or −t to the power b. With
a = b = 1 it is t, and the marker is logistic. Powers of about 1.6 make it normal, and unequal ones skew it.
"""

from typing import NamedTuple

import numpy as np

from dxeval import Array

#: k: roughly the logit at which the tails begin.
_REACH = 4.0


class Logits(NamedTuple):
    """h(t), its first and second derivatives, and its slopes in log a and log b."""

    value: Array
    slope: Array | float = 1.0
    bend: Array | float = 0.0
    by_tails: tuple[Array, ...] = ()


def bent(t: Array, tails: Array) -> Logits:
    """`tails` has log a and log b on its first axis. Complex values are allowed, for derivatives."""
    (a, b), s, radius = np.exp(tails), np.arcsinh(t / _REACH), np.sqrt(_REACH**2 + t * t)
    rising, falling = (_REACH * np.exp(power * s) / (a + b) for power in (a, -b))
    value, slope = rising - falling, (a * rising + b * falling) / radius
    bend = (a * a * rising - b * b * falling - slope * t) / radius**2
    by_tails = a * (s * rising - value / (a + b)), b * (s * falling - value / (a + b))
    return Logits(value, slope, bend, by_tails)
