"""Some rows of one column, read as text, numbers or binary values, and checked."""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from attrs import evolve, frozen

from dxeval.arrays import Array
from dxeval.errors import InputError, Problem, suggestion
from dxeval.tables.cells import Cells
from dxeval.tables.codes import explained_codes, has_legend, is_like_a_code, labelled_codes, missing_codes
from dxeval.tables.contents import Contents, Reading
from dxeval.tables.faults import Faults
from dxeval.tables.spellings import BINARY, UNCALCULATED, number, spell
from dxeval.text import in_yaml, listed, quoted

_UNCALCULATED = (
    "This cell has a formula that was never calculated. Open the workbook in a spreadsheet, and save it "
    "again."
)


def _is_past_limit(text: str) -> bool:
    return text.lstrip().startswith(("<", ">", "≤", "≥"))


@frozen(eq=False)
class Selection:
    """`rows` are those in use. `unsplit` are those of all groups, beside which they are screened."""

    contents: Contents
    position: int
    rows: Array
    unsplit: Array | None = None
    faults: Faults | None = None

    @property
    def cells(self) -> Cells:
        return self.contents.columns[self.position]

    @property
    def header(self) -> str:
        return self.contents.headers[self.position]

    @property
    def described(self) -> str:
        """The header, and anything else that the file says of the column."""
        return unicodedata.normalize("NFKC", f"{self.header} {self.cells.description}".strip())

    @property
    def coding(self) -> Any:
        """The values that the design declares to be 0 or 1, if it does."""
        return self.contents.binary_codings.get(self.position)

    @property
    def recoded(self) -> bool:
        """Whether the coding gives numbers to some cells, such as "<0.3", and leaves the rest as they are."""
        if not (coding := self.coding):
            return False
        return any(flag not in (0, 1, None) or _is_past_limit(code) for code, flag in coding.items())

    def _with_coded_numbers(self, read: Callable[[Selection], Array]) -> Array:
        numbers, undeclared = self.flags()
        uncoded = evolve(self.contents, coding={}, used={})
        numbers[undeclared] = read(
            Selection(uncoded, self.position, self.rows[undeclared], None, self.faults)
        )
        return numbers

    @property
    def as_it_stands(self) -> bool:
        return self.contents.codings.get(self.position) == {}

    def text(self) -> Array:
        self._use("text")
        return self._each_row(self.cells.written, self.cells.written.labels)

    def categories(self) -> Array:
        self._use("categories")
        cells = self.cells.written
        return self._each_row(cells, cells.labels if self.as_it_stands else cells.categories)

    def values(self, categories: bool) -> Array:
        if self.holds_numbers():
            return self._written_numbers(counts=False)
        return self.categories() if categories else self.text()

    def peek(self) -> Array:
        if self.holds_numbers():
            return self.unchecked_numbers()
        return self._each_row(self.cells.written, self.cells.written.categories)

    def numbers(self) -> Array:
        return self.binary() if self.coding and not self.recoded else self._written_numbers(counts=False)

    def counts(self) -> Array:
        counts = self.binary() if self.coding else self._written_numbers(counts=True)
        wrong = (counts < 0) | (np.floor(counts) < counts)
        self._refuse(wrong, "is not a count. Counts are whole numbers, 0 or more.")
        self._refuse(counts > 2.0**53, "is too large to be a count.")
        return counts

    def binary(self) -> Array:
        self._use("binary")
        flags, wrong = self.flags()
        if self.recoded:
            self._refuse(~np.isin(flags, (0, 1)) & ~np.isnan(flags), "must be coded 0, 1 or null.")
        if wrong.any() and self.coding:
            self._refuse(
                wrong, f"is not in this column's `coding`, which has {listed(map(repr, self.coding))}."
            )
        elif wrong.any():
            seen = sorted(set(self._each_row(self.cells.written, self.cells.written.labels)) - {""})
            self._refuse(
                wrong,
                "is not 0/1, yes/no, positive/negative, +/- or true/false. Correct it, or tell the design "
                "which values are 1, which are 0, and which are null, for missing or not done: "
                f"{self._advice(', '.join(f'{in_yaml(text)}: ...' for text in seen[:4]))}.",
            )
        elif not (self.coding or self.cells.labelled) and has_legend(self.described) and self.holds_numbers():
            fault = (
                f"The column has a legend{self.cells.description and f', {self.cells.description!r}'}. If 1 "
                f"is the yes or the event, tell the design {self._advice('0: 0, 1: 1')}. If 0 is, write "
                f"{self._advice('0: 1, 1: 0')}."
            )
            self.contents.report(self.faults, self.header, fault, self.rows[:0])
        return np.where(wrong, np.nan, flags) if wrong.any() else flags

    def flags(self) -> tuple[Array, Array]:
        """Each row as 0, 1 or NaN, and which are neither binary nor missing."""
        if self.cells.numeric and not self.cells.labelled and not self.coding:
            flags = self.unchecked_numbers()
            return flags, (flags != 0) & (flags != 1) & ~np.isnan(flags)
        cells = self.cells.shown
        flags, wrong = self.contents.flags(self.position)
        return self._each_row(cells, flags), self._each_row(cells, wrong)

    def unchecked_numbers(self, counts: bool = False) -> Array:
        cells = self.cells
        if self.recoded:
            return self._with_coded_numbers(Selection.unchecked_numbers)
        if not cells.numeric:
            return self._each_row(cells, self.contents.notation.numbers(cells, counts)[0])
        stored = cells.stored if len(self.rows) == len(cells.stored) else cells.stored[self.rows]
        numbers = stored.astype(float)
        if cells.labelled:
            labels = cells.written
            numbers[self._each_row(labels, labels.placeholders & (labels.texts != "None"))] = np.nan
        return numbers

    def compared_with(self, constants: Collection[str | float], condition: str, ranked: bool) -> Array:
        """The values, spelt as the constants that they match in any case. A constant may be a slip.

        Unless they are `ranked`, the condition only asks which of them are equal to something.
        """
        cells, words = self.cells.shown, {c for c in constants if isinstance(c, str)}
        numeric = any(isinstance(constant, float) for constant in constants)
        if self.cells.labelled and constants:
            values = self._written_numbers(counts=False, ranked=ranked) if numeric else self.categories()
        else:
            values = self.values(categories=True)
        if self.as_it_stands or cells.numeric:
            return values
        if self.cells.labelled and values.dtype == object:
            # In any language, a label on a code such as 9 may say that the value is unknown.
            codes = self.unchecked_numbers()
            self._refuse_codes(codes, sorted({*missing_codes(codes), *labelled_codes(codes, self._worded)}))
            values[np.isnan(codes)] = ""
        for word in sorted(words - {""}):
            if not (alike := cells.folded == word.casefold()).any() and word not in cells.labels:
                raise self._absent(word, f"In {condition!r}: no")
            if values.dtype == object:
                values[self._each_row(cells, alike)] = word
        largest = max((constant for constant in constants if isinstance(constant, float)), default=0)
        if (
            largest > 1
            and any(text.endswith("%") for text in cells.texts)
            and not (cells.readings[0] > 1).any()
        ):
            raise self._error(
                f"In {condition!r}: a cell such as {largest:g}% is read as {largest / 100:g}. Compare with "
                "that."
            )
        return values

    def matches(self, wanted: Sequence[Any]) -> Array:
        self._use("categories")
        column, hits = evolve(self, rows=np.arange(len(self.contents.lines))), []
        cells = self.cells.shown
        for text in map(spell, wanted):
            alike = cells.texts == text if self.as_it_stands else cells.folded == text.casefold()
            hit = (alike | (cells.labels == text))[cells.codes] | (
                column.unchecked_numbers() == number(text, ".")
            )
            if not hit.any():
                # In a binary column, `true` finds "Yes".
                flags, wrong = column.flags()
                hit = (flags == BINARY.get(text.casefold(), number(text, "."))) & ~wrong.any()
            if not hit.any():
                raise self._absent(text, "No")
            hits.append(hit[self.rows])
        return np.any(hits, axis=0) if hits else np.zeros(len(self.rows), dtype=bool)

    def holds_numbers(self) -> bool:
        if self.recoded or (self.cells.labelled and self.as_it_stands):
            return True
        # MetaBayesDTA's files mark a category with this suffix.
        if self.header.endswith(".cat"):
            return False
        if self.as_it_stands and not self.cells.numeric and self.cells.words.any():
            return False
        return self.cells.are_numbers(self.rows if self.unsplit is None else self.unsplit)

    def _written_numbers(self, counts: bool, ranked: bool = True) -> Array:
        self._use("numbers")
        if self.recoded:
            return self._with_coded_numbers(lambda rest: rest._written_numbers(counts))
        numbers = self.unchecked_numbers(counts)
        if not self.cells.numeric:
            self._refuse_spellings(numbers, counts)
        self._refuse(np.isinf(numbers), "is not a finite number.")
        if not counts and not self.as_it_stands:
            self._refuse_codes(numbers, self._codes(numbers))
            if ranked and self.cells.labelled and self.position not in self.contents.codings:
                self._refuse_labelled_scale(numbers)
        return numbers

    def _refuse_labelled_scale(self, numbers: Array) -> None:
        """Only the user can tell that the 4 after 1, 2 and 3 is labelled "unknown" in some language."""
        codes, first = np.unique(numbers[self._worded], return_index=True)
        if set(codes) - {0, 1}:
            labels = [quoted(self.cells.written.text_at(row)) for row in self.rows[self._worded][first]]
            legend = listed(f"{code:g} is {label}" for code, label in zip(codes, labels, strict=True))
            fault = (
                f"Its codes would be used as numbers, and {legend}. If one means unknown, tell the design, "
                f"as in {self._advice(f'{codes[-1]:g}: null')}. If none does, write {self._advice('')}."
            )
            self.contents.report(self.faults, self.header, fault, self.rows[:0])

    def _refuse_codes(self, numbers: Array, codes: list[float]) -> None:
        if codes:
            nulls = ", ".join(f"{code:g}: null" for code in codes)
            self._refuse(
                np.isin(numbers, codes),
                "looks like a code for missing, by its place among the values or by a legend. If it is one, "
                f"tell the design: {self._advice(nulls)}. If not, write {self._advice('')}.",
            )

    @property
    def _worded(self) -> Array:
        """Which rows' codes have a word for a label."""
        return self._each_row(self.cells.written, self.cells.written.words)

    def _codes(self, numbers: Array) -> list[float]:
        """A code may show only beside the rows of other groups, or of the whole file."""
        kept, every = self.rows if self.unsplit is None else self.unsplit, np.arange(len(self.contents.lines))
        beside = numbers if self.unsplit is None else evolve(self, rows=kept).unchecked_numbers()
        codes = set(missing_codes(beside))
        if len(every) > len(kept):
            codes |= set(missing_codes(evolve(self, rows=every).unchecked_numbers()))
        codes |= explained_codes(self.described, numbers)
        if self.cells.labelled:
            codes |= set(filter(is_like_a_code, np.unique(numbers[self._worded]).tolist()))
            codes |= labelled_codes(numbers, self._worded)
        return sorted(codes)

    def _refuse_spellings(self, numbers: Array, counts: bool) -> None:
        cells, declared = self.cells, self.contents.notation.declared
        distinct, ambiguous = self.contents.notation.numbers(cells, counts)
        if (twofold := self._each_row(cells, ambiguous)).any():
            text = cells.text_at(self.rows[twofold][0])
            readings = " or ".join(spell(reading) for reading in sorted(number(text, mark) for mark in ".,"))
            self._refuse(
                twofold,
                f"can be read in two ways: {quoted(text)} could be {readings}. Rewrite it or, for a file, "
                'say which mark is the decimal one: `data: {path: ..., decimal: ","}` or ".".',
            )
        if (words := self._each_row(cells, np.isnan(distinct) & ~cells.placeholders & ~ambiguous)).any():
            fault = f"is not a number with the decimal mark {declared!r}." if declared else "is not a number."
            first = cells.text_at(self.rows[words][0])
            if _is_past_limit(first):
                coding = self._advice(f"{in_yaml(first)}: ...")
                advice = f"A value past a limit is not missing. Give it a number: {coding}."
            else:
                advice = (
                    f"Correct it or, if it means missing, write {self._advice(f'{in_yaml(first)}: null')}."
                )
            self._refuse(words, fault if counts else f"{fault} {advice}")
        if (percent := self._each_row(cells, cells.where(lambda text: text.endswith("%")))).any():
            self._refuse(
                ~percent & (np.abs(numbers) > 0), "has no % sign, though other cells in this column do."
            )
        if "None" in cells.texts and np.nanmin(distinct, initial=np.inf) == 1 and not self.as_it_stands:
            none = self._each_row(cells, cells.texts == "None")
            self._refuse(
                none, f"could be 0 or missing. Write 0 in its place, or else {self._advice('None: null')}."
            )

    def _use(self, reading: Reading) -> None:
        if reading != "text" or self.position not in self.contents.used:
            self.contents.used[self.position] = reading
        if self.cells.numeric or not self.contents.uncalculated:
            return
        if len(rows := self.rows[self._each_row(self.cells, self.cells.texts == UNCALCULATED)]):
            self.contents.report(None, self.header, _UNCALCULATED, rows)

    def _each_row(self, cells: Cells, by_distinct_cell: Array) -> Array:
        return by_distinct_cell[cells.codes[self.rows]]

    def _advice(self, codes: str) -> str:
        return f"`coding: {{{in_yaml(self.header)}: {{{codes}}}}}`"

    def _refuse(self, mask: Array, fault: str) -> None:
        if mask.any():
            cells = self.cells.shown
            shown = [cells.text_at(row) for row in self.rows[mask][:1000]]
            self.contents.report(self.faults, self.header, fault, self.rows[mask], shown)

    def _absent(self, text: str, opening: str) -> InputError:
        known = sorted(set(self.cells.written.labels) - {""})
        hint = suggestion(text, known[:1000])
        hint = hint if len(hint) < 300 else f"It has values such as {', '.join(map(quoted, known[:5]))}."
        return self._error(f"{opening} row has the value {quoted(text)}. {hint}")

    def _error(self, message: str) -> InputError:
        return InputError(Problem(message, self.contents.place, column=self.header))
