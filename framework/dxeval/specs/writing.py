"""Writes analyses back as a spec that gives the same numbers."""

import io
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML

from dxeval.files import without_folders
from dxeval.formulas.identifiers import names_patients, without_identifiers
from dxeval.inference.record import Record

_ROWS_NOT_SHOWN = "(rows given in place, and not shown here)"


def spec_text(record: Record, data: Mapping[str, Any]) -> str:
    """`data` replaces the data of the analyses that it names."""
    return _dumped(_values(record, data))


def shareable_spec(source: Record | Mapping[str, Any]) -> str:
    """A record's spec, or a spec's values, with no rows of data, identifiers, absolute paths or comments."""
    values = _values(source, {}) if isinstance(source, Record) else source
    analyses = {
        name: {verb: _without_patients(arguments) for verb, arguments in analysis.items()}
        for name, analysis in values["analyses"].items()
    }
    return _dumped(without_folders({**values, "analyses": analyses}))


def _without_patients(arguments: Mapping[str, Any]) -> dict[str, Any]:
    design, rows = arguments.get("design"), arguments.get("data")
    declared = design.get("id") if isinstance(design, Mapping) else None

    def hidden(value: Any, in_where: bool) -> Any:
        if isinstance(value, Mapping):
            return {
                name: "…"
                if in_where and names_patients(str(name), declared)
                else hidden(item, in_where or str(name).endswith("where"))
                for name, item in value.items()
            }
        if isinstance(value, list):
            return [hidden(item, in_where) for item in value]
        return without_identifiers(value, declared) if isinstance(value, str) else value

    is_file = rows is None or isinstance(rows, str) or (isinstance(rows, Mapping) and "path" in rows)
    return hidden(arguments if is_file else {**arguments, "data": _ROWS_NOT_SHOWN}, in_where=False)


def _values(record: Record, data: Mapping[str, Any]) -> dict[str, Any]:
    seeds = {analysis.seed for analysis in record.analyses}
    analyses = {}
    for analysis in record.analyses:
        arguments = {
            key: _brief(value) if key != "data" else value for key, value in analysis.request.items()
        }
        arguments |= {"data": data[analysis.name]} if analysis.name in data else {}
        analyses[analysis.name] = {
            analysis.verb: arguments | ({"seed": analysis.seed} if len(seeds) > 1 else {})
        }
    outline: dict[str, Any] = {"title": record.title} if record.title else {}
    outline |= {"report": dict(record.options)} if record.options else {}
    return outline | ({"seed": seeds.pop()} if len(seeds) == 1 else {}) | {"analyses": analyses}


def _dumped(values: Mapping[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.representer.ignore_aliases = lambda _: True
    yaml.width = 100
    yaml.dump(values, text)
    return text.getvalue()


def _brief(value: Any) -> Any:
    """A component with no options is just its name."""
    if isinstance(value, list):
        return [_brief(item) for item in value]
    return value["type"] if isinstance(value, Mapping) and list(value) == ["type"] else value
