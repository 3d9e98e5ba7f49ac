"""How well an estimator did over the replicates, with the Monte Carlo errors of Morris and others (2019)."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from dxeval.arrays import Array
from dxeval.core.cautions import Caution
from dxeval.inference.rows import Rows

_Measure = tuple[Array, Array, Array, Array]  # value, Monte Carlo SE, replicates used, note


def true_for(rows: Rows, truths: Rows | None) -> Array:
    """Each row's true value, or NaN, shaped (1 or replicate, row)."""
    if not truths:
        return np.full((1, len(rows)), np.nan)
    known = {identity: position for position, identity in enumerate(truths.identities())}
    positions = np.array([known.get(identity, -1) for identity in rows.identities()], dtype=int)
    return np.where(positions >= 0, truths.values["estimate"][:, positions], np.nan)


def estimand_performance(rows: Rows, truth: Array) -> Rows:
    """An estimand with no truth gets no bias, mean squared error or coverage.

    Where each replicate has its own truth, the empirical standard error is that of the errors.
    """
    estimate, se, lower, upper = (rows.values[name] for name in ("estimate", "se", "lower", "upper"))
    failed, finite = np.isnan(estimate), np.isfinite(estimate)
    has_interval = ~failed & ~np.isnan(lower) & ~np.isnan(upper)
    infinite = _left_out(~failed & ~finite, "with an infinite estimate")
    with np.errstate(all="ignore"):
        mean, mean_error, used = _mean(estimate, finite)
        mean_truth = truth.mean(axis=0)
        bias, bias_error, _ = _mean(estimate - np.where(np.isfinite(mean_truth), truth, 0), finite)
        bias = np.where(np.isfinite(mean_truth), bias, mean - mean_truth)
        empirical = bias_error * np.sqrt(used)
        variance, variance_error, with_se = _mean(se**2, finite & np.isfinite(se))
        model = np.sqrt(variance)
        measures: dict[str, _Measure] = {
            "mean": (mean, mean_error, used, infinite),
            "bias": (bias, bias_error, used, infinite),
            "empirical_se": (empirical, empirical / np.sqrt(2 * (used - 1)), used, infinite),
            "model_se": (
                *(model, variance_error / (2 * model), with_se),
                _left_out(~failed & ~(finite & np.isfinite(se)), "with no finite standard error"),
            ),
            "mse": (*_mean((estimate - truth) ** 2, finite), infinite),
            "coverage": (
                *_rate((lower <= truth) & (truth <= upper), has_interval),
                _left_out(~failed & ~has_interval, "with no interval"),
            ),
            "failure_rate": (*_rate(failed), _reasons(rows, failed)),
        }
    has_truth = ~np.isnan(mean_truth)
    shown = {"bias": has_truth, "mse": has_truth, "coverage": has_truth & has_interval.any(axis=0)}
    return _long(rows, measures, shown | {"model_se": with_se > 0}, mean_truth)


def hypothesis_performance(rows: Rows, level: float) -> Rows:
    """A replicate with no p-value counts as no rejection."""
    failed = np.isnan(rows.values["p_value"])
    counted = np.array([f"{n:,} with no p-value count as no rejection." if n else "" for n in failed.sum(0)])
    measures: dict[str, _Measure] = {
        "rejection_rate": (*_rate(rejections(rows, level)), counted),
        "failure_rate": (*_rate(failed), _reasons(rows, failed)),
    }
    return _long(rows, measures, {}, np.full(len(rows), np.nan))


def rejections(rows: Rows, level: float) -> Array:
    adjusted = rows.values["p_adjusted"]
    # A one-sided test has the size of one tail of the interval.
    size = round(1 - level, 12) / (2 if "alternative" in rows.keys else 1)
    return np.where(np.isnan(adjusted), rows.values["p_value"], adjusted) < size


def _mean(values: Array, usable: Array) -> tuple[Array, Array, Array]:
    count = usable.sum(axis=0)
    mean = np.where(usable, values, 0).sum(axis=0) / count
    squares = np.where(usable, (values - mean) ** 2, 0).sum(axis=0)
    return mean, np.sqrt(squares / (count - 1) / count), count


def _rate(events: Array, usable: Array | None = None) -> tuple[Array, Array, Array]:
    usable = np.ones_like(events) if usable is None else usable
    count = usable.sum(axis=0)
    rate = (events & usable).sum(axis=0) / count
    return rate, np.sqrt(rate * (1 - rate) / count), count


def _left_out(mask: Array, why: str) -> Array:
    return np.array([f"Leaves out {count:,} {why}." if count else "" for count in mask.sum(axis=0)])


def _reasons(rows: Rows, failed: Array) -> Array:
    tallies = (Counter(notes[mask]) for notes, mask in zip(rows.values["note"].T, failed.T, strict=True))
    return np.array(
        [
            " ".join(f"{n:,} × {reason or 'Undefined.'}" for reason, n in tally.most_common())
            for tally in tallies
        ]
    )


def _long(rows: Rows, measures: Mapping[str, _Measure], shown: Mapping[str, Array], truth: Array) -> Rows:
    """One row for each of `rows` and each measure that applies to it."""
    row, measure = np.nonzero(
        np.stack([shown.get(name, np.ones(len(rows), bool)) for name in measures], axis=1)
    )
    value, mcse, used, note = (
        np.stack(part)[measure, row][None] for part in zip(*measures.values(), strict=True)
    )
    keys = {name: labels[row] for name, labels in rows.keys.items()}
    return Rows(
        keys | {"measure": np.array(list(measures), dtype=object)[measure]},
        {
            "value": value,
            "mcse": mcse,
            "n_used": used,
            "truth": truth[None, row],
            "note": note.astype(object),
        },
    )


def lost_replicates(performance: pd.DataFrame, replicates: int) -> Iterator[Caution]:
    """Where over 1% of the replicates gave no value, or no interval."""
    rows = performance[performance.get("output", pd.Series("", performance.index)) == ""].dropna(
        subset="value"
    )
    failing = rows[(rows.measure == "failure_rate") & (rows.value >= 0.01)]
    for estimator, part in failing.groupby("estimator", sort=False):
        text = (
            f"Some replicates gave no value: {estimator} in up to {part.value.max():.1%}. Those count as no "
            "rejection, and are left out of bias and coverage. The tables' notes give the reasons."
        )
        yield Caution(
            "failed_replicates",
            text,
            rows={"estimator": [str(estimator)], "target": list(part.target.unique())},
        )
    for measure, needed in (("coverage", "an interval"), ("bias", "a finite estimate")):
        short = rows[(rows.measure == measure) & (rows.note != "") & (rows.n_used < 0.99 * replicates)]
        for estimator, part in short.groupby("estimator", sort=False):
            targets = list(part.target.unique())
            text = (
                f"The {measure} of {estimator} for {', '.join(targets)} is over the replicates that had "
                f"{needed}: as few as {part.n_used.min():,.0f} of {replicates:,}."
            )
            yield Caution(
                "partial_measure",
                text,
                rows={"estimator": [str(estimator)], "target": targets, "measure": [measure]},
            )
