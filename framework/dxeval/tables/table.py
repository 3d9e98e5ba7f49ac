"""A table as designs see it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from dxeval.arrays import Array
from dxeval.errors import InputError, Problem, suggestion
from dxeval.formulas.expressions import Expression, is_missing
from dxeval.tables.cells import Cells
from dxeval.tables.codes import has_reversed_key, missing_codes
from dxeval.tables.comparisons import comparison_slip
from dxeval.tables.contents import Contents
from dxeval.tables.spellings import BINARY, number, quoted, spell

_ROWS_SHOWN = 5


@frozen(eq=False, repr=False)
class Table:
    """The rows in use from a user's table, with a tally of those left out.

    Every method finds a column as the design's own are found, whatever its case, spacing and punctuation,
    and returns a new array with an entry for each row in use. Only those rows' cells can be refused.

    Parameters
    ----------
    source
        The file's name, or "" for data in memory.
    sha256
        The hash of the file's bytes, or "".
    left_out
        How many rows were left out for each reason.
    """

    _contents: Contents
    _rows: Array
    source: str = ""
    sha256: str = ""
    left_out: Mapping[str, int] = field(factory=dict)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<Table of {', '.join(self.names)}: {self.account()}>"

    @property
    def names(self) -> tuple[str, ...]:
        """All the columns. Those that the design looks for have the design's names."""
        return self._contents.names

    @property
    def lines(self) -> Array:
        """Each row's number in the file."""
        return self._contents.lines[self._rows]

    def has(self, name: str) -> bool:
        """Whether there is such a column."""
        return bool(self._contents.positions(name))

    def header(self, name: str) -> str:
        """What the column is called in the file."""
        positions = self._contents.positions(name)
        return self._contents.headers[positions[0]] if positions else name

    def coding(self, name: str) -> Mapping[str, int | None] | None:
        """What the design declares for the column. An empty one says to take its cells as they are."""
        return self._contents.codings.get(self._contents.position(name))

    def text(self, name: str) -> Array:
        """The cells as strings, with "" where missing."""
        cells = self._cells(name).written
        return self._each_row(cells, cells.labels)

    def categories(self, name: str) -> Array:
        """As `text`, and labels that differ only in case are refused."""
        cells = self._cells(name).written
        spellings: dict[str, str] = {}
        for label in () if self.coding(name) == {} else cells.labels[np.unique(cells.codes[self._rows])]:
            if (first := spellings.setdefault(label.casefold(), label)) != label:
                advice = f"Spell them alike or, if they differ, tell the design: `coding: {{{name}: {{}}}}`."
                raise self._error(name, f"{quoted(first)} and {quoted(label)} differ only in case. {advice}")
        return self.text(name)

    def numbers(self, name: str) -> Array:
        """The cells as finite floats, with NaN where missing. Text and ambiguous numbers are refused."""
        return self._numbers(name, counts=False)

    def counts(self, name: str) -> Array:
        """As `numbers`, and negative or fractional values are refused."""
        counts = self._numbers(name, counts=True)
        wrong = (counts < 0) | (np.floor(counts) < counts)
        self._refuse_cells(wrong, name, lambda _: "is not a count. Counts are whole numbers, 0 or more.")
        self._refuse_cells(counts > 2.0**53, name, lambda _: "is too large to be a count.")
        return counts

    def binary(self, name: str) -> Array:
        """The cells as 0, 1 or NaN, from the usual pairs of words or the design's `coding`."""
        flags, wrong = self._flags(name)
        coding = self._contents.binary_codings.get(self._contents.position(name))
        if not coding and has_reversed_key(self.header(name)):
            advice = f"Say which is the yes or the event: `coding: {{{name}: {{0: ..., 1: ...}}}}`."
            raise self._error(name, f"The header suggests that 1 means no. {advice}")
        if wrong.any():
            texts = self._each_row(cells := self._cells(name).written, cells.texts)
            _, first = np.unique(texts[wrong], return_index=True)
            example = ", ".join(f"{quoted(text)}: ..." for text in sorted(set(texts) - {""})[:4])
            fault = (
                f"is not in this column's `coding`, which has {', '.join(map(repr, coding))}."
                if coding
                else "is not 0/1, yes/no, positive/negative, +/- or true/false. Correct it, or tell the "
                "design which values are 1, which are 0, and which are null, for missing or not done: "
                f"`coding: {{{name}: {{{example}}}}}`."
            )
            self._refuse_cells(
                np.isin(np.arange(len(self)), np.flatnonzero(wrong)[first]), name, lambda _: fault
            )
        return flags

    def looks_binary(self, name: str) -> bool:
        """Whether `binary` would accept the column."""
        return len(self._contents.positions(name)) == 1 and not self._flags(name)[1].any()

    def values(self, name: str, categories: bool = False) -> Array:
        """`numbers` if the column is numeric, else `text` or `categories`."""
        cells = self._cells(name)
        if cells.numeric or cells.are_numbers(self._rows):
            return self._written_numbers(name, counts=False)
        return self.categories(name) if categories else self.text(name)

    def missing(self, name: str) -> Array:
        """Which rows have no value."""
        return is_missing(self.values(name))

    def identities(self, name: str) -> Array:
        """Integers that are equal where the cells are, without the cost of reading them."""
        return self._cells(name).codes[self._rows]

    def evaluate(self, expression: Expression) -> Array:
        """Its value in each row. A comparison that must be a slip, as with misspelt text, is refused."""
        for name, constants in expression.comparisons.items():
            if self.coding(name) != {} and (slip := comparison_slip(self._cells(name), constants)):
                raise self._error(name, f"In {expression.text!r}: {slip}")
        return expression.evaluate({name: self.values(name) for name in expression.columns})

    def matches(self, name: str, wanted: Any) -> Array:
        """Which rows have this value, or one of this list. A value that the column never has is refused."""
        cells = self._cells(name)
        values = list(wanted) if isinstance(wanted, list | tuple | set | frozenset | np.ndarray) else [wanted]
        hits, present = np.zeros(len(cells.texts), dtype=bool), np.zeros(len(cells.texts), dtype=bool)
        present[cells.codes] = True
        numbers = self._contents.notation.numbers(cells)[0]
        alike = hits.copy()
        for text in map(spell, values):
            same = cells.folded == text.casefold()
            hit = (cells.texts == text) | (cells.labels == text) | (numbers == number(text, "."))
            if not (hit & present).any():
                hit = same if same.any() else self._same_flag(name, text)
            if not (hit & present).any():
                known = sorted(set(cells.labels[present]) - {""})
                hint = suggestion(text, known[:1000])
                hint = (
                    hint if len(hint) < 300 else f"It has values such as {', '.join(map(quoted, known[:5]))}."
                )
                raise self._error(name, f"No row has the value {quoted(text)}. {hint}")
            hits, alike = hits | hit, alike | same
        if (alike & ~hits).any() and self.coding(name) != {}:
            spellings = " and ".join(map(quoted, sorted(set(cells.texts[alike]))))
            raise self._error(name, f"{spellings} differ in case. List all that you mean.")
        return self._each_row(cells, hits)

    def subset(self, mask: Array) -> "Table":
        """Some of the rows, with no tally of the others."""
        return evolve(self, rows=self._rows[mask])

    def keep(self, mask: Array, reason: str) -> "Table":
        """Some of the rows. The others are tallied as left out for this reason."""
        mask = np.asarray(mask, dtype=bool)
        if mask.all():
            return self
        tally = {**self.left_out, reason: self.left_out.get(reason, 0) + int((~mask).sum())}
        return evolve(self, rows=self._rows[mask], left_out=tally)

    def refuse(self, mask: Array, name: str, message: str) -> None:
        """If any row is marked, raise an InputError that points to its cell in this column."""
        self._refuse(mask, name, lambda _: message)

    def account(self) -> str:
        """A sentence on how many rows were read, used and left out, and why."""
        read = len(self) + sum(self.left_out.values())
        left_out = [f"{count:,} left out ({reason})" for reason, count in self.left_out.items()]
        return ", ".join([f"{read:,} row{'s' * (read != 1)} read", f"{len(self):,} used", *left_out]) + "."

    def _cells(self, name: str) -> Cells:
        return self._contents.columns[self._contents.position(name)]

    def _each_row(self, cells: Cells, by_distinct_cell: Array) -> Array:
        return by_distinct_cell[cells.codes[self._rows]]

    def _stored_numbers(self, cells: Cells) -> Array:
        return (cells.stored if len(self) == len(cells.stored) else cells.stored[self._rows]).astype(float)

    def _numbers(self, name: str, counts: bool) -> Array:
        coded = self._contents.position(name) in self._contents.binary_codings
        return self.binary(name) if coded else self._written_numbers(name, counts)

    def _written_numbers(self, name: str, counts: bool) -> Array:
        cells = self._cells(name)
        if cells.numeric:
            numbers = self._stored_numbers(cells)
        else:
            distinct, ambiguous = self._contents.notation.numbers(cells, counts)
            numbers = self._each_row(cells, distinct)
            self._refuse_cells(self._each_row(cells, ambiguous), name, _two_readings)
            wrong = self._each_row(cells, np.isnan(distinct) & ~cells.placeholders)
            declared = self._contents.notation.declared
            fault = f"is not a number with the decimal mark {declared!r}." if declared else "is not a number."
            self._refuse_cells(wrong, name, lambda _: fault)
            percent = self._each_row(cells, cells.where(lambda text: text.endswith("%")))
            if percent.any():
                fault = "has no % sign, though other cells in this column do."
                self._refuse_cells(~percent & (np.abs(numbers) > 0), name, lambda _: fault)
        self._refuse_cells(np.isinf(numbers), name, lambda _: "is not a finite number.")
        if not counts and self.coding(name) != {} and (codes := missing_codes(numbers)):
            fault = (
                "is far from the other values, like a code for missing. If it is one, tell the design: "
                f"`coding: {{{name}: {{{', '.join(f'{code:g}: null' for code in codes)}}}}}`. "
                f"If not, write `coding: {{{name}: {{}}}}`."
            )
            self._refuse_cells(np.isin(numbers, codes), name, lambda _: fault)
        return numbers

    def _flags(self, name: str) -> tuple[Array, Array]:
        position = self._contents.position(name)
        cells = self._contents.columns[position]
        if cells.numeric and position not in self._contents.binary_codings:
            flags = self._stored_numbers(cells)
            return flags, (flags != 0) & (flags != 1) & ~np.isnan(flags)
        flags, wrong = self._contents.flags(position)
        return self._each_row(cells, flags), self._each_row(cells, wrong)

    def _same_flag(self, name: str, text: str) -> Array:
        """The distinct cells of a binary column that mean what this does: `true` finds "Yes"."""
        flags, wrong = self._contents.flags(self._contents.position(name))
        return (flags == BINARY.get(text.casefold(), number(text, "."))) & ~wrong.any()

    def _error(self, name: str, message: str) -> InputError:
        return InputError(Problem(message, self._contents.place, column=self.header(name)))

    def _refuse_cells(self, mask: Array, name: str, fault: Callable[[str], str]) -> None:
        def message(row: int) -> str:
            text = self._cells(name).text_at(row)
            return f"{quoted(text)} {fault(text)}"

        self._refuse(mask, name, message)

    def _refuse(self, mask: Array, name: str, message: Callable[[int], str]) -> None:
        if not np.any(mask):
            return
        rows, place, header = (
            self._rows[np.asarray(mask, dtype=bool)],
            self._contents.place,
            self.header(name),
        )
        problems = [
            Problem(message(r), place, int(self._contents.lines[r]), header) for r in rows[:_ROWS_SHOWN]
        ]
        if more := len(rows[_ROWS_SHOWN:]):
            problems.append(
                Problem(f"Likewise in {more:,} more row{'s' * (more > 1)}.", place, column=header)
            )
        raise InputError(*problems)


def _two_readings(text: str) -> str:
    readings = " or ".join(spell(reading) for reading in sorted(number(text, mark) for mark in ".,"))
    return (
        f"could be {readings}. Rewrite it or, for a file, say which mark is the decimal one: "
        '`data: {path: ..., decimal: ","}` or ".".'
    )
