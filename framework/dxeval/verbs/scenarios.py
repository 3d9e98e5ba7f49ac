"""Crosses `vary` into one scenario for each cell."""

import json
import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import attrs
from attrs import frozen

from dxeval.core.interfaces import Design
from dxeval.core.structuring import describe, structure
from dxeval.errors import InputError, Problem, Problems

MOST_CELLS = 10_000


@frozen
class Cell:
    """One scenario, and the varied values that name it."""

    key: Mapping[str, Any]
    scenario: Any


def cross(design: Design, scenario: Any, vary: Mapping[str, Sequence[Any]], problems: Problems) -> list[Cell]:
    """The cells, or none if there is a problem."""
    found, cells = Problems(), []
    with found.at("design"):
        if design.scenario_type is None:
            raise InputError(f"The design {design.name} has no scenario, so it can only be estimated.")
    with found.at("vary"):
        if not 0 < math.prod(map(len, vary.values())) <= MOST_CELLS:
            raise InputError(f"`vary` must give from 1 to {MOST_CELLS:,} scenarios.")
        if any(inner.startswith(f"{outer}.") for inner in vary for outer in vary):
            raise InputError("`vary` has both a field and a part of it.")
        if any(len({_label(value) for value in values}) < len(values) for values in vary.values()):
            raise InputError("`vary` lists a value twice.")
    for values in product(*vary.values()) if not found else ():
        changes = dict(zip(vary, values, strict=True))
        try:
            key = {f"scenario.{path}": _label(value) for path, value in changes.items()}
            cells.append(Cell(key, changed(design, scenario, changes)))
        except InputError as error:
            found += (_placed(problem, vary) for problem in error.problems)
    problems += found
    return [] if found else cells


def changed(design: Design, scenario: Any, changes: Mapping[str, Any]) -> Any:
    """The scenario, with new values at some dotted paths."""
    for path, value in changes.items():
        scenario = _with(scenario, path.split("."), value)
    return structure(scenario, design.scenario_type)


def _with(values: Any, path: Sequence[str], value: Any) -> Any:
    if not path:
        return value
    values = describe(values) if attrs.has(type(values)) else values
    head, *rest = path
    if isinstance(values, list | tuple) and head.isdecimal() and int(head) < len(values):
        return [_with(item, rest, value) if at == int(head) else item for at, item in enumerate(values)]
    if isinstance(values, str):
        values = {"type": values}
    if not isinstance(values, Mapping):
        raise InputError(f"`vary` cannot reach {head!r}: what holds it has no such part.")
    return {**values, head: _with(values.get(head, {}), rest, value)}


def _placed(problem: Problem, vary: Mapping[str, Any]) -> Problem:
    """Point at `vary` if that is where the value came from."""
    dotted = ".".join(map(str, problem.path)) + "."
    for path in vary:
        if problem.path and (dotted.startswith(f"{path}.") or f"{path}.".startswith(dotted)):
            return attrs.evolve(problem, path=("vary", path))
    return attrs.evolve(problem, path=("scenario", *problem.path))


def _label(value: Any) -> Any:
    plain = describe(value)
    is_scalar = isinstance(plain, str | int | float) and not isinstance(plain, bool)
    return plain if is_scalar else json.dumps(plain, ensure_ascii=False).replace('"', "")
