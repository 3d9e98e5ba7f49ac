"""`uncertain`: each simulated study draws its own true values."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from attrs import field, frozen

from dxeval.arrays import Array
from dxeval.core.paths import with_values
from dxeval.errors import InputError
from dxeval.inference.earlier import Earlier
from dxeval.mcmc.priors import Beta, LogNormal, Normal
from dxeval.running.seeding import stream

Distribution = Beta | Normal | LogNormal | Earlier

_MOST_IMPOSSIBLE = 0.05


class Population(NamedTuple):
    """A scenario, and how many studies to draw from it. A field that is an array has a value for each."""

    scenario: Any
    studies: int


@frozen(eq=False)
class Doubt:
    """Distributions by the dotted path of a field. With none, it is false, and a scenario stays as it is."""

    distributions: Mapping[str, Distribution]
    #: Among the earlier estimates.
    correlation: Array = field()

    @correlation.default
    def _correlation(self) -> Array:
        earlier = [each for each in self.distributions.values() if isinstance(each, Earlier)]
        return np.array([[one.correlation(other) for other in earlier] for one in earlier])

    def __bool__(self) -> bool:
        return bool(self.distributions)

    def populations(self, scenario: Any, studies: int, rng: np.random.Generator) -> list[Population]:
        """Those of this many studies. Values that the scenario refuses are drawn again."""
        found = [] if self else [Population(scenario, studies)]
        while missing := studies - sum(each.studies for each in found):
            found += self._draw(scenario, missing, rng)
        return found

    def is_batched(self, scenario: Any) -> bool:
        """Whether one scenario can hold the values of many studies."""
        return all(path.split(".")[0] in getattr(scenario, "array_fields", ()) for path in self.distributions)

    def impossible_share(self, scenario: Any) -> float:
        """Refuses distributions that stray far from what the scenario allows."""
        studies = 200
        kept = sum(each.studies for each in self._draw(scenario, studies, stream(0)))
        if (share := 1 - kept / studies) > _MOST_IMPOSSIBLE:
            raise InputError(
                f"About {share:.0%} of the drawn values are impossible in this scenario. Narrow the "
                "distributions, or use `beta` for a rate and `log_normal` for a positive number."
            )
        return share

    def _draw(self, scenario: Any, studies: int, rng: np.random.Generator) -> Iterator[Population]:
        """For this many studies, less those whose values the scenario refuses."""
        scores: Iterator[Array] = iter(())
        if count := len(self.correlation):
            scores = iter(
                rng.multivariate_normal(np.zeros(count), self.correlation, studies, method="eigh").T
            )
        values = {
            path: each.at_score(next(scores)) if isinstance(each, Earlier) else each.draw(rng, studies)
            for path, each in self.distributions.items()
        }
        return (_in_batches if self.is_batched(scenario) else _one_by_one)(scenario, values)


def _one_by_one(scenario: Any, values: Mapping[str, Array]) -> Iterator[Population]:
    for own in zip(*(each.tolist() for each in values.values()), strict=True):
        with suppress(ValueError):
            yield Population(with_values(scenario, dict(zip(values, own, strict=True))), 1)


def _in_batches(scenario: Any, values: Mapping[str, Array]) -> Iterator[Population]:
    """A batch that is refused is halved, until the impossible values stand alone."""
    studies = len(next(iter(values.values())))
    if studies == 1:
        yield from _one_by_one(scenario, values)
        return
    try:
        yield Population(with_values(scenario, values), studies)
    except ValueError:
        for half in (slice(studies // 2), slice(studies // 2, None)):
            yield from _in_batches(scenario, {path: each[half] for path, each in values.items()})
