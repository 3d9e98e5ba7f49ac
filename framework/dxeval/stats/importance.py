"""Draws from a smooth density of a few dimensions, with no chains and no seed."""

from collections.abc import Callable
from functools import lru_cache
from itertools import count, islice

import numpy as np
from attrs import frozen
from scipy.special import logit, softmax

from dxeval.arrays import Array

_PILOTS, _GOOD_SHARE = 12, 0.3
#: A logistic variable of this scale has an SD a little over 1.
_SCALE = 0.58
_GOLDEN = (5**0.5 - 1) / 2


@lru_cache(maxsize=16)
def even_points(points: int, dimensions: int) -> Array:
    """Halton's points in the unit cube, shaped (dimension, point), with a fixed scrambling of digits."""
    rng, coordinates = np.random.default_rng(0), []
    for base in islice((n for n in count(2) if all(n % k for k in range(2, n))), dimensions):
        values = np.zeros(1)
        while len(values) < points:
            values = (values + rng.permutation(base)[:, None] / (base * len(values))).ravel()
        coordinates.append(values[:points] + 0.5 / len(values))
    return np.array(coordinates)


@frozen(eq=False)
class WeightedDraws:
    """`values` are shaped (point, value), and the `weights` sum to 1."""

    values: Array
    weights: Array

    @property
    def effective_size(self) -> float:
        return _effective_size(self.weights)

    def resampled(self, draws: int, keys: Array) -> Array:
        """Draws of equal weight, shaped (draw, value), in no random order.

        They are taken at even steps along two `keys`, shaped (2, point), whose quantiles so stay precise.
        """
        ranks, order = np.empty(len(self.weights)), np.argsort(keys[0])
        ranks[order] = self.weights[order].cumsum()
        # If each strip of the first key held a whole number of draws, all would round the second key alike.
        order = np.lexsort([keys[1], (ranks * draws / (np.sqrt(draws) // 1 + _GOLDEN)).astype(int)])
        return self.values[
            order[np.searchsorted(self.weights[order].cumsum(), (np.arange(draws) + 0.5) / draws)]
        ]


def importance_sample(
    evaluate: Callable[[Array], tuple[Array, Array]], dimensions: int, points: int
) -> WeightedDraws:
    """Weighted draws from a density that is roughly normal, and not far from the standard normal.

    `evaluate` takes (dimension, point). It gives the log density, and the values to keep as (point, value).
    The proposal has independent logistic coordinates, which are moved and stretched to fit weighted pilots.
    """
    centre, root = np.zeros((dimensions, 1)), np.eye(dimensions)

    def weighed(size: int) -> tuple[Array, Array, Array]:
        uniform = even_points(size, dimensions)
        proposed = centre + _SCALE * root @ logit(uniform)
        with np.errstate(all="ignore"):
            log_density, values = evaluate(proposed)
        log_weights = log_density - np.log(uniform * (1 - uniform)).sum(axis=0)
        return proposed, values, np.where(np.isfinite(log_weights), log_weights, -1e300)

    pilot = int(np.clip(8 * dimensions**2, 256, 8192))
    for _ in range(_PILOTS):
        proposed, _, log_weights = weighed(pilot)
        # While a few points have all the weight, flatter weights lead the proposal part of the way.
        flattened = (softmax(log_weights * 0.7**step) for step in range(40))
        weights = next((w for w in flattened if _effective_size(w) > pilot / 8), np.full(pilot, 1 / pilot))
        centre = proposed @ weights[:, None]
        root = np.linalg.cholesky((proposed - centre) * weights @ (proposed - centre).T)
        if _effective_size(softmax(log_weights)) > _GOOD_SHARE * pilot:
            break
    _, values, log_weights = weighed(points)
    return WeightedDraws(values, softmax(log_weights))


def _effective_size(weights: Array) -> float:
    return float(1 / (weights @ weights))
