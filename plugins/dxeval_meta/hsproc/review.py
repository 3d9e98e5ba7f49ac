"""One review as the arrays that the sampler reads.

Studies lie on the last axis. Counts have a row each for the false positive rate, sensitivity and prevalence;
effects have a row each for threshold θ, accuracy α and logit prevalence.
"""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from attrs import frozen
from scipy.special import expit, logit

from dxeval import Array
from dxeval.mcmc import Kernel, Normal
from dxeval_meta.hsproc.priors import Priors

#: The parameters that are positive, in the sampler's order.
POSITIVE = ("beta", "sigma_theta", "sigma_alpha", "sigma_prevalence")
#: The three effects, as the options name their formulas.
EFFECTS = ("threshold", "accuracy", "prevalence")
#: For each effect, the names of the intercept and of the covariates' coefficients.
INTERCEPTS = ("theta", "mu_alpha", "logit_prevalence")
SLOPES = ("gamma_theta", "gamma_alpha", "gamma_prevalence")


class Predictor(NamedTuple):
    """The model columns (column, study) of one effect's mean, and their coefficients' normal priors."""

    columns: Array
    prior_mean: Array
    prior_precision: Array


class Review(NamedTuple):
    """The counts and priors, and the normal approximation to each count that shapes the coordinates."""

    successes: Array
    failures: Array
    predictors: tuple[Predictor, ...]
    priors: Kernel
    observed_rate: Array
    logit_precision: Array
    typical_rate: Array

    @property
    def hyperparameters(self) -> int:
        return len(POSITIVE) + sum(len(predictor.columns) for predictor in self.predictors)


@frozen(eq=False)
class Arrangement:
    """How a review's studies and covariates were rearranged for the sampler.

    Parameters
    ----------
    places
        Where each study went.
    centres, scales
        For each effect, what was taken from its model columns, and what they were then divided by.
    """

    places: Array
    centres: Sequence[Array]
    scales: Sequence[Array]

    def coefficients(self, sampled: Array) -> dict[str, Array]:
        """Each effect's coefficients (draw, column), for the columns as the user gave them."""
        ends = np.cumsum([len(scale) for scale in self.scales])[:-1]
        parts = [
            part / scale for part, scale in zip(np.split(sampled, ends, axis=1), self.scales, strict=True)
        ]
        for part, centre in zip(parts, self.centres, strict=True):
            part[:, 0] -= (part * centre).sum(axis=1)
        return dict(zip(EFFECTS, parts, strict=True))

    def restored(self, kept: Mapping[str, Array]) -> dict[str, Array]:
        """Draws of `positive`, of each effect's coefficients, and of `effects` (draw, 3, study)."""
        effects = kept["effects"][..., self.places]
        return {"positive": kept["positive"], **self.coefficients(kept["coefficients"]), "effects": effects}


def arrange(counts: Array, matrices: Sequence[Array], priors: Priors) -> tuple[Review, Arrangement]:
    """Prepare counts (TP, FP, FN, TN by study) and each effect's model matrix (study, column).

    Studies are sorted, so that their order cannot matter. They are padded with empty ones, which leave the
    posterior as it is, so that one compiled program serves reviews of similar size.
    """
    order = np.lexsort(np.vstack([counts, *(matrix.T for matrix in matrices)]))
    padding = [(0, 0), (0, padded_size(len(order)) - len(order))]
    tp, fp, fn, tn = np.pad(counts[:, order], padding)
    successes, failures = np.array([fp, tp, tp + fn]), np.array([tn, fn, fp + tn])
    trials = successes + failures
    rate = (successes + 0.5) / (trials + 1)

    predictors, centres, scales = [], [], []
    for matrix, intercept in zip(matrices, INTERCEPTS, strict=True):
        columns = matrix[order].T.copy()
        centre, scale = np.r_[0, columns[1:].mean(axis=1)], np.r_[1, columns[1:].std(axis=1)]
        standard = np.pad((columns - centre[:, None]) / scale[:, None], padding)
        predictors.append(
            Predictor(standard, *_normal_priors(getattr(priors, intercept), priors.gamma, scale))
        )
        centres.append(centre)
        scales.append(scale)

    review = Review(
        successes,
        failures,
        tuple(predictors),
        Kernel(*np.array([getattr(priors, name).kernel() for name in POSITIVE], dtype=float).T),
        observed_rate=rate,
        # A zero cell bounds its rate on one side only, which no normal can stand for.
        logit_precision=np.where(successes * failures > 0, trials * rate * (1 - rate), 0),
        typical_rate=expit(np.mean(logit(rate), axis=1, where=trials > 0))[:2],
    )
    return review, Arrangement(np.argsort(order), centres, scales)


def padded_size(studies: int) -> int:
    """16, 32, 64, and then multiples of 64."""
    return next((size for size in (16, 32) if studies <= size), ceil(studies / 64) * 64)


def _normal_priors(intercept: Normal, gamma: Normal | None, scale: Array) -> tuple[Array, Array]:
    per_unit = scale[1:] if gamma else np.ones_like(scale[1:])
    slope = gamma or Normal()
    return np.r_[intercept.mean, slope.mean * per_unit], np.r_[intercept.sd, slope.sd * per_unit] ** -2.0
