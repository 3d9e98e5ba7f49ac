"""Accuracy corrected for verification (Begg and Greenes 1983), and the parameters that hold it."""

from collections.abc import Collection, Sequence

import numpy as np

from dxeval import Array, Parameter
from dxeval_paired.counts import Counts, pair_labels, pairs

OF_EACH_TEST = ("sensitivity", "specificity", "ppv", "npv", "lr_positive", "lr_negative")
OF_EACH_PAIR = (
    "relative_sensitivity",
    "relative_false_positive_rate",
    "relative_lr_positive",
    "relative_lr_negative",
)


def totals(counts: Counts) -> tuple[Array, Array]:
    """Diseased and healthy patients in each of `counts.groups`; NaN if the group has a blind cell."""
    groups = counts.groups
    unknown = np.where(counts.blind @ groups > 0, np.nan, 0)
    diseased, healthy = counts.corrected()
    return diseased @ groups + unknown, healthy @ groups + unknown


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def measures(diseased: Array, healthy: Array, names: Collection[str]) -> dict[str, Array]:
    """The named measures, from the diseased and healthy in each group, shaped (..., 2J + 1).

    Each uses only the groups it must, so predictive values and ratios survive blind cells elsewhere.
    """
    tests = diseased.shape[-1] // 2
    tp, fn = diseased[..., :tests], diseased[..., tests:-1]
    fp, tn = healthy[..., :tests], healthy[..., tests:-1]
    first, second = pairs(tests)

    def relative(values: Array) -> Array:
        return values[..., first] / values[..., second]

    formulas = {
        "prevalence": lambda: diseased[..., -1] / (diseased[..., -1] + healthy[..., -1]),
        "sensitivity": lambda: tp / (tp + fn),
        "specificity": lambda: tn / (tn + fp),
        "ppv": lambda: tp / (tp + fp),
        "npv": lambda: tn / (tn + fn),
        "lr_positive": lambda: tp / (tp + fn) / (fp / (fp + tn)),
        "lr_negative": lambda: fn / (tp + fn) / (tn / (fp + tn)),
        "relative_sensitivity": lambda: relative(tp),
        "relative_false_positive_rate": lambda: relative(fp),
        "relative_lr_positive": lambda: relative(tp / fp),
        "relative_lr_negative": lambda: relative(fn / tn),
    }
    return {name: formulas[name]() for name in names}


def accuracy(counts: Counts, names: Collection[str]) -> dict[str, Array]:
    """Maximum-likelihood estimates of the named measures."""
    return measures(*totals(counts), names)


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
