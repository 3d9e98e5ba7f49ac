"""A header with columns under it, and finding one in a grid of cells."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from dxeval.arrays import Array
from dxeval.errors import InputError, Problem
from dxeval.tables.cells import Cells, cells_of
from dxeval.tables.columns import Search
from dxeval.tables.limits import check_shape
from dxeval.tables.spellings import is_number, spell

#: The header is one of this many first rows that are not empty.
HEADER_ROWS = 50

Row = Sequence[Any]


@frozen(eq=False)
class Sheet:
    """A table as it was stored, whatever the format.

    Parameters
    ----------
    lines
        Each row's number in the file.
    separator
        What separates the cells of a text file.
    widths
        How many cells each row of a text file has, if they are not all like the header.
    overflowing
        Which of those rows have something beyond the header's last cell.
    """

    headers: Sequence[str]
    columns: Sequence[Cells]
    lines: Array
    name: str = ""
    point_is_usual: bool = False
    separator: str = ""
    widths: Array | None = None
    overflowing: Array | None = None
    uncalculated: bool = False

    def row(self, row: int) -> list[str]:
        return [cells.text_at(row) for cells in self.columns]


@frozen
class Header:
    """The row of a grid that best names a design's columns."""

    position: int
    cells: list[str]
    score: tuple[int, int, int]

    @property
    def merit(self) -> tuple[int, ...]:
        return (*self.score, sum(map(bool, self.cells)))


def find_header(rows: Sequence[Row], search: Search) -> Header:
    filled = (position for position, row in enumerate(rows) if any(cell != "" for cell in row))
    best = Header(0, [], (0, 0, 0))
    for position in islice(filled, HEADER_ROWS):
        check_shape(1, len(rows[position]))
        score = search.score([cell for cell in rows[position] if isinstance(cell, str)])
        if score > best.score or (score == best.score and len(rows[position]) > best.merit[-1]):
            header = Header(position, [spell(cell) for cell in rows[position]], score)
            best = header if header.merit > best.merit else best
    return best


def sheet_under(header: Header, rows: Sequence[Row], search: Search) -> Sheet:
    """The rows below a header, cut or padded to its width."""
    if not any(header.cells):
        raise InputError("There is no table in it.")
    if header.score[2]:
        _refuse_data_above(header, rows)
    headers, body = list(header.cells), rows[header.position + 1 :]
    width = len(headers)
    # A header of two rows often has some of its names in the upper one.
    for position, cell in enumerate(rows[header.position - 1][:width] if header.position else ()):
        if not headers[position] and search.recognise(spell(cell)):
            headers[position] = spell(cell)
    check_shape(len(body), width)
    grid = np.empty((len(body), width), dtype=object)
    if body:
        grid[:] = [row if len(row) == width else [*row[:width], *[""] * (width - len(row))] for row in body]
    return Sheet(headers, [Cells(column) for column in grid.T], np.arange(len(body)) + header.position + 2)


def _refuse_data_above(header: Header, rows: Sequence[Row]) -> None:
    named = sum(map(bool, header.cells))
    for position, row in enumerate(rows[: header.position]):
        is_comment = len(row) and spell(row[0]).startswith("#")
        if not is_comment and sum(is_number(spell(cell)) for cell in row if cell != "") >= max(3, named / 2):
            message = f"This looks like data, but the header is below it, in row {header.position + 1}."
            raise InputError(Problem(f"{message} Keep one table, with its header on top.", line=position + 1))


def sheet_of_frame(frame: pd.DataFrame) -> Sheet:
    """A DataFrame's columns, and its index if that holds labels."""
    names = frame.columns.tolist()
    headers = [
        " ".join(map(spell, name)).strip() if isinstance(name, tuple) else spell(name) for name in names
    ]
    columns = [cells_of(column) for _, column in frame.items()]
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        header = spell(name) or "index"
        if (name is not None or values.dtype.kind == "O") and header not in headers:
            headers.insert(0, header)
            columns.insert(0, cells_of(values.to_series()))
    return Sheet(headers, columns, np.arange(1, len(frame) + 1), point_is_usual=True)
