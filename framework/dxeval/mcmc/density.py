"""What is sampled."""

from collections.abc import Callable, Mapping
from typing import Any

from attrs import frozen

from dxeval.arrays import Array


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
    monitor: Callable[[Mapping[str, Array]], Mapping[str, Array]] = dict
    pure: bool = False
