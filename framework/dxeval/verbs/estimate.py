"""Estimates and tests from real data."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from attrs import evolve, field, frozen

from dxeval.core.fit import Fit
from dxeval.core.interfaces import Context, Design, Estimand, Estimator, fit_or_fail, needs_of
from dxeval.core.structuring import structure_fields
from dxeval.errors import Problems
from dxeval.inference.analysis import Analysis, Run, compare_groups
from dxeval.inference.tabulation import estimate_rows, hypothesis_rows, no_estimate, only
from dxeval.running.seeding import stream
from dxeval.running.setting import Setting
from dxeval.tables import Source, Table, read_table
from dxeval.tables.spellings import spell
from dxeval.validators import confidence_level
from dxeval.verbs import common
from dxeval.verbs.groups import Group, cautions_of, notes_of, obstacles_of, read_groups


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
    groups: list[Group] = []
    if design:
        given["estimands"] = common.choose_estimands(given.get("estimands"), design, supplied, problems)
    if design and "data" in given:
        table = None
        with problems.at("data"):
            table = design.arrange(read_table(source := _located(given["data"], folder), design))
        if table is not None:
            table, groups = read_groups(table, given, estimators if supplied else (), problems)
    problems.raise_any()
    assert design and table is not None
    request = Estimate(**given)
    notes, cautions = [table.account(), *table.decisions(), *notes_of(groups)], cautions_of(groups, design)
    read = {group.name: group.data for group in groups if group.data is not None}
    described = common.request_of(given | {"data": _as_stored(given["data"], table)})

    def job(setting: Setting) -> Analysis:
        runs = [_run(request, estimator, group, setting) for estimator in estimators for group in groups]
        return Analysis(
            name=setting.name,
            verb="estimate",
            request=described,
            components=given | {"data": source},
            seed=setting.seed,
            groups=tuple(read),
            data=tuple(read.values()),
            runs=runs,
            comparisons=compare_groups(runs, given["estimands"], request.level),
            notes=notes,
            general_cautions=cautions,
            inputs={Path(table.source).name: table.sha256} if table.sha256 else {},
        )

    labels = {"estimator": common.titles(estimators), "group": [each.name for each in groups if each.name]}
    inputs = (Path(source.path),) if isinstance(source, Source) else ()
    return common.Job(
        job,
        given["estimands"],
        labels,
        inputs,
        [*notes, *(each.text for each in cautions), *obstacles_of(groups)],
    )


def _located(data: Any, folder: Path) -> Any:
    if isinstance(data, str | PathLike):
        data = Source(path=str(data))
    if isinstance(data, Source):
        return evolve(data, path=str(folder.absolute() / data.path))
    # The copy is lazy, and keeps later edits of the user's DataFrame out of the result.
    return list(data) if isinstance(data, tuple) else data.copy(deep=False)


def _as_stored(data: Any, table: Table) -> Any:
    """The data as the request keeps it: rows without their unused columns, and no absolute path."""
    if isinstance(data, tuple):
        unused = set(table.unused)
        return [{name: cell for name, cell in row.items() if spell(name) not in unused} for row in data]
    if isinstance(data, Source):
        return evolve(data, path=_as_stored(data.path, table))
    if isinstance(data, str) and Path(data).is_absolute():
        inside = Path(data).is_relative_to(Path.cwd()) and Path.cwd().parent != Path.cwd()
        return Path(data).relative_to(Path.cwd()).as_posix() if inside else Path(data).name
    return None if isinstance(data, pd.DataFrame) else data


def _run(request: Estimate, estimator: Estimator, group: Group, setting: Setting) -> Run:
    estimands = request.estimands or ()
    where = f"{estimator.title}, {group.name}" if group.name else estimator.title
    setting.progress(where, 0, None)
    context = Context(
        design=request.design,
        rng=stream(setting.seed, group.name, estimator.title),
        needs=needs_of(estimands),
        level=request.level,
        progress=lambda words: setting.progress(f"{where}: {words}", 0, None),
        table=group.table,
    )
    fit = Fit({}, failure=group.obstacles.get(estimator.title, ""))
    if group.data is not None and not fit.failure:
        fit = fit_or_fail(estimator, group.data, context)
        if estimands:
            fit = evolve(fit, uncertainty=fit.spread)
        if not only(fit.failure):
            fit = estimator.appraise(fit, group.data, context)
    found = estimate_rows(fit, estimands, request.level)
    supplied = estimator.supplies(request.design)
    return Run(
        estimator=estimator.title,
        key={"group": group.name} if request.by else {},
        fit=fit,
        data=group.data,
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
