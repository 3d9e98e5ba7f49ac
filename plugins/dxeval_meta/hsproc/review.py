"""One review as the arrays that the sampler reads.

Studies lie on the last axis. Counts have rows for each marker's false positive rate and sensitivity, and a
last one for prevalence. Effects have rows for each marker's threshold θ and accuracy α, and a last one for
logit prevalence.
"""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from attrs import frozen
from scipy.special import expit, logit

from dxeval import Array
from dxeval.mcmc import Kernel, Normal
from dxeval_meta.hsproc.markers import Markers
from dxeval_meta.hsproc.priors import Priors

#: The parameters that are positive, in the sampler's order. All but the last come once for each marker.
POSITIVE = ("beta", "sigma_theta", "sigma_alpha", "sigma_prevalence")
#: The three effects, as the options name their formulas.
EFFECTS = ("threshold", "accuracy", "prevalence")
#: For each effect, the names of the intercept and of the covariates' coefficients.
INTERCEPTS = ("theta", "mu_alpha", "logit_prevalence")
SLOPES = ("gamma_theta", "gamma_alpha", "gamma_prevalence")
#: Between two markers' thresholds, and between their accuracies, within a study.
CORRELATIONS = ("correlation_theta", "correlation_alpha")


class Predictor(NamedTuple):
    """The model columns (column, study) of one effect's mean, and their coefficients' normal priors."""

    columns: Array
    prior_mean: Array
    prior_precision: Array


class Review(NamedTuple):
    """The counts and priors, and the normal approximation to each count that shapes the coordinates.

    `together` is 1 where a study gave both of two markers, and on the diagonal: (marker, marker, study).
    """

    successes: Array
    failures: Array
    predictors: tuple[Predictor, ...]
    priors: Kernel
    observed_rate: Array
    logit_precision: Array
    typical_rate: Array
    together: Array

    @property
    def markers(self) -> int:
        return len(self.together)

    @property
    def sizes(self) -> list[int]:
        """The numbers of positive parameters, of coefficients and of correlations."""
        coefficients = sum(len(predictor.columns) for predictor in self.predictors)
        return [3 * self.markers + 1, coefficients, self.markers * (self.markers - 1)]

    @property
    def hyperparameters(self) -> int:
        return sum(self.sizes)


@frozen(eq=False)
class Arrangement:
    """How a review's studies and covariates were rearranged for the sampler.

    Parameters
    ----------
    places
        Where each study went.
    centres, scales
        For each row of effects, what was taken from its model columns, and what they were then divided by.
    """

    markers: Markers
    places: Array
    centres: Sequence[Array]
    scales: Sequence[Array]

    def coefficients(self, sampled: Array) -> dict[str, Array]:
        """Each effect's coefficients (draw, column), for the columns as the user gave them, or by marker."""
        ends = np.cumsum([len(scale) for scale in self.scales])[:-1]
        parts = [
            part / scale for part, scale in zip(np.split(sampled, ends, axis=1), self.scales, strict=True)
        ]
        for part, centre in zip(parts, self.centres, strict=True):
            part[:, 0] -= (part * centre).sum(axis=1)
        by_effect = np.hstack(parts[:-1:2]), np.hstack(parts[1::2]), parts[-1]
        return dict(zip(EFFECTS, by_effect, strict=True))

    def hyperparameters(self, kept: Mapping[str, Array]) -> dict[str, Array]:
        """`POSITIVE` (draw, marker), the coefficients of `EFFECTS`, and `CORRELATIONS` (draw, pair)."""
        positive = kept["positive"]
        own = positive[:, :-1].reshape(len(positive), -1, 3).transpose(2, 0, 1)
        found = dict(zip(POSITIVE, [*own, positive[:, -1:]], strict=True))
        found |= self.coefficients(kept["coefficients"])
        if self.markers.names:
            first, second = np.triu_indices(self.markers.count, 1)
            pairs = np.moveaxis(kept["correlations"][:, first, second], -1, 0)
            found |= dict(zip(CORRELATIONS, pairs, strict=True))
        return found

    def restored(self, kept: Mapping[str, Array]) -> dict[str, Array]:
        """The hyperparameters, and the three `effects` (draw, 3, row) of each row of the data."""
        theta = 2 * self.markers.marker
        rows = np.array([theta, theta + 1, np.full_like(theta, -1)])
        effects = kept["effects"][:, rows, self.places[self.markers.study]]
        return self.hyperparameters(kept) | {"effects": effects}


def arrange(
    counts: Array, matrices: Sequence[Array], priors: Priors, markers: Markers | None = None
) -> tuple[Review, Arrangement]:
    """Prepare counts (TP, FP, FN, TN by row) and each effect's model matrix (study, column).

    Studies are sorted, so that their order cannot matter. They are padded with empty ones, which leave the
    posterior as it is, so that one compiled program serves reviews of similar size.
    """
    markers = markers or Markers.single(counts.shape[1])
    tables = markers.tabulated(counts)
    order = np.lexsort(np.vstack([*tables, *(matrix.T for matrix in matrices)]))
    padding = [(0, 0), (0, padded_size(len(order)) - len(order))]
    successes, failures = (np.pad(each[:, order], padding) for each in _binomials(tables))
    present = np.pad(markers.present[:, order], padding)
    trials = successes + failures
    rate = (successes + 0.5) / (trials + 1)

    predictors, centres, scales = [], [], []
    for matrix, intercept in _by_marker(list(zip(matrices, INTERCEPTS, strict=True)), markers):
        columns = matrix[order].T.copy()
        centre, scale = np.r_[0, columns[1:].mean(axis=1)], np.r_[1, columns[1:].std(axis=1)]
        standard = np.pad((columns - centre[:, None]) / scale[:, None], padding)
        predictors.append(
            Predictor(standard, *_normal_priors(getattr(priors, intercept), priors.gamma, scale))
        )
        centres.append(centre)
        scales.append(scale)

    kernels = [getattr(priors, name).kernel() for name in _by_marker(POSITIVE, markers)]
    review = Review(
        successes,
        failures,
        tuple(predictors),
        Kernel(*np.array(kernels, dtype=float).T),
        observed_rate=rate,
        # A zero cell bounds its rate on one side only, which no normal can stand for.
        logit_precision=np.where(successes * failures > 0, trials * rate * (1 - rate), 0),
        typical_rate=expit(np.mean(logit(rate), axis=1, where=trials > 0))[:-1],
        together=np.maximum(present[:, None] & present, np.eye(markers.count)[..., None]),
    )
    return review, Arrangement(markers, np.argsort(order), centres, scales)


def _by_marker[Item](items: Sequence[Item], markers: Markers) -> list[Item]:
    """All but the last, which is about prevalence, once for each marker."""
    return [*list(items[:-1]) * markers.count, items[-1]]


def _binomials(tables: Array) -> tuple[Array, Array]:
    """Successes and failures. A study's patients count once towards prevalence, from its largest table."""
    tp, fp, fn, tn = tables.swapaxes(0, 1)
    diseased, healthy = tp + fn, fp + tn
    largest = np.lexsort([diseased, diseased + healthy], axis=0)[-1], np.arange(tables.shape[-1])
    successes, failures = np.stack([fp, tp], axis=1), np.stack([tn, fn], axis=1)
    return np.vstack([*successes, diseased[largest]]), np.vstack([*failures, healthy[largest]])


def padded_size(studies: int) -> int:
    """16, 32, 64, and then multiples of 64."""
    return next((size for size in (16, 32) if studies <= size), ceil(studies / 64) * 64)


def _normal_priors(intercept: Normal, gamma: Normal | None, scale: Array) -> tuple[Array, Array]:
    per_unit = scale[1:] if gamma else np.ones_like(scale[1:])
    slope = gamma or Normal()
    return np.r_[intercept.mean, slope.mean * per_unit], np.r_[intercept.sd, slope.sd * per_unit] ** -2.0
