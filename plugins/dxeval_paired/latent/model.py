"""The latent class model of several binary tests (Hui and Walter 1980; Dendukuri and Joseph 2001).

A pattern of results has probability π P(pattern | diseased) + (1 − π) P(pattern | healthy). Within a class
it is a product, with a factor for each lone test and for each dependent pair.

Parameters are held as `values`, shaped (parameter, point): each population's prevalence π, each test's
sensitivity, then its specificity, then each pair's dependence ω in the diseased and in the healthy.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from attrs import frozen

from dxeval import Array, InputError, Parameter, suggestion
from dxeval.stats import dependent_cells
from dxeval_paired.counts import patterns

RATES = ("prevalence", "sensitivity", "specificity")
DEPENDENCES = ("dependence_diseased", "dependence_healthy")


@frozen
class LatentModel:
    """The names of the tests and the populations, and the positions of the tests in each dependent pair."""

    tests: tuple[str, ...]
    populations: tuple[str, ...]
    pairs: tuple[tuple[int, int], ...] = ()

    @classmethod
    def of(cls, tests: Sequence[str], populations: Sequence[str], dependent: Sequence[Sequence[str]]) -> Self:
        named = [test for pair in dependent for test in pair]
        for test in named:
            if test not in tests:
                raise InputError(f"`dependent` names {test!r}, which is no test. {suggestion(test, tests)}")
            if named.count(test) > 1:
                raise InputError(f"`dependent` names {test!r} twice. A test may be in only one pair.")
        pairs = tuple((tests.index(first), tests.index(second)) for first, second in dependent)
        return cls(tuple(tests), tuple(populations), pairs)

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        pairs = [f"{self.tests[first]} and {self.tests[second]}" for first, second in self.pairs]
        populations = list(self.populations) if len(self.populations) > 1 else []
        found = {"population": populations, "test": list(self.tests), "dependent_pair": pairs}
        return {dim: labels for dim, labels in found.items() if labels}

    @cached_property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """Of each parameter, in the order of `values`."""
        return {
            "prevalence": ("population",) if "population" in self.labels else (),
            "sensitivity": ("test",),
            "specificity": ("test",),
        } | dict.fromkeys(DEPENDENCES if self.pairs else (), ("dependent_pair",))

    @cached_property
    def rows(self) -> list[tuple[str, str]]:
        """The parameter and the label of each row of `values`."""
        return [
            (name, label)
            for name, dims in self.dims.items()
            for label in (self.labels[dims[0]] if dims else [""])
        ]

    def named(self, values: Array) -> dict[str, Array]:
        """Each parameter, shaped (point, *dims)."""
        names = np.array([name for name, _ in self.rows])
        return {name: values[names == name].T if dims else values[0] for name, dims in self.dims.items()}

    def parameter(self, name: str, value: Array | None = None) -> Parameter:
        return Parameter(value, self.dims[name], "logit")

    def split(self, values: Array) -> tuple[Array, Array, Array]:
        """π (population, point); the chance of being right (class, test, point); ω (class, pair, point)."""
        start, points = len(self.populations), values.shape[1]
        end = start + 2 * len(self.tests)
        return values[:start], values[start:end].reshape(2, -1, points), values[end:].reshape(2, -1, points)

    def mirrored(self, logits: Array) -> Array:
        """With the classes' names exchanged, which leaves every pattern's probability as it was."""
        prevalence, right, dependence = self.split(logits)
        return np.concatenate([-prevalence, *-right[::-1], *dependence[::-1]])

    def is_upright(self, values: Array) -> Array:
        """Whether Σ (sensitivity + specificity − 1) > 0, which says which class is the diseased."""
        return self.split(values)[1].sum(axis=(0, 1)) > len(self.tests)

    @cached_property
    def positions(self) -> tuple[Array, Array, Array]:
        """Of the lone tests, and of the first and the second test of each pair."""
        first, second = np.array(self.pairs, dtype=int).reshape(-1, 2).T
        return np.setdiff1d(range(len(self.tests)), self.pairs), first, second

    def factors(self, right: Array, dependence: Array) -> Array:
        """(class, factor, point): each lone test is right; is wrong; and then the pairs' four cells."""
        if not self.pairs:
            return np.concatenate([right, 1 - right], axis=1)
        lone, first, second = (right[:, each] for each in self.positions)
        return np.concatenate([lone, 1 - lone, *dependent_cells(first, second, dependence)], axis=1)

    def by_factor(self, amounts: Array) -> tuple[Array, Array]:
        """An array shaped as `factors`, as (right or wrong, class, lone test, point) and (cell, class, …)."""
        lone, points = len(self.positions[0]), amounts.shape[-1]
        return (
            amounts[:, : 2 * lone].reshape(2, 2, lone, points).swapaxes(0, 1),
            amounts[:, 2 * lone :].reshape(2, 4, len(self.pairs), points).swapaxes(0, 1),
        )

    @cached_property
    def membership(self) -> Array:
        """1 where a pattern's probability has a factor, shaped (class, pattern, factor)."""
        results = patterns(len(self.tests)).T
        certain = self.factors(np.stack([results, 1 - results]), np.zeros((2, len(self.pairs), 1)))
        return np.ascontiguousarray(certain.swapaxes(1, 2))

    def chances(self, values: Array) -> Array:
        """Of each pattern, shaped (population, pattern, point)."""
        prevalence, right, dependence = self.split(values)
        diseased, healthy = np.exp(self.membership @ np.log(self.factors(right, dependence).clip(1e-300)))
        return prevalence[:, None] * diseased + (1 - prevalence[:, None]) * healthy
