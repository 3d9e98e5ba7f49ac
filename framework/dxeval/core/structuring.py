"""From a spec's plain values to attrs classes and back. Strict: nothing is coerced, and no key is ignored."""

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from os import PathLike, fspath
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin

import attrs
import numpy as np

from dxeval.core.interfaces import Estimand, ParameterEstimand
from dxeval.core.registry import NAMED, registry
from dxeval.errors import InputError, Problem, Problems, suggestion

_SCALARS: dict[Any, str] = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}

#: Stands for a value that an earlier analysis has yet to give, and is the "problem" that results.
PENDING = Problem("This value comes from an earlier analysis.")


class Labelled(dict[str, Any]):
    """Values that keep their labels where a mapping is accepted, and are a list elsewhere."""


def structure(value: Any, kind: Any) -> Any:
    """`value` as a `kind`, or an InputError with every problem and its path."""
    if value is PENDING:
        raise InputError(PENDING)
    origin = get_origin(kind)
    if kind in _SCALARS:
        return _scalar(value, kind)
    if origin in _GENERICS:
        return _GENERICS[origin](value, kind)
    return _instance(value, kind) if attrs.has(kind) else value


def structure_fields(values: Mapping[Any, Any], cls: type, problems: Problems) -> dict[str, Any]:
    """Those of `values` that are right for the fields of `cls`. What is wrong is added to `problems`."""
    fields = options(cls)
    done = {}
    for key, value in values.items():
        with problems.at(str(key)):
            if key not in fields:
                raise InputError(f"Unknown key {key!r}. {suggestion(key, fields)}")
            field = fields[key]
            structured = structure(value, field.type or Any)
            if field.validator:
                _validate(field, structured)
            done[key] = structured
    for key, field in fields.items():
        if field.default is attrs.NOTHING and key not in values:
            problems.append(Problem(f"The key {key!r} is missing."))
    return done


def options(cls: type) -> Mapping[str, Any]:
    """The fields of an attrs class that a spec may set."""
    return _options(cls)


# Apart from `options`, as mypy does not take every class to be hashable.
@cache
def _options(cls: type) -> Mapping[str, Any]:
    return {field.alias: field for field in attrs.fields(attrs.resolve_types(cls)) if field.init}


def describe(value: Any) -> Any:
    """The plain values that a spec would hold. Options at their defaults are left out."""
    if attrs.has(type(value)):
        named = {"type": value.name} if tag(type(value)) or isinstance(value, Estimand) else {}
        given = {
            key: describe(getattr(value, field.name))
            for key, field in options(type(value)).items()
            if not (named and key == "name") and not _is_default(field, getattr(value, field.name))
        }
        return named | given
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, PathLike):
        return fspath(value)
    return value if isinstance(value, str | int | float | None) else repr(value)


def tag(cls: type) -> str:
    name = getattr(cls, "name", "")
    return name if isinstance(name, str) else ""


def _is_default(field: Any, value: Any) -> bool:
    if value is (default := field.default):
        return True
    if isinstance(default, attrs.Factory):  # type: ignore[arg-type]
        default = attrs.NOTHING if default.takes_self else default.factory()
    return default is not attrs.NOTHING and describe(value) == describe(default)


def _validate(field: Any, value: Any) -> None:
    try:
        field.validator(None, field, value)
    except (ValueError, TypeError) as error:
        raise InputError(error.args[0]) from None
    except AttributeError:
        pass  # It looks at other fields, so it runs when the instance is made.


def _mismatch(value: Any, expected: str) -> InputError:
    if isinstance(value, Labelled):
        return InputError(f"Expected {expected}, but the reference is ambiguous. Pick {' or '.join(value)}.")
    found = "a mapping" if isinstance(value, Mapping) else "a list" if _is_list(value) else repr(value)[:60]
    return InputError(f"Expected {expected}, not {'an empty value' if value is None else found}.")


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray | Labelled)


def _scalar(value: Any, kind: type) -> Any:
    if isinstance(value, bool | np.bool_):
        fits = kind is bool
    elif isinstance(value, numbers.Real):
        finite = abs(value) < 1e300  # type: ignore[operator]
        fits = finite and (kind is float or (kind is int and value == math.floor(value)))
    else:
        value = fspath(value) if isinstance(value, PathLike) else value
        fits = kind is str and isinstance(value, str)
    if not fits:
        raise _mismatch(value, _SCALARS[kind])
    return kind(value)


def _literal(value: Any, kind: Any) -> Any:
    choices = get_args(kind)
    if not isinstance(value, str | int | float | None):
        raise _mismatch(value, f"one of {', '.join(map(str, choices))}")
    if value not in choices:
        raise InputError(f"{value!r} is not a choice here. {suggestion(value, map(str, choices))}")
    return choices[choices.index(value)]


def fixed_length(kind: Any) -> int | None:
    """How many items a tuple of this kind must have."""
    return len(get_args(kind)) if get_origin(kind) is tuple and ... not in get_args(kind) else None


def _tuple(value: Any, kind: Any) -> tuple[Any, ...]:
    members, length = get_args(kind), fixed_length(kind)
    if not _is_list(value):
        if length:
            raise _mismatch(value, f"a list of {length}")
        return (structure(value, members[0]),)
    items = list(value.values() if isinstance(value, Labelled) else value)
    if length and len(items) != length:
        raise InputError(f"Expected a list of {length}, not of {len(items)}.")
    problems, done = Problems(), []
    for position, item in enumerate(items):
        with problems.at(position):
            done.append(structure(item, members[position if length else 0]))
    problems.raise_any()
    return tuple(done)


def _mapping(value: Any, kind: Any) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise _mismatch(value, "a mapping")
    key_kind, item_kind = get_args(kind)
    problems, done = Problems(), {}
    for key, item in value.items():
        with problems.at(str(key)):
            done[str(key) if key_kind is str else structure(key, key_kind)] = structure(item, item_kind)
    problems.raise_any()
    return done


def _has_shape(value: Any, kind: Any) -> bool:
    """Whether `value` is meant as a `kind`, rightly or not."""
    origin = get_origin(kind)
    if attrs.has(kind):
        named = isinstance(value, str) and (kind in NAMED or value == tag(kind))
        return named or isinstance(value, kind) or (isinstance(value, Mapping) and not _is_list(value))
    if origin in (Mapping, dict):
        return isinstance(value, Mapping)
    if origin in (tuple, list, Sequence):
        return _is_list(value)
    if kind in _SCALARS or origin is Literal:
        return isinstance(value, str | numbers.Number | np.generic | PathLike)
    return isinstance(kind, type) and isinstance(value, kind)


def _union(value: Any, kind: Any) -> Any:
    if value is None and NoneType in get_args(kind):
        return None
    members = [member for member in get_args(kind) if member is not NoneType]
    named = {tag(member): member for member in members if attrs.has(member) and tag(member)}
    if named and isinstance(value, Mapping) and "type" in value:
        members = [named[_literal(value["type"], Literal[tuple(named)])]]  # type: ignore[valid-type]
    elif named and len(named) == len(members) and isinstance(value, str):
        members = [named[_literal(value, Literal[tuple(named)])]]  # type: ignore[valid-type]
    meant = [member for member in members if _has_shape(value, member)] or members
    if isinstance(value, Labelled):
        meant.sort(key=lambda member: get_origin(member) is tuple)
    errors, takes_any_key = [], any(get_origin(member) in (Mapping, dict) for member in meant)
    for member in meant:
        try:
            return structure(value, member)
        except InputError as error:
            if attrs.has(member) and not (takes_any_key and _has_foreign_keys(value, member)):
                raise
            errors.append(error)
    raise errors[0]


def _has_foreign_keys(value: Any, cls: type) -> bool:
    """Whether no key is even like a field, as in a mapping from the user's own names."""
    if not isinstance(value, Mapping) or cls in NAMED:
        return False
    return not any(get_close_matches(str(key), ["type", *options(cls)], cutoff=0.75) for key in value)


def _instance(value: Any, cls: Any) -> Any:
    if isinstance(value, ParameterEstimand):
        return value
    if isinstance(value, cls):
        cls = type(value)
        value = {key: getattr(value, field.name) for key, field in options(cls).items()}
    elif isinstance(value, str) and (cls in NAMED or tag(cls)):
        value = {"type": value}
    elif isinstance(value, type):
        raise InputError(f"Give an instance, not the class: {value.__name__}().")
    elif not isinstance(value, Mapping):
        raise _mismatch(value, "a name or a mapping" if cls in NAMED else "a mapping")
    value = dict(value)
    if cls in NAMED:
        if not isinstance(name := value.pop("type", None), str):
            raise InputError(f"Say which {cls.__name__.lower()} this is, with the key 'type'.")
        if cls is Estimand and name not in registry().names(Estimand) and value.keys() <= {"label"}:
            cls, value = ParameterEstimand, value | {"name": name}
        else:
            cls = registry().find(cls, name)
    elif tag(cls):
        _literal(value.pop("type", cls.name), Literal[cls.name])
    problems = Problems()
    fields = structure_fields(value, cls, problems)
    problems.raise_any()
    try:
        return cls(**fields)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from None


_GENERICS: dict[Any, Callable[[Any, Any], Any]] = {
    Literal: _literal,
    Union: _union,
    tuple: _tuple,
    list: _tuple,
    Sequence: _tuple,
    Mapping: _mapping,
    dict: _mapping,
}
