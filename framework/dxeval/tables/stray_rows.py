"""Rows that are not data: empty ones, notes and repeated headers. And rows whose cells are out of step."""

import re
from collections.abc import Collection

import numpy as np

from dxeval.arrays import Array
from dxeval.errors import InputError, Problem
from dxeval.tables.cells import Cells
from dxeval.tables.delimited import SEPARATORS
from dxeval.tables.sheet import Sheet
from dxeval.tables.spellings import DASHES, is_number, is_value
from dxeval.text import counted, quoted

_NOTE = re.compile(r"[#*†‡§]|//|(foot)?notes?\b|sources?\b|abbreviations?\b|legend\b", re.IGNORECASE)
_CONTINUED = re.compile(r"\bcont|\bpage\b", re.IGNORECASE)


def filled_cells(sheet: Sheet) -> Array:
    """How many cells each row fills: 0, 1, or 2 for more. Text is looked at only if numbers leave it open."""
    filled = np.zeros(len(sheet.lines), dtype=np.int8)
    if sheet.overflowing is not None:
        filled[sheet.overflowing] = 2
    rows = np.flatnonzero(filled < 2)
    for cells in sorted(sheet.columns, key=lambda cells: not cells.numeric):
        if not len(rows):
            break
        filled[rows] += ~cells.blank(rows)
        rows = rows[filled[rows] < 2]
    return filled


def repeated_headers(sheet: Sheet, found: Collection[int]) -> Array:
    """The rows in which each of the design's columns, and two columns at least, have their own names."""
    found = found if len(found) > 1 else range(len(sheet.headers))
    repeated = np.full(len(sheet.lines), not any(sheet.columns[p].numeric for p in found))
    # The last column is the least likely to hold a different label in every row.
    for position in sorted(found, reverse=True):
        if repeated.any():
            cells, name = sheet.columns[position], sheet.headers[position].casefold()
            repeated &= (cells.folded == name)[cells.codes]
    return repeated


def notes(sheet: Sheet, filled: Array, coded: Collection[str]) -> Array:
    """The rows that hold words but no data: footnotes, headings, and labels with nothing beside them."""
    found = np.zeros(len(filled), dtype=bool)
    if len(sheet.headers) < 2 or all(cells.numeric for cells in sheet.columns):
        return found

    def wordy(row: int) -> bool:
        return not any(is_value(text) or text.casefold() in coded for text in sheet.row(row) if text)

    def marked(row: int) -> bool:
        return bool(_NOTE.match(next(filter(None, sheet.row(row)), "")))

    lone = np.flatnonzero(filled == 1)
    for cells in (cells for cells in sheet.columns if not cells.numeric and len(lone)):
        rows = lone[~cells.blank(lone)]
        if len(rows):
            # A word that full rows have too is one of the column's values.
            values = cells.where(lambda text: is_value(text) or text.casefold() in coded)
            values[cells.codes[filled > 1]] = True
            found[rows] = ~values[cells.codes[rows]]
    _refuse_unsplit(sheet, np.flatnonzero(found))
    if sheet.widths is not None:
        for row in np.flatnonzero((sheet.widths != len(sheet.headers)) & (filled > 1))[-100:].tolist():
            found[row] = wordy(row) or (marked(row) and sheet.widths[row] <= len(sheet.headers) / 2)
    for row in np.flatnonzero(filled)[:-20:-1].tolist():
        found[row] |= marked(row) and wordy(row)
        if not found[row]:
            break
    return found


def starts_with_dashes(sheet: Sheet, coded: Collection[str]) -> bool:
    """Whether the first row is a rule of dashes. In a table that has "+", they are negative results."""
    marks = set(sheet.row(0)) - {""} if len(sheet.lines) else set()
    if not marks or not marks <= DASHES.difference(coded):
        return False
    return not any("+" in cells.texts for cells in sheet.columns if not cells.numeric)


def _refuse_unsplit(sheet: Sheet, rows: Array) -> None:
    """A whole row in one cell is data that has lost its separators, not a note."""
    for row in rows[:1000]:
        text = "".join(sheet.row(row))
        parts = re.split(f"[{SEPARATORS} ]", text)
        if sum(map(is_number, parts)) >= max(3, len(sheet.headers) / 2, len(parts) / 2):
            message = f"{quoted(text)} is all in one cell. Separate its values as in the other rows."
            raise InputError(Problem(message, line=int(sheet.lines[row])))


def refuse_second_table(sheet: Sheet, filled: Array, repeated: Array, noted: Array) -> None:
    """A header under a title of its own starts another table, which may well be about another test."""
    rows = np.flatnonzero(filled)
    for before in np.flatnonzero(noted[rows[:-1]] & repeated[rows[1:]])[:100]:
        if not _CONTINUED.search(title := " ".join(filter(None, sheet.row(int(rows[before]))))):
            message = (
                f"A second table, {quoted(title)}, starts here. "
                "Keep one, or join them with a column that tells them apart."
            )
            raise InputError(Problem(message, line=int(sheet.lines[rows[before]])))


def refuse_ragged(sheet: Sheet, data: Array) -> None:
    """With a cell too many or too few, a row's values would be read under the wrong names."""
    if sheet.widths is None or sheet.overflowing is None or not data.any():
        return
    named = max(position for position, header in enumerate(sheet.headers, 1) if header)
    # Every row, but not the header, may end with a separator, or the reverse.
    usual = max(named, int(np.bincount(sheet.widths[data]).argmax()))
    ragged = data & (sheet.overflowing | (sheet.widths != usual))
    for width in np.unique(sheet.widths[ragged & (sheet.widths < usual)]):
        short = sheet.widths == width
        ragged &= ~(short & _lacks_only_remarks(sheet, width, data & ~short))
    problems = []
    for width in np.unique(sheet.widths[ragged]).tolist():
        first, *others = sheet.lines[ragged & (sheet.widths == width)].tolist()
        problems.append(Problem(_ragged_message(sheet, width, usual), line=first, other_lines=others))
    if problems:
        raise InputError(*problems)


def _lacks_only_remarks(sheet: Sheet, width: int, others: Array) -> Array:
    """Rows that end in a number where the next column never has one, so that nothing has moved left."""
    if width >= len(sheet.columns):
        return np.zeros_like(others)
    last, lacking = sheet.columns[width - 1], sheet.columns[width:]
    if any(_numeric_rows(cells)[others].any() for cells in lacking):
        return np.zeros_like(others)
    return _numeric_rows(last)


def _numeric_rows(cells: Cells) -> Array:
    return ~np.isnan(np.fmin(*cells.readings))[cells.codes]


def _ragged_message(sheet: Sheet, width: int, usual: int) -> str:
    expected = (
        f"the header has {len(sheet.headers)}" if width != len(sheet.headers) else f"most rows have {usual}"
    )
    fix = (
        f"Put quotation marks around any cell that contains {sheet.separator!r}, and name every column, "
        "that of R's row names too."
        if width >= usual
        else "Give every column a cell, even an empty one."
    )
    return f"This row has {counted(width, 'cell')}, but {expected}. {fix}"


def refuse_commented(sheet: Sheet, rows: Array) -> None:
    """Among plain ones, a row of data that starts with # may have been put out of use."""
    if not (cells := sheet.columns[0]).numeric and len(rows):
        marked = cells.where(re.compile(r"# ?[^\W\d](?![A-Z/0]*[!?]?$)").match)[cells.codes[rows]]
        if 0 < marked.sum() < len(rows) / 2:
            first, *others = sheet.lines[rows[marked]].tolist()
            message = "This starts with #, but holds data. Delete the row, or take the # away."
            raise InputError(Problem(message, line=first, other_lines=others))
