"""Accuracy corrected for verification (Begg and Greenes 1983), its bounds and its posterior."""

from collections.abc import Collection

import numpy as np
from attrs import evolve

from dxeval import Array
from dxeval_paired.counts import Counts, pairs

OF_EACH_TEST = ("sensitivity", "specificity", "ppv", "npv", "lr_positive", "lr_negative")
OF_EACH_PAIR = (
    "relative_sensitivity",
    "relative_false_positive_rate",
    "relative_lr_positive",
    "relative_lr_negative",
)

# A count's chance of one more patient, as a multiple of its prior count: 0.4 where all tests agree.
_PRIOR_CHANCE = 1.6
# Gamma variates held at once.
_CHUNK = 250_000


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


def posterior(
    counts: Counts, names: Collection[str], draws: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Draws of the named measures, (draw, replicate, ...). What has no estimate has no draws.

    With each count replaced by a gamma variate of that shape, the cells' shares (w) are Dirichlet and their
    risks (ρ) independently beta. The prior adds a whole patient to some draws, as a mid-p interval does,
    not a fraction to all: a fraction large enough to cover at a zero count would bias every other count.
    """
    groups = counts.groups
    shapes = np.stack([counts.diseased, counts.healthy, counts.unverified])
    log_chance = np.log(_PRIOR_CHANCE * counts.prior)
    estimates = accuracy(counts, names)
    drawn = {name: np.empty((draws, *value.shape)) for name, value in estimates.items()}
    step = max(1, _CHUNK // shapes.size)
    for start in range(0, draws, step):
        size = (3, min(step, draws - start), *counts.diseased.shape)
        variates = rng.standard_gamma(shapes[:, None], size)
        # An exponential passes −log p with chance p, and what is left is again one patient's Gamma(1).
        variates[:2] += (rng.standard_exponential((2, *size[1:])) + log_chance).clip(0)
        diseased, healthy = Counts(
            variates[0], variates[1], variates[2], counts.results, counts.odds_ratio
        ).corrected()
        for name, values in measures(diseased @ groups, healthy @ groups, names).items():
            drawn[name][start : start + step] = values
    for name, value in estimates.items():
        drawn[name][:, np.isnan(value)] = np.nan
    return drawn


def verified_only(counts: Counts) -> Counts:
    """What an analysis that ignores the unverified would see."""
    return evolve(counts, unverified=np.zeros_like(counts.unverified))


def one_more_diseased(counts: Counts) -> tuple[int, Counts]:
    """The thinnest cell of a batch of one, and the counts had one more patient there proved diseased.

    The thinnest is that whose verified patients each stand for the most; among equals, the smallest.
    """
    verified, patients = counts.verified[0], counts.patients[0]
    cell = int(np.lexsort((verified, np.where(verified > 0, verified / patients.clip(1), np.inf)))[0])
    moved = np.arange(len(verified)) == cell
    return cell, evolve(
        counts, diseased=counts.diseased + moved, unverified=(counts.unverified - moved).clip(0)
    )
