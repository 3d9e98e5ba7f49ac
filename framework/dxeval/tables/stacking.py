"""New shapes for a table: sets of columns put one under another, and columns that a design works out."""

from collections.abc import Collection, Mapping

import numpy as np
from attrs import evolve

from dxeval.arrays import Array
from dxeval.tables.cells import Cells
from dxeval.tables.contents import Contents


def stacked(contents: Contents, rows: Array, sets: Mapping[str, Mapping[str, str]], column: str) -> Contents:
    """Each row is followed by its copies for the later sets. A set's own `column` replaces its label."""
    moved = {contents.position(header) for headers in sets.values() for header in headers.values()}
    columns = {
        header: contents.columns[position].take(rows.repeat(len(sets)))
        for position, header in enumerate(contents.headers)
        if position not in moved
    }
    columns[column] = Cells(np.tile(np.array(list(sets), dtype=object), len(rows)))
    for name in next(iter(sets.values())):
        parts = [contents.columns[contents.position(headers[name])].written for headers in sets.values()]
        columns[name] = Cells(
            np.column_stack([np.asarray(part.stored, object)[rows] for part in parts]).ravel()
        )
    return _reshaped(contents, columns, rows.repeat(len(sets)))


def derived(
    contents: Contents, rows: Array, given: Mapping[str, Array], without: Collection[str]
) -> Contents:
    """These rows, with new columns. One that has the name of an old column takes its place."""
    gone = set(map(contents.position, without))
    columns = {
        header: contents.columns[position].take(rows)
        for position, header in enumerate(contents.headers)
        if position not in gone
    }
    for name, values in given.items():
        same = contents.positions(name)
        columns[contents.headers[same[0]] if same else name] = Cells(values)
    return evolve(
        _reshaped(contents, columns, rows),
        coding={name: own for name, own in contents.coding.items() if contents.position(name) not in gone},
    )


def _reshaped(contents: Contents, columns: Mapping[str, Cells], rows: Array) -> Contents:
    headers = list(columns)
    kept = {
        name: contents.headers[at] for name, at in contents.found.items() if contents.headers[at] in columns
    }
    found = {
        name: positions[0] for name, positions in contents.search.candidates(headers).items() if positions
    }
    return evolve(
        contents,
        headers=headers,
        columns=list(columns.values()),
        lines=contents.lines[rows],
        found=found | {name: headers.index(header) for name, header in kept.items()},
        used={},
    )
