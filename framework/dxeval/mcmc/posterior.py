"""What is asked of the sampler, and what it gives."""

from collections.abc import Callable, Iterator, Mapping
from math import ceil
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from dxeval.arrays import Array
from dxeval.core.fit import Draws
from dxeval.mcmc.diagnostics import Diagnostics

#: Transitions in one call of the compiled program. It is fixed, so that any number of draws share one.
BLOCK = 250
#: A quarter turn, π/2, makes a standard normal forget its start. Tails heavier than a normal's need more.
DURATION = 2.1
#: For each rerun: the factor on the rate of rejection, the least transitions, and the most steps in one.
_RERUNS = ((0.2, 12_000, 128), (0.03, 40_000, 384))


@frozen(kw_only=True, eq=False)
class Density:
    """A posterior's log density, its data, and what to keep of each draw.

    Parameters
    ----------
    log_density, keep
        JAX functions of an unconstrained position and `data`. One gives a number, the other named arrays.
    data
        A pytree of numbers and arrays. Its values can change without a new compiled program.
    start, scatter
        A position, as any pytree. Each chain starts within `scatter` of it in every coordinate.
    variances
        A first guess of the position's posterior variances, shaped as `start`. By default, 1.
    reach
        Makes trajectories this many times longer, for a posterior with long ridges.
    monitor
        From the kept draws, those that must converge. By default, all.
    pure
        Promises that nothing which the functions read, but their arguments, changes while Python runs.
        They are then traced once in a process, and not for every fit.
    """

    log_density: Callable[[Any, Any], Any]
    keep: Callable[[Any, Any], Mapping[str, Any]]
    data: Any = None
    start: Any
    scatter: float = 2.0
    variances: Any = None
    reach: float = 1.0
    monitor: Callable[[Mapping[str, Array]], Mapping[str, Array]] = dict
    pure: bool = False


@frozen
class Effort:
    """How long and how carefully to sample. `draws` and `warmup` are for each chain."""

    chains: int = 4
    draws: int = 1000
    warmup: int = 750
    target_acceptance: float = 0.85
    most_steps: int = 48
    thinning: int = 1

    def escalating(self) -> Iterator[Effort]:
        """This, and then ever smaller steps and longer runs, thinned to as many draws."""
        yield self
        for rejection, transitions, most_steps in _RERUNS:
            yield evolve(
                self,
                warmup=2 * self.warmup,
                target_acceptance=1 - rejection * (1 - self.target_acceptance),
                most_steps=most_steps,
                thinning=ceil(transitions / (self.chains * self.draws)),
            )


@frozen(eq=False)
class Posterior:
    """Named draws on the first axis, one chain after another. `effort` is that of the last attempt."""

    values: Mapping[str, Array]
    diagnostics: Diagnostics
    effort: Effort
    attempts: int

    @property
    def draws(self) -> Draws:
        """For `Fit.uncertainty`."""
        return Draws(self.values, chains=self.effort.chains)

    @property
    def unconverged(self) -> str:
        """For `Fit.unconverged`."""
        if shortfalls := self.diagnostics.shortfalls():
            return (
                f"Not converged after {self.attempts} attempts: {'; '.join(shortfalls)}. "
                "Try more draws, or less vague priors."
            )
        return ""

    @property
    def details(self) -> dict[str, Array]:
        """For `Fit.details`: the diagnostics, and what was run."""
        return {
            "hyperparameter": np.array(self.diagnostics.names, dtype=object),
            "rhat": self.diagnostics.rhat,
            "bulk_ess": self.diagnostics.bulk_ess,
            "tail_ess": self.diagnostics.tail_ess,
            "divergent": np.array([self.diagnostics.divergent]),
            "attempts": np.array([self.attempts]),
            "warmup": np.array([ceil(self.effort.warmup / BLOCK) * BLOCK]),
            "thinning": np.array([self.effort.thinning]),
        }

    def thinned(self, about: int) -> Self:
        """With every chain cut to evenly spaced draws, about this many in all."""
        count = len(next(iter(self.values.values())))
        kept = np.arange(count).reshape(self.effort.chains, -1)[:, :: max(1, count // about)].ravel()
        return evolve(self, values={name: draws[kept] for name, draws in self.values.items()})
