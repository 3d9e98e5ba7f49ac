"""Weighted rows. Patients who are alike in every column make one row, which loses nothing.

All the estimating equations are linear in the outcome, so a cell's count, mean and variance give the
patients' own fit and sandwich. Replicates and resamples share the rows and differ in those three numbers.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, field, frozen

from dxeval import Array
from dxeval.stats import Resampling, bootstrap_weights
from dxeval_trials.equations.censoring import Strata
from dxeval_trials.equations.regressors import Columns, Regressors, in_both_states

#: Numbers in one working array: few enough for the processor's cache, enough to hide NumPy's overhead.
PIECE = 2**16


@frozen(eq=False)
class WeightedRows:
    """`columns` and `observed` are shaped (rows,), and the others (batch, rows). A missing outcome is 0."""

    columns: Columns
    observed: Array
    count: Array
    outcome: Array
    variance: Array
    _kept: dict[Any, Any] = field(factory=dict)

    def __len__(self) -> int:
        return len(self.observed)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def matrix(self, terms: Regressors, **fixed: float) -> Array:
        """The model matrix, had the columns in `fixed` those values. Large ones are not kept."""
        fixed = {name: value for name, value in fixed.items() if name in terms.columns}
        key = (terms, *fixed.items())
        if key in self._kept:
            return self._kept[key]
        matrix = terms.at({**self.columns, **{name: np.full(len(self), v) for name, v in fixed.items()}})
        if len(self) <= PIECE:
            self._kept[key] = matrix
        return matrix

    def members(self, index: Array) -> WeightedRows:
        return evolve(
            self, count=self.count[index], outcome=self.outcome[index], variance=self.variance[index]
        )

    def pieces(self) -> Iterator[WeightedRows]:
        """The rows, few enough at a time that memory does not grow with the trial."""
        if len(self) <= PIECE // 2:
            yield self
            return
        for start in range(0, len(self), PIECE // 2):
            part = slice(start, start + PIECE // 2)
            columns = {name: values[part] for name, values in self.columns.items()}
            count, outcome, variance = (v[:, part] for v in (self.count, self.outcome, self.variance))
            yield WeightedRows(columns, self.observed[part], count, outcome, variance)

    def unseen_variance(self, cells: Columns, compared: Array) -> Array:
        """For a risk: in each of the `cells` whose outcomes are all alike, the variance that they hide.

        It is that of a cell with one more patient of each outcome (Agresti and Caffo 2000).
        """
        counts = self.count * self.observed * compared
        cell = _distinct(list(cells.values()))[0]
        size, events = (
            each @ (cell[:, None] == np.arange(cell.max() + 1)) for each in (counts, counts * self.outcome)
        )
        alike = np.minimum(np.abs(events), np.abs(size - events)) < 1e-9
        return (alike * (size + 1) / (size + 2) ** 2)[:, cell]

    def in_both_states(self) -> WeightedRows:
        """Every row as if healthy, then every row as if diseased."""
        if "both" not in self._kept:
            self._kept["both"] = in_both_states(self.columns), {}
        columns, kept = self._kept["both"]
        count, outcome, variance = (np.tile(v, 2) for v in (self.count, self.outcome, self.variance))
        return WeightedRows(columns, np.tile(self.observed, 2), count, outcome, variance, kept)


@frozen(eq=False)
class Tabulation:
    """A batch of trials as rows, with each patient's row and outcome, which resampling needs.

    Censored outcomes are pseudo-values, which each resample works out afresh from its trial's `strata`.
    The sandwich adds `unseen` to each row's variance.
    """

    rows: WeightedRows
    row_of: Array
    outcome: Array
    strata: Sequence[Strata] = ()
    unseen: Array | float = 0.0

    def _is_censored(self, member: int) -> bool:
        return bool(self.strata and self.strata[member].members)

    def resampled(
        self, member: int, resamples: int, method: Resampling, rng: np.random.Generator
    ) -> Iterator[WeightedRows]:
        """Bootstrap resamples of one trial, in batches."""
        rows = self.rows.members(np.array([member]))
        step = max(1, PIECE // len(rows))
        for start in range(0, resamples, step):
            size = min(step, resamples - start)
            if rows.variance.any() or self._is_censored(member):
                count, outcome = self._reweighted_patients(member, size, method, rng)
            else:
                count = bootstrap_weights(rows.count[0], size, method, rng)
                outcome = rows.outcome.repeat(size, axis=0)
            yield evolve(rows, count=count, outcome=outcome, variance=np.zeros_like(count))

    def _reweighted_patients(
        self, member: int, size: int, method: Resampling, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        order = np.argsort(self.row_of[member], kind="stable")
        outcome = self.outcome[member, order]
        occupied, starts = np.unique(self.row_of[member, order], return_index=True)
        count, total = np.zeros((2, size, len(self.rows)))
        step = max(1, PIECE // len(order))
        for start in range(0, size, step):
            weights = bootstrap_weights(len(order), min(step, size - start), method, rng)
            count[start : start + step, occupied] = np.add.reduceat(weights, starts, axis=1)
            if self._is_censored(member):
                values = self.strata[member].pseudo_values(weights[:, order.argsort()])
                outcome = np.where(np.isnan(self.strata[member].outcome), 0, values)[:, order]
            weights *= outcome
            total[start : start + step, occupied] = np.add.reduceat(weights, starts, axis=1)
        return count, mean_or_zero(total, count)


def mean_or_zero(total: Array, count: Array) -> Array:
    return np.divide(total, count, out=np.zeros_like(total), where=count != 0)


def tabulate(columns: Columns, outcome: Array, linear: bool = True) -> Tabulation:
    """Merge patients, shaped (batch, patients), into rows. Unless `linear`, only those of equal outcome."""
    observed = ~np.isnan(outcome)
    outcome = outcome if observed.all() else np.where(observed, outcome, 0.0)
    by_outcome = not linear or is_binary(outcome)
    keys = [*columns.values(), observed, *([outcome] if by_outcome else [])]
    row_of, first = _distinct([key.ravel() for key in keys])
    row_of = row_of.reshape(outcome.shape)
    place = (row_of + len(first) * np.arange(len(outcome))[:, None]).ravel()

    def summed(values: Array | None) -> Array:
        return np.bincount(place, values, len(outcome) * len(first)).reshape(len(outcome), -1).astype(float)

    count = summed(None)
    if by_outcome:
        mean, variance = np.tile(outcome.ravel()[first], (len(count), 1)), np.zeros_like(count)
    else:
        mean = mean_or_zero(summed(outcome.ravel()), count)
        variance = mean_or_zero(summed((outcome.ravel() - mean.ravel()[place]) ** 2), count)
    kept = {name: values.ravel()[first] for name, values in columns.items()}
    kept = {
        name: values.astype(float) if values.dtype.kind in "bi" else values for name, values in kept.items()
    }
    return Tabulation(
        WeightedRows(kept, observed.ravel()[first].astype(float), count, mean, variance), row_of, outcome
    )


def is_binary(outcome: Array) -> bool:
    return not ((outcome != 0) & (outcome != 1) & ~np.isnan(outcome)).any()


def _distinct(keys: list[Array]) -> tuple[Array, Array]:
    """Number the distinct combinations of `keys`, and find a patient with each."""
    size = len(keys[0])
    code, levels = np.zeros(size, np.int32), 1
    for key in keys:
        if ((key == 0) | (ones := key == 1)).all():
            code, levels = code * 2 + ones, levels * 2
        else:
            index, values = pd.factorize(key, use_na_sentinel=False)
            if len(values) > size // 2:
                return np.arange(size), np.arange(size)
            code, levels = code.astype(np.intp) * len(values) + index, levels * len(values)
        if levels > size:
            code, values = pd.factorize(code)
            levels = len(values)
    example = np.full(levels, -1)
    example[code] = np.arange(size)
    return (np.cumsum(example >= 0) - 1)[code], example[example >= 0]
