"""What the report says of agreement."""

from collections.abc import Sequence

import pandas as pd

from dxeval import Analysis, Listing, Section
from dxeval.reporting import (
    Citation,
    Findings,
    asked_rows,
    by_first_estimator,
    format_label,
    sample_of,
    stated,
)
from dxeval_paired.words import LIMITS

COHEN = Citation(
    "Cohen J",
    1960,
    "A coefficient of agreement for nominal scales. Educational and Psychological Measurement 20:37–46.",
)


def section(analysis: Analysis, kind: type) -> Section | None:
    if not (every := Findings.of(analysis, kind)):
        return None
    first = every[0]
    comparator = format_label(first.fit.labels["comparator"][0])
    rows = asked_rows(analysis, first.title)
    clauses = stated(
        analysis, rows if len(first.fit.labels["pair"]) > 1 else rows.drop(columns="pair"), "pair"
    )
    return Section(
        answer=f"In {sample_of(analysis)}, with {comparator} as the comparator, {clauses}."
        if clauses
        else "",
        tables=[_table(by_first_estimator(every))],
        assumptions=[
            "Agreement is not accuracy: two tests can agree and both be wrong.",
            "Positive and negative agreement change if the tests swap places, and κ falls with prevalence.",
        ],
        methods=(
            "Positive and negative percent agreement were taken among the positives and the negatives of "
            f"{comparator}, with {first.confidence} intervals from {LIMITS[first.estimator.limits]}. The "
            f"limits of κ ({COHEN}) are of our own: Wald limits, after adding 1 to each cell."
        ),
        references=[COHEN],
    )


def _table(groups: Sequence[Findings]) -> Listing:
    headings = ("Both positive", "Only the first", "Only the comparator", "Both negative")
    rows = [
        ({"Group": format_label(found.group)} if found.group else {})
        | {"Tests": format_label(pair)}
        | {name: f"{count:,.0f}" for name, count in zip(headings, counts, strict=True)}
        for found in groups
        for pair, counts in zip(found.fit.labels["pair"], found.fit.details["table"][:, 0].T, strict=True)
    ]
    return Listing("Patients by their two results", pd.DataFrame(rows), name="cross_table")
