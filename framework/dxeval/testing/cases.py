"""What a check is given, and how hypothesis drives one."""

from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from attrs import evolve, field, frozen
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import dxeval
from dxeval.core.interfaces import Design
from dxeval.core.registry import registry
from dxeval.verbs.scenarios import changed


def require(holds: object, message: str) -> None:
    if not holds:
        raise AssertionError(message)


@frozen(eq=False, kw_only=True)
class Case:
    """A design with a scenario, real data or both."""

    design: Design
    scenario: Any = None
    data: pd.DataFrame | None = None
    vary: Mapping[str, st.SearchStrategy[Any]] = field(factory=dict)
    examples: int = 3

    def simulate(self, replicates: int, seed: int) -> xr.Dataset:
        return self.design.simulate(self.scenario, replicates, np.random.default_rng(seed))

    def shuffled(self, seed: int) -> pd.DataFrame:
        assert self.data is not None
        return self.data.iloc[shuffle(len(self.data), seed)].reset_index(drop=True)

    def for_examples(self, check: Callable[[Any, int], None]) -> None:
        """Run `check(case, seed)` on seeds and scenarios that hypothesis draws."""
        errors: list[Exception] = []

        # Errors are kept from hypothesis, which would replay them and call an unseeded component flaky.
        @settings(
            max_examples=self.examples,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(st.integers(0, 2**32), st.fixed_dictionaries(dict(self.vary)))
        def run(seed: int, changes: dict[str, Any]) -> None:
            if errors:
                return
            try:
                check(self.with_changes(changes), seed)
            except Exception as error:
                error.add_note(f"With seed {seed}" + (f" and {changes}." if changes else "."))
                errors.append(error)

        run()
        if errors:
            raise errors[0]

    def with_changes(self, changes: Mapping[str, Any]) -> Any:
        return evolve(self, scenario=changed(self.design, self.scenario, changes)) if changes else self


def shuffle(count: int, seed: int) -> Any:
    """An order in which the first row is no longer first."""
    order = np.random.default_rng(seed).permutation(count)
    return np.roll(order, 1) if order[0] == 0 else order


def survives_store(result: Any) -> None:
    """A loaded result has the same tables, data and fits."""
    with TemporaryDirectory() as folder:
        result.save(Path(folder) / "results.nc")
        loaded = dxeval.load(Path(folder) / "results.nc")
    before, after = result.analyses[0], loaded.analyses[0]
    for rule in (run.fit.intervals for run in before.runs if run.fit and run.fit.intervals):
        registry().find(dxeval.IntervalRule, rule.name)  # A store knows a rule by its name alone.
    for table in ("estimates", "parameters", "tests", "performance"):
        pd.testing.assert_frame_equal(
            getattr(before, table), getattr(after, table), obj=f"The stored {table}"
        )
    for data, stored in zip(before.data, after.data, strict=True):
        xr.testing.assert_equal(data, stored)
    for run, again in zip(before.runs, after.runs, strict=True):
        if run.fit and again.fit:
            np.testing.assert_equal(
                dict(again.fit.details), dict(run.fit.details), "The stored details differ."
            )
    if before.verb == "estimate":
        derived = (analysis.derive(before.estimands) for analysis in (before, after))
        pd.testing.assert_frame_equal(*derived, obj="Estimands from the stored fit")
