"""An answer over the values of an assumption that the data cannot check, and where its conclusion turns."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from scipy.special import ndtri

from dxeval.arrays import Array
from dxeval.core.interfaces import Context, Estimand, Estimator, fit_or_fail, needs_of
from dxeval.core.structuring import structure
from dxeval.core.targets import GOAL, NON_INFERIORITY
from dxeval.inference.analysis import Run
from dxeval.inference.tabulation import tests_of, value_rows
from dxeval.reporting.findings import Findings
from dxeval.reporting.frames import GUIDE
from dxeval.reporting.numbers import format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@frozen(eq=False)
class Sweep:
    """Refits at ascending `values`. Its tables have the value in the column `assumed`.

    Parameters
    ----------
    used
        The value that the analysis itself assumed, which is one of `values`.
    ratio
        Whether the values are ratios, and so spaced by their logarithms.
    """

    values: Array
    used: float
    ratio: bool
    level: float
    estimates: pd.DataFrame
    tests: pd.DataFrame

    @classmethod
    def of(
        cls,
        found: Findings,
        estimators: Mapping[float, Estimator],
        used: float,
        estimands: Sequence[Any],
        ratio: bool,
    ) -> Self:
        """With an estimator for each other value. The analysis's goals and margins are tested too."""
        analysis, shown = found.analysis, structure(list(estimands), tuple[Estimand, ...])
        claimed = [each for each in analysis.estimands if each.claims]
        fits = {used: found.fit}
        for value in estimators.keys() - {used}:
            # One seed for all, so that Monte Carlo error does not roughen the curve.
            rng, needs = np.random.default_rng(analysis.seed), needs_of([*shown, *claimed])
            context = Context(
                design=analysis.design, rng=rng, needs=needs, level=analysis.level, detailed=False
            )
            fits[value] = fit_or_fail(estimators[value], found.data, context)
        runs = [
            Run(
                estimator=found.title,
                key={"assumed": value},
                fit=evolve(fit, cautions=()),
                estimates=value_rows(fit, shown, analysis.level),
                tests=tests_of(fit, claimed, analysis.level, analysis.versus),
            )
            for value, fit in sorted(fits.items())
        ]
        tables = evolve(analysis, runs=runs, comparisons=(), general_cautions=())
        return cls(np.array(sorted(fits)), used, ratio, analysis.level, tables.estimates, tables.tests)

    def column(self, rows: pd.DataFrame, name: str) -> Array:
        """From one row for each value. NaN where a fit gave none."""
        return rows.set_index("assumed")[name].reindex(self.values).to_numpy(float)

    def evidence(self, tests: pd.DataFrame, size: float) -> Array:
        """Above 0 at each value where all these tests reject."""
        worst = tests.groupby("assumed", as_index=False)["p_value"].max(skipna=False)
        return ndtri(size) - ndtri(self.column(worst, "p_value").clip(1e-15, 1 - 1e-15))

    def on_claims(self, assumption: str) -> str:
        """Where the conclusion on the goals and margins turns, or "" if there are none."""
        if not len(self.tests) or not len(
            claims := self.tests[self.tests["hypothesis"].isin([GOAL, NON_INFERIORITY])]
        ):
            return ""
        where = [
            name for name in claims.columns[: claims.columns.get_loc("alternative") + 1] if name != "assumed"
        ]
        size = (1 - self.level) / 2
        each = np.array([self.evidence(rows, size) for _, rows in claims.groupby(where, dropna=False)])
        # The conclusion stands while every test keeps its own outcome.
        keeping = (each * np.where(each[:, self.values == self.used] > 0, 1, -1)).min(axis=0)
        return self.turning("The conclusion on what the study set out to show", keeping, assumption)

    def turning(self, conclusion: str, evidence: Array, assumption: str) -> str:
        """A sentence on where `evidence` changes its sign, as "… would change if `assumption` were …"."""
        known = ~np.isnan(evidence)
        values, evidence = self.values[known], evidence[known]
        if self.used not in values or len(values) < 2:
            return ""
        scale = np.log(values) if self.ratio else values
        at = np.flatnonzero((evidence[:-1] > 0) != (evidence[1:] > 0))
        turns = scale[at] + (scale[at + 1] - scale[at]) * evidence[at] / (evidence[at] - evidence[at + 1])
        turns = np.exp(turns) if self.ratio else turns
        sides = [f"below {format_number(each, 2)}" for each in turns[values[at] < self.used][-1:]]
        sides += [f"above {format_number(each, 2)}" for each in turns[values[at] >= self.used][:1]]
        if sides:
            return f"{conclusion} would change if {assumption} were {' or '.join(sides)}."
        least, most = (format_number(each, 2) for each in values[[0, -1]])
        return f"{conclusion} stays the same with {assumption} anywhere from {least} to {most}."

    def plot(self, axes: Axes, rows: pd.DataFrame, factor: float = 1, **style: Any) -> None:
        """One value of `estimates` with its interval as a band, and a point where the analysis stands."""
        estimate, lower, upper = (factor * self.column(rows, name) for name in ("estimate", "lower", "upper"))
        here = np.flatnonzero(self.values == self.used).tolist()
        (line,) = axes.plot(self.values, estimate, markevery=here, **{"marker": "o", **style})
        axes.fill_between(self.values, lower, upper, color=line.get_color(), alpha=0.15, linewidth=0)
        axes.axvline(self.used, **GUIDE)
        if self.ratio:
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
