"""Coordinates in which the HSPROC posterior is close to a standard normal.

In its own terms the posterior is a long curved funnel, because every other parameter scales with β. But given
β and the SDs, and with each binomial replaced by a normal around its empirical logit, the model is linear and
Gaussian. So the coefficients, and then each study's effects, are whitened by their conditional distributions
in that approximation. This is only a change of variables: with its Jacobian, the posterior is exact.

Markers are whitened in turn, each given the effects of those before it.

A position holds the βs and SDs, the coefficients, any correlations, and then each study's effects.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, tree
from jax.typing import ArrayLike

from dxeval_meta.hsproc import model
from dxeval_meta.hsproc.review import Predictor, Review


class _Part(NamedTuple):
    """A marker's coefficients and effects, or those of prevalence, each with what scaled it."""

    coefficients: Sequence[Array]
    pivots: list[Array]
    effects: Array
    variance: Array


def log_density(position: Array, review: Review) -> Array:
    """What the sampler explores."""
    values, log_jacobian = constrain(position, review)
    return model.log_density(values, review) + log_jacobian


def keep(position: Array, review: Review) -> dict[str, Array]:
    values, _ = constrain(position, review)
    return values._asdict() | {"coefficients": jnp.concatenate(values.coefficients)}


def variances(review: Review) -> np.ndarray:
    """A first guess of the posterior's. The log of an SD is known better the more studies there are."""
    of_sd = 2 / review.successes.shape[1]
    positive = [*[1, of_sd, of_sd] * review.markers, of_sd]
    return np.r_[positive, np.ones(review.hyperparameters + review.successes.size - len(positive))]


def constrain(position: Array, review: Review) -> tuple[model.Point, Array]:
    """The model's values at a position, and the log determinant of that map."""
    free, flat, partials, deviates = jnp.split(position, list(accumulate(review.sizes)))
    whitened = jnp.split(flat, list(accumulate(len(each.columns) for each in review.predictors[:-1])))
    deviates = deviates.reshape(len(whitened), -1)
    positive, log_jacobian = _positive(free, review)
    correlations, of_correlations = _correlations(partials.reshape(-1, 2), review.markers)

    parts: list[_Part] = []
    earlier: list[Array] = []
    for marker in range(review.markers):
        rows, (beta, sd) = model.rows_of(marker), model.shape_and_sds(positive, marker)
        observed, slope = _link(review.observed_rate[rows], beta)
        precision = jnp.asarray(review.logit_precision[rows]) / slope**2
        predictors = review.predictors[rows]
        shift, remaining = jnp.zeros((2, 1)), sd
        if earlier:
            shift, remaining = (sd[:, None] * x for x in model.given_earlier(earlier, correlations, review))
        unexplained = observed - jnp.stack([shift[0], shift[0] + shift[1]])
        coefficients, pivots = _coefficients(whitened[rows], remaining, unexplained, precision, predictors)
        means = model.means(coefficients, predictors)
        effects, variance = _effects(deviates[rows], means + shift, remaining, observed, precision)
        earlier.append((effects - means) / sd[:, None])
        parts.append(_Part(coefficients, pivots, effects, variance))
    parts.append(_prevalence(whitened[-1], deviates[-1], positive[-1], review))

    log_jacobian -= jnp.log(jnp.stack([pivot for part in parts for pivot in part.pivots])).sum() / 2
    log_jacobian += jnp.log(reduce(jnp.multiply, (part.variance for part in parts))).sum() / 2
    point = model.Point(
        positive,
        tuple(each for part in parts for each in part.coefficients),
        jnp.concatenate([part.effects for part in parts]),
        correlations,
    )
    return point, log_jacobian + of_correlations


def _link(rate: ArrayLike, beta: Array) -> tuple[Array, Array]:
    """logit(rate^β), and its slope against logit(rate)."""
    log_power = beta * jnp.log(rate)
    complement = -jnp.expm1(log_power)
    return log_power - jnp.log(complement), beta * (1 - rate) / complement


def _positive(free: Array, review: Review) -> tuple[Array, Array]:
    """β through a softplus, which suits its exponential tail; each SD relative to the link's slope."""
    shape_prior = tree.map(lambda each: each[0], review.priors)
    values, slopes, of_shapes = [], [], []
    for marker in range(review.markers):
        shape, log_sd = model.shape_and_sds(free, marker)
        unbounded = model.softplus(shape)
        beta, _ = shape_prior.bounded(unbounded)
        _, (healthy, diseased) = _link(review.typical_rate[model.rows_of(marker)], beta)
        sd = jnp.exp(log_sd) * jnp.stack([healthy, jnp.sqrt(healthy * diseased)])
        values += [unbounded[None], sd]
        slopes += [jnp.ones(1), sd]
        of_shapes.append(shape - unbounded)
    of_prevalence = jnp.exp(free[-1:])
    positive, slope = review.priors.bounded(jnp.concatenate([*values, of_prevalence]))
    return positive, jnp.log(slope * jnp.concatenate([*slopes, of_prevalence])).sum() + sum(of_shapes)


def _correlations(free: Array, markers: int) -> tuple[Array, Array | float]:
    """Matrices (marker, marker, 2) from Fisher's z of partial correlations (Lewandowski and others 2009)."""
    if markers == 1:
        return jnp.ones((1, 1, 2)), 0.0
    first, sech = jnp.tanh(free[: markers - 1]), 1 / jnp.cosh(free[: markers - 1])
    given_first, log_jacobian = _correlations(free[markers - 1 :], markers - 1)
    rest = first[:, None] * first + sech[:, None] * sech * given_first
    top = jnp.concatenate([jnp.ones((1, 2)), first])
    matrices = jnp.concatenate([top[None], jnp.concatenate([first[:, None], rest], axis=1)])
    return matrices, log_jacobian + markers * jnp.log(sech).sum()


def _prevalence(whitened: Array, deviates: Array, sd: Array, review: Review) -> _Part:
    """Logit prevalence is whitened apart from the markers."""
    rate, precision, predictor = review.observed_rate[-1], review.logit_precision[-1], review.predictors[-1]
    observed, weight = jnp.log(rate / (1 - rate)), _diluted(precision, sd)
    coefficients, pivots = _unwhiten(
        whitened, _information(predictor, weight), _score(predictor, weight * observed)
    )
    (mean,) = model.means([coefficients], [predictor])
    effects, variance = _effect(deviates, mean, sd, precision, precision * (observed - mean))
    return _Part([coefficients], pivots, effects[None], variance)


def _diluted(precision: Array, sd: Array) -> Array:
    """The precision of an observation once noise of this SD is added."""
    return precision / (1 + sd**2 * precision)


def _coefficients(
    whitened: Sequence[Array], sd: Array, observed: Array, precision: Array, predictors: Sequence[Predictor]
) -> tuple[Sequence[Array], list[Array]]:
    """Whiten by generalised least squares, with the studies' effects integrated out.

    `observed` is what each study saw of θ and θ + α.
    """
    threshold, accuracy = predictors
    healthy, diseased = precision[0], _diluted(precision[1], sd[1])
    # A study's two arms share θ, so that its information on their means is a 2 × 2 matrix.
    shrinkage = 1 / (1 + sd[0] ** 2 * (healthy + diseased))
    between_arms = sd[0] ** 2 * healthy
    on_threshold, on_both = shrinkage * (healthy + diseased), shrinkage * diseased
    cross = _products(threshold, accuracy, on_both)
    information = jnp.block(
        [
            [_information(threshold, on_threshold), cross],
            [cross.T, _information(accuracy, on_both * (1 + between_arms))],
        ]
    )
    score = jnp.concatenate(
        [
            _score(threshold, shrinkage * (healthy * observed[0] + diseased * observed[1])),
            _score(accuracy, on_both * (observed[1] + between_arms * (observed[1] - observed[0]))),
        ]
    )
    coefficients, pivots = _unwhiten(jnp.concatenate(whitened), information, score)
    return jnp.split(coefficients, [len(threshold.columns)]), pivots


def _products(first: Predictor, second: Predictor, weight: Array) -> Array:
    return (first.columns[:, None] * second.columns * weight).sum(axis=-1)


def _information(predictor: Predictor, weight: Array) -> Array:
    return _products(predictor, predictor, weight) + jnp.diag(predictor.prior_precision)


def _score(predictor: Predictor, weighted: Array) -> Array:
    return (predictor.columns * weighted).sum(axis=-1) + predictor.prior_precision * predictor.prior_mean


def _unwhiten(whitened: Array, information: Array, score: Array) -> tuple[Array, list[Array]]:
    """Map standard normals to the normal of this information and score, and give the Cholesky pivots.

    The elimination is written out: for matrices this small, a call to LAPACK costs more than the whole model.
    """
    pivot = information[0, 0]
    first = score[0] / pivot + whitened[0] * lax.rsqrt(pivot)
    if len(score) == 1:
        return first[None], [pivot]
    slopes = information[0, 1:] / pivot
    rest, pivots = _unwhiten(
        whitened[1:],
        information[1:, 1:] - slopes[:, None] * information[0, 1:],
        score[1:] - slopes * score[0],
    )
    return jnp.append(first - (slopes * rest).sum(), rest), [pivot, *pivots]


def _effects(
    deviates: Array, means: Array, sd: Array, observed: Array, precision: Array
) -> tuple[Array, Array]:
    """Whiten θ with α integrated out, and then α given θ. Gives the product of their variances too."""
    healthy, diseased = precision[0], _diluted(precision[1], sd[1])
    pull = healthy * (observed[0] - means[0]) + diseased * (observed[1] - means[0] - means[1])
    theta, of_theta = _effect(deviates[0], means[0], sd[0], healthy + diseased, pull)
    pull = precision[1] * (observed[1] - theta - means[1])
    alpha, of_alpha = _effect(deviates[1], means[1], sd[1], precision[1], pull)
    return jnp.stack([theta, alpha]), of_theta * of_alpha


def _effect(deviates: Array, mean: Array, sd: Array, weight: Array, pull: Array) -> tuple[Array, Array]:
    variance = 1 / (sd**-2 + weight)
    return mean + variance * pull + jnp.sqrt(variance) * deviates, variance
