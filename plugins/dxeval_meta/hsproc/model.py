"""The HSPROC model's log density, up to a constant. Yue (2017), section 1.4.1."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from dxeval_meta.hsproc.review import Review

# Beyond this, 1 − rate would underflow, and a cell of zero would give 0 × ∞.
_LARGEST_POSITION = 300.0


class Point(NamedTuple):
    """A point in the model's own terms.

    `positive` is β, σ_θ, σ_α and σ_Π. `coefficients` and the rows of `effects` are those of threshold θ,
    accuracy α and logit prevalence.
    """

    positive: Array
    coefficients: tuple[Array, ...]
    effects: Array


def log_density(values: Point, review: Review) -> Array:
    return _within_studies(values, review) + _between_studies(values, review) + _prior(values, review)


def means(coefficients: tuple[Array, ...], review: Review) -> Array:
    """Each study's expected effects, given its covariates."""
    pairs = zip(coefficients, review.predictors, strict=True)
    return jnp.stack([(each[:, None] * predictor.columns).sum(axis=0) for each, predictor in pairs])


def softplus(x: Array) -> Array:
    """log(1 + eˣ). The gradient of `jax.nn.softplus` costs two more exponentials."""
    positive = x > 0
    return jnp.where(positive, x, 0) + jnp.log1p(jnp.exp(jnp.where(positive, -x, x)))


def _within_studies(values: Point, review: Review) -> Array:
    """Level I. The multinomial is the product of three binomials."""
    theta, alpha, logit_prevalence = values.effects
    positions = jnp.minimum(jnp.stack([theta, theta + alpha]), _LARGEST_POSITION)
    log_rate = -softplus(-positions) / values.positive[0]
    results = review.successes[:2] * log_rate + review.failures[:2] * jnp.log(-jnp.expm1(log_rate))
    diseased, healthy = review.successes[2], review.failures[2]
    disease = diseased * logit_prevalence - (diseased + healthy) * softplus(logit_prevalence)
    return results.sum() + disease.sum()


def _between_studies(values: Point, review: Review) -> Array:
    """Level II."""
    sd = values.positive[1:]
    deviates = (values.effects - means(values.coefficients, review)) / sd[:, None]
    return -(deviates**2).sum() / 2 - deviates.shape[1] * jnp.log(sd).sum()


def _prior(values: Point, review: Review) -> Array:
    """Level III."""
    normal = sum(
        (predictor.prior_precision * (each - predictor.prior_mean) ** 2).sum()
        for each, predictor in zip(values.coefficients, review.predictors, strict=True)
    )
    return review.priors.log_density(values.positive).sum() - normal / 2
