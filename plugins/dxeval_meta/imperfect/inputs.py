"""One review and its priors as the arrays that the sampler reads. Studies lie on the last axis.

A perfect, constant or independent reference differs only in these numbers, so one program serves them all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from dxeval import Array
from dxeval.mcmc import Kernel
from dxeval.stats import solve
from dxeval_meta.agreement import REFERENCE_RATES, SDS, STUDY_RATES, cell_chances
from dxeval_meta.hsproc.review import padded_size
from dxeval_meta.imperfect.priors import ReferencePriors

#: Typical SDs of the five logits between studies. They shape the coordinates, and not the posterior.
_TYPICAL_SD = np.array([1, 1, 1, 0.4, 0.4])
_SCORING_STEPS = 25
#: The share of each approximation's precision that is used. Too much slows the chains more than too little.
_TRUST = np.array([[0.5], [0.5], [1.0]])


class Model(NamedTuple):
    """The counts and priors. A beta prior is held as its two shapes, on the first axis.

    Parameters
    ----------
    counts, recruited
        TP, FP, FN and TN; and 1 for the cells whose patients the study could have taken in.
    used
        1 where a study used a reference: (reference, study).
    uncertain
        0 where a reference's sensitivity or specificity is fixed at 1: (rate, reference).
    varies, dependent
        0 to make the reference the same in all studies, and to make the two tests independent.
    """

    counts: Array
    recruited: Array
    used: Array
    uncertain: Array
    varies: float
    dependent: float
    summary_prior: Array
    reference_prior: Array
    dependence_prior: Array
    correlation_prior: Array
    sd_prior: Kernel


class Approximation(NamedTuple):
    """What each study says of its logits of sensitivity, specificity and prevalence, as three normals.

    Their means are `intercept`, plus `slopes` (logit, 4, study) times the reference's two rates in that study
    and the two dependences.
    """

    intercept: Array
    slopes: Array
    precision: Array


def both_results(counts: Array) -> Array:
    """Whether each study has both positive and negative results of the reference."""
    return _by_reference_result(counts).all(axis=0)


def _by_reference_result(counts: Array) -> Array:
    tp, fp, fn, tn = counts
    return np.array([tp + fn, fp + tn])


def model_of(
    counts: Array,
    used: Array,
    references: Sequence[str],
    priors: ReferencePriors,
    varies: bool,
    dependent: bool,
) -> Model:
    """Studies are sorted, so that their order cannot matter, and padded with empty ones, as for HSPROC."""
    order = np.lexsort(np.vstack([counts, used]))
    padding = [(0, 0), (0, padded_size(len(order)) - len(order))]
    counts, used = (np.pad(each[:, order].astype(float), padding) for each in (counts, used))
    # A study with one kind of reference result is taken to have chosen its patients by that result.
    arms = _by_reference_result(counts) > 0
    recruited = np.tile(arms | ~arms.any(axis=0), (2, 1))
    own = [[priors.of_reference(rate, name) for name in references] for rate in REFERENCE_RATES]
    # A fixed rate keeps its coordinate, which then follows a prior that is easy to sample.
    shapes = [[prior.shapes if prior else (5, 5) for prior in row] for row in own]
    return Model(
        counts,
        recruited.astype(float),
        used,
        uncertain=np.array([[prior is not None for prior in row] for row in own], float),
        varies=float(varies),
        dependent=float(dependent),
        summary_prior=np.array([getattr(priors, rate).shapes for rate in STUDY_RATES[:3]], float).T,
        reference_prior=np.moveaxis(np.array(shapes, float), -1, 0),
        dependence_prior=np.array(priors.dependence.shapes, float),
        correlation_prior=np.array(priors.correlation.shapes, float),
        sd_prior=Kernel(*np.array([getattr(priors, sd).kernel() for sd in SDS], float).T),
    )


def approximate(model: Model) -> Approximation:
    """Expand each study's log likelihood around a rough fit."""
    (a, b), (a_dependence, b_dependence) = model.reference_prior, model.dependence_prior
    dependence = np.full(
        (2, model.counts.shape[1]), model.dependent * a_dependence / (a_dependence + b_dependence)
    )
    uncertain = model.uncertain @ model.used
    logits = _rough_logits(model, dependence)
    rates = expit(logits)
    values = np.vstack([rates[:3], 1 - uncertain * (1 - rates[3:]), dependence])
    score, information = _score_and_information(model, values)
    own, per_logit = np.einsum("iik->ik", information[:3, :3]) + 1e-9, rates[:3] * (1 - rates[:3])
    slopes = -information[:3, 3:] / (own * per_logit)[:, None]
    intercept = logits[:3] + score[:3] / (own * per_logit) - (slopes * values[3:]).sum(axis=1)

    # Where a logit swings far with the reference's accuracy, no straight line follows it: trust it less.
    spread = (1 / a + 1 / b) @ model.used + model.varies * _TYPICAL_SD[3:, None] ** 2
    variances = np.vstack([spread * (values[3:5] * (1 - values[3:5])) ** 2, dependence**2 / 2])
    swing = (slopes**2 * variances).sum(axis=1)
    return Approximation(intercept, slopes, _TRUST / (1 / (own * per_logit**2) + 10 * swing**2))


def _rough_logits(model: Model, dependence: Array) -> Array:
    """Each study's five logits, by damped Fisher scoring with typical SDs."""
    tp, fp, fn, tn = model.counts.sum(axis=1) + 1
    crude = logit([tp / (tp + fn), tn / (tn + fp), (tp + fn) / (tp + fp + fn + tn)])
    of_reference = np.log(np.divide(*model.reference_prior)) @ model.used
    centre = np.vstack([np.tile(crude[:, None], len(dependence.T)), of_reference])
    logits, precision = centre.copy(), _TYPICAL_SD[:, None] ** -2.0
    free = np.vstack([np.ones_like(logits[:3]), model.uncertain @ model.used])
    for _ in range(_SCORING_STEPS):
        rates = 1 - free * expit(-logits)
        score, information = _score_and_information(model, np.vstack([rates, dependence]))
        slope = rates * (1 - rates)
        curvature = (information[:5, :5] * slope * slope[:, None]).T + np.eye(5) * precision
        step = solve(curvature, (score[:5] * slope - precision * (logits - centre)).T).T
        logits += step / (2 + np.abs(step).max(axis=0))
        centre[:3] = logits[:3].mean(axis=1, keepdims=True, where=model.counts.any(axis=0))
    return logits


def _score_and_information(model: Model, values: Array) -> tuple[Array, Array]:
    """For each study's five rates and two dependences, by differences."""

    def chances(at: Array) -> Array:
        cells = model.recruited * cell_chances(at[:5], at[5:])
        return cells / cells.sum(axis=0)

    step, cells = 1e-7, chances(values)
    slopes = np.array(
        [(cells - chances(values - step * unit[:, None])) / step for unit in np.eye(len(values))]
    )
    relative = slopes / np.maximum(cells, 1e-12)
    information = np.einsum("ick,jck->ijk", slopes, relative) * model.counts.sum(axis=0)
    return (relative * model.counts).sum(axis=1), information
