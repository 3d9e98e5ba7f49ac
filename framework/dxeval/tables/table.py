"""A table as designs see it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from dxeval.arrays import Array
from dxeval.errors import Problem
from dxeval.formulas.expressions import Expression, is_missing
from dxeval.formulas.identifiers import without_identifiers
from dxeval.tables import echo
from dxeval.tables.cells import Cells
from dxeval.tables.columns import key
from dxeval.tables.contents import Contents
from dxeval.tables.faults import Faults
from dxeval.tables.selection import Selection
from dxeval.tables.stacking import derived, stacked
from dxeval.text import counted


@frozen(eq=False, repr=False)
class Table:
    """The rows in use from a user's table, with a record of those left out.

    Every method finds a column as the design's own are found, whatever its case, spacing and punctuation,
    and returns a new array with an entry for each row in use. Only those rows' cells can be refused.

    Parameters
    ----------
    source
        The file's name, or "" for data in memory.
    sha256
        The hash of the file's bytes, or "".
    omitted
        For each reason, the numbers in the file of the rows of data that were left out.
    """

    _contents: Contents
    _rows: Array
    source: str = ""
    sha256: str = ""
    omitted: Mapping[str, Array] = field(factory=dict)
    _unsplit: Array | None = None
    _faults: Faults | None = None

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<Table of {', '.join(self.names)}: {self.account()}>"

    @property
    def names(self) -> tuple[str, ...]:
        """All the columns. Those that the design looks for have the design's names."""
        return self._contents.names

    @property
    def unused(self) -> list[str]:
        """The columns that the design does not look for, and that nothing has read so far."""
        contents, taken = self._contents, {*self._contents.used, *self._contents.found.values()}
        return [
            name
            for position, name in enumerate(contents.headers)
            if position not in taken and name in self.names
        ]

    @property
    def used(self) -> list[str]:
        """The headers of the columns that have been read."""
        return [self._contents.headers[position] for position in sorted(self._contents.used)]

    @property
    def lines(self) -> Array:
        """Each row's number in the file."""
        return self._contents.lines[self._rows]

    @property
    def left_out(self) -> dict[str, int]:
        """How many rows of data were left out for each reason. Totals, notes and empty rows are not data."""
        return {reason: len(lines) for reason, lines in self.omitted.items()}

    @property
    def unsplit(self) -> Table:
        """The rows of all the groups of `by`."""
        return self if self._unsplit is None else evolve(self, rows=self._unsplit, unsplit=None)

    @property
    def whole(self) -> Table:
        """All the file's rows of data, those left out included."""
        return evolve(self, rows=np.arange(len(self._contents.lines)), unsplit=None)

    def has(self, name: str) -> bool:
        """Whether there is such a column."""
        return bool(self._contents.positions(name))

    def header(self, name: str) -> str:
        """What the column is called in the file."""
        positions = self._contents.positions(name)
        return self._contents.headers[positions[0]] if positions else name

    def description(self, name: str) -> str:
        """The header, with anything else that the file says of the column, such as Stata's label."""
        return self._column(name).described

    def coding(self, name: str) -> Mapping[str, float | None] | None:
        """What the design declares for the column. An empty one says to take its cells as they are."""
        return self._contents.codings.get(self._contents.position(name))

    def order(self, name: str) -> tuple[str, ...]:
        """The column's categories in their own order, if it has one."""
        return self._column(name).cells.shown.order

    def is_labelled(self, name: str) -> bool:
        """Whether it holds codes with labels, as Stata's do. Their order need not mean anything."""
        return self._column(name).cells.labelled

    def text(self, name: str) -> Array:
        """The cells as strings, with "" where missing."""
        return self._column(name).text()

    def categories(self, name: str) -> Array:
        """As `text`, with one spelling for labels that differ only in case."""
        return self._column(name).categories()

    def numbers(self, name: str) -> Array:
        """The cells as finite floats, with NaN where missing. Text and ambiguous numbers are refused."""
        return self._column(name).numbers()

    def counts(self, name: str) -> Array:
        """As `numbers`, and negative or fractional values are refused."""
        return self._column(name).counts()

    def binary(self, name: str) -> Array:
        """The cells as 0, 1 or NaN, from the usual pairs of words or the design's `coding`."""
        return self._column(name).binary()

    def looks_binary(self, name: str) -> bool:
        """Whether the column has only binary and missing values."""
        if len(self._contents.positions(name)) != 1 or self._column(name).recoded:
            return False
        return not self._column(name).flags()[1].any()

    def looks_numeric(self, name: str) -> bool:
        """Whether `values` would give numbers."""
        return self._column(name).holds_numbers()

    def values(self, name: str, categories: bool = False) -> Array:
        """`numbers` if the column is numeric, else `text` or `categories`."""
        return self._column(name).values(categories)

    def peek(self, name: str) -> Array:
        """The values of a column that is only being screened. It refuses nothing, and stays unused."""
        return self._column(name).peek()

    def blank(self, name: str) -> Array:
        """Which rows have no value, in a column that is only being screened."""
        return is_missing(self.peek(name))

    def missing(self, name: str) -> Array:
        """Which rows have no value."""
        column = self._column(name)
        unknown = column.cells.labelled and np.isnan(column.unchecked_numbers())
        return is_missing(self.values(name)) | unknown

    def identities(self, name: str) -> Array:
        """Integers that are equal where the cells are, and -1 if they are empty, without reading them."""
        return self._column(name).cells.codes[self._rows]

    def evaluate(self, expression: Expression) -> Array:
        """Its value in each row. A comparison that must be a slip, as with misspelt text, is refused."""
        columns, comparisons = {}, expression.comparisons
        for name in expression.columns:
            constants, ranked = comparisons.get(name, ()), name not in expression.only_matched
            columns[name] = self._compared(name, constants).compared_with(constants, expression.text, ranked)
        return expression.evaluate(columns)

    def matches(self, name: str, wanted: Any) -> Array:
        """Which rows have this value, or one of this list. A value that the column never has is refused."""
        values = list(wanted) if isinstance(wanted, list | tuple | set | frozenset | np.ndarray) else [wanted]
        return self._compared(name, values).matches(values)

    def subset(self, mask: Array) -> Table:
        """One group of the rows. Its cells are still screened beside the others'."""
        return evolve(self, rows=self._rows[mask], unsplit=self.unsplit._rows)

    def keep(self, mask: Array, reason: str) -> Table:
        """Some of the rows. The others are recorded as left out for this reason."""
        mask = np.asarray(mask, dtype=bool)
        if mask.all():
            return self
        if not self._contents.row_names:  # Rows with names are studies, which are no secret.
            reason = without_identifiers(reason, self._contents.identifier)
        lines = np.concatenate([self.omitted.get(reason, self.lines[:0]), self.lines[~mask]])
        return evolve(self, rows=self._rows[mask], omitted={**self.omitted, reason: lines})

    def named(self, column: str, names: Array) -> Table:
        """With a name for each row. `where` finds it under `column`, and rows left out go by it."""
        every_row = np.full(len(self._contents.lines), "", dtype=object)
        every_row[self._rows] = names
        return evolve(self, contents=evolve(self._contents, row_names=(column, Cells(every_row))))

    def stacked(self, sets: Mapping[str, Mapping[str, str]], column: str) -> Table:
        """With a row for each of some sets of columns that stand side by side, and their labels in `column`.

        Each set maps the new columns' names to its own headers. Other columns are repeated.
        """
        contents = stacked(self._contents, self._rows, sets, column)
        return evolve(self, contents=contents, rows=np.arange(len(contents.lines)))

    def derived(
        self,
        columns: Mapping[str, Array],
        rows: Array | None = None,
        without: Collection[str] = (),
        note: str = "",
    ) -> Table:
        """With columns that the design worked out, added or in place of those of the same name.

        `rows` gives, for each new row, the position of the row whose other cells it has, except those of the
        columns `without`. `note` tells the user what was done. Call it before `named`.
        """
        contents = derived(self._contents, self._rows if rows is None else self._rows[rows], columns, without)
        contents = evolve(contents, notes=(*contents.notes, note)) if note else contents
        return evolve(self, contents=contents, rows=np.arange(len(contents.lines)))

    def refuse(self, mask: Array, name: str, message: str) -> None:
        """If any row is marked, raise an InputError that points to its cell in this column."""
        if np.any(mask):
            rows = self._rows[np.asarray(mask, dtype=bool)]
            if len(rows := rows[~self._faults.spoilt[rows]] if self._faults else rows):
                self._contents.report(self._faults, self.header(name), message, rows)

    def gathering(self) -> Table:
        """A table that reads on past a fault, so that `faults` can give them all."""
        return evolve(self, faults=Faults(len(self._contents.lines)))

    def faults(self) -> Sequence[Problem]:
        return self._faults.problems(self._contents.place, self._contents.lines) if self._faults else ()

    def account(self) -> str:
        """A sentence on how many rows were read, used and left out, and why."""
        absent = {**self._contents.stray, **self.omitted}
        read = counted(len(self) + sum(map(len, absent.values())), "row")
        left_out = [f"{len(lines):,} left out ({reason})" for reason, lines in absent.items()]
        return ", ".join([f"{read} read", f"{len(self):,} used", *left_out]) + "."

    def decisions(self, brief: bool = False) -> list[str]:
        """Sentences on which rows were left out and, unless `brief`, on how each column was read."""
        columns = self._used_columns()
        readings = () if brief else echo.readings(columns)
        return [*self._contents.notes, *self.omissions(), *readings, *echo.merged_spellings(columns)]

    def readings(self) -> list[dict[str, str]]:
        """For each used column, its role, its coding or range, and how many of its cells are missing."""
        return echo.listing(self._used_columns())

    def _used_columns(self) -> list[Selection]:
        return [Selection(self._contents, position, self._rows) for position in sorted(self._contents.used)]

    def omissions(self) -> list[str]:
        """Sentences on which rows were left out."""
        return list(echo.omissions(self._contents, {**self._contents.stray, **self.omitted}))

    def _column(self, name: str) -> Selection:
        return Selection(
            self._contents, self._contents.position(name), self._rows, self._unsplit, self._faults
        )

    def _compared(self, name: str, constants: Collection[Any]) -> Selection:
        """The column; or the rows' names, if they are asked for and it has no such values."""
        column, names = self._contents.row_names or ("", None)
        if names and key(name) == key(column):
            own = set(self._column(name).cells.written.folded) if self.has(name) else set()
            foreign = {str(constant).casefold() for constant in constants} - own
            if not self.has(name) or foreign & set(names.folded):
                alone = evolve(
                    self._contents, headers=[column], columns=[names], found={}, coding={}, used={}
                )
                return Selection(alone, 0, self._rows)
        return self._column(name)
