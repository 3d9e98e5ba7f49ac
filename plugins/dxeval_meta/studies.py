"""What each study observed, read off a meta-analysis's Dataset."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit, logit

from dxeval import Array, Design, InputError, Problem, in_yaml, listed

CELLS = ("tp", "fp", "fn", "tn")

#: For each rate, the cells of its numerator and the other cells of its denominator.
RATES = {
    "sensitivity": (("tp",), ("fn",)),
    "specificity": (("tn",), ("fp",)),
    "prevalence": (("tp", "fn"), ("fp", "tn")),
    "ppv": (("tp",), ("fp",)),
    "npv": (("tn",), ("fn",)),
}
_CURVE_POINTS, _LEAST_STEPS = 61, 12
_TAILS = [0.0001, 0.0003, 0.001, 0.002, 0.005]
#: Where true and simulated curves are evaluated, so that they meet.
FPR_GRID = np.round([*_TAILS, *np.arange(1, 100) / 100, *(1 - np.array(_TAILS[::-1]))], 4)


def as_batch(data: xr.Dataset) -> xr.Dataset:
    """One review with its replicate axis back, as the helpers that the models share expect."""
    varying = [name for name, each in data.variables.items() if name in CELLS or "column" in each.attrs]
    return data.assign({name: data.variables[name].set_dims(("replicate", "study")) for name in varying})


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


def rows_are_independent(design: Design) -> bool:
    """Whether the user says that rows which share a label are different patients."""
    return getattr(design, "independent", False)


def repeated_labels(data: xr.Dataset) -> list[str]:
    """The labels that more than one row has."""
    return [label for label, rows in Counter(data.variables["study_label"].values).items() if rows > 1]


def distinct_labels(data: xr.Dataset) -> list[str]:
    """The studies' labels, with its row added to any that repeats."""
    repeated = set(repeated_labels(data))
    labels = data.variables["study_label"].values
    # A simulated review comes from no file.
    rows = data.variables["study_row"].values if "study_row" in data else np.arange(len(labels)) + 1
    return [
        f"{label} (row {row})" if label in repeated else str(label)
        for label, row in zip(labels, rows, strict=True)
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
        f"{listed(dict.fromkeys(repr(str(key[0])) for key in repeated), 5)}. Rows from one study are not "
        "independent, and pooling them makes intervals too narrow. Keep one row a study with `where`, or "
        "separate them with `by`. For several tests use the estimator `network`, and for several "
        "thresholds `thresholds`. If they are different patients, give the design `independent: true`. If "
        f"another column tells them apart, name it with `data: {{path: ..., columns: {{year: ...}}}}`."
    )
    first, *others = sorted({row for own in repeated.values() for row in own})
    raise InputError(
        Problem(message, data.attrs["source"], first, data.attrs["label_column"], other_lines=others)
    )


def refuse_thresholds_as_levels(data: xr.Dataset, categories: Mapping[str, Array]) -> None:
    """A category that differs within studies is a threshold if it is so named, or if the counts say so."""
    if not categories or "study_row" not in data.variables or not repeated_labels(data):
        return
    rows = pd.DataFrame({"study": data["study_label"].values} | {c: data[c].values[0] for c in ("tp", "fp")})
    for name, values in categories.items():
        numbers = pd.Series(values).astype(str).str.extract(r"^[<>=≤≥ ]*(\d+\.?\d*)")[0].astype(float)
        steps = rows.assign(number=numbers).sort_values("number").groupby("study").diff().dropna()
        changes = steps.loc[steps["number"] > 0, ["tp", "fp"]].to_numpy()
        # Tests that are merely numbered would not keep one order, in both groups, in so many studies.
        ordered = np.count_nonzero(changes) >= _LEAST_STEPS and ((changes <= 0).all() or (changes >= 0).all())
        differs = pd.Series(values).groupby(rows["study"]).nunique().max() > 1
        if differs and (
            re.search("threshold|cut.?(off|point)", name, re.I) or (ordered and numbers.nunique() > 2)
        ):
            raise InputError(
                f"The levels of {name} are thresholds of one test, so a study's rows count the same "
                f"patients. Use the estimator `{{type: thresholds, threshold: {in_yaml(name)}}}`, or fit "
                "each apart with `by`."
            )
