"""A fit's numbers for each replicate, and whether two sets of them agree."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from attrs import frozen

from dxeval.core.fit import Draws, Fit
from dxeval.core.interfaces import Estimand
from dxeval.inference.tabulation import hypothesis_rows, parameter_rows, value_rows
from dxeval.testing.cases import require

# The central 80% is 2.6 SDs wide, and its ends are steadier than an SD or the ends of the central 95%.
_LEVEL = 0.8
# Shares of that width: about five Monte Carlo errors of a difference of two fits, at 150 effective draws.
_MEDIAN_SHIFT = 0.3
_LIMIT_SHIFT = 0.5


def row_name(title: str, labels: Mapping[str, Any]) -> str:
    return title + "".join(f", {dim} {label}" for dim, label in sorted(labels.items()))


@frozen
class Answers:
    """One replicate's estimands, listed parameters and tests."""

    rows: Mapping[str, Mapping[str, float]]
    failure: str
    random_intervals: bool
    random_estimates: bool

    @classmethod
    def of(cls, fit: Fit, estimands: Sequence[Estimand], replicates: int) -> list[Self]:
        fit = fit.checked(replicates)
        found = parameter_rows(fit, _LEVEL) | value_rows(fit, estimands, _LEVEL)
        found |= {f"the test {name}": rows for name, rows in hypothesis_rows(fit).items()}
        named: list[dict[str, dict[str, float]]] = [{} for _ in range(replicates)]
        for title, rows in found.items():
            count = len(rows.values["note"])
            require(count == replicates, f"{title} has {count} replicates, and the data has {replicates}.")
            for row, identity in enumerate(rows.identities()):
                for replicate, own in enumerate(named):
                    own[row_name(title, dict(identity))] = {
                        column: values[replicate, row].item()
                        for column, values in rows.values.items()
                        if column != "note"
                    }
        random_intervals = isinstance(fit.spread, Draws)
        random_estimates = any(parameter.value is None for parameter in fit.parameters.values())
        failures = np.broadcast_to(fit.failure, replicates)
        return [cls(own, str(failures[i]), random_intervals, random_estimates) for i, own in enumerate(named)]

    def require_same(self, other: Self, when: str, exactly: bool = False) -> None:
        """The same numbers but for rounding, and for Monte Carlo error unless `exactly`."""
        require(
            bool(self.failure) == bool(other.failure),
            f"A replicate fails only {when}, or only otherwise: {self.failure or other.failure}",
        )
        # Curves may be evaluated on grids that depend on the data, so only rows that both have are compared.
        shared = [name for name in self.rows if name in other.rows]
        require(shared or self.failure, f"No estimate or test has the same labels {when}.")
        for name in shared:
            first, second = self.rows[name], other.rows[name]
            margins = dict.fromkeys(first, 0) if exactly else self._margins(first, second)
            for column, margin in margins.items():
                one, two = first[column], second[column]
                close = math.isclose(one, two, rel_tol=0 if exactly else 1e-6, abs_tol=margin)
                if not (close or (math.isnan(one) and math.isnan(two))):
                    raise AssertionError(f"{name}: the {column} is {one:.8g}, but {two:.8g} {when}.")

    def _margins(self, first: Mapping[str, float], second: Mapping[str, float]) -> dict[str, float]:
        """How far each column may move."""
        if "p_value" in first:
            if self.random_estimates:
                return {}
            return {"statistic": 1e-4} if self.random_intervals else {"statistic": 1e-4, "p_value": 1e-4}
        width = max(row["upper"] - row["lower"] for row in (first, second))
        if not np.isfinite(width):
            if self.random_estimates:
                return {}
            width = 0
        # An iterative fit stops within a small part of a standard error of its solution.
        rounding = 1e-3 * width + 1e-8
        estimate = _MEDIAN_SHIFT * width + 1e-8 if self.random_estimates else rounding
        if self.random_intervals:
            limit = _LIMIT_SHIFT * width + 1e-8
            return {"estimate": estimate, "lower": limit, "upper": limit}
        return {"estimate": estimate, "se": rounding}
