"""What all the selections from one table share: its columns, their names, and how their cells are read."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from attrs import Factory, evolve, frozen

from dxeval.arrays import Array
from dxeval.errors import InputError, Problem, suggestion
from dxeval.tables.cells import Cells
from dxeval.tables.columns import Search, key, positions_named
from dxeval.tables.faults import Faults
from dxeval.tables.notation import Notation
from dxeval.tables.spellings import BINARY, DASHES, number, spell
from dxeval.text import quoted

Reading = Literal["text", "categories", "numbers", "binary"]

_UNDECLARED = np.inf


@frozen(eq=False)
class Contents:
    """The columns of a table, over all its data rows.

    Parameters
    ----------
    headers
        The columns' names in the file.
    found
        The position of each column that the design or the user named.
    place
        The file and sheet, for messages.
    stray
        For each kind, the numbers in the file of rows that hold no data, such as totals.
    identifier
        The column that the design says names each patient.
    uncalculated
        Whether some cells hold formulas without values.
    row_names
        What the design calls each row, and the name under which conditions find those names.
    notes
        Sentences on how the design reshaped the table.
    used
        For the position of each column that has been read, how it was.
    """

    headers: Sequence[str]
    columns: Sequence[Cells]
    lines: Array
    found: Mapping[str, int]
    search: Search
    coding: Mapping[str, Mapping[str, float | None]]
    notation: Notation
    place: str
    stray: Mapping[str, Array]
    identifier: str | None = None
    uncalculated: bool = False
    row_names: tuple[str, Cells] | None = None
    notes: tuple[str, ...] = ()
    used: dict[int, Reading] = Factory(dict)

    @cached_property
    def names(self) -> tuple[str, ...]:
        renamed = {position: name for name, position in self.found.items()}
        return tuple(
            renamed.get(position, header)
            for position, header in enumerate(self.headers)
            if position in renamed or header not in self.found
        )

    @cached_property
    def additive(self) -> set[int]:
        return {
            self.found[column.name]
            for column in self.search.columns
            if column.additive and column.name in self.found
        }

    def positions(self, name: str) -> list[int]:
        """The columns that a name could mean."""
        if name in self.found:
            return [self.found[name]]
        if any(name == column.name for column in self.search.columns):
            return []
        named = {position for own, position in self.found.items() if key(own) == key(name)}
        if named and name not in self.headers:
            return sorted(named)
        column = self.search.recognise(name)
        synonym = [self.found[column.name]] if column and column.name in self.found else []
        return positions_named(name, self.headers) or synonym

    def position(self, name: str) -> int:
        positions = self.positions(name)
        if len(positions) == 1:
            return positions[0]
        if positions:
            choices = " or ".join(quoted(self.headers[position]) for position in positions[:10])
            raise InputError(Problem(f"{name!r} could mean {choices}. Give the exact name.", self.place))
        raise InputError(Problem(f"There is no column {name!r}. {suggestion(name, self.names)}", self.place))

    @cached_property
    def codings(self) -> dict[int, Mapping[str, float | None]]:
        """The design's codings, by position."""
        try:
            return {self.position(name): coding for name, coding in self.coding.items()}
        except InputError as error:
            raise InputError(Problem(f"In `coding`: {error.problems[0].message}", self.place)) from None

    @cached_property
    def binary_codings(self) -> dict[int, Mapping[str, float | None]]:
        """Those that say more than which values are missing."""
        return {at: coding for at, coding in self.codings.items() if set(coding.values()) - {None}}

    def without_null_codes(self) -> Contents:
        """With the cells that a coding calls missing made empty, however they are read later."""
        columns = list(self.columns)
        for position, coding in self.codings.items():
            if nulls := {spell(code) for code, flag in coding.items() if flag is None}:
                columns[position] = columns[position].without(nulls, set(map(spell, coding)) - nulls)
        return evolve(self, columns=columns) if self.codings else self

    def flags(self, position: int) -> tuple[Array, Array]:
        """Each distinct cell, or its label, as 0, 1 or NaN; and which are neither binary nor missing."""
        column = self.columns[position]
        cells = column.shown
        numbers = self.notation.numbers(cells)[0]
        if coding := self.binary_codings.get(position):
            flags = np.full(len(numbers), _UNDECLARED)
            codes = {spell(code): flag for code, flag in coding.items() if flag is not None}
            for code, flag in codes.items():
                flags[(cells.folded == code.casefold()) | (numbers == number(code, "."))] = flag
                if column.labelled:
                    flags[cells.codes[column.stored == number(code, ".")]] = flag
            for code, flag in codes.items():
                flags[cells.texts == code] = flag
            undeclared = flags == _UNDECLARED
            return np.where(undeclared, np.nan, flags), undeclared & ~cells.placeholders
        flags = np.array([BINARY.get(text, np.nan) for text in cells.folded])
        flags = np.where((numbers == 0) | (numbers == 1), numbers, flags)
        # A dash is a negative beside a plus, and a gap beside 0 and 1. "None" too may be either.
        # Two kinds of dash may be one of each.
        dashes, signs = cells.where(DASHES.__contains__), cells.texts == "+"
        if np.isnan(flags[~signs]).all() and dashes.sum() == 1:
            flags[dashes] = 0
        settled = (flags == 0).any() & ~signs.any()
        unclear = (dashes | (cells.texts == "None")) & ~settled
        return flags, np.isnan(flags) & (~cells.placeholders | unclear)

    def report(
        self, faults: Faults | None, header: str, fault: str, rows: Array, cells: Sequence[str] = ()
    ) -> None:
        """Add a fault to those being gathered, or else raise it."""
        gathered = faults or Faults(len(self.lines))
        gathered.add(header, fault, rows, cells)
        if faults is None:
            raise InputError(*gathered.problems(self.place, self.lines))
