"""`dxeval init`: a first spec for a file."""

import io
import os
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve
from ruamel.yaml import YAML

from dxeval.core.drafts import FILL_IN, Draft, Explained
from dxeval.core.interfaces import Design
from dxeval.core.registry import registry
from dxeval.errors import InputError
from dxeval.specs.catalogue import summary
from dxeval.tables import Source, Survey
from dxeval.tables.redcap import longitudinal_shape
from dxeval.text import listed


def write_spec(data: Path, design: str | None, sheet: str | None) -> tuple[Path, list[str]]:
    """In the working folder, named after the data. Gives it, and sentences on what was found."""
    spec = Path(f"{data.stem}.yaml")
    designs = {
        name: registry().find(Design, name) for name in ([design] if design else registry().names(Design))
    }
    try:
        survey = Survey.of(Source(path=str(data), sheet=sheet), list(designs.values()))
        drafts = {name: each.draft(survey) for name, each in designs.items()}
    except InputError as error:
        raise InputError(*(evolve(problem, file=data.name) for problem in error.problems)) from None
    best, *others = sorted(drafts, key=lambda name: -drafts[name].evidence)
    if not design and not drafts[best].evidence:
        raise InputError(
            f"The columns of {data.name} fit no design: {listed(survey.table.names, 30)}. Choose one with "
            f"--design, and the spec will ask for its columns: {', '.join(designs)}."
        )
    try:
        with spec.open("x", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in _spec(data, best, drafts[best], survey))
    except FileExistsError:
        raise InputError(
            f"{spec} exists already, and was left as it is. Delete it, or work in another folder."
        ) from None
    said = [f"{'The design is' if design else 'The columns fit the design'} {best}: {summary(designs[best])}"]
    if not design:
        others = [name for name in others if drafts[name].evidence]
        also = f"They may also fit {listed(others)}. " if others else ""
        said.append(
            f"{also}For another design, delete {spec} and add --design NAME. `dxeval list` has the names."
        )
    return spec, [*said, *filter(None, [longitudinal_shape(survey.table)])]


def _spec(data: Path, design: str, draft: Draft, survey: Survey) -> Iterator[str]:
    # On Windows, no relative path leads to another drive.
    path = Path(os.path.relpath(data) if data.absolute().drive == Path.cwd().drive else data).as_posix()
    source: dict[str, Any] = {"path": path} | ({"sheet": survey.sheet.name} if survey.sheet.name else {})
    if draft.missing:
        question = f"Which column is each of these? The file has {listed(survey.table.names, 30)}."
        source["columns"] = Explained(dict.fromkeys(draft.missing, FILL_IN), question)
    yield f"# `dxeval list {design}` explains the design's options."
    yield from _lines({"title": data.stem, "seed": 1}, "")
    yield from ("analyses:", "  main:", "    estimate:")
    blocks = {"data": source, "design": {"type": design, **draft.options}}
    for key, block in ((key, block) for key, block in blocks.items() if key not in draft.arguments):
        if len(block) == 1:
            yield from _lines({key: next(iter(block.values()))}, " " * 6)
        else:
            yield from (f"      {key}:", *_lines(block, " " * 8))
    yield from _lines(draft.arguments, " " * 6)
    for hint in draft.hints:
        yield from _comment(hint, " " * 6)


def _lines(values: Mapping[str, Any], indent: str) -> Iterator[str]:
    """A line for each key, or for each part of a nested value."""
    for key, value in values.items():
        if isinstance(value, Explained):
            yield from _comment(value.comment, indent)
            value = value.value
        if isinstance(value, list) and all(isinstance(item, Mapping) for item in value):
            yield from (f"{indent}{key}:", *(f"{indent}  - {_in_one_line(item)}" for item in value))
        elif isinstance(value, Mapping) and all(isinstance(item, Mapping | list) for item in value.values()):
            yield from (
                f"{indent}{key}:",
                *(f"{indent}  {_in_one_line({name: item})[1:-1]}" for name, item in value.items()),
            )
        else:
            yield f"{indent}{key}: {_in_one_line(value)}"


def _comment(text: str, indent: str) -> list[str]:
    lead = f"{indent}# "
    return textwrap.wrap(" ".join(text.split()), 110, initial_indent=lead, subsequent_indent=lead)


def _in_one_line(value: Any) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = True, 10**6
    yaml.representer.sort_base_mapping_type_on_output = False
    if isinstance(value, Mapping | list):
        yaml.dump(value, text)
        return text.getvalue().strip()
    # Alone, a word would be written as a whole document.
    return _in_one_line([value])[1:-1]
