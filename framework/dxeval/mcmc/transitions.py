"""The one program that is compiled: a block of Hamiltonian Monte Carlo transitions of one chain."""

from contextlib import suppress
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.experimental.xla_metadata import set_xla_metadata
from jax.stages import Compiled

from dxeval.mcmc.posterior import BLOCK

# Each transition's step size is varied by up to this share: no orbit repeats, and tight spots are left.
_JITTER = 0.5


class ChainState(NamedTuple):
    """Where a chain is."""

    position: Any
    log_density: Any
    gradient: Any


class Tuning(NamedTuple):
    """How a chain moves. While it is `adapting`, `step_size` is only where the search starts."""

    step_size: Any
    variances: Any
    target_acceptance: Any
    duration: Any
    most_steps: Any
    adapting: Any


class Transitions(NamedTuple):
    """Each transition's outcome, and the step size that adaptation ended on."""

    positions: Any
    kept: Any
    divergent: Any
    step_size: Any


def compile_block(log_density: Any, keep: Any, arguments: Any, fuse: bool) -> Compiled:
    """A program from a seed, a state, a tuning and data to the new state and the transitions."""
    # A run that finds its program in the cache never imports blackjax.
    from blackjax.adaptation.step_size import dual_averaging_adaptation
    from blackjax.mcmc import hmc

    def advance(seed: Array, state: ChainState, tuning: Tuning, data: Any) -> tuple[ChainState, Transitions]:
        kernel = hmc.build_kernel()
        start, adapt, settle = dual_averaging_adaptation(tuning.target_acceptance)

        def transition(carried: Any, chance: tuple[Array, Array]) -> tuple[Any, Any]:
            (current, adaptation), (key, jitter) = carried, chance
            step_size = jnp.where(tuning.adapting, jnp.exp(adaptation.log_step_size), tuning.step_size)
            steps = jnp.minimum(jnp.ceil(tuning.duration / step_size), tuning.most_steps).astype(int)
            # A new chain stands still for once, and so learns its density without a second compiled gradient.
            step_size *= jnp.where(jnp.isfinite(current.logdensity), jitter, 0)
            current, info = kernel(
                key, current, lambda position: log_density(position, data), step_size, tuning.variances, steps
            )
            outcome = current.position, keep(current.position, data), info.is_divergent
            return (current, adapt(adaptation, info.acceptance_rate)), outcome

        keys = jax.random.split(jax.random.wrap_key_data(seed, impl="threefry2x32"), BLOCK + 1)
        jitters = jax.random.uniform(keys[0], (BLOCK,), minval=1 - _JITTER, maxval=1 + _JITTER)
        (last, adaptation), outcomes = jax.lax.scan(
            transition, (hmc.HMCState(*state), start(tuning.step_size)), (keys[1:], jitters)
        )
        return ChainState(*last), Transitions._make([*outcomes, settle(adaptation)])

    def as_one_function(*arguments: Any) -> tuple[ChainState, Transitions]:
        state, transitions = jax.jit(advance)(*arguments)
        # Asks XLA for one native function. Dispatching each tiny operation apart is three times slower.
        position = set_xla_metadata(state.position, xla_cpu_small_call="true", inlineable="false")
        return state._replace(position=position), transitions

    if fuse:
        # XLA cannot do so with every operation.
        with suppress(jax.errors.JaxRuntimeError):
            return jax.jit(as_one_function).lower(*arguments).compile()
    return jax.jit(advance).lower(*arguments).compile()
