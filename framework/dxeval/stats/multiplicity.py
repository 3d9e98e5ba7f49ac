"""A family of comparisons: its members, and their adjusted p-values."""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal

import numpy as np

from dxeval.arrays import Array

Adjustment = Literal["holm", "hochberg", "bonferroni", "none"]


def pairs(names: Sequence[str], versus: str | None) -> list[tuple[int, int]]:
    """Each of the others against `versus`, if it is one of these; or else every pair."""
    if versus not in names:
        return list(combinations(range(len(names)), 2))
    return [(position, names.index(versus)) for position, name in enumerate(names) if name != versus]


def adjust_p(p_values: Array, method: Adjustment) -> Array:
    """Adjust each row of (replicate, hypothesis). A NaN stays NaN, and is no member of the family."""
    if method == "none":
        return p_values
    family = np.isfinite(p_values).sum(axis=1, keepdims=True)
    if method == "bonferroni":
        return np.minimum(p_values * family, 1)
    order = np.argsort(p_values, axis=1)
    scaled = np.take_along_axis(p_values, order, axis=1) * (family - np.arange(p_values.shape[1]))
    if method == "holm":
        stepped = np.maximum.accumulate(scaled, axis=1)
    else:
        stepped = np.fmin.accumulate(scaled[:, ::-1], axis=1)[:, ::-1]
    adjusted = np.empty_like(p_values)
    np.put_along_axis(adjusted, order, np.minimum(stepped, 1), axis=1)
    return adjusted
