"""The checks of an estimator, and through it of estimands."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from attrs import field, frozen

import dxeval
from dxeval.core.interfaces import Context, Estimand, Estimator, fit_or_fail, needs_of
from dxeval.testing.answers import Answers
from dxeval.testing.cases import Case, require, shuffle, survives_store

_BATCH = 3


class Baseline(NamedTuple):
    """A small batch, and the answers that other fits of it must agree with."""

    data: xr.Dataset
    answers: list[Answers]
    left_unchanged: bool


@frozen(eq=False, kw_only=True)
class EstimatorCase(Case):
    estimator: Estimator
    estimands: Sequence[Estimand]
    large: Mapping[str, Any] = field(factory=dict)
    replicates: int = 20
    tolerance: float = 0.1
    se_ratio: tuple[float, float] = (0.8, 4)
    #: Shared by the checks, which hypothesis gives the same scenarios and seeds.
    _baselines: dict[tuple[str, int], Baseline] = field(factory=dict)

    def baseline(self, seed: int) -> Baseline:
        if (key := (repr(self.scenario), seed)) not in self._baselines:
            data = self.simulate(_BATCH, seed)
            given = data.copy(deep=True)
            self._baselines[key] = Baseline(data, self.answers(given, seed), given.identical(data))
        return self._baselines[key]

    def answers(self, data: xr.Dataset, seed: int) -> list[Answers]:
        context = Context(
            design=self.design,
            rng=np.random.default_rng(seed),
            needs=needs_of(self.estimands),
            detailed=False,
        )
        return Answers.of(fit_or_fail(self.estimator, data, context), self.estimands, data.sizes["replicate"])

    def estimate(self, rows: Any, seed: int) -> Any:
        return dxeval.estimate(data=rows, seed=seed, **self._request)

    def real_answers(self, rows: Any, seed: int) -> Answers:
        run = self.estimate(rows, seed).analyses[0].runs[0]
        require(not run.failure, f"The data could not be fitted: {run.failure}")
        return Answers.of(run.fit, self.estimands, 1)[0]

    def fit_large_samples(self, replicates: int) -> Any:
        scenario = self.with_changes(self.large).scenario
        return dxeval.simulate(scenario=scenario, replicates=replicates, seed=1, **self._request)

    @cached_property
    def simulation(self) -> Any:
        return self.fit_large_samples(self.replicates)

    @property
    def _request(self) -> dict[str, Any]:
        return {"design": self.design, "estimators": [self.estimator], "estimands": self.estimands}


def batch(case: EstimatorCase, seed: int) -> None:
    data, together, _ = case.baseline(seed)
    for replicate, answers in enumerate(together):
        (alone,) = case.answers(data.isel(replicate=[replicate]), seed)
        answers.require_same(alone, "when it is fitted alone")


def seeds(case: EstimatorCase, seed: int) -> None:
    if case.scenario is None:
        runs = [[case.real_answers(case.data, seed)] for _ in range(2)]
    else:
        runs = [case.baseline(seed).answers, case.answers(case.simulate(_BATCH, seed), seed)]
    for first, second in zip(*runs, strict=True):
        first.require_same(second, "when the fit is repeated with the same seed", exactly=True)


def row_order(case: EstimatorCase, seed: int) -> None:
    when, dim = "when the rows are shuffled", case.design.row_dim
    if case.data is not None:
        case.real_answers(case.data, seed).require_same(case.real_answers(case.shuffled(seed), seed), when)
    if case.scenario is not None and dim in case.simulate(1, seed).dims:
        data, expected, _ = case.baseline(seed)
        shuffled = data.isel({dim: shuffle(data.sizes[dim], seed)})
        for first, second in zip(expected, case.answers(shuffled, seed), strict=True):
            first.require_same(second, when)


def _spoilt(data: xr.Dataset, replicate: int, dim: str) -> Iterator[tuple[str, xr.Dataset]]:
    """Copies in which one replicate is as empty or as uniform as a small sample can be."""
    zeros, uniform = data.copy(deep=True), data.copy(deep=True)
    for name, values in data.data_vars.items():
        if "replicate" in values.dims and values.dtype.kind in "biuf":
            zeros[name].values[replicate] = 0
            if dim in values.dims:
                uniform[name].values[replicate] = values.isel({dim: [0]}).values[replicate]
    yield "is all zeros", zeros
    if dim in data.dims:
        yield "has one row repeated", uniform


def isolation(case: EstimatorCase, seed: int) -> None:
    (data, expected, left_unchanged), victim = case.baseline(seed), seed % _BATCH
    require(left_unchanged, "The fit changed its data, which other estimators share.")
    for how, spoilt in _spoilt(data, victim, case.design.row_dim):
        try:
            found = case.answers(spoilt, seed)
        except Exception as error:
            message = f"A replicate that {how} stops the batch with {error!r}. Give it a `failure` instead."
            raise AssertionError(message) from error
        for replicate in set(range(_BATCH)) - {victim}:
            expected[replicate].require_same(found[replicate], f"when another replicate {how}")


def store(case: EstimatorCase) -> None:
    if case.scenario is not None:
        survives_store(case.simulation)
    if case.data is not None:
        survives_store(case.estimate(case.data, 1))
