"""How a fit supplies its own limits and p-values, in place of those from its draws or covariance."""

from collections.abc import Callable
from typing import ClassVar

from attrs import evolve, frozen

from dxeval.arrays import Array, Text
from dxeval.core.fit import Fit, Hypothesis
from dxeval.core.interfaces import Component, Contrast, Estimand


@frozen(eq=False, kw_only=True)
class Interval:
    """An estimate and its limits. Each array broadcasts to (replicate, *dims).

    Parameters
    ----------
    p_value
        Of a comparison. Without it, the interval is inverted. A costly one may be given as a function.
    note
        What a reader must know about these limits.
    numerator, denominator
        The counts, if the estimate is one over the other.
    df
        The degrees of freedom of a t interval.
    span
        The least and the greatest possible value, if the interval was built on the logit scale.
    """

    estimate: Array
    se: Array | float
    lower: Array | float
    upper: Array | float
    p_value: Array | Callable[[], Array] | None = None
    probability_greater: Array | None = None
    numerator: Array | None = None
    denominator: Array | None = None
    note: Text = ""
    df: Array | None = None
    span: tuple[Array | float, Array | float] | None = None


@frozen(eq=False, kw_only=True)
class Question:
    """The value, or the comparison of two values, for which an interval is wanted.

    Parameters
    ----------
    output
        Which of a curve's outputs, or "".
    contrast
        How two values are compared, or None for the values themselves.
    positions
        In a comparison within the fit, the places of the two sides along `fit.compare`.
    versus
        In a comparison of two groups, the other group's fit.
    """

    fit: Fit
    estimand: Estimand
    level: float
    output: str = ""
    contrast: Contrast | None = None
    positions: tuple[int, int] | None = None
    versus: Fit | None = None
    _usual: Callable[[Question], Interval]

    def usual_for(self, other: Fit) -> Interval:
        """The usual interval that another fit would have, for a value or a comparison within the fit."""
        return self._usual(evolve(self, fit=other))


@frozen(kw_only=True)
class IntervalRule(Component):
    """A fit's own way to build intervals and test comparisons.

    It reads only the fit, so that it serves a stored one too. The store keeps its name and its options.
    """

    #: Whether groups are compared on their own values, and not at one value of an estimand's `shared`.
    compares_as_observed: ClassVar[bool] = False

    def interval(self, question: Question, usual: Interval) -> Interval:
        """The rule's own interval, or `usual` for a question on which it has nothing better."""
        raise NotImplementedError

    def one_sided(self, question: Question, bound: float, above: bool) -> Hypothesis | None:
        """Its own test that the value lies above, or below, `bound`. With None, the interval is inverted."""
        return None
