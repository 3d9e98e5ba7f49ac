"""What the components' own classes say about them: as text for `dxeval list`, and as JSON Schema."""

import inspect
import json
from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin

import attrs
from docstring_parser import DocstringStyle, parse

from dxeval.core.interfaces import Design, Estimand, Estimator
from dxeval.core.registry import KINDS, registry
from dxeval.core.structuring import describe, fixed_length, options, tag
from dxeval.errors import InputError, suggestion
from dxeval.inference.earlier import Earlier
from dxeval.specs.steps import Outline
from dxeval.tables.survey import usual_columns
from dxeval.verbs import VERBS, arguments_of

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", NoneType: "null"}


def summary(cls: type) -> str:
    return " ".join(
        (parse(cls.__doc__ or "", DocstringStyle.NUMPYDOC).description or "").split("\n\n")[0].split()
    )


def _explanations(cls: type) -> dict[str, str]:
    """Of each field, from the docstrings of the class and its bases."""
    return {
        name.strip(): " ".join((parameter.description or "").split())
        for base in reversed(cls.__mro__)
        for parameter in parse(inspect.cleandoc(base.__doc__ or ""), DocstringStyle.NUMPYDOC).params
        for name in parameter.arg_name.split(",")
    }


def _components(kind: type) -> list[type]:
    return [registry().find(kind, name) for name in registry().names(kind)]


def _nested(kind: Any) -> list[type]:
    """The attrs classes, other than components, that an annotation mentions."""
    if attrs.has(kind):
        return [] if kind in KINDS else [kind]
    return [found for member in get_args(kind) for found in _nested(member)]


def overview() -> list[tuple[str, list[tuple[str, str]]]]:
    """Headings, each with its names and what they are."""
    sections = [("Verbs", [(name, summary(arguments_of(name))) for name in VERBS])]
    for kind in KINDS:
        entries = [(tag(cls), summary(cls) + _fits(cls)) for cls in _components(kind)]
        sections.append((f"{kind.__name__}s", entries))
    return sections


def _fits(cls: type) -> str:
    return f" For {' and '.join(cls.designs)}." if issubclass(cls, Estimator) else ""


def explain(name: str) -> list[tuple[str, list[tuple[str, str]]]]:
    """The options and columns of a component or a verb, in the form of `overview`."""
    named: list[type] = [registry().find(kind, name) for kind in KINDS if name in registry().names(kind)]
    named += [arguments_of(name)] if name in VERBS else []
    if not named:
        known = [*VERBS, *(each for kind in KINDS for each in registry().names(kind))]
        raise InputError(f"Nothing is named {name!r}. {suggestion(name, known)}")
    sections = []
    for cls in named:
        sections += _options(cls, f"{name}: {summary(cls)}{_fits(cls)}", seen := set[type]())
        if issubclass(cls, Design):
            sections += _columns(cls)
            for scenario in _nested(cls.scenario_type):
                sections += _options(scenario, f"scenario{_typed(scenario)}: {summary(scenario)}", seen)
    return sections


def _typed(cls: type) -> str:
    return f" (type: {tag(cls)})" if tag(cls) else ""


def _options(cls: type, heading: str, seen: set[type]) -> list[tuple[str, list[tuple[str, str]]]]:
    seen.add(cls)
    explained, entries, nested = _explanations(cls), [], []
    for key, field in sorted(options(cls).items(), key=lambda item: item[1].inherited):
        choices = " or ".join(map(str, get_args(field.type))) if get_origin(field.type) is Literal else ""
        parts = (explained.get(key, ""), choices and f"One of {choices}.", _default(field))
        entries.append((key, " ".join(filter(None, parts))))
        for inner in _nested(field.type):
            nested += (
                _options(inner, f"{key}{_typed(inner)}: {summary(inner)}", seen) if inner not in seen else []
            )
    return [(heading, entries), *nested]


def _default(field: Any) -> str:
    if field.default is attrs.NOTHING:
        return "Required."
    plain = None if hasattr(field.default, "factory") else describe(field.default)
    return "" if plain in (None, [], "") else f"Default: {json.dumps(plain, ensure_ascii=False)}."


def _columns(cls: type[Design]) -> list[tuple[str, list[tuple[str, str]]]]:
    entries = []
    for column in usual_columns(cls):
        synonyms = f"Also found as: {', '.join(column.synonyms)}." if column.synonyms else ""
        entries.append((column.name, " ".join(filter(None, [column.doc, synonyms]))))
    return [("Columns", entries)] if entries else []


def schema() -> dict[str, Any]:
    """JSON Schema of specs."""
    verbs = {name: _object(arguments_of(name)) for name in VERBS}
    for arguments in verbs.values():
        arguments["properties"]["seed"] = {"type": "integer", "description": "Overrides the spec's seed."}
        if "scenario" in arguments["properties"]:
            arguments["allOf"] = [_scenario_rule(cls) for cls in _components(Design) if cls.scenario_type]  # type: ignore[attr-defined]
    analysis = {
        "type": "object",
        "properties": verbs,
        "additionalProperties": False,
        "minProperties": 1,
        "maxProperties": 1,
    }
    outline = _object(Outline)
    outline["properties"]["analyses"] |= {"additionalProperties": analysis}
    definitions = {
        kind.__name__: {"anyOf": [_object(c, tagged=True) for c in _components(kind)]} for kind in KINDS
    }
    for kind in KINDS:
        definitions[kind.__name__]["anyOf"].append({"enum": registry().names(kind)})
    definitions[Estimand.__name__]["anyOf"].append(
        {"type": "string", "description": "A parameter of the fit."}
    )
    reference = {"type": "object", "required": ["from"], "description": "An earlier analysis's estimate."}
    version = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return version | outline | {"$defs": definitions | {"reference": reference}}


def _scenario_rule(design: Any) -> dict[str, Any]:
    """`vary` may supply what the scenario lacks, so no key is required."""
    name = {"const": design.name}
    chosen = {"anyOf": [name, {"type": "object", "properties": {"type": name}}]}
    scenario: Any = {"anyOf": [_object(cls) | {"required": []} for cls in _nested(design.scenario_type)]}
    return {"if": {"properties": {"design": chosen}}, "then": {"properties": {"scenario": scenario}}}


def _object(cls: type, tagged: bool = False) -> dict[str, Any]:
    explained, fields = _explanations(cls), options(cls)
    properties = {"type": {"const": tag(cls)}} if tag(cls) else {}
    for key, field in fields.items():
        properties[key] = _schema(field.type) | ({"description": explained[key]} if key in explained else {})
    required = (["type"] if tagged else []) + [
        key for key, field in fields.items() if field.default is attrs.NOTHING
    ]
    return {
        "type": "object",
        "description": summary(cls),
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _schema(kind: Any) -> dict[str, Any]:
    origin, members = get_origin(kind), get_args(kind)
    reference = {"$ref": "#/$defs/reference"}
    if kind is Earlier:
        return reference
    if kind in KINDS:
        return {"$ref": f"#/$defs/{kind.__name__}"}
    if attrs.has(kind) and not tag(kind) and all(field.type is float for field in attrs.fields(kind)):
        return {"anyOf": [_object(kind), reference]}
    if attrs.has(kind):
        return {"anyOf": [_object(kind), {"const": tag(kind)}]} if tag(kind) else _object(kind)
    if kind in _TYPES:
        return {"anyOf": [{"type": "number"}, reference]} if kind is float else {"type": _TYPES[kind]}
    if origin is Literal:
        return {"enum": list(members)}
    if origin is Union:
        return {"anyOf": [found for member in members if (found := _schema(member))]}
    if origin in (Mapping, dict):
        return {"type": "object", "additionalProperties": _schema(members[1])}
    if length := fixed_length(kind):
        items = {
            "prefixItems": [_schema(member) for member in members],
            "minItems": length,
            "maxItems": length,
        }
        return {"anyOf": [{"type": "array", **items}, reference]}
    if origin in (tuple, list, Sequence):
        return {"anyOf": [{"type": "array", "items": _schema(members[0])}, _schema(members[0])]}
    return {}
