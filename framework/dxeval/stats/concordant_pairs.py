"""Concordance up to a horizon (Uno and others 2011; Wolbers and others 2014), in n log n steps."""

import numpy as np

from dxeval.arrays import Array
from dxeval.stats.censoring import Censoring
from dxeval.stats.ordering import Ranking, ties


def concordance(
    censoring: Censoring, ranking: Ranking, horizon: float, weighted: bool = True
) -> tuple[Array, Array]:
    """The share of pairs in which a case has the higher marker, and each patient's influence on it.

    A case by the horizon is paired with all who outlast it, and all who had a competing event first.
    Without the weights for censoring, this is Harrell's.
    """
    patients = censoring.patients
    cases = patients.cases(horizon)
    weight = censoring.known(horizon) if weighted else np.ones(cases.shape)
    # Events at one time are not in any order, so each case is put after them all.
    stop = ties(np.where(patients.event, patients.time, -1))[1]
    competing = np.zeros(cases.shape, bool) if patients.competing is None else patients.competing
    competing = competing & (patients.time <= horizon)
    shares, direct, by_weight = np.empty(len(cases)), np.empty(cases.shape), np.empty(cases.shape)
    position = np.arange(cases.shape[-1])
    for r, (own, w, lower) in enumerate(zip(cases, weight, ranking.lower, strict=True)):
        # Tied values leave no gaps in these ranks, which then have fewer bits.
        rank = np.cumsum(np.bincount(lower) > 0, dtype=np.int32)[lower] - 1
        place, rivals = stop[r, own] - 0.5, competing[r]
        later = _pairs(place, rank[own], w[own] ** 2, position, rank, np.ones(len(own)))
        earlier = _pairs(-place, rank[own], w[own], -position[rivals], rank[rivals], w[rivals])
        agreeing, total = later[0].sum(axis=1) + earlier[0].sum(axis=1)
        shares[r] = agreeing / total
        (as_first, as_later), (as_second, as_rival) = (
            [(sums[0] - shares[r] * sums[1]) / total for sums in pair] for pair in (later, earlier)
        )
        direct[r], by_weight[r] = as_later, 0
        direct[r, own] += as_first + as_second
        direct[r, rivals] += as_rival
        by_weight[r, own], by_weight[r, rivals] = 2 * as_first + as_second, as_rival
    return shares, direct + weighted * (censoring.influence(by_weight, horizon) - by_weight)


def _pairs(
    place: Array, rank: Array, weight: Array, other_place: Array, other_rank: Array, other_weight: Array
) -> tuple[Array, Array]:
    """Over the pairs of a case and another patient at a later place, the weight that agrees and all of it.

    The sums are shaped (2, case) and (2, other).
    """
    cases, others = len(place), len(other_place)
    if not cases or not others:
        return np.zeros((2, cases)), np.zeros((2, others))
    order = np.concatenate([place, other_place]).argsort(kind="stable")
    first, second = np.pad(weight, (0, others))[order], np.pad(other_weight, (cases, 0))[order]
    sums = np.empty((2, len(order)))
    sums[1, order] = first * (second.sum() - second.cumsum()) + second * first.cumsum()
    sums[0, order] = _agreeing(np.concatenate([rank, other_rank])[order], first, second)
    return sums[:, :cases], sums[:, cases:]


def _agreeing(rank: Array, first: Array, second: Array) -> Array:
    """For each item, Σ first × second over its pairs where the earlier ranks higher. Ties count half.

    Two ranks are told apart by the highest bit in which they differ. So the items are sorted one bit at a
    time, and at each step running sums count the pairs that agree on all the higher bits.
    """
    item: Array = np.arange(len(rank))
    agreeing: Array = np.zeros(len(rank))
    for bit in range(int(rank.max()).bit_length() - 1, -1, -1):
        high = (rank >> bit & 1).astype(bool)
        agreeing += _within(rank >> bit + 1, first * high, second * ~high)
        order = np.concatenate([np.flatnonzero(~high), np.flatnonzero(high)])
        item, rank, first, second, agreeing = (
            each.take(order) for each in (item, rank, first, second, agreeing)
        )
    found = np.empty(len(rank))
    found[item] = agreeing + _within(rank, first, second) / 2
    return found


def _within(groups: Array, first: Array, second: Array) -> Array:
    """For each item, Σ first × second over its pairs in a run of equal `groups`, the first being earlier."""
    starts = np.flatnonzero(np.append(True, groups[1:] != groups[:-1]))
    lengths = np.append(starts[1:], len(groups)) - starts
    before, through = (np.cumulative_sum(each, include_initial=True) for each in (first, second))
    later = through[starts + lengths].repeat(lengths) - through[1:]
    return first * later + second * (before[:-1] - before[starts].repeat(lengths))
