"""Estimates and tests from real data."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from attrs import evolve, field, frozen

from dxeval.core.cautions import Caution
from dxeval.core.fit import Fit
from dxeval.core.interfaces import Context, Design, Estimand, Estimator, fit_or_fail, needs_of
from dxeval.core.structuring import PENDING, structure, structure_fields
from dxeval.errors import InputError, Problem, Problems, suggestion
from dxeval.inference.analysis import Analysis, Run, compare_groups
from dxeval.inference.tabulation import estimate_rows, no_estimate, only, tests_of
from dxeval.inference.variants import Variant, variant_name, variants_of
from dxeval.reporting.numbers import format_label
from dxeval.running.seeding import stream
from dxeval.running.setting import Setting
from dxeval.tables import Source, Table, read_table
from dxeval.tables.frames import as_table
from dxeval.tables.spellings import spell
from dxeval.text import counted
from dxeval.validators import confidence_level
from dxeval.verbs import common
from dxeval.verbs.groups import Group, cautions_of, notes_of, obstacles_of, read_groups, rows_where

Where = str | Mapping[str, tuple[str | float | bool, ...]] | None


@frozen(kw_only=True)
class Estimate:
    """Estimates and tests from real data.

    Parameters
    ----------
    data
        A path (relative to the spec), a mapping with `path` and how to read it, a list of rows, a list for
        each column, or one row of counts.
    estimators, estimands
        By default, the design's.
    where
        Keeps rows: `{column: value or list}`, or a condition.
    by
        A column or a condition, or several to cross. Each group is fitted, and the groups are compared.
    versus
        The one test, marker or group that the others are compared with. By default, every pair is.
    vary
        Reruns the analysis over values of `where`, `design.OPTION` or `ESTIMATOR.OPTION`: a list, or a
        mapping from labels. The first is the main analysis.
    level
        Of intervals.
    """

    design: Design
    data: str | Source | tuple[Mapping[str, Any], ...] | pd.DataFrame
    estimators: tuple[Estimator, ...] = ()
    estimands: tuple[Estimand, ...] | None = None
    where: Where = None
    by: str | tuple[str, ...] | None = None
    versus: str | float | None = None
    vary: Mapping[str, tuple[Any, ...] | Mapping[str, Any]] = field(factory=dict)
    level: float = field(default=0.95, validator=confidence_level)


@frozen(eq=False)
class _Ready:
    """One variant, with its data read and checked."""

    request: Estimate
    key: Mapping[str, Any]
    table: Table
    groups: Sequence[Group]

    def notes(self, brief: bool) -> list[str]:
        return [self.table.account(), *self.table.decisions(brief), *notes_of(self.groups)]


def prepare(arguments: Mapping[str, Any], folder: Path) -> common.Job:
    problems = Problems()
    if "data" in arguments:
        with problems.at("data"):
            arguments = {**arguments, "data": as_table(arguments["data"])}
        problems.raise_any()
    given = structure_fields(arguments, Estimate, problems)
    if "versus" in given and isinstance(given["versus"], float):
        given["versus"] = format_label(given["versus"])
    tables: dict[str, Table] = {}

    def table_for(design: Design) -> Table:
        if repr(design) not in tables:
            tables[repr(design)] = design.arrange(read_table(_located(given["data"], folder), design))
        return tables[repr(design)]

    if "estimators" not in arguments and given.keys() >= {"design", "data"}:
        with problems.at("data"):
            table = table_for(given["design"])
            # A wrong `where` is reported with the other problems of the data.
            with suppress(InputError):
                table = rows_where(table, given.get("where"))
            with problems.at("estimators"):
                given["estimators"] = common.default_estimators(given["design"], table)
    variants = _read_variants(given, table_for, problems)
    problems.raise_any()
    main = variants[0]
    given["estimands"] = main.request.estimands
    estimands, source = given["estimands"], _located(given["data"], folder)
    notes, cautions = _notes(variants, brief=False), _cautions(variants)
    read = [group for variant in variants for group in variant.groups if group.data is not None]
    unused = set.intersection(*(set(variant.table.unused) for variant in variants))
    described = common.request_of(given | {"data": _as_stored(given["data"], unused)})

    def job(setting: Setting) -> Analysis:
        runs = [
            _run(variant, variant.request.estimators[position], group, setting)
            for position in range(len(main.request.estimators))
            for variant in variants
            for group in variant.groups
        ]
        _check_versus(given.get("versus"), runs)
        own = {"design": main.request.design, "estimators": main.request.estimators, "data": source}
        return Analysis(
            name=setting.name,
            verb="estimate",
            request=described,
            components=given | own | {"studies": _studies(main)},
            seed=setting.seed,
            groups=tuple(group.name for group in read),
            data=tuple(group.data for group in read if group.data is not None),
            runs=runs,
            comparisons=compare_groups(runs, estimands, main.request.level, given.get("versus")),
            notes=notes,
            general_cautions=cautions,
            inputs={Path(main.table.source).name: main.table.sha256} if main.table.sha256 else {},
        )

    labels = {
        "estimator": common.titles(main.request.estimators),
        "group": list(dict.fromkeys(group.name for each in variants for group in each.groups if group.name)),
        **{path: list(dict.fromkeys(each.key[path] for each in variants)) for path in main.key},
    }
    obstacles = dict.fromkeys(text for variant in variants for text in obstacles_of(variant.groups))
    return common.Job(
        job,
        estimands,
        labels,
        (Path(source.path),) if isinstance(source, Source) else (),
        [*_notes(variants, brief=True), *(each.text for each in cautions), *obstacles],
        list(_studies(main).values()),
        main.table.readings,
    )


def _read_variants(
    given: Mapping[str, Any], table_for: Callable[[Design], Table], problems: Problems
) -> list[_Ready]:
    variants = [Variant({}, {})]
    if given.get("vary") and not problems:
        with problems.at("vary"):
            _check_paths(given["vary"], common.titles(given["estimators"]))
            variants = variants_of(given["vary"])
    ready: list[_Ready] = []
    for variant in variants:
        found, own = Problems(), dict(given)
        with found.at("vary"):
            if variant.changes:
                own = _changed(given, variant)
        if one := _read(own, variant.key, table_for, found, sound=not problems, main=not ready):
            ready.append(one)
        problems += (_in_variant(problem, variant) for problem in found)
        if found:
            break
    return ready


def _check_paths(vary: Mapping[str, Any], estimators: Sequence[str]) -> None:
    for path in vary:
        owner, _, option = path.partition(".")
        if path != "where" and not (owner in ("design", *estimators) and option and option != "label"):
            choices = ", ".join(["where", *(f"{each}.OPTION" for each in ("design", *estimators))])
            raise InputError(f"`vary` cannot change {path!r}. It takes {choices}.")


def _changed(given: Mapping[str, Any], variant: Variant) -> dict[str, Any]:
    changed = variant.applied(given)
    try:
        return changed | {
            "design": structure(changed["design"], Design),
            "estimators": structure(changed["estimators"], tuple[Estimator, ...]),
            "varied_where": structure(variant.changes.get("where"), Where),
        }
    except InputError as error:
        raise InputError(*(evolve(problem, path=()) for problem in error.problems)) from None


def _in_variant(problem: Problem, variant: Variant) -> Problem:
    named = variant.key and problem.message != PENDING.message
    return (
        evolve(problem, message=f"In “{variant_name(variant.key)}”: {problem.message}") if named else problem
    )


def _read(
    given: dict[str, Any],
    key: Mapping[str, Any],
    table_for: Callable[[Design], Table],
    problems: Problems,
    sound: bool,
    main: bool,
) -> _Ready | None:
    design, estimators, table = given.get("design"), given.get("estimators", ()), None
    if not design:
        return None
    supplied = common.supplied_by(estimators, design, problems) if "estimators" in given else []
    given["estimands"] = common.choose_estimands(given.get("estimands"), design, supplied, problems)
    if "data" in given:
        with problems.at("data"):
            table = table_for(design)
    if table is None:
        return None
    table, groups = read_groups(table, given, estimators if supplied else (), problems, must_fit=main)
    if problems or not sound:
        return None
    for group in groups:
        if key and group.data is not None:
            group.data.attrs["variant"] = dict(key)
    given.pop("varied_where", None)
    return _Ready(Estimate(**given), key, table, groups)


def _notes(variants: Sequence[_Ready], brief: bool) -> list[str]:
    """One that the main analysis lacks says whose it is."""
    main, used = variants[0].notes(brief), len(variants[0].table)
    notes = list(main)
    for variant in variants[1:]:
        own = [*variant.table.omissions(), *notes_of(variant.groups)]
        own = [f"{counted(len(variant.table), 'row')} used.", *own] if len(variant.table) != used else own
        if new := [note for note in own if note not in main]:
            notes.append(f"In “{variant_name(variant.key)}”: {' '.join(new)}")
    return notes


def _cautions(variants: Sequence[_Ready]) -> list[Caution]:
    """One that only some variants have says whose it is."""
    found = [cautions_of(variant.groups, variant.request.design) for variant in variants]
    cautions: list[Caution] = []
    for variant, said in zip(variants, found, strict=True):
        for each in said:
            if not all(each in other for other in found):
                rows = {**{path: [label] for path, label in variant.key.items()}, **each.rows}
                each = evolve(each, text=f"In “{variant_name(variant.key)}”: {each.text}", rows=rows)
            cautions += [] if each in cautions else [each]
    return cautions


def _studies(variant: _Ready) -> dict[str, Table]:
    """Each group's rows, if they are named studies. A report may show their other columns."""
    design = variant.request.design
    return {
        group.name: group.table
        for group in variant.groups
        if group.data is not None and design.units(group.data)
        if group.data.sizes.get(design.row_dim) == len(group.table)
    }


def _check_versus(versus: str | None, runs: Sequence[Run]) -> None:
    """Only the fits know what they compare."""
    names = [run.key["group"] for run in runs if "group" in run.key]
    names += [
        str(label)
        for run in runs
        if run.fit
        for label in run.fit.labels.get(run.fit.compare or "comparator", ())
    ]
    if versus is not None and versus not in names and any(run.has_values for run in runs):
        hint = suggestion(versus, dict.fromkeys(names)) if names else "This analysis compares nothing."
        raise InputError(f"`versus` names {versus!r}, which is no test, marker or group here. {hint}")


def _located(data: Any, folder: Path) -> Any:
    if isinstance(data, str | PathLike):
        data = Source(path=str(data))
    if isinstance(data, Source):
        return evolve(data, path=str(folder.absolute() / data.path))
    # The copy is lazy, and keeps later edits of the user's DataFrame out of the result.
    return list(data) if isinstance(data, tuple) else data.copy(deep=False)


def _as_stored(data: Any, unused: Collection[str]) -> Any:
    """The data as the request keeps it: rows without their unused columns, and no absolute path."""
    if isinstance(data, tuple):
        return [{name: cell for name, cell in row.items() if spell(name) not in unused} for row in data]
    if isinstance(data, Source):
        return evolve(data, path=_as_stored(data.path, unused))
    if isinstance(data, str) and Path(data).is_absolute():
        inside = Path(data).is_relative_to(Path.cwd()) and Path.cwd().parent != Path.cwd()
        return Path(data).relative_to(Path.cwd()).as_posix() if inside else Path(data).name
    return None if isinstance(data, pd.DataFrame) else data


def _run(variant: _Ready, estimator: Estimator, group: Group, setting: Setting) -> Run:
    request = variant.request
    estimands, versus = request.estimands or (), None if request.versus is None else str(request.versus)
    where = ", ".join(filter(None, (estimator.title, variant_name(variant.key), group.name)))
    setting.progress(where, 0, None)
    context = Context(
        design=request.design,
        rng=stream(setting.seed, group.name, estimator.title),
        needs=needs_of(estimands),
        estimands=estimands,
        level=request.level,
        progress=lambda words: setting.progress(f"{where}: {words}", 0, None),
        table=group.table,
        versus=versus,
    )
    fit = Fit({}, failure=group.obstacles.get(estimator.title, ""))
    if group.data is not None and not fit.failure:
        fit = fit_or_fail(estimator, group.data, context)
        if estimands:
            fit = evolve(fit, uncertainty=fit.spread)
        if not only(fit.failure):
            fit = estimator.appraise(fit, group.data, context)
    found = estimate_rows(fit, estimands, request.level, versus, tested=True)
    supplied = estimator.supplies(request.design)
    return Run(
        estimator=estimator.title,
        key={**variant.key, **({"group": group.name} if request.by else {})},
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
        tests=tests_of(fit, estimands, request.level, versus, grouped=bool(request.by)),
    )
