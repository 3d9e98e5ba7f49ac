"""A spec's YAML as plain values, with the line of each. Nothing in it is ever run or constructed."""

from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from attrs import evolve, frozen
from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.error import YAMLError

from dxeval.errors import InputError, KeyPath, Problem

MOST_BYTES = 500_000
MOST_DEPTH = 30
MOST_VALUES = 200_000


@frozen
class Document:
    path: Path
    values: Any
    lines: Mapping[KeyPath, int]

    def locate(self, problem: Problem) -> Problem:
        """Give a problem its file and line. One that lies in a data file has its own."""
        if problem.file:
            return evolve(problem, path=())
        known = (problem.path[:length] for length in range(len(problem.path), -1, -1))
        line = next((self.lines[path] for path in known if path in self.lines), None)
        return evolve(problem, file=str(self.path), line=line, column="")


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise InputError(
                f"A spec may have at most {MOST_BYTES:,} bytes. Put large data in a file of its own."
            )
        return Document(path, *plain_values(content.decode("utf-8-sig")))
    except InputError as error:
        problem = error.problems[0]
    except OSError as error:
        problem = Problem(f"The spec cannot be read: {error.strerror}.")
    except UnicodeError:
        problem = Problem("A spec must be a text file in UTF-8. Save it again with that encoding.")
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or str(error).splitlines()[0]
        problem = Problem(f"This is not valid YAML: {reason}.", line=mark and mark.line + 1)
    except (ValueError, TypeError, KeyError, AssertionError) as error:
        problem = Problem(f"This is not valid YAML: {error}.")
    raise InputError(evolve(problem, file=str(path)))


def plain_values(text: str) -> tuple[Any, dict[KeyPath, int]]:
    """The values, and the line of each."""
    _check_depth(text)
    yaml = YAML(typ="safe", pure=True)
    root, lines = yaml.compose(text), dict[KeyPath, int]()
    if root is not None:
        _walk(root, (), lines, count(1))
    return root and yaml.constructor.construct_document(root), lines


def _check_depth(text: str) -> None:
    """Before composing, which recurses."""
    depth = 0
    for event in YAML(typ="safe", pure=True).parse(text):
        depth += isinstance(event, events.CollectionStartEvent) - isinstance(event, events.CollectionEndEvent)
        if depth > MOST_DEPTH:
            raise InputError(
                Problem(f"A spec may nest at most {MOST_DEPTH} deep.", line=event.start_mark.line + 1)
            )


def _walk(node: nodes.Node, path: KeyPath, lines: dict[KeyPath, int], seen: Iterator[int]) -> None:
    """Note each value's line, following aliases only so far."""
    line = lines.setdefault(path, node.start_mark.line + 1)
    if len(path) > MOST_DEPTH or next(seen) > MOST_VALUES:
        limits = f"{MOST_VALUES:,} values, nested at most {MOST_DEPTH} deep"
        raise InputError(
            Problem(f"With its aliases written out, a spec may have at most {limits}.", line=line)
        )
    kind = str(node.tag).removeprefix("tag:yaml.org,2002:")
    if kind == "timestamp":
        node.tag = "tag:yaml.org,2002:str"
    elif kind not in ("map", "seq", "str", "int", "float", "bool", "null", "merge"):
        raise InputError(
            Problem(f"A spec holds plain values, so the tag {kind!r} is not allowed.", line=line)
        )
    if isinstance(node, nodes.SequenceNode):
        for position, item in enumerate(node.value):
            _walk(item, (*path, position), lines, seen)
    elif isinstance(node, nodes.MappingNode):
        keys = set()
        for key, item in node.value:
            if not isinstance(key, nodes.ScalarNode):
                raise InputError(Problem("A key must be a name.", line=key.start_mark.line + 1))
            # The library checks this itself, but not beside a merge key.
            if (key.tag, key.value) in keys:
                raise InputError(
                    Problem(f"The key {key.value!r} is given twice.", line=key.start_mark.line + 1)
                )
            keys.add((key.tag, key.value))
            _walk(key, (*path, key.value), lines, seen)
            _walk(item, (*path, key.value), lines, seen)
