"""Covariates for all three models: their design matrices, and where estimands are reported."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import (
    Array,
    Design,
    FitError,
    Formula,
    InputError,
    category_orders,
    listed,
    suggestion,
    unpack_covariates,
)
from dxeval_meta.studies import CELLS, refuse_repeats, refuse_thresholds_as_levels, rows_are_independent

At = Mapping[str, tuple[float | str, ...]]
"""The type of the option `at`: for each covariate, the values at which estimands are reported."""

_MOST_LEVELS = 50
_MOST_CODES = 8
_A_NAME = re.compile(r"[\w.]+( [\w.]+)*( [\w.]+| \([^()`]*\))")


@frozen(eq=False)
class Regression:
    """The model columns of one formula. The first is the intercept.

    Parameters
    ----------
    matrix
        Shaped (replicate, study, column), uncentred.
    rows
        Where estimands are reported, shaped (replicate, level, column). There is always one level at least.
    factors
        For each column, the factors that multiply to give it.
    """

    names: tuple[str, ...]
    matrix: Array
    rows: Array
    factors: tuple[tuple[str, ...], ...] = ((),)


@frozen(eq=False)
class Settings:
    """A model's regressions, and the levels at which it reports.

    Parameters
    ----------
    levels
        The label of each level. Empty if there is only one, which then gets no dimension.
    study_levels
        Each study's level, shaped (replicate, study), or -1 if it has none of its own.
    members
        Which studies stand behind each level, shaped (replicate, level, study).
    only_level
        The label of a lone level that `at` chose.
    categories
        The categorical covariates, each shaped (replicate, study).
    notes
        Sentences for `Fit.notes`.
    """

    regressions: Mapping[str, Regression]
    levels: tuple[str, ...]
    study_levels: Array
    members: Array
    only_level: str
    categories: Mapping[str, Array]
    notes: tuple[str, ...] = ()

    @property
    def dims(self) -> tuple[str, ...]:
        """For `Parameter.dims`."""
        return ("level",) if self.levels else ()

    @property
    def labels(self) -> dict[str, Sequence[Any] | Array]:
        """For `Fit.labels`."""
        return {"level": self.levels} if self.levels else {}

    @property
    def compare(self) -> str:
        """For `Fit.compare`."""
        return "level" if self.levels else ""

    @property
    def details(self) -> dict[str, Array]:
        """For `Fit.details`: what a `Series` reads."""
        return {"members": self.members[0], "only_level": np.array([self.only_level], dtype=object)}

    def squeeze(self, values: Array, axis: int = -1) -> Array:
        """Drop the axis of levels if there is only one, to match `dims`."""
        return values if self.levels else values.squeeze(axis)


def joined_formula(parts: Iterable[str | None]) -> str | None:
    """The sum of some formulas. A part that can only be a column's name, such as Age (y), is taken as one."""
    named = (f"`{part}`" if _A_NAME.fullmatch(part) else part for part in parts if part)
    return " + ".join(named) or None


def covariate_names(formulas: Mapping[str, str | None]) -> list[str]:
    """The columns that the formulas use, for `Estimator.covariate_names`."""
    return sorted({name for text in formulas.values() if text for name in Formula(text).columns})


def settings_of(data: xr.Dataset, formulas: Mapping[str, str | None], at: At) -> Settings:
    """Build a regression for each named formula. None stands for an intercept alone.

    Estimands are reported for every combination of the categories and of the values in `at`. With those
    fixed, each model column is averaged over the studies, so numeric terms are at their mean.
    """
    shape = data.variables["tp"].shape
    columns = _columns(data, covariate_names(formulas))
    terms = {name: Formula(text).terms(columns) for name, text in formulas.items() if text}
    categories = {name: levels for term in terms.values() for name, levels in term.categories.items()}
    orders = category_orders(data)
    fixed = {name: _in_order(levels, orders.get(name, [])) for name, levels in categories.items()}
    fixed |= _chosen(at, columns, categories, misfit(data))
    _refuse_codes(terms.values(), columns, fixed)
    if (count := prod(map(len, fixed.values()))) > _MOST_LEVELS:
        raise InputError(
            f"The covariates give {count} levels to report. Use `at` to choose up to {_MOST_LEVELS}."
        )
    levels = [dict(zip(fixed, values, strict=True)) for values in product(*fixed.values())]

    regressions = dict.fromkeys(
        formulas, Regression(("Intercept",), np.ones((*shape, 1)), np.ones((shape[0], len(levels), 1)))
    )
    for name, term in terms.items():
        if term.names[:1] != ("Intercept",):
            raise InputError(f"The formula {formulas[name]!r} must keep its intercept.")
        if collinear := term.collinear():
            raise misfit(data)(
                f"In {formulas[name]!r}, the data cannot tell {', '.join(collinear)} from the other terms."
            )
        rows = [
            term.at(columns | _filled(level, columns)).reshape(*shape, -1).mean(axis=1) for level in levels
        ]
        regressions[name] = Regression(
            term.names, term.matrix.reshape(*shape, -1), np.stack(rows, axis=1), term.factors
        )

    exact, alike = (_matches(levels, columns, names, shape) for names in (fixed, categories))
    only_level = _label(levels[0], named=True) if len(levels) == 1 else ""
    notes = []
    if averaged := sorted(columns.keys() - fixed.keys()):
        if "group" in data.attrs:
            raise InputError(
                f"With `by`, give `at` a value for {', '.join(averaged)}. At its own mean, each group would "
                "be compared with the others as if there were no adjustment."
            )
        notes.append(f"Each term that uses {', '.join(averaged)} is held at its mean over the studies.")
    if only_level:
        notes.append(f"Estimates are for {only_level}.")
    return Settings(
        regressions,
        tuple(_label(level, named=len(fixed) > 1) for level in levels) if len(levels) > 1 else (),
        np.where(exact.any(axis=1), exact.argmax(axis=1), -1),
        # Values of a numeric covariate divide the studies only if they leave none out.
        exact if exact.any(axis=1).all() else alike,
        only_level,
        {name: columns[name].reshape(shape) for name in categories},
        tuple(notes),
    )


def check_studies(data: xr.Dataset, design: Design, settings: Settings) -> None:
    """For `Estimator.check`: a study may appear once, or once for each level of a categorical covariate."""
    if not rows_are_independent(design):
        categories = {name: values[0] for name, values in settings.categories.items()}
        refuse_repeats(data, categories)
        refuse_thresholds_as_levels(data, categories)


def misfit(data: xr.Dataset) -> type[Exception]:
    """A model that one group of `by` cannot support may still suit the others."""
    return FitError if "group" in data.attrs else InputError


def _columns(data: xr.Dataset, names: Sequence[str]) -> dict[str, Array]:
    """Each covariate as one long column. Simulated data has its counts but no table, so they stand in."""
    attached = unpack_covariates(data) if names else {}
    known = {name: data.variables[name.lower()].values for name in names if name.lower() in CELLS} | attached
    for name in names:
        if name not in known:
            raise InputError(f"The data has no covariate {name!r}. {suggestion(name, known)}")
    return {name: known[name].ravel() for name in names}


def _in_order(levels: Sequence[Any], order: Sequence[str]) -> tuple[Any, ...]:
    return tuple(sorted(levels, key=order.index) if set(levels) <= set(order) else levels)


def _refuse_codes(terms: Iterable[Any], columns: Mapping[str, Array], settled: Iterable[str]) -> None:
    """A few small whole numbers, such as 1, 2 and 3, are as likely to be codes as to be amounts."""
    plain = {factor for term in terms for factors in term.factors for factor in factors}
    for name in sorted(plain & columns.keys() - set(settled)):
        values = np.unique(columns[name])
        if 3 <= len(values) <= _MOST_CODES and values[0] in (0, 1) and (np.diff(values) == 1).all():
            column = name if name.replace(".", "_").isidentifier() else f"`{name}`"
            raise InputError(
                f"{name} has only the values {listed(map(_text, values))}, which may be codes. For a level "
                f"each, write C({column}). For one slope, write I({column})."
            )


def _chosen(
    at: At, columns: Mapping[str, Array], categories: Mapping[str, Any], wrong: type[Exception]
) -> dict[str, tuple]:
    for name, values in at.items():
        if name not in columns:
            raise InputError(f"`at` names {name!r}, which no formula uses. {suggestion(name, columns)}")
        if not values:
            raise InputError(f"`at` gives no value for {name!r}.")
        for value in values:
            if name in categories and value not in list(categories[name]):
                known = map(_text, categories[name])
                raise wrong(f"`at`: no study has {name} = {_text(value)}. {suggestion(value, known)}")
            if name not in categories and isinstance(value, str):
                raise InputError(f"`at`: {name} is a number, and cannot be {value!r}.")
    return {name: tuple(dict.fromkeys(values)) for name, values in at.items()}


def _matches(
    levels: Sequence[Mapping[str, Any]], columns: Mapping[str, Array], names: Iterable[str], shape: tuple
) -> Array:
    """Whether each study has each level's values of the named covariates: (replicate, level, study)."""
    found = np.ones((shape[0], len(levels), shape[1]), dtype=bool)
    for (number, level), name in product(enumerate(levels), names):
        found[:, number] &= columns[name].reshape(shape) == level[name]
    return found


def _filled(level: Mapping[str, Any], columns: Mapping[str, Array]) -> dict[str, Array]:
    return {
        name: np.full(len(columns[name]), value, object if isinstance(value, str) else float)
        for name, value in level.items()
    }


def _text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"


def _label(level: Mapping[str, Any], named: bool) -> str:
    return ", ".join(
        f"{name} = {_text(value)}" if named or not isinstance(value, str) else value
        for name, value in level.items()
    )
