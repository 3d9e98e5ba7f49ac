"""Accuracy from patients who are weighted as cases and as controls, with influence functions.

Estimators of this form differ only in their weights. An estimate's error is, to first order, the
sum of its patients' influences, so their cross-products give every covariance.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from attrs import frozen

from dxeval.arrays import Array
from dxeval.stats.numerics import covariance_root
from dxeval.stats.ordering import Ranking

Estimate = tuple[Array, Array]
"""A value for each replicate, and an influence for each patient."""

# The slope of a curve is taken over this many points on each side.
_WINDOW = 4
# Sums of equal weights carry this much error, and must still meet a rate such as 0.1 exactly.
_ROUNDING = 1e-10


@frozen(eq=False)
class Corners:
    """Of an ROC curve: its false and true positive rates, shaped (replicate, corner), from (0, 0) up."""

    x: Array
    y: Array

    def area(self) -> Array:
        # From the area above the curve, so that a perfect one has exactly 1.
        missed = self.y[:, -1:] - self.y
        return 1 - np.vecdot(np.diff(self.x), missed[:, 1:] + missed[:, :-1]) / 2

    def heights(self, fprs: Iterable[float]) -> Array:
        found = np.stack([self._height(fpr) for fpr in fprs], axis=-1) / self.y[:, -1:]
        return np.where(np.isnan(self.x[:, -1:]), np.nan, found)

    def _height(self, fpr: float) -> Array:
        """Where the curve crosses this rate. If negative weights take it back, that crossing subtracts."""
        beyond = self.x > fpr + _ROUNDING
        replicate, at = np.divmod(np.flatnonzero(beyond[:, 1:] != beyond[:, :-1]), beyond.shape[-1] - 1)
        (left, right), (low, high) = (each[replicate, np.array([at, at + 1])] for each in (self.x, self.y))
        crossing = low + (high - low) * ((fpr - left) / (right - left)).clip(0, 1)
        signed = np.where(beyond[replicate, at], -crossing, crossing)
        return np.bincount(replicate, signed, len(beyond)) + np.where(beyond[:, -1], 0, self.y[:, -1])


@frozen(eq=False)
class RocWeights:
    """Each patient's share of the cases and of the controls.

    Parameters
    ----------
    risk
        The share of patients who are cases.
    influence
        Takes an estimate's derivatives in the logs of the case weights and of the control weights.
        Gives each patient's influence, including that through the model which made the weights.
    """

    cases: Array
    controls: Array
    risk: Array
    influence: Callable[[Array, Array], Array]

    def measures(self, ranking: Ranking, positive: Array) -> Iterator[Estimate]:
        """AUC, sensitivity, specificity and prevalence, one at a time to spare memory."""
        yield self.auc(ranking)
        yield self.sensitivity(positive)
        yield self.specificity(positive)
        yield self.prevalence()

    def auc(self, ranking: Ranking) -> Estimate:
        """Of one marker. Ties count one half."""
        above_controls, below_cases = ranking.placement(self.controls), 1 - ranking.placement(self.cases)
        auc, by_case = _mean(above_controls, self.cases)
        return auc, self.influence(by_case, self.controls * (below_cases - auc[:, None]))

    def swapped(self) -> RocWeights:
        """With cases as controls. On a reversed ranking, this fixes sensitivity in place of specificity."""
        return RocWeights(self.controls, self.cases, 1 - self.risk, lambda a, b: self.influence(b, a))

    def corners(self, ranking: Ranking) -> Corners:
        """The whole curve, from which an area and heights come quickly, with no influences."""
        return Corners(ranking.passed(self.controls), ranking.passed(self.cases))

    def heights(self, ranking: Ranking, fprs: Iterable[float]) -> Array:
        """The sensitivity at each false positive rate, at the top of any vertical step: (replicate, rate)."""
        return self.corners(ranking).heights(fprs)

    def partial_auc(self, ranking: Ranking, fpr: float) -> Estimate:
        """The mean sensitivity up to this false positive rate."""
        area, by_case = _mean(_short_of(fpr, *ranking.above(self.controls)) / fpr, self.cases)
        lost = _short_of(self.heights(ranking, [fpr]), *ranking.above(self.cases)) / fpr
        return area, self.influence(by_case, -_mean(lost, self.controls)[1])

    def sensitivity(self, positive: Array) -> Estimate:
        sensitivity, by_case = _mean(positive, self.cases)
        return sensitivity, self.influence(by_case, np.zeros(1))

    def specificity(self, positive: Array) -> Estimate:
        specificity, by_control = _mean(1.0 - positive, self.controls)
        return specificity, self.influence(np.zeros(1), by_control)

    def prevalence(self) -> Estimate:
        risk = self.risk[:, None]
        return self.risk, self.influence(self.cases * risk, np.zeros(1)) - risk / self.cases.shape[-1]


def _mean(values: Array, weights: Array) -> Estimate:
    # Dividing by the total makes a mean of ones exactly one.
    mean = (weights * values).sum(axis=-1) / weights.sum(axis=-1)
    return mean, weights * (values - mean[:, None])


@np.errstate(all="ignore")
def _reached(end: Array | float, low: Array, high: Array) -> Array:
    """The chance that a value spread evenly between the two is at most `end`.

    A negative weight puts `high` below `low`.
    """
    least, width = np.minimum(low, high), np.abs(high - low)
    return np.where(width > _ROUNDING, ((end - least) / width).clip(0, 1), least <= end + _ROUNDING)


def _short_of(end: Array | float, low: Array, high: Array) -> Array:
    """How far such a value falls short of `end`, on average, counting 0 where it does not."""
    share = _reached(end, low, high)
    return share * (end - np.minimum(low, high) - share * np.abs(high - low) / 2)


def influence_roots(influences: Array) -> Array:
    """From (replicate, estimate, patient), the root of the joint covariance: (k, replicate, estimate).

    The cross-products are scaled by n / (n − 1).
    """
    size = influences.shape[-1]
    return covariance_root(influences @ influences.swapaxes(1, 2) * size / max(size - 1, 1))


def roc_points(weights: RocWeights, ranking: Ranking, positivity: Array) -> Array:
    """Sensitivity and specificity when the highest `positivity` are positive: (2, replicate, point)."""
    cases, controls = [], []
    for share in positivity:
        positive = ranking.among_highest(share)
        cases.append(_mean(positive, weights.cases)[0])
        controls.append(_mean(1 - positive, weights.controls)[0])
    return np.array([cases, controls]).swapaxes(1, 2)


def roc_roots(
    weights: RocWeights, ranking: Ranking, positivity: Array, points: Array, prevalence_root: Array
) -> Array:
    """Roots for `roc_points`, shaped (k + 2, 2, replicate, point), that agree with that of prevalence."""
    steps = np.arange(len(positivity))
    left, right = (steps - _WINDOW).clip(0), (steps + _WINDOW).clip(max=steps[-1])
    slopes = (points[..., right] - points[..., left]) / (positivity[right] - positivity[left])
    prevalence = weights.prevalence()[1]
    scale = np.vecdot(prevalence, prevalence).clip(np.finfo(float).tiny)
    one_patient = np.stack([np.vecdot(w, w) for w in (weights.cases, weights.controls)], axis=-1)
    found = []
    for point, share in enumerate(positivity):
        positive = ranking.among_highest(share)
        influences = np.array([weights.sensitivity(positive)[1], weights.specificity(positive)[1]])
        # The cut-off is a sample quantile, so it has an influence of its own.
        influences -= slopes[..., point, None] * (positive - share) / positive.shape[-1]
        shared = np.vecdot(influences, prevalence) / scale
        own = (influences - shared[..., None] * prevalence).swapaxes(0, 1)
        # The patients beyond a cut-off may all be alike. Allow for one who is not, until some are seen.
        unseen = np.eye(2) * (one_patient / np.sqrt(1 + np.vecdot(own, own) / one_patient**2))[:, None]
        own = influence_roots(np.concatenate([own, unseen], axis=-1)).swapaxes(1, 2)
        found.append(np.concatenate([prevalence_root[:, None] * shared, own]))
    return np.stack(found, axis=-1)
