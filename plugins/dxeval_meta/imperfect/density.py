"""The log posterior, in coordinates that are close to a standard normal. The disease is summed over.

The reference's logits in each study are written as standard normal deviates. Given those and the SDs, a
study's counts say something nearly normal about its other three logits (see `Approximation`). The summary
logits, and then each study's, are whitened by their conditional distributions in that approximation. This is
only a change of variables: with its Jacobian, the posterior is exact.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.lax import logistic, rsqrt

from dxeval_meta.agreement import cell_chances
from dxeval_meta.hsproc.model import softplus
from dxeval_meta.imperfect.inputs import Approximation, Model

#: NumPy's on the way in, and JAX's once traced.
Array = Any
Inputs = tuple[Model, Approximation]


class Position(NamedTuple):
    """Unconstrained coordinates. `reference` is (rate, reference), and `studies` is (5, study)."""

    summary: Array
    reference: Array
    dependence: Array
    correlation: Array
    sd: Array
    studies: Array


class Point(NamedTuple):
    """The model's own values. `rates` are the five of each study."""

    summary: Array
    reference: Array
    dependence: Array
    correlation: Array
    sd: Array
    rates: list[Array]


def start(model: Model) -> Position:
    """Near the priors' centres."""
    return Position(
        summary=np.zeros(3),
        reference=np.log(np.divide(*model.reference_prior)),
        dependence=np.full(2, np.log(np.divide(*model.dependence_prior))),
        correlation=np.zeros(()),
        sd=np.array([0, 0, 0, -1.0, -1.0]),
        studies=np.zeros((5, model.counts.shape[1])),
    )


def log_density(position: Position, inputs: Inputs) -> Array:
    model, _ = inputs
    point, log_prior = constrain(position, inputs)
    cells = cell_chances(point.rates, point.dependence, jnp)
    recruited = sum(cell * could for cell, could in zip(cells, model.recruited, strict=True))
    # An empty cell may round to no chance at all.
    terms = (
        count * jnp.log(cell / recruited + 1e-300) for count, cell in zip(model.counts, cells, strict=True)
    )
    return log_prior + jnp.sum(sum(terms))


def keep(position: Position, inputs: Inputs) -> dict[str, Array]:
    point, _ = constrain(position, inputs)
    return {name: value for name, value in point._asdict().items() if name != "rates"}


def constrain(position: Position, inputs: Inputs) -> tuple[Point, Array]:
    """The model's values at a position, and the position's log prior density, Jacobian included."""
    model, approximation = inputs
    unbounded = softplus(position.sd)
    sd, slope = model.sd_prior.bounded(unbounded)
    log_prior = (model.sd_prior.log_density(sd) + jnp.log(slope) + position.sd - unbounded).sum()
    dependence = model.dependent * logistic(position.dependence)
    correlation = 2 * logistic(position.correlation) - 1
    log_prior += _log_beta(position.dependence, model.dependence_prior)
    log_prior += _log_beta(position.correlation, model.correlation_prior)

    reference, log_jacobian = _better_than_chance(position.reference, model.uncertain.prod(axis=0))
    log_prior += _log_beta(reference, model.reference_prior) + log_jacobian
    logits = _by_study(reference, model) + model.varies * sd[3:, None] * position.studies[3:]
    of_reference = 1 - _by_study(model.uncertain, model) * logistic(-logits)
    log_prior -= (position.studies[3:] ** 2).sum() / 2

    given = [*of_reference, *dependence]
    observed = approximation.intercept + sum(
        approximation.slopes[:, n] * each for n, each in enumerate(given)
    )
    summary, log_jacobian = _summary(position.summary, sd[:3], observed, approximation.precision)
    log_prior += _log_beta(summary, model.summary_prior) + log_jacobian
    own, of_studies = _studies(position.studies, summary, sd, correlation, observed, approximation.precision)
    point = Point(
        logistic(summary),
        1 - model.uncertain * logistic(-reference),
        dependence,
        correlation,
        sd,
        [*map(logistic, own), *of_reference],
    )
    return point, log_prior + of_studies


def _log_beta(logit: Array, shapes: Array) -> Array:
    """The log density of a rate's logit, when the rate has a beta prior."""
    a, b = shapes
    return (a * logit - (a + b) * softplus(logit)).sum()


def _by_study(values: Array, model: Model) -> Array:
    return (values[:, :, None] * model.used).sum(axis=1)


def _better_than_chance(free: Array, applies: Array) -> tuple[Array, Array]:
    """Logits whose rates sum to over 1, which says which latent class is the disease; and the log Jacobian.

    The rates do so if the logits sum to over 0. That sum is bent, since a wall would cause divergences.
    """
    lift = applies * softplus(-free.sum(axis=0))
    return free + lift / 2, -lift.sum()


def _summary(whitened: Array, sd: Array, observed: Array, precision: Array) -> tuple[Array, Array]:
    """Whiten by weighted means, with the studies' own logits integrated out."""
    weight = precision / (1 + sd[:, None] ** 2 * precision)
    # The logit of a uniform rate has about this much precision before any data.
    information = weight.sum(axis=1) + 0.5
    summary = (weight * observed).sum(axis=1) / information + whitened * rsqrt(information)
    return summary, -jnp.log(information).sum() / 2


def _studies(
    whitened: Array, summary: Array, sd: Array, correlation: Array, observed: Array, precision: Array
) -> tuple[list[Array], Array]:
    """The three logits of each study, and their log density with the Jacobian."""

    def deviates(rate: int, mean: Array, spread: Array) -> tuple[Array, Array]:
        scale = rsqrt(1 + spread**2 * precision[rate])
        return scale * (whitened[rate] + scale * spread * precision[rate] * (observed[rate] - mean)), scale

    first, first_scale = deviates(0, summary[0], sd[0])
    # Specificity is taken given sensitivity.
    mean, spread = summary[1] + sd[1] * correlation * first, sd[1] * jnp.sqrt(1 - correlation**2)
    second, second_scale = deviates(1, mean, spread)
    third, third_scale = deviates(2, summary[2], sd[2])
    logits = [summary[0] + sd[0] * first, mean + spread * second, summary[2] + sd[2] * third]
    log_jacobian = jnp.log(first_scale * second_scale * third_scale)
    return logits, (log_jacobian - (first**2 + second**2 + third**2) / 2).sum()
