"""From a table to each group's data: `where`, the design's selection, `by` and the estimators' checks."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from attrs import Factory, define, evolve, frozen

from dxeval.arrays import Array
from dxeval.core.cautions import Caution
from dxeval.core.covariates import pack_covariates
from dxeval.core.interfaces import Design, Estimator
from dxeval.errors import FitError, InputError, Problem, Problems
from dxeval.formulas.expressions import Expression
from dxeval.tables import Table
from dxeval.tables.redcap import longitudinal_shape
from dxeval.text import listed

MOST_GROUPS = 50
Where = str | Mapping[str, tuple[str | float | bool, ...]] | None


@frozen
class Scope:
    """Which rows a design reads, and in which groups. A variant's own `where` follows the analysis's."""

    design: Design
    where: Where
    varied_where: Where
    by: str | Sequence[str] | None


@define(eq=False)
class Group:
    """One group of `by`, or the whole table under the name "".

    Parameters
    ----------
    data
        What the design read, or None if nothing can be fitted to these rows.
    obstacles
        By an estimator's title, why it cannot fit this group.
    """

    name: str
    table: Table
    data: xr.Dataset | None = None
    notes: Sequence[str] = ()
    cautions: Sequence[Caution] = ()
    obstacles: dict[str, str] = Factory(dict)


def read_groups(
    table: Table, scope: Scope, estimators: Sequence[Estimator], problems: Problems, must_fit: bool
) -> tuple[Table, list[Group]]:
    """The rows in use, and their groups. What is wrong is added to `problems`.

    With `must_fit`, it is a problem if no estimator can fit any group.
    """
    found = Problems()
    used, groups, hopeless = _read_groups(table, scope, estimators, found)
    if must_fit and not found and all(g.data is None or len(g.obstacles) == len(estimators) for g in groups):
        found += hopeless
    if any(problem.column for problem in found):
        # Reading stops at the first bad cell. A second pass steps over each, to name them all at once.
        gathering = table.gathering()
        with suppress(Exception):
            _read_groups(gathering, scope, estimators, Problems())
        spoilt = {problem.column for problem in gathering.faults()}
        found[:] = [*gathering.faults(), *(problem for problem in found if problem.column not in spoilt)]
    if found and not scope.where and (shape := longitudinal_shape(table)):
        found.insert(0, Problem(shape, table.source))
    problems += found
    return used, groups


def _read_groups(
    table: Table, scope: Scope, estimators: Sequence[Estimator], problems: Problems
) -> tuple[Table, list[Group], Problems]:
    design, groups = scope.design, list[Group]()
    with problems.at("where"):
        table = rows_where(table, scope.where)
    with problems.at("vary", "where"):
        table = rows_where(table, scope.varied_where)
    if not problems:
        with problems.at("data"):
            table = design.select(table)
            if not len(table):
                raise InputError(f"No row is left to analyse. {table.account()}")
            with problems.at("by"):
                parts = _split(table, scope.by) if scope.by else {"": table}
                groups = [Group(name, part) for name, part in parts.items()]
    covariates = []
    for position, estimator in enumerate(estimators if groups else ()):
        with problems.at("estimators", position):
            for name in sorted(estimator.covariate_names(design)):
                table.values(name, categories=True)
                covariates.append(name)
    hopeless, checked = Problems(), () if problems else estimators
    for group in groups:
        wrong, beyond = _read(group, design, checked, covariates)
        problems += _in_group(wrong, group)
        hopeless += _in_group(beyond, group)
    return table, groups, hopeless


def _read(
    group: Group, design: Design, estimators: Sequence[Estimator], covariates: Sequence[str]
) -> tuple[Problems, Problems]:
    """Fill in the group. Gives what is wrong, and what is right but cannot be fitted."""
    wrong, beyond = Problems(), Problems()
    with wrong.at("data"):
        try:
            group.data = design.read(group.table)
        except FitError as error:
            group.obstacles = {estimator.title: str(error) for estimator in estimators}
            beyond.append(Problem(str(error), path=("data",)))
    if group.data is None:
        return wrong, beyond
    said = [*group.data.attrs.pop("notes", ()), *group.data.attrs.pop("cautions", ())]
    group.notes = [each for each in said if isinstance(each, str)]
    group.cautions = [each for each in said if isinstance(each, Caution)]
    group.data.attrs |= {"group": group.name} if group.name else {}
    if covariates and group.data.sizes.get(design.row_dim, len(group.table)) != len(group.table):
        wrong.append(
            Problem("Covariates need a row for each patient, with no column of counts.", path=("data",))
        )
        return wrong, beyond
    if covariates:
        columns = {name: group.table.values(name, categories=True)[None] for name in covariates}
        orders = {name: group.table.order(name) for name in covariates}
        group.data = group.data.assign(pack_covariates(columns, design.row_dim, orders))
    for position, estimator in enumerate(estimators):
        with wrong.at("estimators", position):
            try:
                estimator.check(group.data, design)
            except FitError as error:
                group.obstacles[estimator.title] = str(error)
                beyond.append(Problem(str(error), path=("estimators", position)))
    return wrong, beyond


def _in_group(problems: Sequence[Problem], group: Group) -> list[Problem]:
    """A problem that names its rows needs no group."""
    return [
        evolve(problem, message=f"In the group {group.name!r}: {problem.message}")
        if group.name and problem.line is None
        else problem
        for problem in problems
    ]


def _holds(table: Table, condition: str) -> Array:
    """Whether each row meets the condition."""
    found = np.broadcast_to(table.evaluate(Expression(condition)), len(table))
    if found.dtype.kind not in "fb" or not np.isin(found[~np.isnan(found)], (0, 1)).all():
        raise InputError(f"{condition!r} is not a condition. Write one such as 'age >= 65'.")
    return found


def rows_where(table: Table, where: Where) -> Table:
    if isinstance(where, str):
        holds = _holds(table, where)
        known = ~np.isnan(holds)
        table = table.keep(known, f"a value in {where} is missing")
        return table.keep(holds[known] == 1, f"the condition {where} does not hold")
    wanted = {name: table.matches(name, values) for name, values in (where or {}).items()}
    if not wanted:
        return table
    kept = np.all(list(wanted.values()), axis=0)
    blank = ~kept & np.any([table.blank(name) for name in wanted], axis=0)
    table = table.keep(~blank, f"{' or '.join(wanted)} is missing")
    return table.keep(kept[~blank], f"another {' or '.join(wanted)}")


def _split(table: Table, by: str | Sequence[str]) -> dict[str, Table]:
    """The groups that have rows, in the order of the first factor and then of the next."""
    by = [by] if isinstance(by, str) else by
    factors = [_factor(table, each, named=len(by) > 1) for each in by]
    codes = np.ravel_multi_index([codes for codes, _ in factors], [len(order) for _, order in factors])
    present, first_rows = np.unique(codes, return_index=True)
    if not 2 <= len(present) <= MOST_GROUPS:
        raise InputError(
            f"`by` must give from 2 to {MOST_GROUPS} groups, and {listed(list(map(repr, by)))} "
            f"gives {len(present):,}."
        )
    return {
        ", ".join(order[own[row]] for own, order in factors): table.subset(codes == code)
        for code, row in zip(present, first_rows, strict=True)
    }


def _factor(table: Table, by: str, named: bool) -> tuple[Array, list[str]]:
    """Each row's place among the labels, and the labels. Beside another factor, they name their column."""
    if table.has(by) or not any(sign in by for sign in "<>=("):
        labels = table.categories(by)
        table.refuse(labels == "", by, "The group is missing. Fill it in, or leave the row out with `where`.")
        order = list(dict.fromkeys([*table.order(by), *pd.unique(labels)]))
        return pd.Index(order).get_indexer(pd.Index(labels)), [
            f"{by} {each}" if named else each for each in order
        ]
    holds = _holds(table, by)
    if np.isnan(holds).any():
        raise InputError(f"A value in {by!r} is missing in row {table.lines[np.isnan(holds)][0]}.")
    return (holds != 1).astype(int), [by, f"not ({by})"]


def notes_of(groups: Sequence[Group]) -> list[str]:
    """A note that not every group has says whose it is."""
    notes = (
        note if all(note in other.notes for other in groups) else f"{group.name}: {note}"
        for group in groups
        for note in group.notes
    )
    return list(dict.fromkeys(notes))


def attributed(sources: Sequence[tuple[str, Mapping[str, Any], Sequence[Caution]]]) -> list[Caution]:
    """Each caution once. One that not every source has gets its source's words in front, and its key."""
    cautions: list[Caution] = []
    for words, key, own in sources:
        for each in own:
            if not all(each in others for *_, others in sources):
                rows = {**{name: [label] for name, label in key.items()}, **each.rows}
                each = evolve(each, text=f"{words}: {each.text}", rows=rows)
            if each not in cautions:
                cautions.append(each)
    return cautions


def cautions_of(groups: Sequence[Group], design: Design, versus: str | None) -> list[Caution]:
    """The design's, and one for each pair of groups that share units."""
    cautions = attributed([(group.name, {"group": group.name}, group.cautions) for group in groups])
    units = {
        each.name: set(design.units(each.data)) for each in groups if each.name and each.data is not None
    }
    for first, second in combinations(units, 2):
        if shared := sorted(units[first] & units[second]):
            text = (
                f"The groups {first} and {second} share {listed(shared, 3)}. "
                "Their comparison assumes independent groups, so it ignores that pairing."
            )
            own, other = (second, first) if first == versus else (first, second)
            cautions.append(Caution("shared_units", text, rows={"group": [own], "versus": [other]}))
    return cautions


def obstacles_of(groups: Sequence[Group]) -> list[str]:
    return [
        f"{title} will fail{group.name and f' for {group.name}'}. {reason}"
        for group in groups
        for title, reason in group.obstacles.items()
    ]
