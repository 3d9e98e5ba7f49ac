"""Text files. The separator is the one under which a row names the design's columns.

`csv` reads the first rows, which are all that most reviews have, and pandas reads a longer file. pandas pads
a short row without a word, so `csv` measures the rows where they may differ.
"""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from dxeval.arrays import Array
from dxeval.errors import InputError, Problem
from dxeval.tables.cells import Cells, cells_of
from dxeval.tables.columns import Search
from dxeval.tables.decoding import as_utf8
from dxeval.tables.limits import MOST_COLUMNS, check_shape
from dxeval.tables.notation import proven_marks
from dxeval.tables.sheet import Header, Sheet, find_header, sheet_under
from dxeval.tables.source import Source
from dxeval.tables.spellings import MISSING, is_number, spell

SEPARATORS = ",;\t|"
#: These first rows are read as text. They show the layout, and which columns of a longer file are numbers.
HEAD_ROWS = 250


@frozen(eq=False)
class _Head:
    """The first rows under one separator, the header among them, and any error that cut them short."""

    content: bytes
    separator: str
    rows: list[list[str]]
    header: Header
    error: InputError | None


def read_delimited(content: bytes, source: Source, search: Search) -> Sheet:
    content = as_utf8(content, source.encoding).rstrip(b"\n")
    head = _with_row_names(_best_head(content, search), search)
    if head.error:
        raise head.error
    sheet = sheet_under(head.header, head.rows, search)
    sheet = evolve(sheet, separator=head.separator, point_is_usual=head.separator in ", ")
    if len(head.rows) == HEAD_ROWS:
        return _all_rows(head, sheet, source.decimal or _decimal(sheet))
    rows, width = head.rows[head.header.position + 1 :], len(sheet.headers)
    beyond = np.array([any(map(str.strip, row[width:])) for row in rows], dtype=bool)
    return _measured(sheet, np.array([len(row) for row in rows], dtype=int), beyond)


def _all_rows(head: _Head, sample: Sheet, decimal: str) -> Sheet:
    skipped, width = head.header.position + 1, len(sample.headers)
    breaks = skipped + sum("".join(row).count("\n") for row in head.rows[:skipped])
    body = head.content.split(b"\n", breaks)[-1]
    if columns := _parse_regular(body, sample, decimal):
        return evolve(sample, columns=columns, lines=np.arange(len(columns[0].stored)) + skipped + 1)
    widths = np.fromiter(map(len, _rows(head.content, head.separator)), dtype=int)[skipped:]
    check_shape(len(widths), widths.max())
    columns, rows = _parse(body, sample, max(width, widths.max()), decimal), np.arange(len(widths))
    beyond = np.zeros(len(rows), dtype=bool)
    for cells in columns[width:]:
        beyond |= ~cells.blank(rows)
    return _measured(evolve(sample, columns=columns[:width], lines=rows + skipped + 1), widths, beyond)


def _measured(sheet: Sheet, widths: Array, beyond: Array) -> Sheet:
    return sheet if (widths == len(sheet.headers)).all() else evolve(sheet, widths=widths, overflowing=beyond)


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


def _rows(content: bytes, separator: str) -> Iterator[list[str]]:
    def lines() -> Iterator[str]:
        for line in io.BytesIO(content):
            if len(line) >= MOST_COLUMNS:
                check_shape(1, line.count(separator.encode()) + 1)
            yield line.decode()

    read = 0
    try:
        for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True):
            read += 1
            yield row
    except csv.Error:
        message = "A quotation mark here is not closed at the end of its cell, or the cell is far too long."
        raise InputError(Problem(message, line=read + 1)) from None


def _head(content: bytes, separator: str, search: Search) -> _Head:
    rows, error = list[list[str]](), None
    try:
        rows.extend(islice(_rows(content, separator), HEAD_ROWS))
    except InputError as raised:  # Under the wrong separator, it means nothing.
        error = raised
    return _Head(content, separator, rows, find_header(rows, search), error)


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
    has_commas = sample.separator != "," and any(proven_marks(cells) == {","} for cells in sample.columns)
    return "," if has_commas else "."


def _parse_regular(body: bytes, sample: Sheet, decimal: str) -> list[Cells] | None:
    """The columns, or None unless every row has as many cells as the header."""
    width, rows = len(sample.headers), _count(body, "\n") + 1
    check_shape(rows, width)
    surplus = _count(body, sample.separator) - rows * (width - 1)
    first = io.BytesIO(body).readline()
    if surplus < 0 or (surplus and b'"' not in body) or first.count(sample.separator.encode()) >= width:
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

    kinds: dict[int, str] = {}  # NumPy's letters for the kinds of array that may stand for the text
    text: dict[int, Any] = dict.fromkeys(range(width), object)
    for position, cells in enumerate(sample.columns):
        if all(cell.lstrip("-").isdigit() for cell in cells.texts[:-1]):
            kinds[position] = "i"
        # Only the text shows whether 1.000 is one, so the sample must prove a column's decimal mark.
        elif proven_marks(cells) == {decimal} and not cells.words.any():
            kinds[position] = "fi"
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
