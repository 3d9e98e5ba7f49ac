"""One column's cells. Each distinct cell is interpreted once, and only when it is asked for."""

import re
from collections.abc import Callable, Collection
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from dxeval.arrays import Array
from dxeval.tables import spellings

_WHOLE = re.compile(r"[0-9]+[.,]0")


@frozen(eq=False)
class Cells:
    """A column as it was stored.

    Parameters
    ----------
    stored
        An array of numbers, or any array that pandas can factorize.
    reread
        For numbers that a parser made from text, fetches that text.
    """

    stored: Any
    reread: Callable[[], "Cells"] | None = None

    @property
    def numeric(self) -> bool:
        return isinstance(self.stored, np.ndarray) and self.stored.dtype.kind in "fiub"

    @cached_property
    def written(self) -> "Cells":
        return self.reread() if self.reread else self

    @cached_property
    def _factorized(self) -> tuple[Array, list[Any]]:
        try:
            codes, distinct = pd.factorize(self.stored)
        except (TypeError, NotImplementedError):  # cells that hold lists or mappings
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
            (spellings.number(text, "."),) * 2
            if isinstance(cell, Real) and not isinstance(cell, bool)
            else (spellings.number(text, "."), spellings.number(text, ","))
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
        return np.isnan(self.readings).all(axis=0) & ~self.placeholders

    @cached_property
    def labels(self) -> Array:
        """The distinct cells as text, with "" for the missing ones."""
        absent = self.where(spellings.MISSING.__contains__)
        if not self.numeric and (self.placeholders & ~absent).any():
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

    def where(self, holds: Callable[[str], object]) -> Array:
        """Which distinct cells have text for which this holds."""
        return np.array([bool(holds(text)) for text in self.texts])

    def are_numbers(self, rows: Array) -> bool:
        """Whether these rows are meant as numbers. A slip such as "4o" must not make them categories."""
        used = np.bincount(self.codes[rows] % len(self.texts), minlength=len(self.texts)) > 0
        words = self.words & used & ~self.where(spellings.FAILED_NUMBER.fullmatch)
        numbers = np.fmin(*self.readings[:, used & ~self.words & ~self.placeholders])
        if not words.any():
            return len(numbers) > 0 or not self.labels[used].any()
        measured = len(numbers) >= 10 or (np.floor(numbers) < numbers).any()
        return bool(measured and len(numbers) >= 4 * words.sum())

    def take(self, rows: Array) -> "Cells":
        return Cells(self.stored[rows], (lambda: self.written.take(rows)) if self.reread else None)

    def without(self, codes: Collection[str], spared: Collection[str]) -> "Cells":
        """With empty cells in place of the codes, in any case or notation, unless spelt as one is spared."""
        coded = np.isin(self.folded, [code.casefold() for code in codes])
        coded |= np.isin(self.readings[0], [spellings.number(code, ".") for code in codes])
        rows = (coded & ~self.where(spared.__contains__))[self.codes]
        stored = np.array(self.stored, dtype=float if self.numeric else object)
        stored[rows] = None
        return Cells(stored, (lambda: self.written.without(codes, spared)) if self.reread else None)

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


def cells_of(column: pd.Series, reread: Callable[[], Cells] | None = None) -> Cells:
    """A DataFrame's column, without copying it if it is numeric."""
    kind = column.dtype.kind
    if kind not in "fiub":
        return Cells(column.to_numpy() if column.dtype == object else column.array)
    stored = column.to_numpy(float, na_value=np.nan) if kind != "f" and column.hasnans else column.to_numpy()
    if stored.dtype.kind == "f" and stored.itemsize < 8:  # so that Stata's 10.7 is not 10.69999981
        distinct, codes = np.unique(stored, return_inverse=True)
        stored = distinct.astype(str).astype(float)[codes]
    return Cells(stored, reread)
