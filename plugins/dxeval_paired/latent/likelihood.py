"""The model's likelihood, summed over each patient's class: its gradient, its posterior and its maximum."""

from typing import Self

import numpy as np
from attrs import frozen
from scipy.special import expit, log_expit, logit, xlogy

from dxeval import Array
from dxeval_paired.latent.model import LatentModel

_EDGE = 1e-12
_MOST_EM_STEPS, _EM_TOLERANCE = 3000, 1e-7


@frozen(eq=False)
class Likelihood:
    """Of the cells that have patients. A cell is one pattern of results in one population."""

    model: LatentModel
    #: (cell, 1); or (cell, point), if each point has a table of its own.
    counts: Array
    #: 1 where a cell is in a population, shaped (cell, population).
    in_population: Array
    #: (class, cell, factor)
    membership: Array

    @classmethod
    def of(cls, model: LatentModel, counts: Array) -> Self:
        """From counts shaped (population, pattern), or (population, pattern, point)."""
        tables = np.atleast_3d(counts).astype(float)
        population, pattern = np.nonzero(tables.any(axis=-1))
        in_population = np.eye(len(counts))[population]
        return cls(model, tables[population, pattern], in_population, model.membership[:, pattern])

    def _expected(self, prevalence: Array, factors: Array) -> tuple[Array, Array]:
        """Each cell's probability, and its patients shared between the classes as (class, cell, point)."""
        joint = np.exp(self.membership @ np.log(factors))
        share = self.in_population @ prevalence
        joint[0] *= share
        joint[1] *= 1 - share
        chances = joint[0] + joint[1]
        return chances, joint * (self.counts / chances)

    def with_gradient(self, values: Array) -> tuple[Array, Array]:
        """The cells' probabilities, and the log likelihood's gradient in the logits of `values`.

        The gradient is what it would be if the expected patients in each class had been observed.
        """
        model = self.model
        prevalence, right, dependence = model.split(values)
        factors = model.factors(right, dependence)
        chances, patients = self._expected(prevalence, factors)
        totals = self.membership.swapaxes(1, 2) @ patients
        lone, first, second = model.positions

        gradient = np.empty_like(values)
        of_prevalence, of_right, of_dependence = model.split(gradient)
        diseased, healthy = self.in_population.T @ patients
        of_prevalence[:] = diseased - prevalence * (diseased + healthy)
        hits, misses = model.by_factor(totals)[0]
        of_right[:, lone] = hits - right[:, lone] * (hits + misses)
        if model.pairs:
            # The cells are B, a − B, b − B and 1 − a − b + B, with B = (1 − ω)ab + ω min(a, b).
            both, only_a, only_b, neither = model.by_factor(totals / factors)[1]
            a, b, of_both = right[:, first], right[:, second], both - only_a - only_b + neither
            of_right[:, first] = a * (1 - a) * (only_a - neither + of_both * (b + dependence * ((a < b) - b)))
            of_right[:, second] = (
                b * (1 - b) * (only_b - neither + of_both * (a + dependence * ((b <= a) - a)))
            )
            of_dependence[:] = dependence * (1 - dependence) * of_both * (np.minimum(a, b) - a * b)
        return chances, gradient

    def log_likelihood(self, chances: Array) -> Array:
        return np.vecdot(self.counts, np.log(chances), axis=0)

    def maximum(self, starts: Array) -> tuple[Array, float]:
        """The best values that EM reaches from any of these, as one point, and their deviance."""
        values, deviances = self.climb(starts, _EM_TOLERANCE)
        return values[:, [deviances.argmin()]], float(deviances.min())

    def climb(self, starts: Array, tolerance: float) -> tuple[Array, Array]:
        """By EM, until no step gains more than the `tolerance`: where each point ends, and its deviance."""
        values, before = starts, np.full(starts.shape[1], -np.inf)
        for _ in range(_MOST_EM_STEPS):
            values, reached = self._em_step(values.clip(_EDGE, 1 - _EDGE))
            if not (reached - before > tolerance).any():
                break
            before = reached
        observed = self.counts / (self.in_population @ (self.in_population.T @ self.counts))
        return values, (2 * (xlogy(self.counts, observed).sum(axis=0) - reached)).clip(0)

    def _em_step(self, values: Array) -> tuple[Array, Array]:
        """Better values, and the log likelihood of these."""
        model, better = self.model, np.empty_like(values)
        prevalence, right, dependence = model.split(values)
        chances, patients = self._expected(prevalence, model.factors(right, dependence))
        prevalence, right, dependence = model.split(better)
        diseased, healthy = self.in_population.T @ patients
        prevalence[:] = diseased / (diseased + healthy)
        shares = self.membership.swapaxes(1, 2) @ patients / patients.sum(axis=1, keepdims=True)
        (hits, _), (both, only_a, only_b, _) = model.by_factor(shares)
        lone, first, second = model.positions
        a, b = both + only_a, both + only_b
        right[:, lone], right[:, first], right[:, second] = hits, a, b
        # A pair whose covariance is negative is best fitted as independent, which the next clip does.
        dependence[:] = (both - a * b) / (np.minimum(a, b) - a * b).clip(_EDGE)
        return better, self.log_likelihood(chances)


@frozen(eq=False)
class LatentPosterior:
    """The posterior of the logits, under beta priors whose `shapes` are (a or b, parameter, 1).

    The label constraint would be a wall at which chains stick. So a point beyond it stands for its mirror
    image, and takes that image's prior. The density is then the same on both sides, whatever the priors, and
    a draw that is mirrored back is a draw from the constrained posterior.
    """

    likelihood: Likelihood
    shapes: Array
    mirrored_shapes: Array

    @classmethod
    def of(cls, likelihood: Likelihood, shapes: Array) -> Self:
        numbers = np.arange(1, shapes.shape[1] + 1)[:, None]
        source = likelihood.model.mirrored(numbers)
        moved = shapes[:, np.abs(source[:, 0]) - 1]
        return cls(likelihood, shapes, np.where(source < 0, moved[::-1], moved))

    def __call__(self, logits: Array, with_density: bool) -> tuple[Array, Array]:
        """The log density, if it is wanted, and its gradient."""
        values = expit(logits)
        chances, gradient = self.likelihood.with_gradient(values)
        a, b = np.where(self.likelihood.model.is_upright(values), self.shapes, self.mirrored_shapes)
        gradient += a - (a + b) * values
        if not with_density:
            return np.empty(0), gradient
        log_prior = ((a + b) * log_expit(logits) - b * logits).sum(axis=0)
        return self.likelihood.log_likelihood(chances) + log_prior, gradient

    def starts(self, chains: int, rng: np.random.Generator) -> Array:
        """Scattered around the priors' means. A test with a vague prior starts as a fair one."""
        a, b = self.shapes.copy()
        self.likelihood.model.split(a)[1][:] += 2
        return logit(a / (a + b)) + rng.uniform(-1, 1, (len(a), chains))

    def upright(self, logits: Array) -> Array:
        """The values that these logits stand for."""
        model = self.likelihood.model
        return expit(np.where(model.is_upright(expit(logits)), logits, model.mirrored(logits)))
