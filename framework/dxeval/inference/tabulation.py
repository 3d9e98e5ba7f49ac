"""A fit's rows: its estimands, their comparisons and its hypothesis tests."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
from attrs import evolve

from dxeval.arrays import Text
from dxeval.core.fit import Fit, Parameter
from dxeval.core.interfaces import Estimand, ParameterEstimand
from dxeval.inference.intervals import summarise
from dxeval.inference.quantities import Quantity, apply, contrast
from dxeval.inference.rows import Rows, label_array


def estimate_rows(
    fit: Fit, estimands: Sequence[Estimand], level: float, compare: bool = True
) -> dict[str, Rows]:
    """By title, the rows of each estimand that follows from the fit."""
    parts = defaultdict(list)
    for estimand in estimands:
        if not estimand.follows_from(fit.parameters):
            continue
        for output, quantity in apply(estimand, fit).items():
            rows = summarise(quantity, level)
            parts[estimand.title].append(rows.labelled(output=output) if output else rows)
            if compare and not output and fit.compare in quantity.labels:
                members = enumerate(quantity.labels[fit.compare])
                sides = [(label, quantity.pick(fit.compare, position)) for position, label in members]
                parts[estimand.title] += (rows for _, rows in _pairwise(estimand, sides, level, False))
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
        sides = [
            (group, quantity) for group, fit in held.items() if (quantity := apply(estimand, fit).get(""))
        ]
        for group, rows in _pairwise(estimand, sides, level, True):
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


def _pairwise(
    estimand: Estimand, sides: Sequence[tuple[str, Quantity]], level: float, independent: bool
) -> Iterator[tuple[str, Rows]]:
    for (label, first), (versus, second) in combinations(sides, 2):
        if independent and not _same_labels(first, second):
            continue
        kinds = estimand.contrasts()
        for kind in first.contrasts if kinds is None else kinds:
            rows = summarise(contrast(first, second, kind, independent), level, null=float(kind == "ratio"))
            yield label, rows.labelled(contrast=kind, versus=str(versus))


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
