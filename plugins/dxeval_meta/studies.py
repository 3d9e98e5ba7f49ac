"""What each study observed, read off a meta-analysis's Dataset."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import xarray as xr
from scipy.special import expit, logit

from dxeval import Array, InputError, Problem, listed

CELLS = ("tp", "fp", "fn", "tn")

#: For each rate, the cells of its numerator and the other cells of its denominator.
RATES = {
    "sensitivity": (("tp",), ("fn",)),
    "specificity": (("tn",), ("fp",)),
    "prevalence": (("tp", "fn"), ("fp", "tn")),
    "ppv": (("tp",), ("fp",)),
    "npv": (("tn",), ("fn",)),
}
_CURVE_POINTS = 61
_TAILS = [0.0001, 0.0003, 0.001, 0.002, 0.005]
#: Where true and simulated curves are evaluated, so that they meet.
FPR_GRID = np.round([*_TAILS, *np.arange(1, 100) / 100, *(1 - np.array(_TAILS[::-1]))], 4)


def binomial(data: xr.Dataset, rate: str) -> tuple[Array, Array]:
    """The successes and trials behind a rate, each shaped (replicate, study)."""
    successes, failures = (np.sum([data.variables[c].values for c in cells], axis=0) for cells in RATES[rate])
    return successes, successes + failures


def observed(data: xr.Dataset, rate: str) -> Array:
    """Each study's own rate, shaped (replicate, study). NaN where it has no such patients."""
    successes, trials = binomial(data, rate)
    return successes / np.where(trials > 0, trials, np.nan)


def sizes(data: xr.Dataset) -> Array:
    """The patients in each study, shaped (replicate, study)."""
    return binomial(data, "prevalence")[1]


def fpr_grid(data: xr.Dataset, detailed: bool) -> Array:
    """Where a summary curve is evaluated: over the observed range for real data, else on `FPR_GRID`."""
    negatives, healthy = binomial(data, "specificity")
    if not detailed or not healthy.any():
        return FPR_GRID
    # Predictive values are 0/0 at the corners, so a rate of 0 or 1 counts as half a patient from it.
    rates = (healthy - negatives).clip(0.5, healthy - 0.5)[healthy > 0] / healthy[healthy > 0]
    grid = expit(np.linspace(logit(rates.min()), logit(rates.max()), _CURVE_POINTS))
    return np.unique([float(f"{rate:.6g}") for rate in grid])


def repeated_labels(data: xr.Dataset) -> list[str]:
    """The labels that more than one row has."""
    return [label for label, rows in Counter(data.variables["study_label"].values).items() if rows > 1]


def distinct_labels(data: xr.Dataset) -> list[str]:
    """The studies' labels, with its row added to any that repeats."""
    repeated = set(repeated_labels(data))
    return [
        f"{label} (row {data.variables['study_row'].values[study]})" if label in repeated else str(label)
        for study, label in enumerate(data.variables["study_label"].values)
    ]


def refuse_repeats(data: xr.Dataset, compared: Mapping[str, Array]) -> None:
    """Refuse a study that appears twice with the same value of every compared category."""
    if "study_row" not in data.variables:
        return
    rows = defaultdict(list)
    keys = zip(data.variables["study_label"].values, *compared.values(), strict=True)
    for key, row in zip(keys, data.variables["study_row"].values.tolist(), strict=True):
        rows[key].append(row)
    if not (repeated := {key: own for key, own in rows.items() if len(own) > 1}):
        return
    side_by_side = any(len(set(own)) == 1 for own in repeated.values())
    layout = (
        "Tests that stand side by side are read as a row each, with a column `test`. " if side_by_side else ""
    )
    message = (
        f"{layout}There is more than one row for "
        f"{listed(dict.fromkeys(repr(str(key[0])) for key in repeated), 5)}. Rows from one "
        "study are not independent, and pooling them makes intervals too narrow. Keep one row a study with "
        "`where`, or separate them with `by`. If they are different patients, give the design `independent: "
        "true`. If another column tells them apart, name it with `data: {path: ..., columns: {year: ...}}`."
    )
    first, *others = sorted({row for own in repeated.values() for row in own})
    raise InputError(
        Problem(message, data.attrs["source"], first, data.attrs["label_column"], other_lines=others)
    )
