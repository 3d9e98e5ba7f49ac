"""The values and comparisons of an estimand. Every interval and p-value passes through here."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from attrs import evolve, field, frozen
from scipy.special import ndtr, ndtri

from dxeval.arrays import Array, join_notes
from dxeval.core.fit import Fit
from dxeval.core.interfaces import Estimand
from dxeval.core.rules import Interval, Question
from dxeval.inference.binomial_limits import BinomialLimits
from dxeval.inference.intervals import usual_interval, usual_p_value
from dxeval.inference.ladder import Ladder
from dxeval.inference.quantities import Quantity, align, apply, contrast
from dxeval.inference.rows import Rows
from dxeval.stats.mover import NULLS, Limits
from dxeval.stats.multiplicity import pairs

_COLUMNS = ("estimate", "se", "lower", "upper", "probability_greater", "p_value")
_FEW_DF = 5
_DEFAULT_RULE = BinomialLimits()


@frozen(eq=False)
class Subject:
    """An estimand's values, or one kind of comparison of two of them. `keys` name its rows."""

    question: Question
    quantity: Quantity
    keys: Mapping[str, str] = field(factory=dict)
    #: The two groups, in a comparison of groups.
    sides: Sequence[Subject] = ()

    @cached_property
    def _usual(self) -> Interval:
        return usual_interval(self.quantity, self.question.level, NULLS.get(self.question.contrast or ""))

    @cached_property
    def interval(self) -> Interval:
        """The usual interval, as the fit's rule amends it."""
        rule, usual = self.question.fit.intervals or _DEFAULT_RULE, self._usual
        if not isinstance(rule, BinomialLimits):
            usual = _DEFAULT_RULE.interval(self.question, usual)
        return rule.interval(self.question, self._from_sides(usual))

    @np.errstate(all="ignore")
    def _from_sides(self, usual: Interval) -> Interval:
        """With very few degrees of freedom a group's limits are too lopsided for the delta method.

        The comparison is then made from the two intervals, so that it cannot contradict them. So it is if one
        group has draws and the other a covariance.
        """
        groups = [side.quantity for side in self.sides]
        dfs = [each.df for each in groups if each.df is not None and each.scale == "logit"]
        unlike = len({each.draws is None for each in groups}) > 1
        few = unlike or (reduce(np.minimum, dfs) < _FEW_DF if dfs else False)
        if not np.any(few):
            return usual
        first, second = (
            Limits(*np.broadcast_arrays(i.estimate, i.lower, i.upper))
            for i in (s.interval for s in self.sides)
        )
        found = first.compared(second, self.question.contrast)
        return evolve(
            usual,
            lower=np.where(few, found.lower, usual.lower),
            upper=np.where(few, found.upper, usual.upper),
        )

    def at_level(self, level: float) -> Subject:
        sides = [side.at_level(level) for side in self.sides]
        return evolve(self, question=evolve(self.question, level=level), sides=sides)

    def ladder(self) -> Ladder:
        # Draws say little about tails beyond three standard errors.
        reach = 3 if self.quantity.draws is not None else 6
        own = ndtri((1 + self.question.level) / 2)
        return Ladder.of(lambda level: self.at_level(level).interval, self.quantity, reach, own)

    def p_value(self, null: float) -> Array:
        """One less the level at which the interval just reaches `null`."""
        own, usual = (np.broadcast_arrays(each.lower, each.upper) for each in (self.interval, self._usual))
        if np.array_equal(own, usual, equal_nan=True):
            found = usual_p_value(self.quantity, null)
        else:
            found = 2 * ndtr(-np.abs(self.ladder().score(null)))
        return np.where(np.isnan(self.interval.lower + self.interval.upper), np.nan, found)

    @cached_property
    def p_of_equality(self) -> Array | None:
        """The rule's own p-value, or else that of a comparison's interval."""
        found, kind = self.interval, self.question.contrast
        if found.p_value is not None:
            return found.p_value() if callable(found.p_value) else found.p_value
        return self.p_value(NULLS[kind]) if kind and not np.isnan(found.lower).all() else None

    def rows(self, tested: bool = False) -> Rows:
        """With `tested`, a comparison gets even a costly p-value, and a proportion its counts."""
        found = self.interval
        values: dict[str, Any] = {name: getattr(found, name) for name in _COLUMNS}
        if tested:
            values |= {
                "p_value": self.p_of_equality,
                "numerator": found.numerator,
                "denominator": found.denominator,
            }
        values = {name: value for name, value in values.items() if value is not None and not callable(value)}
        return self.flattened(values | {"note": join_notes(self.quantity.note, found.note)})

    def flattened(self, values: Mapping[str, Any]) -> Rows:
        labels = self.quantity.labels
        rows = Rows.flatten(labels, values, len(self.interval.estimate))
        shape, unnamed = tuple(map(len, labels.values())), np.zeros(len(rows), dtype=bool)
        for name, parameter in self.question.fit.parameters.items():
            if parameter.names_rows and labels.keys() >= set(parameter.dims) and not self.question.contrast:
                own = align(np.asarray(parameter.value)[0], parameter.dims, list(labels))
                column = np.broadcast_to(own, shape).ravel()
                unnamed |= np.isnan(column)
                if len(np.unique(own[~np.isnan(own)])) > 1:
                    rows = Rows({**rows.keys, name: column}, rows.values)
        if unnamed.any():
            rows = rows.where(
                ~(unnamed & np.isnan(np.broadcast_to(self.interval.estimate[0], shape)).ravel())
            )
        return rows.labelled(**self.keys)


def values_of(fit: Fit, estimand: Estimand, level: float) -> dict[str, Subject]:
    """Each output of a curve, or just ""."""
    return {
        output: Subject(
            _question(fit, estimand, level, output), quantity, {"output": output} if output else {}
        )
        for output, quantity in apply(estimand, fit).items()
    }


def within(value: Subject, versus: str | None) -> Iterator[Subject]:
    """The comparisons along the fit's compared dimension."""
    question, quantity = value.question, value.quantity
    fit, estimand = question.fit, question.estimand
    about_patients = estimand.is_supplied(fit.parameters) and not fit.parameters[estimand.name].compared
    if question.output or about_patients or fit.compare not in quantity.labels:
        return
    names = [str(label) for label in quantity.labels[fit.compare]]
    for first, second in pairs(names, versus):
        sides = (quantity.pick(fit.compare, position) for position in (first, second))
        yield from _contrasts(evolve(question, positions=(first, second)), *sides, versus=names[second])


def between(groups: Mapping[str, Subject], versus: str | None) -> Iterator[Subject]:
    """The comparisons of independent groups."""
    names = list(groups)
    for name, other in ((names[first], names[second]) for first, second in pairs(names, versus)):
        first, second = groups[name].quantity, groups[other].quantity
        if (first.draws is None) != (second.draws is None):
            first, second = (
                evolve(groups[each].quantity, point=groups[each].interval.estimate) for each in (name, other)
            )
        if first.has_labels_of(second):
            question = evolve(groups[name].question, versus=groups[other].question.fit)
            for subject in _contrasts(question, first, second, group=name, versus=other):
                yield evolve(subject, sides=(groups[name], groups[other]))


def _contrasts(question: Question, first: Quantity, second: Quantity, /, **keys: str) -> Iterator[Subject]:
    kinds = question.estimand.contrasts()
    for kind in first.contrasts if kinds is None else kinds:
        compared = contrast(first, second, kind, independent=question.versus is not None)
        yield Subject(evolve(question, contrast=kind), compared, {"contrast": kind, **keys})


def _question(fit: Fit, estimand: Estimand, level: float, output: str) -> Question:
    return Question(fit=fit, estimand=estimand, level=level, output=output, usual=_usual_of)


def _usual_of(question: Question) -> Interval:
    quantity, kind = apply(question.estimand, question.fit)[question.output], question.contrast
    if not (kind and question.positions):
        return usual_interval(quantity, question.level)
    first, second = (quantity.pick(question.fit.compare, position) for position in question.positions)
    quantity = contrast(first, second, kind, independent=False)
    found = usual_interval(quantity, question.level, NULLS[kind])
    return evolve(found, p_value=partial(usual_p_value, quantity, NULLS[kind]))
