"""Crosses `vary` into one scenario for each cell."""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, product
from typing import Any

import attrs
from attrs import frozen

from dxeval.core.interfaces import Design
from dxeval.core.paths import with_values
from dxeval.core.structuring import structure
from dxeval.errors import InputError, Problem, Problems
from dxeval.inference.variants import label_of

MOST_CELLS = 10_000


@frozen
class Cell:
    """One scenario, and the varied values that name it."""

    key: Mapping[str, Any]
    scenario: Any


def cross(
    design: Design,
    scenario: Any,
    vary: Mapping[str, Sequence[Any]],
    problems: Problems,
    medians: Mapping[str, Any] = {},
) -> list[Cell]:
    """The cells, or none if there is a problem. In each, the uncertain fields have their `medians`."""
    found, cells = Problems(), []
    with found.at("design"):
        if design.scenario_type is None:
            raise InputError(f"The design {design.name} has no scenario, so it can only be estimated.")
    with found.at("vary"):
        if not 0 < math.prod(map(len, vary.values())) <= MOST_CELLS:
            raise InputError(f"`vary` must give from 1 to {MOST_CELLS:,} scenarios.")
        if any(_overlap(*pair) for pair in combinations(vary, 2)):
            raise InputError("`vary` has both a field and a part of it.")
        if any(len({label_of(value) for value in values}) < len(values) for values in vary.values()):
            raise InputError("`vary` lists a value twice.")
    with found.at("uncertain"):
        for path in medians:
            if any(_overlap(path, other) for other in vary):
                raise InputError(f"{path} cannot be both varied and uncertain.")
            if any(_overlap(path, other) for other in medians if other != path):
                raise InputError("`uncertain` has both a field and a part of it.")
    for values in product(*vary.values()) if not found else ():
        changes = dict(zip(vary, values, strict=True))
        try:
            key = {f"scenario.{path}": label_of(value) for path, value in changes.items()}
            cells.append(Cell(key, changed(design, scenario, {**changes, **medians})))
        except InputError as error:
            found += (_placed(problem, {"vary": vary, "uncertain": medians}) for problem in error.problems)
    problems += found
    return [] if found else cells


def labels_of(cells: Sequence[Cell]) -> dict[str, list[Any]]:
    """The values of each varied field."""
    return {name: list(dict.fromkeys(cell.key[name] for cell in cells)) for name in cells[0].key}


def changed(design: Design, scenario: Any, changes: Mapping[str, Any]) -> Any:
    """The scenario, with new values at some dotted paths."""
    return structure(with_values(scenario, changes, as_written=True), design.scenario_type)


def _overlap(path: str, other: str) -> bool:
    """Whether they are one field, or one is a part of the other."""
    return f"{path}.".startswith(f"{other}.") or f"{other}.".startswith(f"{path}.")


def _placed(problem: Problem, sources: Mapping[str, Collection[str]]) -> Problem:
    """Point at `vary` or `uncertain` if that is where the value came from."""
    dotted = ".".join(map(str, problem.path))
    for key, paths in sources.items():
        for path in paths:
            if problem.path and _overlap(dotted, path):
                return attrs.evolve(problem, path=(key, path))
    return attrs.evolve(problem, path=("scenario", *problem.path))
