"""Writes analyses back as a spec that gives the same numbers."""

import io
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML

from dxeval.inference.record import Record


def spec_text(record: Record, data: Mapping[str, Any] | None = None) -> str:
    """`data` replaces the data of the analyses that it names."""
    seeds = {analysis.seed for analysis in record.analyses}
    analyses = {}
    for analysis in record.analyses:
        arguments = {
            key: _brief(value) if key != "data" else value for key, value in analysis.request.items()
        }
        arguments |= {"data": data[analysis.name]} if data and analysis.name in data else {}
        analyses[analysis.name] = {
            analysis.verb: arguments | ({"seed": analysis.seed} if len(seeds) > 1 else {})
        }
    outline = {"title": record.title} if record.title else {}
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.representer.ignore_aliases = lambda _: True
    yaml.width = 100
    yaml.dump(outline | ({"seed": seeds.pop()} if len(seeds) == 1 else {}) | {"analyses": analyses}, text)
    return text.getvalue()


def _brief(value: Any) -> Any:
    """A component with no options is just its name."""
    if isinstance(value, list):
        return [_brief(item) for item in value]
    return value["type"] if isinstance(value, Mapping) and list(value) == ["type"] else value
