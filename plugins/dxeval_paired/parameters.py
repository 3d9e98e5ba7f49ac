"""How the measures of accuracy are labelled, and what a reader is told about each value."""

from collections.abc import Mapping, Sequence

import numpy as np

from dxeval import Array, Parameter, first_reason, format_number, note_where
from dxeval_paired.accuracy import OF_EACH_PAIR, OF_EACH_TEST, bounds
from dxeval_paired.counts import BLIND, Counts, pair_labels

WORDS = {
    "prevalence": "prevalence",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "lr_positive": "LR+",
    "lr_negative": "LR−",
}

_INFINITE = "Infinite because a count of verified patients is zero: read the lower limit."


def available(tests: int) -> tuple[str, ...]:
    return ("prevalence", *OF_EACH_TEST, *(OF_EACH_PAIR if tests > 1 else ()))


def labels_of(tests: Sequence[str]) -> dict[str, Sequence[str]]:
    return {"test": list(tests)} | ({"pair": pair_labels(tests)} if len(tests) > 1 else {})


def describe(name: str, value: Array, note: Array | str = "") -> Parameter:
    return Parameter(
        value,
        dims=("pair",) if name in OF_EACH_PAIR else ("test",) if name in OF_EACH_TEST else (),
        scale="log" if name.startswith(("lr_", "relative_")) else "logit",
        note=note,
        listed=name not in ("ppv", "npv", "lr_positive", "lr_negative"),
    )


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
                    f"Unidentified: {WORDS[name]} could be from {format_number(low[at])} to "
                    f"{format_number(high[at])}."
                )
    return notes
