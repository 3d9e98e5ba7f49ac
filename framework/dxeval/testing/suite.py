"""The three entry points. Each runs every check that its arguments allow, and reports all that fail."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from hypothesis.strategies import SearchStrategy

from dxeval.core.interfaces import Component, Design, Estimand, Estimator
from dxeval.core.structuring import structure
from dxeval.errors import InputError, Problems, suggestion
from dxeval.testing import designs, estimators
from dxeval.testing.cases import Case
from dxeval.testing.measured import Means, Measured
from dxeval.testing.truth import truth
from dxeval.verbs.common import choose_estimands, supplied_by
from dxeval.verbs.scenarios import changed

CHECKS = ("batch", "seeds", "row_order", "isolation", "store", "truth")


class ConformanceError(AssertionError):
    """A component failed. `failures` holds the error of each check that it failed."""

    def __init__(self, title: str, failures: Mapping[str, Exception]) -> None:
        super().__init__(title, failures)
        self.title, self.failures = title, failures

    def __str__(self) -> str:
        lines = [f"{self.title} does not conform."]
        for name, error in self.failures.items():
            what = str(error) if isinstance(error, AssertionError) else repr(error)
            lines.append(" ".join([f"{name}: {what}", *getattr(error, "__notes__", ())]))
        return "\n".join(lines)


def _run(
    component: Component, checks: Mapping[str, Callable[[], None]], only: Collection[str] | None
) -> tuple[str, ...]:
    possible = [name for name in CHECKS if name in checks]
    if isinstance(only, str):
        only = [only]
    chosen = tuple(possible if only is None else only)
    for name in chosen:
        if name not in possible:
            raise InputError(f"These arguments allow no check {name!r}. {suggestion(name, possible)}")
    failures = {}
    for name in chosen:
        try:
            checks[name]()
        except Exception as error:
            failures[name] = error
    if failures:
        raise ConformanceError(component.title, failures) from next(iter(failures.values()))
    return chosen


def _sources(design: Any, scenario: Any, data: Any) -> dict[str, Any]:
    if scenario is None and data is None:
        raise InputError("Give a scenario, some data, or both.")
    design = structure(design, Design)
    return {
        "design": design,
        "scenario": None if scenario is None else changed(design, scenario, {}),
        "data": None if data is None else pd.DataFrame(data),
    }


def check_design(
    design: Any,
    scenario: Any = None,
    *,
    data: Any = None,
    vary: Mapping[str, SearchStrategy[Any]] | None = None,
    examples: int = 3,
    only: Collection[str] | None = None,
) -> tuple[str, ...]:
    """Check a design, and return the names of the checks that ran. The arguments are `check_estimator`'s.

    A scenario allows `batch`, `seeds` and `store`, and data allows `row_order`. That the design's truth
    matches its simulated data is shown by `check_estimator`.
    """
    case = Case(**_sources(design, scenario, data), vary=vary or {}, examples=examples)
    checks: dict[str, Callable[[], None]] = {}
    if scenario is not None:
        checks["batch"] = partial(case.for_examples, designs.batch)
        checks["seeds"] = partial(case.for_examples, designs.seeds)
        checks["store"] = partial(designs.store, case)
    if data is not None:
        checks["row_order"] = partial(case.for_examples, designs.row_order)
    return _run(case.design, checks, only)


def check_estimator(
    estimator: Any,
    design: Any,
    scenario: Any = None,
    *,
    large: Mapping[str, Any] | None = None,
    data: Any = None,
    estimands: Sequence[Any] | None = None,
    vary: Mapping[str, SearchStrategy[Any]] | None = None,
    examples: int = 3,
    replicates: int = 20,
    tolerance: float = 0.1,
    se_ratio: tuple[float, float] = (0.8, 4),
    only: Collection[str] | None = None,
) -> tuple[str, ...]:
    """Check an estimator, and return the names of the checks that ran. Raises ConformanceError.

    Parameters
    ----------
    estimator, design, scenario, estimands
        As `simulate` takes them. The scenario should be small, and meet the estimator's assumptions.
    large
        Changes to the scenario that give large samples, such as `{"n": 100_000}`, for `truth`.
    data
        A DataFrame or list of rows, with which `row_order` and `store` also follow the path of real data.
        With data but no scenario, only these and `seeds` run.
    vary
        For fields of the scenario, hypothesis strategies that draw other values.
    examples
        How many seeds and scenarios hypothesis tries for each check.
    replicates
        How many large samples are fitted. Up to 12 times as many more settle a doubt about standard errors.
    tolerance
        The greatest root mean squared error in large samples, relative to a truth that is beyond ±1.
    se_ratio
        The least and the most that a standard error may be, as a multiple of the SD of the estimates.
    only
        Names of the checks to run.
    """
    sources, problems = _sources(design, scenario, data), Problems()
    estimator = structure(estimator, Estimator)
    supplied = supplied_by([estimator], sources["design"], problems)
    asked = None if estimands is None else structure(estimands, tuple[Estimand, ...])
    chosen = choose_estimands(asked, sources["design"], supplied, problems)
    problems.raise_any()
    case = estimators.EstimatorCase(
        **sources,
        estimator=estimator,
        estimands=chosen,
        large=large or {},
        vary=vary or {},
        examples=examples,
        replicates=replicates,
        tolerance=tolerance,
        se_ratio=se_ratio,
    )
    return _run(estimator, _fitting_checks(case), only)


def check_estimand(
    estimand: Any,
    at: Mapping[str, float] | None = None,
    *,
    examples: int = 3,
    only: Collection[str] | None = None,
) -> tuple[str, ...]:
    """Check an estimand on fits that supply its parameters, and return the names of the checks that ran.

    `at` gives the parameters' true values. Any that it leaves out is between 0.6 and 0.8.
    """
    estimand = structure(estimand, Estimand)
    names = estimand.needs()
    true = dict(zip(names, np.linspace(0.8, 0.6, len(names)).tolist(), strict=True)) | dict(at or {})
    case = estimators.EstimatorCase(
        **_sources(Measured(parameters=names), {"true": true}, None),
        estimator=Means(),
        estimands=[estimand],
        large={"n": 200},
        examples=examples,
    )
    return _run(estimand, _fitting_checks(case), only)


def _fitting_checks(case: estimators.EstimatorCase) -> dict[str, Callable[[], None]]:
    checks: dict[str, Callable[[], None]] = {
        "seeds": partial(case.for_examples, estimators.seeds),
        "store": partial(estimators.store, case),
    }
    if case.data is not None or case.design.row_dim in case.simulate(1, 0).dims:
        checks["row_order"] = partial(case.for_examples, estimators.row_order)
    if case.scenario is not None:
        checks["batch"] = partial(case.for_examples, estimators.batch)
        checks["isolation"] = partial(case.for_examples, estimators.isolation)
        checks["truth"] = partial(truth, case)
    return checks
