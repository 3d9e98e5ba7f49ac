"""Warms the chains up together, runs them, and does it again more carefully if they fall short."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from typing import Any

import jax
import numpy as np
from jax.stages import Compiled

from dxeval.arrays import Array
from dxeval.errors import FitError
from dxeval.mcmc.diagnostics import Diagnostics
from dxeval.mcmc.posterior import BLOCK, DURATION, Density, Effort, Posterior
from dxeval.mcmc.program import jax_settings, program_for
from dxeval.mcmc.transitions import ChainState, Transitions, Tuning

_MOST_STARTS = 50


class _Chain:
    def __init__(self, program: Compiled, data: Any, density: Density, rng: np.random.Generator) -> None:
        self.program, self.data, self.density, self.rng = program, data, density, rng
        self.state = _start(density, rng)

    def advance(self, tuning: Tuning) -> Transitions:
        """One block. A chain that started where the density is zero cannot move, and starts again."""
        for _ in range(_MOST_STARTS):
            with jax_settings():
                self.state, block = self.program(_seed(self.rng), self.state, tuning, self.data)
                if np.isfinite(self.state.log_density):
                    return jax.tree.map(np.asarray, block)
            self.state = _start(self.density, self.rng)
        raise FitError(f"The log density or its gradient is not finite at {_MOST_STARTS} starting points.")

    def draw(self, tuning: Tuning, effort: Effort) -> list[Transitions]:
        """Blocks whose kept values are thinned. Divergences are counted over all transitions."""
        blocks, length = [], effort.draws * effort.thinning
        for start in range(0, length, BLOCK):
            block, rows = self.advance(tuning), np.arange(start, start + BLOCK)
            wanted = (rows % effort.thinning == 0) & (rows < length)
            kept = {name: values[wanted] for name, values in block.kept.items()}
            blocks.append(block._replace(positions=None, kept=kept))
        return blocks


def run_chains(
    density: Density,
    effort: Effort,
    rng: np.random.Generator,
    progress: Callable[[str], None],
    threaded: bool,
) -> Posterior:
    with jax_settings():
        data = jax.device_put([np.asarray(leaf) for leaf in jax.tree.leaves(density.data)])
    program = program_for(
        density, (_seed(rng), _start(density, rng), _untuned(density, effort), data), progress
    )
    pool = ThreadPoolExecutor(min(effort.chains, os.cpu_count() or 1) if threaded else 1)
    try:
        for attempts, attempt in enumerate(effort.escalating(), start=1):
            progress("sampling" if attempts == 1 else f"sampling more carefully (attempt {attempts})")
            chains = [_Chain(program, data, density, own) for own in rng.spawn(effort.chains)]
            tuning = _warm_up(chains, _untuned(density, attempt), attempt.warmup, pool)
            values, divergent = _draw(chains, tuning, attempt, pool)
            diagnostics = Diagnostics.of(density.monitor(values), effort.chains, divergent)
            if not diagnostics.shortfalls():
                break
    finally:
        pool.shutdown(cancel_futures=True)
    return Posterior(values, diagnostics, attempt, attempts)


def _seed(rng: np.random.Generator) -> Array:
    return rng.integers(2**32, size=2, dtype=np.uint32)


def _vector(tree: Any) -> Array:
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)], dtype=float)


def _start(density: Density, rng: np.random.Generator) -> ChainState:
    """A dispersed start. The first transition fills in its density and gradient."""
    centre = _vector(density.start)
    position = centre + rng.uniform(-density.scatter, density.scatter, len(centre))
    return ChainState(position, np.float64(-np.inf), np.zeros_like(centre))


def _untuned(density: Density, effort: Effort) -> Tuning:
    given = density.variances
    variances = np.ones_like(_vector(density.start)) if given is None else _vector(given)
    target = np.float64(effort.target_acceptance)
    duration, most_steps = np.float64(density.reach) * np.array([DURATION, effort.most_steps])
    return Tuning(np.float64(0.05), variances, target, duration, most_steps, adapting=np.True_)


def _warm_up(chains: Sequence[_Chain], tuning: Tuning, transitions: int, pool: ThreadPoolExecutor) -> Tuning:
    """After each block, all chains share a step size; after each but the last, variances too."""
    for remaining in reversed(range(ceil(transitions / BLOCK))):
        blocks = list(pool.map(_Chain.advance, chains, [tuning] * len(chains)))
        tuning = tuning._replace(step_size=np.median([block.step_size for block in blocks]))
        if remaining:
            settled = np.concatenate([block.positions[BLOCK // 4 :] for block in blocks])
            tuning = tuning._replace(variances=settled.var(axis=0) + 1e-8)
    return tuning._replace(adapting=np.False_)


def _draw(
    chains: Sequence[_Chain], tuning: Tuning, effort: Effort, pool: ThreadPoolExecutor
) -> tuple[dict[str, Array], float]:
    """The kept values, and the share of transitions that diverged."""
    blocks = [block for run in pool.map(lambda chain: chain.draw(tuning, effort), chains) for block in run]
    values = {name: np.concatenate([block.kept[name] for block in blocks]) for name in blocks[0].kept}
    return values, float(np.mean([block.divergent for block in blocks]))
