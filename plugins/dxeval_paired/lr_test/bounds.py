"""What can be said of a value that the counts do not determine."""

from collections.abc import Mapping

import numpy as np
from attrs import evolve

from dxeval import Array, first_reason, format_number, note_where
from dxeval_paired.accuracy import OF_EACH_TEST, measures
from dxeval_paired.counts import BLIND, Counts

_WORDS = {
    "prevalence": "prevalence",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "lr_positive": "LR+",
    "lr_negative": "LR−",
}
_INFINITE = "Infinite because a count of verified patients is zero: read the lower limit."


def bounds(counts: Counts, assume_nothing: bool = False) -> dict[str, tuple[Array, Array]]:
    """The least and greatest estimates that any disease status in the blind cells would give.

    With `assume_nothing`, the status of every unverified patient is free. A test is at its best when its
    positives among those are all diseased and its negatives all healthy.
    """
    free = counts.unverified * (assume_nothing | counts.blind)
    known = evolve(counts, unverified=counts.unverified - free)
    diseased, healthy = (part @ counts.groups for part in known.corrected())
    unknown = free @ counts.groups
    positive = np.arange(2 * counts.tests + 1) < counts.tests
    names = ("prevalence", *OF_EACH_TEST)
    one, other = (
        measures(diseased + unknown * ill, healthy + unknown * ~ill, names) for ill in (positive, ~positive)
    )
    return {name: (np.minimum(one[name], other[name]), np.maximum(one[name], other[name])) for name in names}


def explain(counts: Counts, values: Mapping[str, Array], with_bounds: bool) -> dict[str, Array]:
    """Why each value that is not finite is not. Simulations count by these words, so they get no bounds."""
    causes = {
        BLIND: counts.blind.any(axis=1),
        "No verified patient is diseased.": ~counts.diseased.any(axis=1),
        "No verified patient is healthy.": ~counts.healthy.any(axis=1),
    }
    cause, notes = first_reason(causes, otherwise="The counts that it compares are both zero."), {}
    for name, value in values.items():
        by_row = cause if value.ndim == 1 else cause[:, None]
        notes[name] = np.where(np.isnan(value), by_row, note_where(np.isinf(value), _INFINITE))
    if with_bounds and causes[BLIND].any():
        for name, (low, high) in bounds(counts).items():
            for at in map(tuple, np.argwhere(np.isnan(values[name]) & (low <= high))):
                notes[name][at] = (
                    f"Unidentified: {_WORDS[name]} could be from {format_number(low[at])} to "
                    f"{format_number(high[at])}."
                )
    return notes
