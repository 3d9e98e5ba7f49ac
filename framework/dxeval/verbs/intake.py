"""Reads and checks the data of each variant of an analysis, before anything is fitted."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attrs import evolve, frozen

from dxeval.core.cautions import Caution
from dxeval.core.interfaces import Design, Estimand, Estimator
from dxeval.core.structuring import PENDING, structure
from dxeval.errors import InputError, Problem, Problems
from dxeval.inference.variants import Variant, variant_name, variants_of
from dxeval.tables import Table
from dxeval.text import counted
from dxeval.verbs import common, groups
from dxeval.verbs.groups import Group, Scope, Where


@frozen(eq=False)
class Intake:
    """One variant, ready to be fitted."""

    key: Mapping[str, Any]
    design: Design
    estimators: Sequence[Estimator]
    estimands: tuple[Estimand, ...]
    table: Table
    groups: Sequence[Group]

    def studies(self) -> dict[str, Table]:
        """Each group's rows, if they are named studies. A report may show their other columns."""
        return {
            group.name: group.table
            for group in self.groups
            if group.data is not None and self.design.units(group.data)
            if group.data.sizes.get(self.design.row_dim) == len(group.table)
        }


def read_variants(
    given: Mapping[str, Any], table_for: Callable[[Design], Table], problems: Problems
) -> list[Intake]:
    """The main analysis first. `given` lacks the arguments that are wrong, and the rest are still checked."""
    variants = [Variant({}, {})]
    if given.get("vary") and not problems:
        with problems.at("vary"):
            _check_paths(given["vary"], common.titles(given["estimators"]))
            variants = variants_of(given["vary"], getattr(given["design"], "id", None))
    ready = []
    for variant in variants:
        found, own = Problems(), given
        where: Where = None
        if variant.changes:
            with found.at("vary"):
                own, where = _changed(given, variant)
        if "design" in own:
            scope = Scope(own["design"], own.get("where"), where, own.get("by"))
            if intake := _read(own, scope, variant.key, table_for, found, must_fit=variant is variants[0]):
                ready.append(intake)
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


def _changed(given: Mapping[str, Any], variant: Variant) -> tuple[dict[str, Any], Where]:
    """The variant's arguments, and its own `where`."""
    changed = variant.applied(given)
    try:
        changed["design"] = structure(changed["design"], Design)
        changed["estimators"] = structure(changed["estimators"], tuple[Estimator, ...])
        return changed, structure(variant.changes.get("where"), Where)
    except InputError as error:
        raise InputError(*(evolve(problem, path=()) for problem in error.problems)) from None


def _in_variant(problem: Problem, variant: Variant) -> Problem:
    if not variant.key or problem.message == PENDING.message:
        return problem
    return evolve(problem, message=f"{_whose(variant.key)}: {problem.message}")


def _whose(key: Mapping[str, Any]) -> str:
    return f"In “{variant_name(key)}”"


def _read(
    given: Mapping[str, Any],
    scope: Scope,
    key: Mapping[str, Any],
    table_for: Callable[[Design], Table],
    problems: Problems,
    must_fit: bool,
) -> Intake | None:
    design, estimators, table = scope.design, given.get("estimators", ()), None
    supplied = common.supplied_by(estimators, design, problems) if "estimators" in given else []
    estimands = common.choose_estimands(given.get("estimands"), design, supplied, problems)
    if "data" in given:
        with problems.at("data"):
            table = table_for(design)
    if table is None:
        return None
    table, parts = groups.read_groups(table, scope, estimators if supplied else (), problems, must_fit)
    for group in parts:
        if key and group.data is not None:
            group.data.attrs["variant"] = dict(key)
    return Intake(key, design, estimators, estimands, table, parts)


def notes(variants: Sequence[Intake], brief: bool) -> list[str]:
    """One that the main analysis lacks says whose it is."""
    main, *others = variants
    usual = [main.table.account(), *main.table.decisions(brief), *groups.notes_of(main.groups)]
    found = list(usual)
    for variant in others:
        own = [*variant.table.omissions(), *groups.notes_of(variant.groups)]
        if len(variant.table) != len(main.table):
            own.insert(0, f"{counted(len(variant.table), 'row')} used.")
        if new := [note for note in own if note not in usual]:
            found.append(f"{_whose(variant.key)}: {' '.join(new)}")
    return found


def cautions(variants: Sequence[Intake], versus: str | None) -> list[Caution]:
    """One that only some variants have says whose it is."""
    return groups.attributed(
        [
            (_whose(each.key), each.key, groups.cautions_of(each.groups, each.design, versus))
            for each in variants
        ]
    )
