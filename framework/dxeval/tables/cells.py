"""One column's cells. Each distinct cell is interpreted once, and only when it is asked for."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from dxeval.arrays import Array
from dxeval.tables import spellings

_LETTER = re.compile(r"[^\W\d_]")
_WHOLE = re.compile(r"[0-9]+[.,]0")


@frozen(eq=False)
class Cells:
    """A column as it was stored.

    Parameters
    ----------
    stored
        An array of numbers, or any array that pandas can factorize.
    reread
        For numbers that a parser made from text, fetches that text. For codes, fetches their labels.
    labelled
        Whether the numbers are codes, some or all of which have labels.
    order
        The categories in their own order, if the table has one.
    description
        What the file says of the column, apart from its header.
    """

    stored: Any
    reread: Callable[[], Cells] | None = None
    labelled: bool = False
    order: tuple[str, ...] = ()
    description: str = ""

    @property
    def numeric(self) -> bool:
        return isinstance(self.stored, np.ndarray) and self.stored.dtype.kind in "fiub"

    @cached_property
    def written(self) -> "Cells":  # noqa: UP037 (attrs reads this while it builds the class)
        return self.reread() if self.reread else self

    @property
    def shown(self) -> Cells:
        """The labels of labelled codes, and else itself."""
        return self.written if self.labelled else self

    @cached_property
    def _factorized(self) -> tuple[Array, list[Any]]:
        try:
            codes, distinct = pd.factorize(self.stored)
        except TypeError, NotImplementedError:  # cells that hold lists or mappings
            codes, distinct = pd.factorize(np.array([str(cell) for cell in self.stored], dtype=object))
        return codes, [*distinct.tolist(), None]  # a missing cell has the code -1

    @property
    def codes(self) -> Array:
        """Each row's place among the distinct cells."""
        return self._factorized[0]

    @cached_property
    def texts(self) -> Array:
        """The distinct cells as text."""
        return np.array([spellings.spell(cell) for cell in self._factorized[1]], dtype=object)

    @cached_property
    def folded(self) -> Array:
        """The distinct cells as text without case."""
        return np.array([text.casefold() for text in self.texts], dtype=object)

    @cached_property
    def readings(self) -> Array:
        """The distinct cells as numbers, with a decimal point (row 0) and with a decimal comma (row 1)."""
        pairs = [
            (spellings.number(text, "."),) * 2 if _is_stored_number(cell) else spellings.readings(text)
            for cell, text in zip(self._factorized[1], self.texts, strict=True)
        ]
        return np.array(pairs).T

    @cached_property
    def placeholders(self) -> Array:
        """Which distinct cells stand for a missing number."""
        return self.where(spellings.is_placeholder)

    @cached_property
    def words(self) -> Array:
        """Which distinct cells are neither numbers nor placeholders."""
        words = np.isnan(self.readings).all(axis=0)
        words[words] = [not spellings.is_placeholder(text) for text in self.texts[words]]
        return words

    @cached_property
    def labels(self) -> Array:
        """The distinct cells as text, with "" for the missing ones."""
        if self.numeric:
            return self.texts
        absent = self.where(spellings.MISSING.__contains__)
        if not self.order and (self.placeholders & ~absent).any():
            others = self.texts[~self.placeholders]
            if len(others) and all(map(spellings.is_value, others)):
                absent = self.placeholders.copy()
            absent[self.where(spellings.DASHES.__contains__)] = len(others) > 0 and "+" not in others
        # Where both occur, 1 and 1.0 are one group.
        whole = {f"{text}{mark}0": text for text in filter(str.isdigit, self.texts[:1000]) for mark in ".,"}
        # A column of years that was saved as floats.
        if all(map(_WHOLE.fullmatch, self.texts[~absent])):
            whole = {text: text[:-2] for text in self.texts[~absent]}
        return np.where(absent, "", np.array([whole.get(text, text) for text in self.texts], dtype=object))

    @cached_property
    def categories(self) -> Array:
        """As `labels`. Those that differ only in case get the commonest of their spellings."""
        usual: dict[str, str] = {}
        if self.numeric or len({label.casefold() for label in self.labels}) == len(set(self.labels)):
            return self.labels
        for _, label in sorted(zip(-self.frequencies(slice(None)), self.labels, strict=True)):
            usual.setdefault(label.casefold(), label)
        return np.array([usual[label.casefold()] for label in self.labels], dtype=object)

    def frequencies(self, rows: Array | slice) -> Array:
        """How many of these rows have each distinct cell."""
        return np.bincount(self.codes[rows] % len(self.texts), minlength=len(self.texts))

    def where(self, holds: Callable[[str], object]) -> Array:
        """Which distinct cells have text for which this holds."""
        return np.fromiter(map(holds, self.texts), dtype=bool, count=len(self.texts))

    def are_numbers(self, rows: Array) -> bool:
        """Whether these rows are meant as numbers. A slip such as "4o" or "3, 6" makes no categories."""
        if self.labelled:
            return self.written.frequencies(rows)[~np.isnan(self.written.readings[0])].any()
        if self.numeric:
            return True
        frequencies = self.frequencies(rows)
        used = frequencies > 0
        words = self.words & used & ~self.where(spellings.FAILED_NUMBER.fullmatch)
        plain = used & ~self.words & ~self.placeholders
        numbers = np.fmin(*self.readings[:, plain])
        if not words.any():
            return len(numbers) > 0 or not self.labels[used].any()
        if not any(map(_LETTER.search, self.texts[words])) and not self.order:
            return bool(frequencies[plain].sum() > frequencies[words].sum())
        measured = len(numbers) >= 10 or (np.floor(numbers) < numbers).any()
        return bool(measured and len(numbers) >= 4 * words.sum())

    def take(self, rows: Array) -> Cells:
        reread = (lambda: self.written.take(rows)) if self.reread else None
        return evolve(self, stored=self.stored[rows], reread=reread)

    def without(self, codes: Collection[str], spared: Collection[str]) -> Cells:
        """With empty cells in place of the codes, in any case or notation, unless spelt as one is spared."""
        coded = np.isin(self.folded, [code.casefold() for code in codes])
        coded |= np.isin(self.readings[0], [spellings.number(code, ".") for code in codes])
        rows = (coded & ~self.where(spared.__contains__))[self.codes]
        if self.labelled:
            rows |= np.isin(self.written.folded, [code.casefold() for code in codes])[self.written.codes]
        return self.emptied(rows)

    def emptied(self, rows: Array) -> Cells:
        stored = np.array(self.stored, dtype=float if self.numeric else object)
        stored[rows] = None
        return evolve(
            self, stored=stored, reread=(lambda: self.written.emptied(rows)) if self.reread else None
        )

    def blank(self, rows: Array) -> Array:
        """Which of these rows have nothing in them."""
        if self.numeric:
            return np.isnan(self.stored[rows])
        if len(rows) < len(self.stored) // 100:
            return Cells(self.stored[rows]).blank(np.arange(len(rows)))
        return self.where(spellings.MISSING.__contains__)[self.codes[rows]]

    def text_at(self, row: int) -> str:
        """One cell, without the cost of interpreting the others."""
        cell = self.stored[row]
        text = "" if cell is pd.NA or cell is pd.NaT else spellings.spell(cell)
        return "" if text in spellings.MISSING else text


def _is_stored_number(cell: object) -> bool:
    return not isinstance(cell, str | bool) and isinstance(cell, Real)


def cells_of(column: pd.Series, reread: Callable[[], Cells] | None = None) -> Cells:
    """A DataFrame's column, without copying it if it is numeric."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiubO":
        stored = column.to_numpy()
    elif isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        return Cells(column.array, order=tuple(map(spellings.spell, dtype.categories)))
    elif dtype.kind not in "fiub":
        return Cells(column.array)
    elif dtype.kind != "f" and column.hasnans:
        stored = column.to_numpy(float, na_value=np.nan)
    else:
        stored = column.to_numpy()
    if stored.dtype.kind == "f" and stored.itemsize < 8:  # so that Stata's 10.7 is not 10.69999981
        distinct, codes = np.unique(stored, return_inverse=True)
        stored = distinct.astype(str).astype(float)[codes]
    return Cells(stored, reread)


def labelled_cells(codes: Cells, labels: Mapping[Any, str]) -> Cells:
    """Codes whose text is their label, where they have one. Two codes may share a label."""
    named = {spellings.spell(code): spellings.spell(label) for code, label in labels.items()}
    texts = np.array([named.get(text, text) for text in codes.texts], dtype=object)
    order = tuple(dict.fromkeys(texts[np.argsort(codes.readings[0])]))
    return evolve(codes, reread=lambda: Cells(texts[codes.codes], order=order), labelled=True)
