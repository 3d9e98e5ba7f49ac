"""A value's limits at many levels, which say how far any other value lies from it."""

from collections.abc import Callable
from typing import Self

import numpy as np
from attrs import frozen
from scipy.special import ndtr

from dxeval.arrays import Array
from dxeval.core.rules import Interval
from dxeval.inference.quantities import Quantity

_FAR = 40


@frozen(eq=False)
class Ladder:
    """Ascending `limits` (rung, replicate, *dims) on the quantity's own scale, with their normal scores."""

    scores: Array
    limits: Array
    quantity: Quantity

    @classmethod
    def of(cls, at_level: Callable[[float], Interval], quantity: Quantity, reach: int, own: float) -> Self:
        """With a rung at `own`, so that a test agrees exactly with the interval that is shown."""
        steps = np.union1d(np.r_[np.arange(1, 24) / 8, np.arange(6, 2 * reach + 1) / 2], min(own, reach))
        found = [at_level(2 * ndtr(step) - 1) for step in steps]
        rungs = [*(each.lower for each in found[::-1]), found[0].estimate, *(each.upper for each in found)]
        limits = np.stack([quantity.linked(rung) for rung in np.broadcast_arrays(*rungs)])
        limits = np.maximum.accumulate(limits)
        # Past the last rung, go on at the pace of the last standard error.
        back = np.count_nonzero(steps > reach - 1)
        least = limits[0] - (_FAR - reach) * (limits[back] - limits[0])
        most = limits[-1] + (_FAR - reach) * (limits[-1] - limits[-1 - back])
        return cls(np.r_[-_FAR, -steps[::-1], 0, steps, _FAR], np.stack([least, *limits, most]), quantity)

    @property
    def centre(self) -> Array:
        return self.limits[len(self.limits) // 2]

    def values_at(self, scores: Array) -> Array:
        """The values, (score, replicate, *dims), that have these normal scores."""
        linked = np.apply_along_axis(lambda limits: np.interp(scores, self.scores, limits), 0, self.limits)
        return self.quantity.unlinked(linked)

    def score(self, value: float) -> Array:
        return self.linked_scores(self.quantity.linked(np.full((1, *self.centre.shape), value)))[0]

    @np.errstate(all="ignore")
    def linked_scores(self, values: Array) -> Array:
        """Of values (value, replicate, *dims) on its scale. Where rungs tie, the score nearest 0."""
        rungs = self.limits[:, None]
        passed = np.where(values < self.centre, (rungs <= values).sum(0), (rungs < values).sum(0))
        above = passed.clip(1, len(self.scores) - 1)
        low, high = (np.take_along_axis(self.limits, index, axis=0) for index in (above - 1, above))
        share = np.nan_to_num((values - low) / (high - low)).clip(0, 1)
        found = self.scores[above - 1] * (1 - share) + self.scores[above] * share
        return np.where(np.isnan(self.limits).any(0), np.nan, np.where(values == self.centre, 0, found))
