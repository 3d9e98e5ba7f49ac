"""Compares independent groups, in pairs and all at once. Each fit is a batch of one."""

from collections.abc import Mapping, Sequence

import numpy as np
from attrs import evolve
from scipy.special import chdtrc, chdtri

from dxeval.arrays import Array, note_where
from dxeval.core.fit import Fit, Hypothesis, Parameter
from dxeval.core.interfaces import Estimand, ParameterEstimand
from dxeval.inference.claims import claim_rows
from dxeval.inference.ladder import Ladder
from dxeval.inference.quantities import apply
from dxeval.inference.rows import Rows
from dxeval.inference.subjects import Subject, between, values_of
from dxeval.inference.tabulation import only, titled_rows

HETEROGENEITY = "heterogeneity"


def compare(
    fits: Mapping[str, Fit], estimands: Sequence[Estimand], level: float, versus: str | None
) -> tuple[dict[str, Rows], dict[str, Rows]]:
    """The rows of the comparisons, and of the tests."""
    compared, spreads = list[Subject](), []
    for estimand in estimands:
        values = _values(fits, estimand, level)
        # If the reference group has no fit, other pairs must not take its place.
        lost = versus in fits and versus not in values
        if not lost and (own := list(between(values, versus))):
            compared += own
            if all(each.quantity.has_labels_of(own[0].quantity) for each in values.values()):
                spreads.append(
                    _heterogeneity(list(values.values()), own[0]).labelled(estimand=estimand.title)
                )
    tests = {HETEROGENEITY: Rows.stack(spreads)} if spreads else {}
    return titled_rows(compared, tested=True), tests | claim_rows(compared, compared_later=True)


def _values(fits: Mapping[str, Fit], estimand: Estimand, level: float) -> dict[str, Subject]:
    usable = {
        group: fit
        for group, fit in fits.items()
        if estimand.follows_from(fit.parameters) and not only(fit.failure)
    }
    held = _on_common_ground(estimand, list(usable.values())) if len(usable) > 1 else []
    values = {group: values_of(fit, estimand, level) for group, fit in zip(usable, held, strict=False)}
    return {group: outputs[""] for group, outputs in values.items() if "" in outputs}


def held_equal(estimand: Estimand, fits: Sequence[Fit]) -> list[str]:
    """The parameters that these groups are given one value of, for a comparison."""
    as_observed = all(fit.intervals and fit.intervals.compares_as_observed for fit in fits)
    return [] if as_observed else [name for name in estimand.shared if name in estimand.needs()]


def _on_common_ground(estimand: Estimand, fits: list[Fit]) -> list[Fit]:
    """With the groups' mean in place of each parameter that must be equal, to compare the test alone.

    Empty if that cannot be done, as the comparison would then mislead.
    """
    needs = estimand.needs()
    for name in held_equal(estimand, fits):
        whole = [fit for fit in fits if fit.parameters.keys() >= set(needs)]
        own = [apply(ParameterEstimand(name=name), fit)[""] for fit in whole]
        if len(whole) < len(fits) or not all(own[0].has_labels_of(other) for other in own):
            return []
        estimates = [np.median(np.asarray(q.draws), axis=0) if q.point is None else q.point for q in own]
        mean = np.asarray(sum(estimates) / len(estimates))
        notes = np.array(
            [f"At a shared {name} of {value:.3g}, and not at each group's own." for value in mean.flat],
            dtype=object,
        )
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


def _heterogeneity(groups: Sequence[Subject], first_pair: Subject) -> Rows:
    """Whether the groups share one value. Two groups get the p-value of their comparison."""
    if len(groups) == 2:
        found = first_pair.p_of_equality
        p_value = np.broadcast_to(np.nan if found is None else found, np.shape(first_pair.interval.estimate))
        test = Hypothesis(chdtri(1, p_value), p_value, df=1)
    else:
        statistic, count = _least_distance([group.ladder() for group in groups])
        df = np.where(count > 1, count - 1, np.nan)
        note = note_where(count < len(groups), "Groups with no interval are left out.")
        test = Hypothesis(np.where(count > 1, statistic, np.nan), chdtrc(df, statistic), df=df, note=note)
    return Rows.flatten(groups[0].quantity.labels, test.columns, len(test.p_value))


def _least_distance(ladders: Sequence[Ladder]) -> tuple[Array, Array]:
    """The least sum of squared normal scores of one common value, and how many groups are in it.

    For Wald intervals that is Cochran's Q. It keeps each interval's small-sample form, at 0% and 100% too.
    """

    def distances(common: Array) -> Array:
        return np.nansum([ladder.linked_scores(common) ** 2 for ladder in ladders], axis=0)

    centres = np.stack([np.where(np.isnan(each.limits).any(axis=0), np.nan, each.centre) for each in ladders])
    low, high = np.fmin.reduce(centres), np.fmax.reduce(centres)
    for _ in range(8):
        tried = np.linspace(low, high, 13)
        best = distances(tried).argmin(axis=0)[None]
        low, high = (np.take_along_axis(tried, (best + step).clip(0, 12), axis=0)[0] for step in (-1, 1))
    return distances((low + high)[None] / 2)[0], (~np.isnan(centres)).sum(axis=0)
