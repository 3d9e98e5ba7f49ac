"""Hamiltonian Monte Carlo in NumPy, with many chains that step together as the columns of one array.

Nothing is compiled. The chains share a step size and a covariance, which so many of them learn in a short
warm-up. Gibbs sampling of each patient's class would be simpler, but where only the priors identify the
model it slows in proportion to the number of patients.
"""

from collections.abc import Callable, Iterator
from math import ceil

import numpy as np
from attrs import define
from scipy.special import expit

from dxeval import Array
from dxeval.mcmc import Diagnostics, Effort, Posterior
from dxeval_paired.latent.likelihood import LatentPosterior

#: For each attempt: the share of proposals to accept, the most steps in one, and the thinning.
_ATTEMPTS = ((0.85, 24, 1), (0.93, 48, 2), (0.97, 96, 5))
#: The shares of the warm-up after each of which the covariance is estimated again.
_WINDOWS = (0.1, 0.15, 0.2, 0.4)
_WARMUP = 100
#: Of a trajectory, in posterior SDs. At π/2, a normal posterior's draws would be independent.
_LENGTH = 2.0
_DIVERGENT = 1000


@define
class _Chains:
    density: LatentPosterior
    effort: Effort
    rng: np.random.Generator
    position: Array
    root: Array
    step: float

    def transitions(self, count: int, tuning: bool) -> Iterator[tuple[Array, Array]]:
        """Moves the chains. After each move it gives their log densities, and which of them diverged."""
        rng, chains = self.rng, self.effort.chains
        log_density, gradient = self.density(self.position, True)
        for _ in range(count):
            momentum = rng.standard_normal(self.position.shape)
            energy = (momentum**2).sum(axis=0) / 2 - log_density
            # A step of its own frees a chain from a narrow place, and keeps it from returning to its start.
            step = self.step * rng.uniform(0.4, 1.6, chains)
            steps = min(ceil(_LENGTH / self.step), self.effort.most_steps)
            path, slope = [self.position], gradient
            for number in range(steps):
                momentum += (step if number else step / 2) * (self.root.T @ slope)
                path.append(path[-1] + self.root @ (step * momentum))
                proposed, slope = self.density(path[-1], number == steps - 1)
            momentum += step / 2 * (self.root.T @ slope)
            error = (momentum**2).sum(axis=0) / 2 - proposed - energy
            error[~np.isfinite(error)] = np.inf
            if tuning:
                self._tune(path, error)
            accepted = rng.standard_exponential(chains) > error
            self.position = np.where(accepted, path[-1], self.position)
            log_density = np.where(accepted, proposed, log_density)
            gradient = np.where(accepted, slope, gradient)
            yield log_density, error > _DIVERGENT

    def _tune(self, path: list[Array], error: Array) -> None:
        """The priors jump at the label constraint. No step is small enough to help a move that crosses it."""
        values = expit(np.concatenate(path, axis=1))
        sides = self.density.likelihood.model.is_upright(values).reshape(len(path), -1)
        counted = (sides == sides[0]).all(axis=0) | (error > _DIVERGENT)
        if counted.any():
            self.step *= np.exp(np.exp(-error[counted].clip(0)).mean() - self.effort.target_acceptance)

    def warm_up(self) -> None:
        mirrored = self.density.likelihood.model.mirrored
        for number, share in enumerate(_WINDOWS):
            count = ceil(share * self.effort.warmup)
            seen = [(self.position, log_density) for log_density, _ in self.transitions(count, tuning=True)]
            positions, log_densities = map(np.array, zip(*seen[count // 2 :], strict=True))
            height = log_densities.mean(axis=0)
            # A chain far below the best is on a minor peak, which has no mass but would hold it for ever.
            lost = (height < height.max() - 10 - 2 * len(self.root)) & (number > 1)
            points = np.concatenate(positions[..., ~lost], axis=1)
            self.position[:, lost] = self.position[:, self.rng.choice(np.flatnonzero(~lost), lost.sum())]
            # The two mirror images have one shape between them, so all are turned to face the best chain.
            best = self.position[:, [height.argmax()]]
            points, self.position = (_nearer(best, each, mirrored) for each in (points, self.position))
            covariance = np.cov(points)
            ridge = np.diag(np.diag(covariance)) * len(points) / points.shape[1] / 100 + 1e-12 * np.eye(
                len(points)
            )
            root = np.linalg.cholesky(covariance + ridge)
            # The step keeps its size in the direction that the new covariance stretches most.
            self.step /= np.linalg.norm(np.linalg.solve(self.root, root), 2) ** 0.5
            self.root = root
        for _ in self.transitions(ceil((1 - sum(_WINDOWS)) * self.effort.warmup), tuning=True):
            pass


def _nearer(target: Array, points: Array, mirrored: Callable[[Array], Array]) -> Array:
    images = mirrored(points)
    return np.where(
        ((points - target) ** 2).sum(axis=0) < ((images - target) ** 2).sum(axis=0), points, images
    )


@np.errstate(all="ignore")
def sample(density: LatentPosterior, chains: int, draws: int, rng: np.random.Generator) -> Posterior:
    """The first attempt that converges, or else the last."""
    likelihood = density.likelihood
    names = [f"{name}: {label}" if label else name for name, label in likelihood.model.rows]
    weight = density.shapes.sum(axis=0)[:, 0] + likelihood.counts.sum()
    for attempt, (acceptance, most_steps, thinning) in enumerate(_ATTEMPTS, 1):
        effort = Effort(chains, draws, _WARMUP * (1 + thinning), acceptance, most_steps, thinning)
        run = _Chains(density, effort, rng, density.starts(chains, rng), np.diag(2 / np.sqrt(weight)), 0.5)
        run.warm_up()
        kept, diverged = [], 0
        for number, (_, divergent) in enumerate(run.transitions(draws * thinning, tuning=False)):
            diverged += divergent.sum()
            if number % thinning == 0:
                kept.append(run.position)
        values = density.upright(np.stack(kept, axis=-1).reshape(len(names), -1))
        share = diverged / (chains * draws * thinning)
        diagnostics = Diagnostics.of(dict(zip(names, values, strict=True)), chains, share)
        posterior = Posterior(likelihood.model.named(values), diagnostics, effort, attempt)
        if not posterior.unconverged:
            break
    return posterior
