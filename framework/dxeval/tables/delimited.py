"""Text files. The separator is the one under which a row names the design's columns.

pandas parses the cells. It pads a short row without a word, so `csv` measures the rows where they may differ.
"""

import csv
import io
import re
import warnings
from functools import partial
from itertools import islice
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from dxeval.arrays import Array
from dxeval.errors import InputError, Problem
from dxeval.tables.cells import Cells, cells_of
from dxeval.tables.columns import Search
from dxeval.tables.decoding import as_utf8
from dxeval.tables.limits import check_shape
from dxeval.tables.notation import proven_marks
from dxeval.tables.sheet import Header, Sheet, find_header, sheet_under
from dxeval.tables.source import Source
from dxeval.tables.spellings import MISSING, is_number, spell

SEPARATORS = ",;\t|"
#: These first rows are read as text. They show the layout, and which columns of a longer file are numbers.
HEAD_ROWS = 250


@frozen(eq=False)
class _Head:
    """The first rows under one separator, and the header among them."""

    content: bytes
    separator: str
    rows: list[list[str]]
    header: Header


def read_delimited(content: bytes, source: Source, search: Search) -> Sheet:
    content = as_utf8(content, source.encoding).rstrip(b"\n")
    check_shape(_count(content, "\n"), 1)
    head = _with_row_names(_best_head(content, search), search)
    skipped, width = head.header.position + 1, len(head.header.cells)
    sheet = evolve(
        sheet_under(head.header, head.rows, search),
        separator=head.separator,
        point_is_usual=head.separator in ", ",
    )
    body = head.content.split(b"\n", skipped + sum("".join(row).count("\n") for row in head.rows[:skipped]))[
        -1
    ]
    widths: Array | None = None
    if len(head.rows) < HEAD_ROWS:
        widths = _widths(head.content, head.separator, strict=True)[skipped:]
        beyond = np.array([any(map(str.strip, row[width:])) for row in head.rows[skipped:]], dtype=bool)
    else:
        decimal = source.decimal or _decimal(sheet)
        columns = _parse_regular(body, sheet, decimal)
        if columns is None:
            widths = _widths(head.content, head.separator, strict=True)[skipped:]
            columns = _parse(body, sheet, max(width, widths.max()), decimal)
        rows = np.arange(len(columns[0].stored))
        beyond = np.any([rows < 0, *(~cells.blank(rows) for cells in columns[width:])], axis=0)
        sheet = evolve(sheet, columns=columns[:width], lines=rows + skipped + 1)
    return (
        sheet
        if widths is None or (widths == width).all()
        else evolve(sheet, widths=widths, overflowing=beyond)
    )


def _count(content: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(character)))


def _frame(content: bytes, separator: str, width: int, **options: Any) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):  # such a column is reread
        return pd.read_csv(
            io.BytesIO(content),
            sep=separator,
            header=None,
            names=range(width),
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            **options,
        )


def _widths(content: bytes, separator: str, strict: bool, most: int | None = None) -> Array:
    """How many cells each row has. Unless `strict`, the rows end where a quotation mark goes wrong."""
    check_shape(
        1,
        max(map(methodcaller("count", separator.encode()), islice(io.BytesIO(content), most)), default=0) + 1,
    )
    lines, widths = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="\n"), []
    try:
        for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), most):
            widths.append(len(row))
    except csv.Error:
        if strict:
            message = (
                "A quotation mark here is not closed at the end of its cell, or the cell is far too long."
            )
            raise InputError(Problem(message, line=len(widths) + 1)) from None
    check_shape(len(widths), max(widths, default=0))
    return np.array(widths, dtype=int)


def _head(content: bytes, separator: str, search: Search) -> _Head:
    widths, rows = _widths(content, separator, strict=False, most=HEAD_ROWS), []
    if widths.any():
        grid = _frame(content, separator, widths.max(), nrows=len(widths), dtype=object).to_numpy().tolist()
        rows = [row[:width] for row, width in zip(grid, widths, strict=False)]
    return _Head(content, separator, rows, find_header(rows, search))


def _best_head(content: bytes, search: Search) -> _Head:
    present = [separator for separator in SEPARATORS if separator.encode() in content[:100_000]]
    best = max(
        (_head(content, separator, search) for separator in present or ","),
        key=lambda head: head.header.merit,
    )
    # Spaces come last, or a title that mentions the columns would pass for the header.
    if sum(map(bool, best.header.cells)) < 2 or not best.header.score[2]:
        spaced = _head(re.sub(rb"(?m) $", b"", re.sub(rb"[ \t]+", b" ", content)), " ", search)
        return spaced if spaced.header.score[2] > max(best.header.score[2], 1) else best
    return best


def _with_row_names(head: _Head, search: Search) -> _Head:
    """R's write.table gives the row names no header. It quotes them, and they stand before any count."""
    position, cells = head.header.position, head.header.cells
    body = head.rows[position + 1 :]
    if not body or any(len(row) != len(cells) + 1 or not row[-1] for row in body):
        return head
    lines = head.content.split(b"\n", position + 2)
    first = search.recognise(cells[0])
    counts_come_first = first and first.additive and not any(is_number(spell(row[0])) for row in body)
    if not counts_come_first and not re.match(rb'"\d+"', lines[position + 1]):
        return head
    lines[position] = f"index{head.separator}".encode() + lines[position]
    return _head(b"\n".join(lines), head.separator, search)


def _decimal(sample: Sheet) -> str:
    return (
        ","
        if sample.separator != "," and any(proven_marks(cells) == {","} for cells in sample.columns)
        else "."
    )


def _parse_regular(body: bytes, sample: Sheet, decimal: str) -> list[Cells] | None:
    """The columns, or None unless every row has as many cells as the header."""
    width, rows = len(sample.headers), _count(body, "\n") + 1
    check_shape(rows, width)
    surplus = _count(body, sample.separator) - rows * (width - 1)
    if (
        surplus < 0
        or (surplus and b'"' not in body)
        or body.split(b"\n", 1)[0].count(sample.separator.encode()) >= width
    ):
        return None
    try:
        columns = _parse(body, sample, width, decimal)
    except ValueError:
        return None
    # pandas refuses a long row but pads a short one, so every separator must be accounted for.
    texts = [cells for cells in columns if not cells.numeric] if b'"' in body else []
    in_cells = sum(
        np.array([text.count(sample.separator) for text in cells.texts])[cells.codes].sum() for cells in texts
    )
    return columns if len(columns[0].stored) == rows and in_cells == surplus else None


def _parse(body: bytes, sample: Sheet, width: int, decimal: str) -> list[Cells]:
    """A column is parsed as numbers where the sample shows that they have one reading."""

    def as_text(position: int) -> Cells:
        # pandas picks a column only where the first row is as wide as any.
        only = [position] if width == len(sample.headers) else None
        return cells_of(_frame(body, sample.separator, width, usecols=only, dtype=object)[position])

    kinds: dict[int, str] = {}
    text: dict[int, Any] = dict.fromkeys(range(width), object)
    for position, cells in enumerate(sample.columns):
        # Only the text shows whether 1.000 is one, so the sample must prove a column's decimal mark.
        if proven_marks(cells) == {decimal} and not cells.words.any():
            kinds[position] = "fi"
        elif all(cell.lstrip("-").isdigit() for cell in cells.texts[:-1]):
            kinds[position] = "i"
        elif len(cells.texts) < len(cells.stored) / 2:
            text[position] = "category"
    missing = {position: MISSING for position, kind in kinds.items() if kind == "fi"}
    dtypes = {position: dtype for position, dtype in text.items() if position not in kinds}
    frame = _frame(body, sample.separator, width, decimal=decimal, dtype=dtypes, na_values=missing)
    columns = []
    for position, (_, column) in enumerate(frame.items()):
        if position not in kinds:
            columns.append(cells_of(column))
        elif column.dtype.kind in kinds[position]:
            columns.append(cells_of(column, partial(as_text, position)))
        else:
            columns.append(as_text(position))
    return columns
