"""Sorting, ties and running sums, for arrays shaped (replicate, patient)."""

from typing import Self

import numpy as np
from attrs import frozen

from dxeval.arrays import Array


def pick(values: Array, positions: Array) -> Array:
    """Each replicate's values at its own positions."""
    offsets = np.arange(0, values.size, values.shape[-1])[:, None]
    return values.take(positions + offsets if len(values) > 1 else positions)


def sums_before(values: Array) -> Array:
    """The sum of the values before each position, and lastly of all."""
    return np.cumulative_sum(values, axis=-1, include_initial=True)


def sums_from(values: Array) -> Array:
    """The sum of the values from each position on, and lastly 0."""
    return sums_before(values[:, ::-1])[:, ::-1]


def ties(ordered: Array) -> tuple[Array, Array]:
    """Where each sorted value's run of equal values starts, and where it stops."""
    size = ordered.shape[-1]
    first = np.ones(ordered.shape, dtype=bool)
    first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(first)
    lengths = np.diff(starts, append=first.size)
    start = starts.repeat(lengths).reshape(first.shape) - np.arange(0, first.size, size)[:, None]
    return start, start + lengths.repeat(lengths).reshape(first.shape)


@frozen(eq=False)
class Ranking:
    """Patients in order of a marker. For each, how many are `lower`, and how many are `not_higher`."""

    order: Array
    lower: Array
    not_higher: Array
    tied: bool

    @classmethod
    def of(cls, marker: Array) -> Self:
        """One marker, shaped (replicate, patient)."""
        order = marker.argsort()
        rank = np.empty_like(order)
        np.put_along_axis(rank, order, np.arange(order.shape[-1]), axis=-1)
        ordered = pick(marker, order)
        if not (ordered[:, 1:] == ordered[:, :-1]).any():
            return cls(order, rank, rank + 1, tied=False)
        start, stop = ties(ordered)
        return cls(order, pick(start, rank), pick(stop, rank), tied=True)

    def placement(self, weights: Array) -> Array:
        """The share of the weight that lies below each patient. Ties count one half."""
        below = sums_before(pick(weights, self.order))
        if self.tied:
            doubled = pick(below, self.lower) + pick(below, self.not_higher)
        else:
            doubled = pick(below[:, :-1] + below[:, 1:], self.lower)
        return doubled / (2 * below[:, -1:])

    def reversed(self) -> Self:
        """Of the marker's negative."""
        size = self.order.shape[-1]
        return type(self)(self.order[:, ::-1], size - self.not_higher, size - self.lower, self.tied)

    def above(self, weights: Array) -> tuple[Array, Array]:
        """The weight that lies strictly above each patient, and that at or above."""
        after = np.ascontiguousarray(sums_from(pick(weights, self.order)))
        return pick(after, self.not_higher), pick(after, self.lower)

    def passed(self, weights: Array) -> Array:
        """The weight that a falling threshold has passed: 0, and then after each patient and all who tie."""
        downward = np.ascontiguousarray(self.order[:, ::-1])
        total = sums_before(pick(weights, downward))
        if self.tied:
            total[:, 1:] = pick(total, downward.shape[-1] - pick(self.lower, downward))
        return total

    def among_highest(self, share: float) -> Array:
        """Each patient's chance of being among the highest `share`, if ties are broken at random."""
        lowest = (1 - share) * self.order.shape[-1]
        return np.clip((self.not_higher - lowest) / (self.not_higher - self.lower), 0, 1)
