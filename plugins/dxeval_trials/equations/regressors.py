"""The columns of a model, as a function of the data, so that they can be made for any rows or strategy."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, reduce

import numpy as np
import pandas as pd
from attrs import frozen

from dxeval import Array, Formula, InputError

Columns = Mapping[str, Array]

#: The designs' own columns, all binary.
ROLES = (
    "disease",
    "assigned_test",
    "received_test",
    "test_result",
    "result_test0",
    "result_test1",
    "assigned_treatment",
    "received_treatment",
)
INTERCEPT = "Intercept"
_MAX_CATEGORIES = 100


def absent(values: Array) -> Array:
    return np.isnan(values) if values.dtype.kind in "fib" else values == ""


def in_both_states(columns: Columns) -> dict[str, Array]:
    """Every row as if healthy, then every row as if diseased."""
    twice = {name: np.tile(values, 2) for name, values in columns.items()}
    return twice | {"disease": np.repeat([0.0, 1.0], _length(columns))}


def _length(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def _grid(names: frozenset[str]) -> dict[str, Array]:
    """Every combination of some binary columns."""
    cells = np.arange(2 ** len(names))
    return {"": cells} | {name: (cells >> bit & 1).astype(float) for bit, name in enumerate(sorted(names))}


@frozen(eq=False)
class Regressors:
    """Named model columns. `at` gives their matrix, shaped (terms, rows)."""

    names: tuple[str, ...]
    columns: frozenset[str]
    at: Callable[[Columns], Array]

    def __add__(self, other: Regressors) -> Regressors:
        if not other.names:
            return self
        return Regressors(
            self.names + other.names,
            self.columns | other.columns,
            lambda columns: np.concatenate([self.at(columns), other.at(columns)]),
        )

    def __mul__(self, other: Regressors) -> Regressors:
        """Both sets of terms and their products. `self` holds the intercept."""
        if not other.names:
            return self

        def at(columns: Columns) -> Array:
            first = self.at(columns)
            factors = np.concatenate([np.ones((1, first.shape[1])), other.at(columns)])
            return (factors[:, None] * first).reshape(-1, first.shape[1])

        products = tuple(b if a == INTERCEPT else f"{a}:{b}" for b in other.names for a in self.names)
        return Regressors(self.names + products, self.columns | other.columns, at)

    @cached_property
    def to_cells(self) -> Array | None:
        """For a saturated model of binary columns, the matrix that turns its terms into cell indicators."""
        if not self.columns <= set(ROLES) or len(self.names) != 2 ** len(self.columns):
            return None
        pattern = self.at(_grid(self.columns))
        return np.linalg.inv(pattern) if np.linalg.matrix_rank(pattern) == len(pattern) else None

    def units(self, columns: Columns) -> tuple[Array, Array]:
        """Each term's centre, which is 0 unless there is an intercept, and its scale. Shaped (terms, 1)."""
        matrix = self.at(columns)
        spread = matrix.std(axis=1, keepdims=True)
        varies = spread > 1e-12 * np.abs(matrix).max(axis=1, keepdims=True)
        centre = np.where(varies & (INTERCEPT in self.names), matrix.mean(axis=1, keepdims=True), 0)
        return centre, np.where(varies, spread, 1)

    def standardised(self, columns: Columns) -> Regressors:
        """The same model with numbers of a size that solvers handle well."""
        centre, scale = self.units(columns)
        return Regressors(self.names, self.columns, lambda other: (self.at(other) - centre) / scale)

    def without_intercept(self) -> Regressors:
        kept = [index for index, name in enumerate(self.names) if name != INTERCEPT]
        return Regressors(
            tuple(self.names[i] for i in kept), self.columns, lambda other: self.at(other)[kept]
        )


CONSTANT = Regressors((INTERCEPT,), frozenset(), lambda columns: np.ones((1, _length(columns))))


def column(name: str) -> Regressors:
    return Regressors((name,), frozenset([name]), lambda columns: columns[name][None].astype(float))


@cache
def factorial(*names: str) -> Regressors:
    """The saturated model of some binary columns."""
    return reduce(Regressors.__mul__, map(column, names), CONSTANT)


def covariate(name: str, values: Array) -> Regressors:
    """A numeric column as it is; text as an indicator for each category but the first."""
    if values.dtype.kind == "f":
        return column(name)
    levels = np.sort(pd.unique(values))
    if len(levels) == 1:
        raise InputError(f"The covariate {name!r} is the same for every patient. Leave it out.")
    if len(levels) > _MAX_CATEGORIES:
        raise InputError(
            f"The covariate {name!r} is text with {len(levels):,} categories; the limit is {_MAX_CATEGORIES}."
        )
    return Regressors(
        tuple(f"{name}[{level}]" for level in levels[1:]),
        frozenset([name]),
        lambda columns: (pd.Index(levels).get_indexer(columns[name]) == np.c_[1 : len(levels)]).astype(float),
    )


def from_formula(formula: Formula, columns: Columns) -> Regressors:
    """A formula's terms. Those of the design's own columns do not depend on the data."""
    learnt_from = _grid(formula.columns) if formula.columns <= set(ROLES) else columns
    size = _length(learnt_from)
    terms = formula.terms({name: learnt_from[name] for name in formula.columns}, size)
    return Regressors(terms.names, formula.columns, lambda other: terms.at(other, _length(other)).T)
