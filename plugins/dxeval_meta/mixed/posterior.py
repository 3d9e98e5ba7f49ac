"""The posterior of a mixed model, by importance sampling.

The SDs and correlations are drawn as the normal scores of their priors. Given those, the means are nearly
normal, as in a weighted regression of the studies' own logits, and they are drawn as that regression's
standardised errors. In those coordinates the posterior is close to a normal distribution, with no funnel.
"""

import numpy as np
from attrs import frozen

from dxeval import Array
from dxeval.stats import importance_sample
from dxeval_meta.mixed.layout import Layout
from dxeval_meta.mixed.many_points import backward, cholesky, forward, log_determinant, log_likelihood
from dxeval_meta.mixed.priors import MEAN_SD, Prior, prior_of
from dxeval_meta.mixed.quadrature import empirical_logits

_VALUES_AT_ONCE = 15_000
#: Points are added while the effective size is under this share of the draws, up to so many times the draws.
_ENOUGH, _MOST_POINTS = 0.4, 16


@frozen(eq=False)
class Posterior:
    """Draws of the coefficients, shaped (draw, replicate, p), and each replicate's effective size."""

    draws: Array
    effective_size: Array


def posterior_of(layout: Layout, draws: int, stretch: float = 1.0) -> Posterior:
    """`stretch` multiplies the prior's between-study SDs."""
    sample = _level_by_level if layout.separate and layout.is_saturated else _jointly
    found = [sample(layout.take([each]), draws, stretch) for each in range(len(layout.rows))]
    return Posterior(np.stack([own for own, _ in found], axis=1), np.array([size for _, size in found]))


def _jointly(layout: Layout, draws: int, stretch: float) -> tuple[Array, float]:
    prior = prior_of(layout.model, layout.uncentred[0], list(layout.terms), stretch)
    density, points = _Density(prior), 2 * draws
    while True:
        sample = importance_sample(density, len(prior.centre), points)
        if sample.effective_size > _ENOUGH * draws or points >= _MOST_POINTS * draws:
            break
        points = _MOST_POINTS * draws
    logits = layout.model.effects(sample.values, prior.centre[None])[:, 0, :2, -1]
    return sample.resampled(draws, logits.T), sample.effective_size


def _level_by_level(layout: Layout, draws: int, stretch: float) -> tuple[Array, float]:
    """Levels that share no coefficient are so many reviews, and are sampled far better one at a time."""
    model, levels = layout.model, range(layout.rows.shape[1])
    effects, sizes = [], []
    for level in levels:
        alone = layout.one_level(level)
        own, size = _jointly(alone, draws, stretch)
        effects.append(alone.model.effects(np.random.default_rng(level).permutation(own), alone.rows[0]))
        sizes.append(size)
    units = model.effects(np.eye(len(model.outcome)), layout.rows[0]).reshape(len(model.outcome), -1)
    return np.hstack(effects).reshape(draws, -1) @ np.linalg.pinv(units), min(sizes)


class _Density:
    """The log posterior and the coefficients, from (coordinate, point)."""

    def __init__(self, prior: Prior) -> None:
        model, self.prior = prior.model, prior
        self.counts = model.successes[0].T[..., None], model.trials[0].T[..., None]
        # The prior of the mean logits acts as one more study, at the centre, which observed logits of 0.
        self.design = np.vstack([model.design[0], prior.centre])
        logits, precisions = empirical_logits(*self.counts)
        self.logits = np.pad(logits, [(0, 0), (0, 1), (0, 0)])
        variances = np.pad(1 / precisions.clip(1e-9), [(0, 0), (0, 1), (0, 0)], constant_values=MEAN_SD**2)
        self.variances = np.eye(model.outcomes)[..., None, None] * variances
        owners = np.arange(model.outcomes)[:, None, None] == model.outcome
        self.columns = (owners * self.design)[..., prior.is_linear]
        self.products = np.einsum("jsa,ksb->abjks", self.columns, self.columns)
        self.slopes = prior.precision[np.ix_(prior.is_linear, prior.is_linear)]

    def __call__(self, coordinates: Array) -> tuple[Array, Array]:
        chunks = np.array_split(
            coordinates, 1 + coordinates.shape[1] * len(self.design) // _VALUES_AT_ONCE, 1
        )
        log_densities, coefficients = zip(*map(self._at, chunks), strict=True)
        return np.concatenate(log_densities), np.concatenate(coefficients)

    def _at(self, coordinates: Array) -> tuple[Array, Array]:
        model, linear = self.prior.model, self.prior.is_linear
        coefficients = np.zeros(coordinates.shape)
        coefficients[~linear] = self.prior.others(coordinates[~linear])
        effects = np.ascontiguousarray(model.effects(coefficients.T, self.design).transpose(2, 3, 1, 0))
        mixing = np.array(model.mixing(coefficients.T, self.design), ndmin=4).transpose(2, 3, 1, 0)

        between = cholesky(np.einsum("ja...,ka...->jk...", effects[:, :-1], effects[:, :-1]) + self.variances)
        whitened = forward(between, mixing)
        weights = np.einsum("ij...,ik...->jk...", whitened, whitened)
        pull = np.einsum("ij...,i...->j...", whitened, forward(between, self.logits))
        factor = cholesky(np.tensordot(self.products, weights, 3) + self.slopes[..., None])
        standardised = forward(factor, np.tensordot(self.columns, pull, ((0, 1), (0, 1))))
        coefficients[linear] = means = backward(factor, standardised + coordinates[linear])

        effects[:, -1] = np.einsum("jk...,k...->j...", mixing, self.columns @ means)
        squares = (effects[:, -1, -1] ** 2).sum(axis=0) / MEAN_SD**2 + (self.slopes @ means * means).sum(
            axis=0
        )
        log_prior = -(squares + (coordinates[~linear] ** 2).sum(axis=0)) / 2
        height = log_likelihood(*self.counts, effects[:, :, :-1])
        return height + log_prior - log_determinant(factor), coefficients.T
