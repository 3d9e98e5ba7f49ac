"""Two tests that tend to err in the same patients."""

from typing import Any

import numpy as np


def dependent_cells(a: Any, b: Any, dependence: Any, xp: Any = np) -> tuple[Any, Any, Any, Any]:
    """The chances that both tests are correct, only the first, only the second, and neither.

    `a` and `b` are each test's chance of being correct. `dependence` is their covariance as a share of the
    largest possible, from 0 to 1. `xp` is numpy or jax.numpy.
    """
    # Each cell mixes two terms that cannot be negative, so that rounding leaves none below zero.
    apart, least = 1 - dependence, xp.minimum(a, b)
    return (
        apart * a * b + dependence * least,
        apart * a * (1 - b) + dependence * (a - least),
        apart * (1 - a) * b + dependence * (b - least),
        apart * (1 - a) * (1 - b) + dependence * (1 - xp.maximum(a, b)),
    )
