"""Sets of columns that stand side by side, put one under another."""

from collections.abc import Mapping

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
    headers = list(columns)
    kept = {
        name: contents.headers[position] for name, position in contents.found.items() if position not in moved
    }
    found = {
        name: positions[0] for name, positions in contents.search.candidates(headers).items() if positions
    }
    return evolve(
        contents,
        headers=headers,
        columns=list(columns.values()),
        lines=contents.lines[rows].repeat(len(sets)),
        found=found | {name: headers.index(header) for name, header in kept.items()},
        used={},
    )
