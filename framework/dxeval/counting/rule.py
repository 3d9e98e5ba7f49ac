"""The intervals and tests of what is made from counts. Nothing in them is random."""

from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
from attrs import evolve, frozen
from scipy.special import betainc, chdtrc, ndtr

from dxeval.arrays import Array, Text, join_notes, note_where
from dxeval.core.fit import Hypothesis
from dxeval.core.hooks import hookimpl
from dxeval.core.rules import Interval, IntervalRule, Question
from dxeval.counting.measures import AtTail, Measure
from dxeval.counting.scores import Pair, PredictivePair
from dxeval.counting.shares import Method
from dxeval.stats.mover import NULLS, Limits
from dxeval.stats.numerics import bisect

#: With fewer in a group, mid-p limits would give the test of a margin a size of up to 4%, not 2.5%.
_SMALL_GROUP = 30
_BY_EXACT_LIMITS = "A group is small, so the test rests on exact limits, which are wider than those shown."


@frozen(kw_only=True)
class CountLimits(IntervalRule):
    """Limits from counts: binomial, score and MOVER. `limits` are those of a single proportion."""

    name = "counts"
    gives_way = True
    compares_as_observed = True
    limits: Method = "mid_p"

    def interval(self, question: Question, usual: Interval) -> Interval:
        measure, tail = Measure(question.fit, question.estimand, self.limits), (1 - question.level) / 2
        if not measure.is_known:
            return usual
        if pair := _pair(question, measure):
            found = pair.limits(str(question.contrast), tail)
            score = pair.score(str(question.contrast), NULLS[str(question.contrast)])
            return _interval(found, usual, p_value=2 * pair.tail_above(np.abs(score)))
        at_tail = _limits(question, measure)
        found = at_tail(tail)
        if not question.contrast:
            share = measure.share() if measure.is_counted else None
            return _interval(found, usual, numerator=share and share.hits, denominator=share and share.total)
        null = NULLS[question.contrast]
        if predictive := _predictive_pair(question, measure):
            p_value = np.where(np.isnan(found.estimate), np.nan, chdtrc(1, predictive.statistic()))
            at_odds = (p_value < 2 * tail) != ((found.lower > null) | (found.upper < null))
            note = note_where(
                at_odds, "The test and the interval are by different methods, and disagree here."
            )
            return _interval(found, usual, p_value=p_value, note=note)
        own = question.versus and measure.is_counted and question.estimand.shared
        said = "Each group is at its own prevalence." if own else ""
        return _interval(found, usual, p_value=lambda: 2 * _tail_at(at_tail, null), note=said)

    def one_sided(self, question: Question, bound: float, above: bool) -> Hypothesis | None:
        measure = Measure(question.fit, question.estimand, self.limits)
        if not measure.is_known:
            return None
        if pair := _pair(question, measure):
            score = pair.score(str(question.contrast), bound)
            return Hypothesis(score, pair.tail_above(score if above else -score))
        if measure.is_counted and not question.contrast and not measure.share().clustered:
            return _exact_test(measure, bound, above, question.level)
        p_value = _inverted(question, measure, bound, above)
        note: Text = ""
        if question.versus and measure.is_counted and not measure.share().clustered:
            small = np.minimum(*(side.share().total for side in _sides(question, measure))) < _SMALL_GROUP
            if small.any():
                exact = _inverted(question, evolve(measure, method="clopper_pearson"), bound, above)
                p_value, note = np.where(small, exact, p_value), note_where(small, _BY_EXACT_LIMITS)
        return Hypothesis(np.asarray(np.nan), p_value, note=note)


def _inverted(question: Question, measure: Measure, bound: float, above: bool) -> Array:
    """The one-sided p-value that the limits imply."""
    at_tail = _limits(question, measure)
    tail, estimate = _tail_at(at_tail, bound), at_tail(0.25).estimate
    return np.where(estimate > bound if above else estimate < bound, tail, 1 - tail)


def _interval(found: Limits, usual: Interval, **more: Any) -> Interval:
    partly = ~np.isclose(found.estimate, usual.estimate, equal_nan=True)
    note = join_notes(
        note_where(partly, "Among those for whom both results could be read."), more.pop("note", "")
    )
    se = np.where(partly, np.nan, usual.se)
    return Interval(estimate=found.estimate, se=se, lower=found.lower, upper=found.upper, note=note, **more)


def _column(question: Question) -> int:
    assert question.positions
    first, second = question.positions
    return first * len(question.fit.labels[question.fit.compare]) + second


def _sides(question: Question, measure: Measure) -> list[Measure]:
    if question.versus:
        return [measure, evolve(measure, fit=question.versus)]
    assert question.positions
    return [evolve(measure, position=own, partner=other) for own, other in permutations(question.positions)]


def _pair(question: Question, measure: Measure) -> Pair | None:
    """If two tests are right or wrong about the same patients."""
    name = f"{question.estimand.name}_pairs"
    paired = question.positions and measure.is_counted and name in question.fit.details
    return Pair(*measure.detail(name, _column(question))) if paired else None


def _predictive_pair(question: Question, measure: Measure) -> PredictivePair | None:
    name = f"{question.estimand.name}_overlap"
    if not (question.positions and measure.is_counted and name in question.fit.details):
        return None
    first, second = (side.share() for side in _sides(question, measure))
    return PredictivePair(first, second, *measure.detail(name, _column(question)))


def _limits(question: Question, measure: Measure) -> AtTail:
    """Of a value; or of a comparison, by MOVER."""
    if not question.contrast:
        return measure.limits
    r: Array | float = 0
    sides = _sides(question, measure)
    if question.positions:
        if predictive := _predictive_pair(question, measure):
            sides, r = [evolve(side, method="wilson") for side in sides], predictive.correlation()
        elif not measure.is_counted and not measure.share("sensitivity").clustered:
            r = _correlation(question, measure)
    return partial(_compared, question, sides[0], sides[1], r)


def _compared(
    question: Question, first: Measure, second: Measure, r: Array | float, tail: Array | float
) -> Limits:
    one, other = first.limits(tail), second.limits(tail)
    if question.contrast == "difference":
        return one.minus(other, r)
    if question.estimand.scale == "log" and question.estimand.favourable == "higher":
        # An empty cell makes such a ratio infinite, but its reciprocal 0, which MOVER takes in its stride.
        return other.reciprocal().over(one.reciprocal(), r)
    return one.over(other, r)


def _correlation(question: Question, measure: Measure) -> Array:
    """Between two tests' values of what is made from sensitivity and specificity, by the delta method."""
    pairs = [
        Pair(*measure.detail(f"{name}_pairs", _column(question))) for name in ("sensitivity", "specificity")
    ]
    *shares, covariances = zip(*(pair.smoothed() for pair in pairs), strict=True)
    first, second = (measure.slopes(*own) for own in shares)
    variances = [
        sum(
            slope**2 * share * (1 - share) / (pair.n + 2)
            for slope, share, pair in zip(*own, pairs, strict=True)
        )
        for own in ((first, shares[0]), (second, shares[1]))
    ]
    shared = sum(a * b * covariance for a, b, covariance in zip(first, second, covariances, strict=True))
    return np.asarray(shared / np.sqrt(variances[0] * variances[1]))


def _tail_at(at_tail: AtTail, value: float) -> Array:
    """The tail that an interval must leave out to just reach the value; at most one half."""
    whole = at_tail(0.25)

    def reaches(score: Array) -> Array:
        found = at_tail(ndtr(-score))
        return (found.lower <= value) & (value <= found.upper)

    score = bisect(reaches, np.zeros(whole.lower.shape), 16, steps=36, stacks=True)
    return np.where(np.isnan(whole.lower), np.nan, ndtr(-score))


def _exact_test(measure: Measure, goal: float, above: bool, level: float) -> Hypothesis:
    """The binomial tail. Mid-p limits would pass a goal too often, so the exact limit is given with it."""
    share = measure.share()
    hits, chance = (share.hits, goal) if above else (share.total - share.hits, 1 - goal)
    p_value = np.where(hits == 0, 1, betainc(hits, share.total - hits + 1, chance))
    note: Text = ""
    if len(hits) == 1:
        exact = share.limits((1 - level) / 2, "clopper_pearson")
        words = f"Exact binomial test. The exact {'lower' if above else 'upper'} limit is {{:.1%}}.".format
        note = np.where(
            share.total > 0, np.frompyfunc(words, 1, 1)(exact.lower if above else exact.upper), ""
        )
    return Hypothesis(np.asarray(np.nan), np.where(share.total > 0, p_value, np.nan), note=note)


@hookimpl
def dxeval_components() -> list[type[IntervalRule]]:
    return [CountLimits]
