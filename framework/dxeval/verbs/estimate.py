"""Estimates and tests from real data."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from attrs import evolve, field, frozen

from dxeval.arrays import Array
from dxeval.core.covariates import pack_covariates
from dxeval.core.interfaces import Context, Design, Estimand, Estimator, fit_or_fail, needs_of
from dxeval.core.structuring import structure_fields
from dxeval.errors import InputError, Problems
from dxeval.formulas.expressions import Expression
from dxeval.inference.analysis import Analysis, Run, compare_groups
from dxeval.inference.tabulation import estimate_rows, hypothesis_rows, no_estimate, only
from dxeval.running.seeding import stream
from dxeval.running.setting import Setting
from dxeval.tables import Source, Table, read_table
from dxeval.validators import confidence_level
from dxeval.verbs import common

MOST_GROUPS = 50


@frozen(kw_only=True)
class Estimate:
    """Estimates and tests from real data.

    Parameters
    ----------
    data
        A path (relative to the spec), a mapping with `path` and how to read it, or a list of rows.
    estimands
        By default, the design's.
    where
        Keeps rows: `{column: value or list}`, or a condition.
    by
        A column or a condition. Each group is fitted, and the groups are compared pairwise.
    level
        Of intervals.
    """

    design: Design
    data: str | Source | tuple[Mapping[str, Any], ...] | pd.DataFrame
    estimators: tuple[Estimator, ...]
    estimands: tuple[Estimand, ...] | None = None
    where: str | Mapping[str, tuple[str | float | bool, ...]] | None = None
    by: str | None = None
    level: float = field(default=0.95, validator=confidence_level)


def prepare(arguments: Mapping[str, Any], folder: Path) -> common.Job:
    problems = Problems()
    given = structure_fields(arguments, Estimate, problems)
    design, estimators = given.get("design"), given.get("estimators", ())
    supplied = common.supplied_by(estimators, design, problems) if design and "estimators" in given else []
    groups: dict[str, xr.Dataset] = {}
    if design:
        given["estimands"] = common.choose_estimands(given.get("estimands"), design, supplied, problems)
    if design and "data" in given:
        table = None
        with problems.at("data"):
            table = read_table(source := _located(given["data"], folder), design)
        if table is not None:
            table, groups = _read_groups(table, given, estimators if supplied else (), problems)
    problems.raise_any()
    assert design and table is not None
    request = Estimate(**given)
    notes = [table.account(), *_notes(design, groups)]
    described = common.request_of(
        given | {"data": None if isinstance(source, pd.DataFrame) else given["data"]}
    )

    def job(setting: Setting) -> Analysis:
        runs = [_run(request, e, group, data, setting) for e in estimators for group, data in groups.items()]
        return Analysis(
            name=setting.name,
            verb="estimate",
            request=described,
            components=given | {"data": source},
            seed=setting.seed,
            groups=tuple(groups),
            data=tuple(groups.values()),
            runs=runs,
            comparisons=compare_groups(runs, given["estimands"], request.level),
            notes=notes,
            inputs={Path(table.source).name: table.sha256} if table.sha256 else {},
        )

    labels = {"estimator": common.titles(estimators), "group": tuple(filter(None, groups))}
    inputs = (Path(source.path),) if isinstance(source, Source) else ()
    return common.Job(job, given["estimands"], labels, inputs, notes)


def _located(data: Any, folder: Path) -> Any:
    if isinstance(data, str | PathLike):
        data = Source(path=str(data))
    if isinstance(data, Source):
        return evolve(data, path=str(folder.absolute() / data.path))
    # The copy is lazy, and keeps later edits of the user's DataFrame out of the result.
    return list(data) if isinstance(data, tuple) else data.copy(deep=False)


def _read_groups(
    table: Table, given: Mapping[str, Any], estimators: Sequence[Estimator], problems: Problems
) -> tuple[Table, dict[str, xr.Dataset]]:
    design, before = given["design"], len(problems)
    parts: dict[str, Table] = {}
    with problems.at("where"):
        table = _keep(table, given.get("where"))
    if len(problems) == before:
        with problems.at("data"):
            table = design.select(table)
            if not len(table):
                raise InputError(f"No row is left to analyse. {table.account()}")
            with problems.at("by"):
                parts = _split(table, given["by"]) if given.get("by") else {"": table}
    groups = {}
    for group, part in parts.items():
        found = Problems()
        with found.at("data"):
            groups[group] = design.read(part)
            if group:
                groups[group].attrs["group"] = group
        columns: dict[str, Array] = {}
        for position, estimator in enumerate(estimators if not found else ()):
            with found.at("estimators", position):
                if names := sorted(estimator.covariate_names(design)):
                    columns |= {name: part.values(name, categories=True)[None] for name in names}
                    groups[group] = groups[group].assign(pack_covariates(columns, design.row_dim))
                estimator.check(groups[group], design)
        problems += (evolve(p, message=f"In the group {group!r}: {p.message}") if group else p for p in found)
    return table, groups


def _holds(table: Table, condition: str) -> Array:
    """Whether each row meets the condition."""
    found = np.broadcast_to(table.evaluate(Expression(condition)), len(table))
    if found.dtype.kind not in "fb" or not np.isin(found[~np.isnan(found)], (0, 1)).all():
        raise InputError(f"{condition!r} is not a condition. Write one such as 'age >= 65'.")
    return found


def _keep(table: Table, where: str | Mapping[str, Sequence[Any]] | None) -> Table:
    if isinstance(where, str):
        holds = _holds(table, where)
        known = ~np.isnan(holds)
        table = table.keep(known, f"a value in {where} is missing")
        return table.keep(holds[known] == 1, f"the condition {where} does not hold")
    wanted = {name: table.matches(name, values) for name, values in (where or {}).items()}
    if not wanted:
        return table
    return table.keep(np.all(list(wanted.values()), axis=0), f"another {' or '.join(wanted)}")


def _split(table: Table, by: str) -> dict[str, Table]:
    if table.has(by) or not any(sign in by for sign in "<>=("):
        labels = table.categories(by)
        table.refuse(labels == "", by, "The group is missing. Fill it in, or leave the row out with `where`.")
        order = list(pd.unique(labels))
    else:
        holds = _holds(table, by)
        if np.isnan(holds).any():
            raise InputError(f"A value in {by!r} is missing in row {table.lines[np.isnan(holds)][0]}.")
        order = [by, f"not ({by})"]
        labels = np.where(holds == 1, *order)
    parts = {label: table.subset(labels == label) for label in order[: MOST_GROUPS + 1] if label in labels}
    if not 2 <= len(parts) <= MOST_GROUPS:
        raise InputError(
            f"`by` must give from 2 to {MOST_GROUPS} groups, and {by!r} gives {len(set(labels)):,}."
        )
    return parts


def _notes(design: Design, groups: Mapping[str, xr.Dataset]) -> list[str]:
    said = {group: list(data.attrs.pop("notes", ())) for group, data in groups.items()}
    notes = [
        note if all(note in others for others in said.values()) else f"{group}: {note}"
        for group, own in said.items()
        for note in own
    ]
    units = {group: set(design.units(data)) for group, data in groups.items()} if len(groups) > 1 else {}
    for first, second in combinations(units, 2):
        if shared := sorted(units[first] & units[second]):
            listed = ", ".join(shared[:3]) + (f" and {len(shared) - 3} more" if len(shared) > 3 else "")
            notes.append(
                f"The groups {first} and {second} share {listed}. "
                "Their comparison assumes independent groups, so it ignores that pairing."
            )
    return list(dict.fromkeys(notes))


def _run(request: Estimate, estimator: Estimator, group: str, data: xr.Dataset, setting: Setting) -> Run:
    estimands = request.estimands or ()
    where = f"{estimator.title}, {group}" if group else estimator.title
    setting.progress(where, 0, None)
    context = Context(
        design=request.design,
        rng=stream(setting.seed, group, estimator.title),
        needs=needs_of(estimands),
        level=request.level,
        progress=lambda words: setting.progress(f"{where}: {words}", 0, None),
    )
    fit = fit_or_fail(estimator, data, context)
    if estimands:
        fit = evolve(fit, uncertainty=fit.spread)
    found = estimate_rows(fit, estimands, request.level)
    supplied = estimator.supplies(request.design)
    return Run(
        estimator=estimator.title,
        key={"group": group} if request.by else {},
        fit=fit,
        data=data,
        # An estimand that only other estimators supply gets no row.
        estimates={
            e.title: found[e.title]
            if e.title in found
            else no_estimate(only(fit.failure) or common.lacking(e, fit.parameters))
            for e in estimands
            if e.title in found or e.follows_from(supplied)
        },
        tests=hypothesis_rows(fit),
    )
