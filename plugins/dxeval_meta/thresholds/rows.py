"""Each study's rows in the order of their thresholds, and what must be true of them."""

from collections import Counter
from collections.abc import Iterable
from typing import NoReturn

import numpy as np
import pandas as pd
import xarray as xr
from attrs import frozen

from dxeval import Array, InputError, Problem, listed, unpack_covariates
from dxeval_meta.studies import CELLS

_GROUPS = ("healthy", "diseased")
_MOST_DRIFT = 0.02
_SUBGROUPS = (
    "If they are different patients or different tests, give them different names, or keep one with `where`."
)


@frozen(eq=False)
class ThresholdRows:
    """A review's rows, study by study, from the threshold with most positives to that with fewest.

    Parameters
    ----------
    order
        Each row's position in the data.
    study
        Its study's number.
    positives, patients
        Shaped (group, row), with the healthy first.
    rule
        What a positive result is, as "≥" or "above".
    """

    order: Array
    study: Array
    threshold: Array
    positives: Array
    patients: Array
    rule: str
    notes: tuple[str, ...]

    @property
    def counts(self) -> Array:
        """How many thresholds each study has."""
        return np.bincount(self.study)

    @property
    def firsts(self) -> Array:
        return np.flatnonzero(np.diff(self.study, prepend=-1))


def rows_of(data: xr.Dataset, column: str, positive: str, step: float | None) -> ThresholdRows:
    """From one review, with no replicate axis."""
    threshold, rule, notes = _on_one_rule(data, _thresholds(data, column), positive, step)
    study, labels = pd.factorize(data.variables["study_label"].values)
    order = np.lexsort([threshold if positive == "above" else -threshold, study])
    study, threshold = study[order], threshold[order]
    tp, fp, fn, tn = (data.variables[cell].values[order] for cell in CELLS)
    positives, patients, follows = np.array([fp, tp]), np.array([fp + tn, tp + fn]), np.diff(study) == 0

    for row in np.flatnonzero(follows & (np.diff(threshold) == 0)):
        message = f"{labels[study[row]]} has the threshold {threshold[row]:g} twice. {_SUBGROUPS}"
        refuse(data, order[row : row + 2], message, column)
    for number in np.unique(study[1:][follows & np.diff(patients).any(axis=0)]):
        own = study == number
        patients[:, own], drifts = _one_size(data, order[own], positives[:, own], patients[:, own])
        notes += drifts
    _refuse_rises(data, order, np.diff(positives) * follows, positive)
    return ThresholdRows(order, study, threshold, positives, patients, rule, tuple(notes))


def refuse(data: xr.Dataset, rows: Iterable[int], message: str, column: str = "") -> NoReturn:
    if "study_row" not in data.variables:
        raise InputError(message)
    first, *others = sorted(data.variables["study_row"].values[list(rows)].tolist())
    raise InputError(Problem(message, data.attrs["source"], first, column, other_lines=others))


def _thresholds(data: xr.Dataset, column: str) -> Array:
    cells = unpack_covariates(data)[column]
    values = pd.to_numeric(cells, errors="coerce").astype(float)
    if len(wrong := np.flatnonzero(~np.isfinite(values))):
        message = (
            "Each row needs one number as its threshold. Put a sign such as > in a column `rule`, and "
            "leave out a row with no threshold by `where`."
        )
        refuse(data, wrong, message, column)
    return values


def _on_one_rule(
    data: xr.Dataset, threshold: Array, positive: str, step: float | None
) -> tuple[Array, str, list[str]]:
    if "threshold_rule" not in data.variables:
        return threshold, positive, []
    rules, (strict, inclusive) = (
        data.variables["threshold_rule"].values,
        ">≥" if positive == "above" else "<≤",
    )
    if len(wrong := np.flatnonzero(~np.isin(rules, [strict, inclusive]))):
        message = (
            f"With `positive: {positive}`, each rule must be {strict} or {inclusive}. Correct the rule, or "
            "set `positive`."
        )
        refuse(data, wrong, message, "rule")
    if len(set(rules)) == 1:
        return threshold, rules[0], []
    if step is None:
        raise InputError(
            f"Some rows call a result positive at {strict} their threshold, and others at {inclusive}. Give "
            "the estimator the score's `step`: 1 for whole numbers, or 0 for a continuous marker."
        )
    moved = threshold + (rules == strict) * (step if positive == "above" else -step)
    return (
        moved.round(10),
        inclusive,
        [f"Thresholds with {strict} were moved by {step:g}, to read as {inclusive}."],
    )


def _one_size(data: xr.Dataset, rows: Array, positives: Array, patients: Array) -> tuple[Array, list[str]]:
    """Counts that were rebuilt from rounded rates can drift by a patient. The commonest total then stands."""
    label, totals, notes = data.variables["study_label"].values[rows[0]], [], []
    for group, sizes, most in zip(_GROUPS, patients, positives.max(axis=1), strict=True):
        total = max(Counter(sizes).items(), key=lambda each: each[::-1])[0]
        stated = (
            f"{label} has {listed(f'{size:.0f}' for size in np.unique(sizes))} {group} patients in "
            "different rows."
        )
        if (far := np.abs(sizes - total) > max(1, _MOST_DRIFT * total)).any():
            message = f"{stated} Each of its thresholds must count the same patients. {_SUBGROUPS}"
            refuse(data, [rows[sizes == total][0], *rows[far]], message)
        totals.append(max(total, most))
        notes += [f"{stated} Its positives were kept, out of {totals[-1]:.0f}."] if np.ptp(sizes) else []
    return np.array(totals)[:, None], notes


def _refuse_rises(data: xr.Dataset, order: Array, changes: Array, positive: str) -> None:
    rises, falls = (changes > 0).any(axis=0), (changes < 0).any(axis=0)
    if not rises.any():
        return
    labels = data.variables["study_label"].values[order][1:]
    rising, falling = (dict.fromkeys(labels[steps]) for steps in (rises, falls))
    other = "below" if positive == "above" else "above"
    if not falling:
        raise InputError(
            f"In every study, the counts say that a result {other} the threshold is positive. Set "
            f"`positive: {other}`."
        )
    if both := [label for label in rising if label in falling]:
        usual = np.sign(changes[:, labels == both[0]].sum()) or -1
        step = np.flatnonzero((labels == both[0]) & (usual * changes < 0).any(axis=0))[0]
        message = (
            f"In {both[0]}, the positives go the wrong way between these thresholds. A stricter threshold "
            "cannot give more true or false positives. Correct the counts."
        )
        refuse(data, order[step : step + 2], message)
    minority, side = (rising, other) if len(rising) <= len(falling) else (falling, positive)
    message = (
        f"In {listed(minority, 8)}, a result {side} the threshold is positive, and in the other studies it "
        "is not. Correct or leave out those rows."
    )
    refuse(data, order[1:][np.isin(labels, list(minority))], message)
