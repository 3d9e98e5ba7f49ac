"""Coordinates in which the HSPROC posterior is close to a standard normal.

In its own terms the posterior is a long curved funnel, because every other parameter scales with β. But given
β and the SDs, and with each binomial replaced by a normal around its empirical logit, the model is linear and
Gaussian. So the coefficients, and then each study's effects, are whitened by their conditional distributions
in that approximation. This is only a change of variables: with its Jacobian, the posterior is exact.

A position holds β and the three SDs, the coefficients, and then each study's θ, α and logit prevalence.
"""

import jax.numpy as jnp
from jax import Array, lax, tree
from jax.typing import ArrayLike

from dxeval_meta.hsproc import model
from dxeval_meta.hsproc.review import POSITIVE, Predictor, Review


def log_density(position: Array, review: Review) -> Array:
    """What the sampler explores."""
    values, log_jacobian = constrain(position, review)
    return model.log_density(values, review) + log_jacobian


def keep(position: Array, review: Review) -> dict[str, Array]:
    values, _ = constrain(position, review)
    return values._asdict() | {"coefficients": jnp.concatenate(values.coefficients)}


def constrain(position: Array, review: Review) -> tuple[model.Point, Array]:
    """The model's values at a position, and the log determinant of that map."""
    free, whitened, deviates = jnp.split(position, [len(POSITIVE), review.hyperparameters])
    positive, of_positive = _positive(free, review)
    sd = positive[1:]
    observed, precision = _observations(positive[0], review)
    coefficients, of_coefficients = _coefficients(whitened, sd, observed, precision, review)
    means = model.means(coefficients, review)
    effects, of_effects = _effects(deviates.reshape(3, -1), means, sd, observed, precision)
    return model.Point(positive, coefficients, effects), of_positive + of_coefficients + of_effects


def _link(rate: ArrayLike, beta: Array) -> tuple[Array, Array]:
    """logit(rate^β), and its slope against logit(rate)."""
    log_power = beta * jnp.log(rate)
    complement = -jnp.expm1(log_power)
    return log_power - jnp.log(complement), beta * (1 - rate) / complement


def _positive(free: Array, review: Review) -> tuple[Array, Array]:
    """β through a softplus, which suits its exponential tail; each SD relative to the link's slope."""
    unbounded = model.softplus(free[0])
    beta, _ = tree.map(lambda each: each[0], review.priors).bounded(unbounded)
    _, (healthy, diseased) = _link(review.typical_rate, beta)
    sd = jnp.exp(free[1:]) * jnp.stack([healthy, jnp.sqrt(healthy * diseased), 1.0])
    positive, slope = review.priors.bounded(jnp.append(unbounded, sd))
    return positive, jnp.log(slope * jnp.append(1.0, sd)).sum() + free[0] - unbounded


def _observations(beta: Array, review: Review) -> tuple[Array, Array]:
    """What each study observed of θ, θ + α and logit prevalence, and how precisely."""
    positions, slope = _link(review.observed_rate[:2], beta)
    prevalence = review.observed_rate[2:]
    return (
        jnp.concatenate([positions, jnp.log(prevalence / (1 - prevalence))]),
        jnp.concatenate([review.logit_precision[:2] / slope**2, review.logit_precision[2:]]),
    )


def _diluted(precision: Array, sd: Array) -> Array:
    """The precision of an observation once noise of this SD is added."""
    return precision / (1 + sd**2 * precision)


def _coefficients(
    whitened: Array, sd: Array, observed: Array, precision: Array, review: Review
) -> tuple[tuple[Array, ...], Array]:
    """Whiten by generalised least squares, with the studies' effects integrated out."""
    threshold, accuracy, prevalence = review.predictors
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
    of_test, pivots = _unwhiten(whitened[: len(score)], information, score)

    weight = _diluted(precision[2], sd[2])
    of_disease, more_pivots = _unwhiten(
        whitened[len(score) :], _information(prevalence, weight), _score(prevalence, weight * observed[2])
    )
    coefficients = (*jnp.split(of_test, [len(threshold.columns)]), of_disease)
    return coefficients, -jnp.log(jnp.stack(pivots + more_pivots)).sum() / 2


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
    """Whiten θ with α integrated out, then α given θ, and logit prevalence apart."""

    def conditional(row: int, weight: Array, pull: Array) -> tuple[Array, Array]:
        variance = 1 / (sd[row] ** -2 + weight)
        return means[row] + variance * pull + jnp.sqrt(variance) * deviates[row], variance

    healthy, diseased = precision[0], _diluted(precision[1], sd[1])
    pull = healthy * (observed[0] - means[0]) + diseased * (observed[1] - means[0] - means[1])
    theta, of_theta = conditional(0, healthy + diseased, pull)
    alpha, of_alpha = conditional(1, precision[1], precision[1] * (observed[1] - theta - means[1]))
    prevalence, of_prevalence = conditional(2, precision[2], precision[2] * (observed[2] - means[2]))
    return jnp.stack([theta, alpha, prevalence]), jnp.log(of_theta * of_alpha * of_prevalence).sum() / 2
