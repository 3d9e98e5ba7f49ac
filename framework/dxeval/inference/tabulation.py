"""A fit's rows: its estimands, their comparisons and its hypothesis tests."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
from attrs import evolve

from dxeval.arrays import Text, join_notes
from dxeval.core.fit import Fit, Parameter
from dxeval.core.interfaces import Estimand, ParameterEstimand
from dxeval.core.rules import Interval, Question
from dxeval.inference.binomial_limits import BinomialLimits
from dxeval.inference.intervals import usual_interval
from dxeval.inference.quantities import Quantity, apply, contrast
from dxeval.inference.rows import Rows, label_array

_COLUMNS = ("estimate", "se", "lower", "upper", "probability_greater", "p_value")
_DEFAULT_RULE = BinomialLimits()


def estimate_rows(
    fit: Fit, estimands: Sequence[Estimand], level: float, compare: bool = True
) -> dict[str, Rows]:
    """By title, the rows of each estimand that follows from the fit."""
    parts = defaultdict(list)
    for estimand in estimands:
        if not estimand.follows_from(fit.parameters):
            continue
        for output, quantity in apply(estimand, fit).items():
            question = _question(fit, estimand, level, output)
            rows = _answer(question, quantity)
            parts[estimand.title].append(rows.labelled(output=output) if output else rows)
            if compare and not output and fit.compare in quantity.labels and _is_compared(estimand, fit):
                parts[estimand.title] += _within(question, quantity)
    return {title: _voided(Rows.stack(rows), fit.failure) for title, rows in parts.items()}


def parameter_rows(fit: Fit, level: float) -> dict[str, Rows]:
    listed = [ParameterEstimand(name=name) for name, parameter in fit.parameters.items() if parameter.listed]
    return estimate_rows(fit, listed, level, compare=False)


def hypothesis_rows(fit: Fit) -> dict[str, Rows]:
    rows = {}
    for name, test in fit.hypotheses.items():
        adjusted = np.nan if test.p_adjusted is None else test.p_adjusted
        values = {"statistic": test.statistic, "df": test.df, "p_value": test.p_value, "p_adjusted": adjusted}
        labels = {dim: label_array(fit.labels[dim]) for dim in test.dims}
        rows[name] = _voided(
            Rows.flatten(labels, values | {"note": test.note}, len(test.p_value)), fit.failure
        )
    return rows


def group_comparisons(
    fits: Mapping[str, Fit], estimands: Sequence[Estimand], level: float
) -> dict[str, Rows]:
    """Pairwise comparisons of independent groups, each a batch of one."""
    parts = defaultdict(list)
    for estimand in estimands:
        usable = {
            group: fit
            for group, fit in fits.items()
            if estimand.follows_from(fit.parameters) and not only(fit.failure)
        }
        if len(usable) < 2:
            continue
        held = dict(zip(usable, _on_common_ground(estimand, list(usable.values())), strict=False))
        for group, rows in _between(held, estimand, level):
            parts[estimand.title].append(rows.labelled(group=group))
    return {title: Rows.stack(rows) for title, rows in parts.items()}


def no_estimate(reason: Text) -> Rows:
    """The row of an estimand that has no value, for one reason or one for each replicate."""
    values = dict.fromkeys(("estimate", "se", "lower", "upper"), np.nan)
    return Rows.flatten({}, {**values, "note": reason}, np.size(reason))


def only(reason: Text) -> str:
    """The reason of a batch of one."""
    return str(np.ravel(reason)[0])


def _on_common_ground(estimand: Estimand, fits: list[Fit]) -> list[Fit]:
    """With the groups' mean in place of each parameter that must be equal, to compare the test alone.

    Empty if that cannot be done, as the comparison would then mislead.
    """
    needs = estimand.needs()
    for name in (name for name in estimand.shared if name in needs):
        whole = [fit for fit in fits if fit.parameters.keys() >= set(needs)]
        own = [apply(ParameterEstimand(name=name), fit)[""] for fit in whole]
        if len(whole) < len(fits) or not all(_same_labels(own[0], other) for other in own):
            return []
        estimates = [np.median(np.asarray(q.draws), axis=0) if q.point is None else q.point for q in own]
        mean = np.asarray(sum(estimates) / len(estimates))
        notes = np.array([f"At a shared {name} of {value:.3g}." for value in mean.flat], dtype=object)
        held = Parameter(mean, tuple(own[0].labels), note=notes.reshape(mean.shape))
        fits = [
            evolve(
                fit,
                parameters={needed: fit.parameters[needed] for needed in needs} | {name: held},
                uncertainty=fit.spread
                and evolve(fit.spread, values={n: v for n, v in fit.spread.values.items() if n != name}),
            )
            for fit in fits
        ]
    return fits


def _question(fit: Fit, estimand: Estimand, level: float, output: str = "") -> Question:
    def usual_for(other: Fit) -> Interval:
        return usual_interval(apply(estimand, other)[output], level)

    return Question(fit=fit, estimand=estimand, level=level, output=output, usual_for=usual_for)


def _answer(question: Question, quantity: Quantity) -> Rows:
    """The usual interval, as the fit's rule amends it. Every interval passes through here."""
    null = {"difference": 0.0, "ratio": 1.0, None: None}[question.contrast]
    rule = question.fit.intervals or _DEFAULT_RULE
    usual = usual_interval(quantity, question.level, null)
    if not isinstance(rule, BinomialLimits):
        usual = _DEFAULT_RULE.interval(question, usual)
    found = rule.interval(question, usual)
    values = {name: value for name in _COLUMNS if (value := getattr(found, name)) is not None}
    note = join_notes(quantity.note, found.note)
    return Rows.flatten(quantity.labels, values | {"note": note}, len(found.estimate))


def _contrasts(question: Question, first: Quantity, second: Quantity, versus: str) -> Iterator[Rows]:
    kinds = question.estimand.contrasts()
    for kind in first.contrasts if kinds is None else kinds:
        compared = contrast(first, second, kind, independent=question.versus is not None)
        yield _answer(evolve(question, contrast=kind), compared).labelled(contrast=kind, versus=versus)


def _is_compared(estimand: Estimand, fit: Fit) -> bool:
    return not estimand.is_supplied(fit.parameters) or fit.parameters[estimand.name].compared


def _within(question: Question, quantity: Quantity) -> Iterator[Rows]:
    """Every pair along the fit's compared dimension."""
    dim = question.fit.compare
    sides = [quantity.pick(dim, position) for position in range(len(quantity.labels[dim]))]
    for first, second in combinations(range(len(sides)), 2):
        pair, versus = evolve(question, positions=(first, second)), str(quantity.labels[dim][second])
        yield from _contrasts(pair, sides[first], sides[second], versus)


def _between(fits: Mapping[str, Fit], estimand: Estimand, level: float) -> Iterator[tuple[str, Rows]]:
    """Every pair of groups whose values have the same labels."""
    sides = {group: quantity for group, fit in fits.items() if (quantity := apply(estimand, fit).get(""))}
    for group, versus in combinations(sides, 2):
        alike = (sides[group].draws is None) == (sides[versus].draws is None) or all(
            sides[each].point is not None for each in (group, versus)
        )
        if alike and _same_labels(sides[group], sides[versus]):
            question = evolve(_question(fits[group], estimand, level), versus=fits[versus])
            yield from ((group, rows) for rows in _contrasts(question, sides[group], sides[versus], versus))


def _same_labels(first: Quantity, second: Quantity) -> bool:
    return list(first.labels) == list(second.labels) and all(
        np.array_equal(labels, second.labels[dim]) for dim, labels in first.labels.items()
    )


def _voided(rows: Rows, failure: Text) -> Rows:
    """With NaN, and the reason as the note, for the replicates that failed."""
    reason = np.reshape(np.asarray(failure, dtype=object), (-1, 1))
    failed = reason != ""
    if not failed.any():
        return rows
    values = {
        name: np.where(failed, reason if name == "note" else np.nan, column)
        for name, column in rows.values.items()
    }
    return Rows(rows.keys, values)
