"""What was decided in reading a table, said back, so that a user can see a wrong reading."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dxeval.arrays import Array
from dxeval.formulas.expressions import is_missing
from dxeval.tables.contents import Contents
from dxeval.tables.selection import Selection
from dxeval.tables.spellings import spell
from dxeval.text import counted, listed, quoted

_MOST_NAMED, _MOST_NUMBERED, _MOST_CATEGORIES = 30, 10, 6


def omissions(contents: Contents, omitted: Mapping[str, Array]) -> Iterator[str]:
    """The rows left out, by name where the design gives them one."""
    names: dict[int, str] = {}
    if contents.row_names:
        names = dict(zip(contents.lines.tolist(), contents.row_names[1].stored, strict=True))
    gone = {line for lines in omitted.values() for line in lines.tolist()} if names else set()
    staying = {name for line, name in names.items() if line not in gone}
    stacked = len(contents.lines) > 1 and contents.lines[0] == contents.lines[1]
    for reason, lines in omitted.items():
        own = [names.get(line) for line in lines.tolist()] if names else [None]
        if not all(own):
            which = f"{'row' if len(lines) == 1 else 'rows'} {listed(lines, _MOST_NUMBERED)}"
        elif staying.issuperset(own):
            which = "other rows of studies that stay in"
        else:
            # A study that stays in by another row must not read as excluded.
            worded = (f"another row of {name}" if name in staying else name for name in own)
            which = listed(dict.fromkeys(worded), _MOST_NAMED)
        part = ", for one or more of the sets side by side" if stacked else ""
        yield f"Left out ({reason}){part}: {which}."


def readings(columns: Sequence[Selection]) -> Iterator[str]:
    """A sentence with each used column's role, coding and range."""
    if columns:
        yield f"Columns read: {'; '.join(f'{_role(column)}, {_content(column)}' for column in columns)}."


def listing(columns: Sequence[Selection]) -> list[dict[str, str]]:
    """The same at more length, as a table's rows."""
    return [
        {
            "Column": column.header,
            "Role": _explained_role(column),
            "Values": _coding(column)
            if column.contents.used[column.position] == "binary"
            else _content(column),
            "Missing": f"{_missing(column):,}",
        }
        for column in columns
    ]


def _explained_role(column: Selection) -> str:
    contents = column.contents
    docs = (
        each.doc or each.name
        for each in contents.search.columns
        if contents.found.get(each.name) == column.position
    )
    return re.split(r"[.;](?: |$)", next(docs, "A covariate, group or condition"))[0]


def _coding(column: Selection) -> str:
    flags, cells, parts = column.flags()[0], column.cells.shown, []
    for flag in (1, 0):
        rows = column.rows[flags == flag]
        texts = sorted(set(cells.texts[cells.frequencies(rows) > 0]))
        spelt = f"{listed(map(quoted, texts), 4)} as " if texts not in ([], [str(flag)]) else ""
        parts.append(f"{spelt}{flag} ({len(rows):,})")
    return ", ".join(parts)


def _missing(column: Selection) -> int:
    binary = column.contents.used[column.position] == "binary"
    return int(is_missing(column.flags()[0] if binary else column.peek()).sum())


def merged_spellings(columns: Sequence[Selection]) -> Iterator[str]:
    for column in columns:
        cells = column.cells
        if column.contents.used[column.position] != "categories" or column.as_it_stands or cells.numeric:
            continue
        if (merged := cells.categories != cells.labels).any():
            pairs = zip(cells.labels[merged], cells.categories[merged], strict=True)
            changes = listed(f"{quoted(written)} as {quoted(read)}" for written, read in pairs)
            yield (
                f"In {quoted(column.header)}, letter case was ignored, which read {changes}. "
                "An empty `coding` for the column keeps them apart."
            )


def _role(column: Selection) -> str:
    roles = [name for name, position in column.contents.found.items() if position == column.position]
    renamed = roles and roles[0].casefold() != column.header.casefold()
    return f"{quoted(column.header)} as {roles[0]}" if renamed else quoted(column.header)


def _content(column: Selection) -> str:
    reading, cells = column.contents.used[column.position], column.cells.shown
    if reading == "binary":
        ones = column.rows[column.flags()[0] == 1]
        texts = ["1"] if cells.numeric else sorted(set(cells.texts[cells.frequencies(ones) > 0]))
        spelt = f" ({listed(map(quoted, texts), 4)})" if texts not in ([], ["1"]) else ""
        return f"{counted(len(ones), 'row')} with 1{spelt}"
    if reading == "numbers":
        numbers = column.unchecked_numbers(counts=column.position in column.contents.additive)
        least, most = (
            spell(float(f"{extreme(numbers):.6g}")) for extreme in (np.fmin.reduce, np.fmax.reduce)
        )
        if column.cells.labelled and not np.isnan(numbers).all():
            label = cells.text_at(column.rows[np.nanargmax(numbers)])
            most += f" ({quoted(label)})" if label != most else ""
        return f"{least} to {most}" if least != most else least or "empty"
    labels = cells.categories[cells.frequencies(column.rows) > 0]
    distinct = sorted(set(labels) - {""})
    # Values that do not repeat may name patients.
    if 0 < len(distinct) <= min(_MOST_CATEGORIES, len(column.rows) / 2):
        return listed(map(quoted, distinct))
    return counted(len(distinct), "value")
