"""One-sided tests of what a study set out to show: a `goal`, or non-inferiority within a `margin`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from dxeval.arrays import join_notes
from dxeval.core.fit import Hypothesis
from dxeval.core.targets import GOAL, NON_INFERIORITY
from dxeval.inference.rows import Rows
from dxeval.inference.subjects import Subject

#: Stands in the column `estimand` for all of those with a goal, or with a margin, at once.
CO_PRIMARY = "co_primary"


def claim_rows(subjects: Sequence[Subject], compared_later: bool = False) -> dict[str, Rows]:
    """By hypothesis. Each row's `alternative` says what a small p-value shows."""
    found: dict[str, dict[str, list[Rows]]] = defaultdict(lambda: defaultdict(list))
    for subject in subjects:
        for name, bound in _bounds(subject):
            found[name][subject.question.estimand.title].append(_tested(subject, bound))
    for subject in subjects if not compared_later else ():
        estimand = subject.question.estimand
        if "margin" in estimand.claims and estimand.title not in found[NON_INFERIORITY]:
            found[NON_INFERIORITY][estimand.title].append(_untested(subject))
    return {
        name: _together({title: Rows.stack(parts) for title, parts in titled.items()})
        for name, titled in found.items()
    }


def _bounds(subject: Subject) -> Iterator[tuple[str, float]]:
    estimand, contrast = subject.question.estimand, subject.question.contrast
    if "goal" in estimand.claims and estimand.goal is not None and not contrast:
        yield GOAL, estimand.goal
    if "margin" in estimand.claims:
        kind, bound = estimand.tolerated()
        if contrast == (None if estimand.compares else kind):
            yield NON_INFERIORITY, bound


def _tested(subject: Subject, bound: float) -> Rows:
    question = subject.question
    above = question.estimand.direction == "higher"
    test = question.fit.intervals and question.fit.intervals.one_sided(question, bound, above)
    if not test:
        half, estimate = subject.p_value(bound) / 2, subject.interval.estimate
        p_value = np.where(estimate > bound if above else estimate < bound, half, 1 - half)
        note = join_notes(subject.quantity.note, subject.interval.note)
        test = Hypothesis(np.asarray(np.nan), p_value, note=note)
    rows = subject.flattened(test.columns)
    keys = {name: labels for name, labels in rows.keys.items() if name != "contrast"}
    alternative = f"{question.contrast or ''} {'above' if above else 'below'} {bound:g}".strip()
    return Rows(keys, rows.values).labelled(alternative=alternative)


def _untested(subject: Subject) -> Rows:
    nothing = np.full(len(subject.interval.estimate), np.nan)
    test = Hypothesis(
        nothing,
        nothing,
        note="A margin needs two tests, markers or groups to compare. For a fixed value, give a `goal`.",
    )
    return Rows.flatten({}, test.columns, len(nothing)).labelled(alternative="")


def _together(titled: dict[str, Rows]) -> Rows:
    """Co-primary endpoints succeed only if each does, so their p-value is the largest, with no adjustment."""
    rows = Rows.stack([own.labelled(estimand=title) for title, own in titled.items()])
    if len(titled) < 2:
        return rows
    shared = [name for name in rows.keys if all(name in own.keys for own in titled.values())]
    places = defaultdict(list)
    for row in range(len(rows)):
        places[tuple((name, rows.keys[name][row]) for name in shared if name != "alternative")].append(row)
    joint = []
    for place, members in places.items():
        if len(set(rows.keys["estimand"][members])) == len(titled):
            test = Hypothesis(np.asarray(np.nan), rows.values["p_value"][:, members].max(axis=1))
            flat = Rows.flatten({}, test.columns, len(test.p_value))
            joint.append(flat.labelled(**dict(place), estimand=CO_PRIMARY, alternative="all of these"))
    return Rows.stack([rows, *joint])
