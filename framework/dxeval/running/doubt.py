"""`uncertain`: each simulated study draws its own true values."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import attrs
import numpy as np
from attrs import frozen

from dxeval.arrays import Array
from dxeval.core.structuring import options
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
    """Distributions by the dotted path of a field. `correlation` is among the earlier estimates."""

    distributions: Mapping[str, Distribution]
    correlation: Array

    @classmethod
    def of(cls, distributions: Mapping[str, Distribution]) -> Self:
        earlier = [each for each in distributions.values() if isinstance(each, Earlier)]
        return cls(
            distributions, np.array([[one.correlation(other) for other in earlier] for one in earlier])
        )

    def draw(self, scenario: Any, studies: int, rng: np.random.Generator) -> Iterator[Population]:
        """For this many studies, less those whose values the scenario refuses."""
        return self._possible(scenario, self._values(studies, rng))

    def is_batched(self, scenario: Any) -> bool:
        """Whether one scenario can hold the values of many studies."""
        return all(path.split(".")[0] in getattr(scenario, "array_fields", ()) for path in self.distributions)

    def impossible_share(self, scenario: Any) -> float:
        """Refuses distributions that stray far from what the scenario allows."""
        studies = 200
        kept = sum(each.studies for each in self.draw(scenario, studies, stream(0)))
        if (share := 1 - kept / studies) > _MOST_IMPOSSIBLE:
            raise InputError(
                f"About {share:.0%} of the drawn values are impossible in this scenario. Narrow the "
                "distributions, or use `beta` for a rate and `log_normal` for a positive number."
            )
        return share

    def _values(self, studies: int, rng: np.random.Generator) -> dict[str, Array]:
        scores: Iterator[Array] = iter(())
        if count := len(self.correlation):
            scores = iter(
                rng.multivariate_normal(np.zeros(count), self.correlation, studies, method="eigh").T
            )
        return {
            path: each.at_score(next(scores)) if isinstance(each, Earlier) else each.draw(rng, studies)
            for path, each in self.distributions.items()
        }

    def _possible(self, scenario: Any, values: Mapping[str, Array]) -> Iterator[Population]:
        """In as few scenarios as will hold them."""
        studies = len(next(iter(values.values())))
        if studies == 1 or self.is_batched(scenario):
            changes = {path: each.item() if studies == 1 else each for path, each in values.items()}
            try:
                yield Population(_with_values(scenario, changes), studies)
                return
            except InputError, ValueError:
                if studies == 1:
                    return
        for half in (slice(studies // 2), slice(studies // 2, None)):
            yield from self._possible(scenario, {path: each[half] for path, each in values.items()})


def populations(
    scenario: Any, doubt: Doubt | None, studies: int, rng: np.random.Generator
) -> list[Population]:
    """Those of this many studies. Values that the scenario refuses are drawn again."""
    if not doubt:
        return [Population(scenario, studies)]
    found: list[Population] = []
    while missing := studies - sum(each.studies for each in found):
        found += doubt.draw(scenario, missing, rng)
    return found


def _with_values(holder: Any, changes: Mapping[str, Any]) -> Any:
    """With new values at dotted paths, all at once, since a scenario checks its fields together."""
    if "" in changes:
        # A spec may give a list of one as a number.
        return (changes[""],) if isinstance(holder, tuple) else changes[""]
    inner: dict[str, dict[str, Any]] = {}
    for path, value in changes.items():
        head, _, rest = path.partition(".")
        inner.setdefault(head, {})[rest] = value
    if attrs.has(type(holder)):
        names = {key: options(type(holder))[key].name for key in inner}
        return attrs.evolve(
            holder, **{key: _with_values(getattr(holder, names[key]), inner[key]) for key in inner}
        )
    if isinstance(holder, Sequence):
        return tuple(
            _with_values(each, inner[str(at)]) if str(at) in inner else each for at, each in enumerate(holder)
        )
    return {
        key: _with_values(each, inner[str(key)]) if str(key) in inner else each
        for key, each in holder.items()
    }
