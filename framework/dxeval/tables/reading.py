"""From whatever the user has to a Table."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from dxeval.arrays import Array
from dxeval.core.interfaces import Design
from dxeval.errors import InputError, suggestion
from dxeval.tables import stray_rows
from dxeval.tables.cells import Cells
from dxeval.tables.columns import Search, distinct_names, positions_named
from dxeval.tables.contents import Contents
from dxeval.tables.formats import load, read_sheet
from dxeval.tables.notation import Notation
from dxeval.tables.sheet import Sheet, sheet_of_frame
from dxeval.tables.source import Source
from dxeval.tables.spellings import spell
from dxeval.tables.table import Table
from dxeval.tables.totals import totals_rows
from dxeval.text import quoted

type Data = Source | str | os.PathLike[str] | pd.DataFrame | Sequence[Mapping[str, Any]]

_IN_MEMORY = Source(path="")


def read_table(source: Data, design: Design) -> Table:
    """Read a file, a DataFrame or a list of rows, and find the design's columns in it."""
    if isinstance(source, str | os.PathLike):
        source = Source(path=os.fspath(source))
    if not isinstance(source, Source):
        return table_of(_sheet_in_memory(source), _IN_MEMORY, _search(design, _IN_MEMORY), design, "")
    search = _search(design, source)
    place = name = Path(source.path).name or source.path
    try:
        content = load(Path(source.path))
        sheet = read_sheet(content, source, search, design.formats)
        place += f", sheet {sheet.name!r}" if sheet.name else ""
        table = table_of(sheet, source, search, design, place)
    except InputError as error:
        raise InputError(*(evolve(p, file=p.file or place) for p in error.problems)) from error.__cause__
    return evolve(table, source=name, sha256=hashlib.sha256(content).hexdigest())


def _search(design: Design, source: Source) -> Search:
    columns = tuple(design.columns())
    search, names = Search(columns), [column.name for column in columns]
    chosen: dict[str, str] = {}
    for name, header in source.columns.items():
        column = search.recognise(name)
        if column is None:
            raise InputError(f"In `columns`: the design has no column {name!r}. {suggestion(name, names)}")
        if header in chosen.values():
            raise InputError(f"In `columns`: {header!r} is given twice, but a column has one role.")
        chosen[name if name in names else column.name] = header
    return Search(columns, chosen) if chosen else search


def _sheet_in_memory(data: Any) -> Sheet:
    if isinstance(data, pd.DataFrame):
        return sheet_of_frame(data)
    if not isinstance(data, Sequence) or not all(isinstance(row, Mapping) for row in data):
        raise InputError("data must be a path, a DataFrame, or a list of rows that each map names to values.")
    names = list(dict.fromkeys(name for row in data for name in row))
    columns = [Cells(np.fromiter((row.get(name) for row in data), object, len(data))) for name in names]
    return Sheet([spell(name) for name in names], columns, np.arange(1, len(data) + 1), point_is_usual=True)


def table_of(sheet: Sheet, source: Source, search: Search, design: Design, place: str) -> Table:
    if not sheet.headers:
        raise InputError("The table has no rows.")
    headers = distinct_names(sheet.headers)
    found = _find_columns(sheet, headers, search)
    rows, stray = _data_rows(sheet, source, search, found, design)
    if not len(rows):
        raise InputError("The table has a header, but no rows of data.")

    # From here on, a footnote cannot make a column of numbers look like text.
    kept = [p for p, cells in enumerate(sheet.columns) if sheet.headers[p] or not cells.blank(rows).all()]
    whole = len(rows) == len(sheet.lines)
    columns = [sheet.columns[p] if whole else sheet.columns[p].take(rows) for p in kept]
    contents = Contents(
        headers=[headers[position] for position in kept],
        columns=columns,
        lines=sheet.lines[rows],
        found={name: kept.index(position) for name, position in found.items() if position in kept},
        search=search,
        coding=design.coding,
        notation=Notation(columns, source.decimal, sheet.point_is_usual),
        place=place,
        stray=stray,
        identifier=getattr(design, "id", None),
        uncalculated=sheet.uncalculated,
    )
    return Table(contents.without_null_codes(), np.arange(len(rows)))


def _find_columns(sheet: Sheet, headers: list[str], search: Search) -> dict[str, int]:
    candidates = search.candidates(sheet.headers)
    listing = ", ".join(map(quoted, headers[:30])) + (", ..." if len(headers) > 30 else "")
    for name, header in search.chosen.items():
        candidates[name] = positions_named(header, headers)
        if not candidates[name]:
            raise InputError(f"In `columns`: there is no column {header!r}. The columns are {listing}.")
    # A numbered or unnamed column can be asked for by the name that messages give it.
    made_up = set(headers) - set(sheet.headers)
    candidates |= {name: [headers.index(name)] for name in candidates if name in made_up}
    problems = []
    required = dict.fromkeys(column.name for column in search.columns if column.required)
    if missing := [name for name in required if not candidates[name]]:
        spare = [h for p, h in enumerate(headers) if not any(p in taken for taken in candidates.values())]
        hints = [hint for name in missing if (hint := suggestion(name, spare)).startswith("Did")]
        lack = "There is no column" if len(missing) == 1 else "There are no columns"
        lack += f" {', '.join(map(repr, missing))}."
        if any(re.fullmatch(rf"{re.escape(name)}[-+/*].+", other) for name in missing for other in spare):
            hints.append("In an expression, put a name that has signs or spaces between `backticks`.")
        problems.append(" ".join([lack, *dict.fromkeys(hints), f"The columns are {listing}."]))
    for name, positions in candidates.items():
        if len(positions) > 1 and not _identical([sheet.columns[position] for position in positions]):
            choices = [quoted(headers[position]) for position in positions[:10]]
            problems.append(
                f"{' or '.join(choices)} could be the column {name!r}. Rename one or, for a file, say which: "
                f"`data: {{path: ..., columns: {{{name}: {choices[0]}}}}}`."
            )
    if problems:
        raise InputError(*problems)
    return {name: positions[0] for name, positions in candidates.items() if positions}


def _identical(columns: list[Cells]) -> bool:
    first, *others = (cells.texts[cells.codes] for cells in columns)
    return all((first == other).all() for other in others)


def _data_rows(
    sheet: Sheet, source: Source, search: Search, found: Mapping[str, int], design: Design
) -> tuple[Array, dict[str, Array]]:
    """The rows that hold data, and the lines of the others of each kind."""
    filled = stray_rows.filled_cells(sheet)
    coded = {spell(code).casefold() for coding in design.coding.values() for code in coding}
    repeated = stray_rows.repeated_headers(sheet, set(found.values()))
    notes = stray_rows.notes(sheet, filled, coded) & ~repeated
    notes[:1] |= stray_rows.starts_with_dashes(sheet, coded)
    data = (filled > 0) & ~repeated & ~notes
    if repeated.any():
        stray_rows.refuse_second_table(sheet, filled, repeated, notes)
    stray_rows.refuse_ragged(sheet, data)
    rows = np.flatnonzero(data)
    stray_rows.refuse_commented(sheet, rows)
    additive = {found[c.name] for c in search.columns if c.additive and c.name in found}
    notation = Notation(sheet.columns, source.decimal, sheet.point_is_usual)
    named = set(found.values()) - additive
    totals = totals_rows(sheet, rows, additive, named, notation) if source.totals else rows[:0]
    data[totals] = False
    # The empty rows that a file ends with are no part of its table.
    empty = np.flatnonzero(filled[: rows[-1] if len(rows) else 0] == 0)
    others = {
        "empty": empty,
        "totals row": totals,
        "repeated header": repeated,
        "a note or label with no data": notes,
    }
    stray = {kind: lines for kind, at in others.items() if len(lines := sheet.lines[at])}
    return np.flatnonzero(data), stray
