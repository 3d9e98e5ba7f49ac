"""What one estimator gave, and how its runs on several groups or scenarios are put together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from attrs import field, frozen

from dxeval.core.fit import Fit
from dxeval.core.interfaces import Estimand
from dxeval.inference import subgroups
from dxeval.inference.rows import Rows
from dxeval.inference.tabulation import only


@frozen(eq=False, kw_only=True)
class Run:
    """One estimator on one group of real data or on a whole simulation; or the truth of one scenario.

    Parameters
    ----------
    estimator
        The estimator's title, or "truth".
    key
        Which group, and which cell of `vary`, this is.
    fit
        A batch of one. Simulations keep each replicate's rows, but no fit.
    """

    estimator: str
    key: Mapping[str, Any] = field(factory=dict)
    fit: Fit | None = None
    data: xr.Dataset | None = None
    estimates: Mapping[str, Rows] = field(factory=dict)
    tests: Mapping[str, Rows] = field(factory=dict)
    performance: Mapping[str, Rows] = field(factory=dict)

    @property
    def names(self) -> dict[str, Any]:
        """What its rows have in the tables' columns."""
        return {"estimator": self.estimator, **self.key}

    @property
    def variant(self) -> dict[str, Any]:
        return {name: value for name, value in self.key.items() if name != "group"}

    @property
    def failure(self) -> str:
        return only(self.fit.failure) if self.fit else ""

    @property
    def has_values(self) -> bool:
        """Whether anything could be fitted."""
        if self.fit:
            return not self.failure
        values = [rows.values["estimate"] for rows in self.estimates.values()]
        values += [rows.values["p_value"] for rows in self.tests.values()]
        return not all(np.isnan(each).all() for each in values)

    @property
    def unconverged(self) -> str:
        return only(self.fit.unconverged) if self.fit else ""


def compare_groups(
    runs: Sequence[Run], estimands: Sequence[Estimand], level: float, versus: str | None = None
) -> list[Run]:
    """For each estimator that was fitted to several groups, the rows that compare them in each variant."""
    fits: dict[str, dict[Any, dict[str, Fit]]] = defaultdict(lambda: defaultdict(dict))
    for run in runs:
        if run.fit and "group" in run.key:
            fits[run.estimator][tuple(run.variant.items())][run.key["group"]] = run.fit
    compared = []
    for title, variants in fits.items():
        parts = []
        for variant, groups in variants.items():
            estimates, tests = subgroups.compare(groups, estimands, level, versus)
            parts.append(Run(estimator=title, key=dict(variant), estimates=estimates, tests=tests))
        compared.append(stacked_runs(parts))
    return compared


def stacked_runs(runs: Sequence[Run]) -> Run:
    """One estimator's cells as one run, with the varied values among the keys of its rows."""

    def stacked(part: str) -> dict[str, Rows]:
        titled = defaultdict(list)
        for run in runs:
            for title, rows in getattr(run, part).items():
                titled[title].append(rows.labelled(**run.key))
        return {title: Rows.stack(parts) for title, parts in titled.items()}

    return Run(
        estimator=runs[0].estimator,
        estimates=stacked("estimates"),
        tests=stacked("tests"),
        performance=stacked("performance"),
    )
