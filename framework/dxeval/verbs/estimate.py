"""Estimates and tests from real data."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from attrs import evolve, field, frozen

from dxeval.core.fit import Fit
from dxeval.core.interfaces import Context, Design, Estimand, Estimator, fit_or_fail, needs_of
from dxeval.core.registry import PluginWarning, registry
from dxeval.core.structuring import structure_fields
from dxeval.errors import InputError, Problems, suggestion
from dxeval.inference.analysis import Analysis
from dxeval.inference.frames import MEASURED, NAMING
from dxeval.inference.runs import Run, compare_groups
from dxeval.inference.tabulation import estimate_rows, no_estimate, only, tests_of
from dxeval.inference.variants import variant_name
from dxeval.reporting.numbers import format_label
from dxeval.running.seeding import stream
from dxeval.running.setting import Setting
from dxeval.tables import Source, Table, read_table
from dxeval.tables.frames import as_table
from dxeval.tables.spellings import spell
from dxeval.validators import confidence_level
from dxeval.verbs import common, intake
from dxeval.verbs.groups import Group, Where, obstacles_of, rows_where
from dxeval.verbs.intake import Intake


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
    variants = intake.read_variants(given, table_for, problems)
    problems.raise_any()
    given["estimands"] = variants[0].estimands
    return _job(given, variants, _located(given["data"], folder))


def _job(given: Mapping[str, Any], variants: Sequence[Intake], source: Any) -> common.Job:
    request, main, versus = Estimate(**given), variants[0], given.get("versus")
    notes, cautions = intake.notes(variants, brief=False), intake.cautions(variants, versus)
    groups, studies = [group for variant in variants for group in variant.groups], main.studies()
    unused = set.intersection(*(set(variant.table.unused) for variant in variants))
    described = common.request_of({**given, "data": _as_stored(request.data, unused)})
    settled = {"design": main.design, "estimators": main.estimators, "data": source, "studies": studies}
    labels: dict[str, Sequence[Any]] = {
        "estimator": common.titles(main.estimators),
        "group": list(dict.fromkeys(group.name for group in groups if group.name)),
        **{path: list(dict.fromkeys(each.key[path] for each in variants)) for path in main.key},
    }

    def run(setting: Setting) -> Analysis:
        runs = [
            _run(request, variant, variant.estimators[position], group, setting)
            for position in range(len(main.estimators))
            for variant in variants
            for group in variant.groups
        ]
        common.check_versus(versus, [run.fit for run in runs if run.fit], labels["group"])
        return Analysis(
            name=setting.name,
            verb="estimate",
            request=described,
            components={**given, **settled},
            seed=setting.seed,
            groups=tuple(group.name for group in groups if group.data is not None),
            data=tuple(group.data for group in groups if group.data is not None),
            runs=runs,
            comparisons=compare_groups(runs, main.estimands, request.level, versus),
            notes=notes,
            general_cautions=cautions,
            inputs={Path(main.table.source).name: main.table.sha256} if main.table.sha256 else {},
        )

    obstacles = dict.fromkeys(obstacles_of(groups))
    return common.Job(
        run,
        main.estimands,
        labels,
        inputs=(Path(source.path),) if isinstance(source, Source) else (),
        notes=[*intake.notes(variants, brief=True), *(each.text for each in cautions), *obstacles],
        studies=list(studies.values()),
        readings=main.table.readings,
    )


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


def _run(request: Estimate, variant: Intake, estimator: Estimator, group: Group, setting: Setting) -> Run:
    estimands, versus = variant.estimands, None if request.versus is None else str(request.versus)
    where = ", ".join(filter(None, (estimator.title, variant_name(variant.key), group.name)))
    setting.progress(where, 0, None)
    context = Context(
        design=variant.design,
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
            _check_cautions(fit, estimands)
    found = estimate_rows(fit, estimands, request.level, versus, tested=True)
    supplied = estimator.supplies(variant.design)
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


def _check_cautions(fit: Fit, estimands: Sequence[Estimand]) -> None:
    """A misspelt column or estimand would keep a caution off the rows that it concerns."""
    for caution in fit.cautions:
        grids = (f"at_{name}" for estimand in estimands for name in estimand.grid())
        columns = [*NAMING, *MEASURED, "output", *grids, *fit.labels, *fit.parameters]
        names = [
            *registry().names(Estimand),
            *needs_of(estimands),
            *common.titles(estimands),
            *fit.parameters,
        ]
        for given, known in ((caution.rows, columns), (caution.rows.get("estimand", ()), names)):
            for name in (name for name in given if name not in known):
                text = f"The caution {caution.kind!r} concerns {name!r}, which no row has."
                warnings.warn(f"{text} {suggestion(name, known)}", PluginWarning, stacklevel=1)
