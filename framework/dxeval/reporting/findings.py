"""One fit of an analysis, as a report reads it."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import pandas as pd
import xarray as xr
from attrs import Factory, evolve, frozen

from dxeval.arrays import Array
from dxeval.core.fit import Fit
from dxeval.inference.analysis import Analysis
from dxeval.inference.runs import Run
from dxeval.reporting.numbers import format_label


@frozen(eq=False)
class Findings:
    """What one estimator found in one group. Its tables have only its own rows, and nothing is refitted."""

    analysis: Analysis
    run: Run
    fit: Fit
    data: xr.Dataset
    _derived: dict[str, pd.DataFrame] = Factory(dict)

    @classmethod
    def of(cls, analysis: Analysis, kind: type = object) -> list[Self]:
        """Every fit of real data that did not fail, or those by estimators of one class."""
        return [
            cls(analysis, run, run.fit, run.data)
            for run in analysis.runs
            if run.fit and run.data is not None and not run.failure
            if run.estimator in analysis.estimators and isinstance(analysis.estimators[run.estimator], kind)
        ]

    @property
    def title(self) -> str:
        return self.run.estimator

    @property
    def called(self) -> str:
        """The estimator, as a reader knows it."""
        return format_label(self.title)

    @property
    def estimator(self) -> Any:
        return self.analysis.estimators[self.title]

    @property
    def group(self) -> str:
        return self.run.key.get("group", "")

    @property
    def confidence(self) -> str:
        """The level, as "95%"."""
        return f"{100 * self.analysis.level:g}%"

    def rows(self, estimand: Any, **labels: Any) -> pd.DataFrame:
        """An estimand's values, even if it was not asked for. A label picks along a dimension."""
        if repr(estimand) not in self._derived:
            self._derived[repr(estimand)] = self._alone.derive([estimand], compare=False)
        rows = self._derived[repr(estimand)]
        for dim in labels.keys() & set(rows):
            rows = rows[rows[dim] == labels[dim]]
        return rows

    def interval(self, estimand: Any, **labels: Any) -> Array:
        """The estimate, the lower and the upper limit of the first such row."""
        return self.rows(estimand, **labels)[["estimate", "lower", "upper"]].to_numpy(float)[0]

    def tests(self, hypothesis: str) -> pd.DataFrame:
        tests = self._alone.tests
        return tests[tests["hypothesis"] == hypothesis] if len(tests) else tests

    @cached_property
    def _alone(self) -> Analysis:
        return evolve(self.analysis, runs=[self.run], comparisons=())


def without_comparisons(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["contrast"] == ""] if "contrast" in rows else rows


def doubt(runs: Iterable[Run]) -> str:
    """To end the caption of what shows these fits."""
    return " A fit shown here has not converged." if any(run.unconverged for run in runs) else ""


def by_first_estimator[F: Findings](fits: Sequence[F]) -> list[F]:
    """One estimator's fit of each group, for a figure that has no room for several estimators."""
    return [each for each in fits if each.title == fits[0].title]
