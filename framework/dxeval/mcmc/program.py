"""Compiles the sampler for a density, unless that very computation was compiled before.

A program is known by what JAX traces from the density, not by source files. The trace holds every helper,
global, closure and constant that the density reads, wherever it was defined.
"""

import re
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.stages import Compiled

from dxeval.mcmc import cache
from dxeval.mcmc.posterior import Density
from dxeval.mcmc.transitions import compile_block

# XLA would refuse to make one native function of these, with a warning on the terminal.
_UNFUSABLE = re.compile(r"hlo\.(gather|scatter|sort|fft|top_k|custom_call)")
#: By the name of their file and, for pure densities, by their functions and shapes too.
_loaded: dict[Hashable, Compiled] = {}
_lock = threading.Lock()


@contextmanager
def jax_settings() -> Iterator[None]:
    """Double precision on the CPU, for this thread alone, whatever the user has chosen."""
    with (
        jax.enable_x64(True),
        jax.default_device(jax.devices("cpu")[0]),
        jax.threefry_partitionable(True),
        jax.numpy_rank_promotion("allow"),
        jax.disable_jit(False),
        jax.transfer_guard("allow"),
    ):
        yield


def program_for(density: Density, arguments: tuple[Any, ...], progress: Callable[[str], None]) -> Compiled:
    """A block of transitions, compiled for arguments like these."""
    with _lock, jax_settings():
        if not density.pure:
            return _program(density, arguments, progress)
        leaves, structure = jax.tree.flatten((density.start, density.data))
        key = density.log_density, density.keep, structure, *map(jax.typeof, leaves)
        if key not in _loaded:
            _loaded[key] = _program(density, arguments, progress)
        return _loaded[key]


def _program(density: Density, arguments: tuple[Any, ...], progress: Callable[[str], None]) -> Compiled:
    _, state, _, data = arguments
    log_density, keep = _flat(density.log_density, density), _flat(density.keep, density)
    code = _code(log_density, keep, state.position, data)

    def compiled() -> Compiled:
        progress("compiling the sampler, once for data of this size")
        return compile_block(log_density, keep, arguments, fuse=not _UNFUSABLE.search(code))

    # The text lacks what a call back to Python does, and large constants, which JAX passes as arguments.
    if "python_cpu_callback" in code or "jax.const" in code:
        return compiled()
    path = cache.path_for(code)
    if path.name not in _loaded:
        if (program := cache.read(path)) is None:
            cache.write(program := compiled(), path)
        _loaded[path.name] = program
    return _loaded[path.name]


def _flat(function: Callable[[Any, Any], Any], density: Density) -> Any:
    """As a function of a vector and a list of arrays, so that no class of the user's enters the program."""
    starts, structure = jax.tree.flatten(density.start)
    ends = np.cumsum([np.size(start) for start in starts])

    def flat(vector: jax.Array, data: list[jax.Array]) -> Any:
        parts = jax.numpy.split(vector, ends[:-1])
        position = jax.tree.unflatten(
            structure, map(jax.numpy.reshape, parts, map(np.shape, starts), strict=True)
        )
        return function(position, jax.tree.unflatten(jax.tree.structure(density.data), data))

    # A new function, which JAX traces afresh, and once: the program is built from the trace that names it.
    return jax.jit(flat, inline=True, keep_unused=True)


def _code(log_density: Any, keep: Any, *arguments: Any) -> str:
    """All that the functions compute, as text. Unlike a printed jaxpr, it has every digit of a constant."""
    traces = [log_density.trace(*arguments), keep.trace(*arguments)]
    # The gradient is slow to trace, and follows from the density unless a rule overrides it.
    if re.search("custom_jvp|custom_vjp|stop_gradient", str(traces[0].jaxpr)):
        traces.append(jax.jit(jax.grad(log_density)).trace(*arguments))
    return "".join(f"{trace.out_info}{trace.lower().as_text()}" for trace in traces)
