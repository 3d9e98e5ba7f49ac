"""The ways in: a function, and a base class for estimators."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import xarray as xr
from attrs import field, frozen

from dxeval import validators
from dxeval.core.interfaces import Context, Design
from dxeval.core.one_at_a_time import OneAtATime
from dxeval.errors import FitError
from dxeval.mcmc.posterior import Density, Effort, Posterior

_FIRST_USE: dict[str, int] = {}


def require_jax() -> None:
    """Raise FitError if the sampler's libraries are not installed. It imports none of them."""
    if missing := [name for name in ("jax", "jaxlib", "blackjax") if not find_spec(name)]:
        raise FitError(
            f"This estimator samples with JAX and BlackJAX, and {missing[0]} is not installed. Run "
            "`pip install jax blackjax`. JAX has no builds for Intel Macs or for Windows on ARM: there, "
            "choose another estimator."
        )


def sample(
    density: Density,
    effort: Effort,
    rng: np.random.Generator,
    *,
    progress: Callable[[str], None] = lambda _: None,
    threaded: bool = True,
) -> Posterior:
    """The first attempt that converges, or else the last. Threads change no number."""
    require_jax()
    from dxeval.mcmc.chains import run_chains

    if _FIRST_USE.setdefault("process", os.getpid()) != os.getpid():
        raise FitError(
            "This process was forked from one that had already sampled, and JAX would hang in it. Give the "
            'pool `mp_context=multiprocessing.get_context("spawn")`.'
        )
    return run_chains(density, effort, rng, progress, threaded)


@frozen(kw_only=True)
class BayesianEstimator(OneAtATime):
    """An estimator whose `fit_one` calls `sample`.

    Parameters
    ----------
    chains
        The number of Markov chains.
    draws
        Kept from each chain. By default, the estimator chooses.
    warmup
        Transitions that tune each chain, rounded up to a multiple of 250.
    target_acceptance
        Nearer 1, steps are smaller: slower, with fewer divergences. It rises if a fit falls short.
    """

    chains: int = field(default=4, validator=validators.between(2, 64))
    draws: int | None = field(default=None, validator=validators.between(10, 1_000_000))
    warmup: int = field(default=750, validator=validators.between(1, 100_000))
    target_acceptance: float = field(default=0.85, validator=validators.inside(0, 1))

    def check(self, data: xr.Dataset, design: Design) -> None:
        require_jax()

    @staticmethod
    def section(analysis: Any) -> Any:
        from dxeval.mcmc.report import convergence
        from dxeval.reporting import Findings, Section

        fits = Findings.of(analysis, BayesianEstimator)
        return Section(
            diagnostics=convergence(
                [each for each in fits if each.estimator.section is BayesianEstimator.section]
            )
        )

    def sample(self, density: Density, context: Context, default_draws: int = 1000) -> Posterior:
        effort = Effort(self.chains, self.draws or default_draws, self.warmup, self.target_acceptance)
        # Simulations leave the other cores to their workers.
        return sample(density, effort, context.rng, progress=context.progress, threaded=context.detailed)
