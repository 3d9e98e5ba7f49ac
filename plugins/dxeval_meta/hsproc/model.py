"""The HSPROC model's log density, up to a constant. Yue (2017), section 1.4.1.

Each marker of a review has that model to itself. They share prevalence, and their effects are correlated.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from dxeval_meta.hsproc.review import Predictor, Review

# Beyond this, 1 − rate would underflow, and a cell of zero would give 0 × ∞.
_LARGEST_POSITION = 300.0


class Point(NamedTuple):
    """A point in the model's own terms.

    `positive` is each marker's β, σ_θ and σ_α, and then σ_Π. `coefficients` and the rows of `effects` are
    those of each marker's threshold θ and accuracy α, and then of logit prevalence. `correlations` is shaped
    (marker, marker, θ or α).
    """

    positive: Array
    coefficients: tuple[Array, ...]
    effects: Array
    correlations: Array


def log_density(values: Point, review: Review) -> Array:
    return _within_studies(values, review) + _between_studies(values, review) + _prior(values, review)


def means(coefficients: Sequence[Array], predictors: Sequence[Predictor]) -> Array:
    """Each study's expected effects, given its covariates."""
    pairs = zip(coefficients, predictors, strict=True)
    return jnp.stack([(each[:, None] * predictor.columns).sum(axis=0) for each, predictor in pairs])


def rows_of(marker: int) -> slice:
    """Where a marker's counts, effects and predictors are."""
    return slice(2 * marker, 2 * marker + 2)


def shape_and_sds(positive: Array, marker: int) -> tuple[Array, Array]:
    return positive[3 * marker], positive[3 * marker + 1 : 3 * marker + 3]


def given_earlier(earlier: Sequence[Array], correlations: Array, review: Review) -> tuple[Array, Array]:
    """The mean and SD of a marker's standardised θ and α (2, study), given those of the markers before it.

    A marker that a study lacks is made independent of the others there, which is to integrate it out.
    """
    covariance = correlations[..., None] * review.together[:, :, None]
    mean = jnp.zeros(covariance.shape[1:])
    for deviates in earlier:
        slopes = covariance[0, 1:] / covariance[0, 0]
        mean = mean[1:] + slopes * (deviates - mean[0])
        covariance = covariance[1:, 1:] - slopes[:, None] * covariance[0, 1:]
    return mean[0], jnp.sqrt(covariance[0, 0])


def softplus(x: Array) -> Array:
    """log(1 + eˣ). The gradient of `jax.nn.softplus` costs two more exponentials."""
    positive = x > 0
    return jnp.where(positive, x, 0) + jnp.log1p(jnp.exp(jnp.where(positive, -x, x)))


def _within_studies(values: Point, review: Review) -> Array:
    """Level I. The multinomial is the product of three binomials."""
    logit_prevalence, diseased, healthy = values.effects[-1], review.successes[-1], review.failures[-1]
    total = (diseased * logit_prevalence - (diseased + healthy) * softplus(logit_prevalence)).sum()
    for marker in range(review.markers):
        rows, (beta, _) = rows_of(marker), shape_and_sds(values.positive, marker)
        theta, alpha = values.effects[rows]
        positions = jnp.minimum(jnp.stack([theta, theta + alpha]), _LARGEST_POSITION)
        log_rate = -softplus(-positions) / beta
        results = review.successes[rows] * log_rate + review.failures[rows] * jnp.log(-jnp.expm1(log_rate))
        total += results.sum()
    return total


def _between_studies(values: Point, review: Review) -> Array:
    """Level II: as if all effects were independent, and then each later marker's given the earlier ones'."""
    of_markers = [shape_and_sds(values.positive, marker)[1] for marker in range(review.markers)]
    sd = jnp.concatenate([*of_markers, values.positive[-1:]])
    deviates = (values.effects - means(values.coefficients, review.predictors)) / sd[:, None]
    total = -(deviates**2).sum() / 2 - deviates.shape[1] * jnp.log(sd).sum()
    own = [deviates[rows_of(marker)] for marker in range(review.markers)]
    for marker in range(1, review.markers):
        mean, spread = given_earlier(own[:marker], values.correlations, review)
        total += ((own[marker] ** 2 - ((own[marker] - mean) / spread) ** 2) / 2 - jnp.log(spread)).sum()
    return total


def _prior(values: Point, review: Review) -> Array:
    """Level III. It is uniform over correlation matrices."""
    normal = sum(
        (predictor.prior_precision * (each - predictor.prior_mean) ** 2).sum()
        for each, predictor in zip(values.coefficients, review.predictors, strict=True)
    )
    return review.priors.log_density(values.positive).sum() - normal / 2
