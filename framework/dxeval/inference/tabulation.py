"""A fit's rows: its estimands, their comparisons and its hypothesis tests."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from attrs import evolve

from dxeval.arrays import Text
from dxeval.core.fit import Fit
from dxeval.core.interfaces import Estimand, ParameterEstimand
from dxeval.inference.claims import claim_rows
from dxeval.inference.rows import Rows, label_array
from dxeval.inference.subjects import Subject, values_of, within
from dxeval.stats.multiplicity import adjust_p


def subjects_of(fit: Fit, estimands: Iterable[Estimand], level: float, versus: str | None) -> list[Subject]:
    """The values and comparisons of each estimand that follows from the fit."""
    return [
        subject
        for estimand in estimands
        if estimand.follows_from(fit.parameters)
        for value in values_of(fit, estimand, level).values()
        for subject in (value, *within(value, versus))
    ]


def estimate_rows(
    fit: Fit, estimands: Sequence[Estimand], level: float, versus: str | None = None, tested: bool = False
) -> dict[str, Rows]:
    """By title, each estimand's rows. With `tested`, comparisons get p-values."""
    return _voided(titled_rows(subjects_of(fit, estimands, level, versus), tested), fit.failure)


def titled_rows(subjects: Sequence[Subject], tested: bool) -> dict[str, Rows]:
    rows = {subject: subject.rows(tested) for subject in subjects}
    if tested:
        rows |= _adjusted(rows)
    parts = defaultdict(list)
    for subject, own in rows.items():
        parts[subject.question.estimand.title].append(own)
    return {title: Rows.stack(each) for title, each in parts.items()}


def _adjusted(rows: Mapping[Subject, Rows]) -> dict[Subject, Rows]:
    """With Holm's p-values, over the pairs of each estimand and contrast, where there are several."""
    families = defaultdict(list)
    for subject, own in rows.items():
        if subject.question.contrast and "p_value" in own.values:
            families[repr(subject.question.estimand), subject.question.contrast, len(own)].append(subject)
    adjusted = {}
    for family in (family for family in families.values() if len(family) > 1):
        p_values = np.stack([rows[subject].values["p_value"] for subject in family], axis=-1)
        found = adjust_p(p_values.reshape(-1, len(family)), "holm").reshape(p_values.shape)
        for position, subject in enumerate(family):
            values = {**rows[subject].values, "p_adjusted": found[..., position]}
            adjusted[subject] = evolve(rows[subject], values=values)
    return adjusted


def parameter_rows(fit: Fit, level: float) -> dict[str, Rows]:
    listed = [ParameterEstimand(name=name) for name, parameter in fit.parameters.items() if parameter.listed]
    return value_rows(fit, listed, level)


def value_rows(fit: Fit, estimands: Sequence[Estimand], level: float) -> dict[str, Rows]:
    """As `estimate_rows`, with no comparisons."""
    following = (estimand for estimand in estimands if estimand.follows_from(fit.parameters))
    values = [value for estimand in following for value in values_of(fit, estimand, level).values()]
    return _voided(titled_rows(values, tested=False), fit.failure)


def hypothesis_rows(fit: Fit) -> dict[str, Rows]:
    """The fit's own tests."""
    rows = {}
    for name, test in fit.hypotheses.items():
        labels = {dim: label_array(fit.labels[dim]) for dim in test.dims}
        rows[name] = Rows.flatten(labels, test.columns, len(test.p_value))
    return _voided(rows, fit.failure)


def tests_of(
    fit: Fit, estimands: Sequence[Estimand], level: float, versus: str | None = None, grouped: bool = False
) -> dict[str, Rows]:
    """The fit's own tests, and those of the estimands' goals and margins."""
    claimed = subjects_of(fit, (estimand for estimand in estimands if estimand.claims), level, versus)
    return hypothesis_rows(fit) | _voided(claim_rows(claimed, compared_later=grouped), fit.failure)


def no_estimate(reason: Text) -> Rows:
    """The row of an estimand that has no value, for one reason or one for each replicate."""
    values = dict.fromkeys(("estimate", "se", "lower", "upper"), np.nan)
    return Rows.flatten({}, {**values, "note": reason}, np.size(reason))


def only(reason: Text) -> str:
    """The reason of a batch of one."""
    return str(np.ravel(reason)[0])


def _voided(named: dict[str, Rows], failure: Text) -> dict[str, Rows]:
    """With NaN, and the reason as the note, for the replicates that failed."""
    reason = np.reshape(np.asarray(failure, dtype=object), (-1, 1))
    failed = reason != ""
    if not failed.any():
        return named
    return {
        title: Rows(
            rows.keys,
            {n: np.where(failed, reason if n == "note" else np.nan, v) for n, v in rows.values.items()},
        )
        for title, rows in named.items()
    }
