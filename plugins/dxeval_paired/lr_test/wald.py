"""Wald tests of equal likelihood ratios (Marín Jiménez and Roldán Nofuentes)."""

import numpy as np

from dxeval import Array
from dxeval_paired.accuracy import totals
from dxeval_paired.counts import Counts, pairs, share

# A contrast with less than this share of its terms' variance has none but for rounding.
_SINGULAR = 1e-10


def verification_variance(counts: Counts, prior: float = 0) -> Array:
    """What estimating the risk ρ from the verified alone adds to the variance of each cell's diseased."""
    risk = share(counts.diseased + prior, counts.verified + 2 * prior)
    return share(counts.patients * counts.unverified, counts.verified) * risk * (1 - risk)


@np.errstate(divide="ignore", invalid="ignore")
def log_odds(counts: Counts, added: Array) -> tuple[Array, Array]:
    """Log odds of disease in each of `counts.groups`, (group, replicate), and their covariance.

    Odds do not depend on the total, so with everyone verified each cell's diseased and healthy may be taken
    as independent Poisson counts. Verification moves patients between the two, with variance `added`.
    """
    in_both = np.einsum("kx,ky->xyk", counts.groups, counts.groups)
    diseased, healthy = (np.ascontiguousarray(total.T) for total in totals(counts))
    slopes = 1 / diseased, 1 / healthy, 1 / diseased + 1 / healthy
    terms = zip((*counts.corrected(), added), slopes, strict=True)
    first, second, third = (in_both @ variance.T * slope * slope[:, None] for variance, slope in terms)
    return np.log(diseased / healthy), first + second + third


@np.errstate(invalid="ignore")
def comparable(counts: Counts, log: bool) -> tuple[Array, Array]:
    """The J positive and J negative LRs, (2J, replicate), and their covariance.

    Their logs are given as post-test log odds: the prevalence cancels from every comparison, and leaving it
    out keeps the LR+ comparable when no patient with all tests negative is verified.
    """
    odds, covariance = log_odds(counts, verification_variance(counts))
    if log:
        return odds[:-1], covariance[:-1, :-1]
    ratios = np.exp(odds[:-1] - odds[-1])
    with_prevalence = covariance[:-1, -1]
    of_logs = covariance[:-1, :-1] - with_prevalence - with_prevalence[:, None] + covariance[-1, -1]
    return ratios, of_logs * ratios * ratios[:, None]


@np.errstate(divide="ignore", invalid="ignore")
def global_statistic(values: Array, covariance: Array) -> Array:
    """η'ψ'(ψΣψ')⁻¹ψη. NaN if a ratio is 0, infinite or unidentified, or if ψΣψ' is singular."""
    tests = len(values) // 2
    first = np.delete(np.arange(2 * tests), [tests - 1, 2 * tests - 1])
    second = first + 1
    difference = values[first] - values[second]
    variance = covariance[first] - covariance[second]
    variance = variance[:, first] - variance[:, second]
    floor = _SINGULAR * (covariance[first, first] + covariance[second, second])
    statistic = np.zeros(values.shape[1:])
    # Sweeping out one contrast at a time shows a singular matrix by its pivot, replicate by replicate.
    for least in floor:
        pivot = np.where(variance[0, 0] > least, variance[0, 0], np.nan)
        statistic += difference[0] ** 2 / pivot
        slope = variance[1:, 0] / pivot
        difference = difference[1:] - slope * difference[0]
        variance = variance[1:, 1:] - slope[:, None] * variance[0, 1:]
    return statistic


@np.errstate(invalid="ignore")
def pairwise_z(values: Array, covariance: Array) -> Array:
    """z for every pair's LR+ and then for every pair's LR−, shaped (replicate, 2 × pair)."""
    tests = len(values) // 2
    first, second = (np.concatenate([side, side + tests]) for side in pairs(tests))
    separate = covariance[first, first] + covariance[second, second]
    variance = separate - 2 * covariance[first, second]
    variance = np.where(variance > _SINGULAR * separate, variance, np.nan)
    return ((values[first] - values[second]) / np.sqrt(variance)).T


def moderated_z(counts: Counts) -> Array:
    """As `pairwise_z` on the log scale, with prior counts, so that no zero passes for certainty.

    The variance from verification gets a larger prior. Without it, a cell with a handful verified looks
    too well known, and the test rejects up to twice too often.
    """
    odds, covariance = log_odds(counts.with_prior(), verification_variance(counts, prior=0.5))
    blind = counts.blind @ counts.groups[:, :-1] > 0
    one_class = (counts.diseased.sum(axis=1) == 0) | (counts.healthy.sum(axis=1) == 0)
    return pairwise_z(np.where(blind.T | one_class, np.nan, odds[:-1]), covariance)
