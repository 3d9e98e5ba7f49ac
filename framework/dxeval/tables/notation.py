"""Deciding whether 1,234 is about one or about a thousand."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import frozen

from dxeval.arrays import Array
from dxeval.tables.cells import Cells

_MARKS = ".,"


def proven_marks(cells: Cells) -> set[str]:
    """The decimal marks without which some cell would not be a number."""
    readable = ~np.isnan(cells.readings)
    return {mark for mark, alone in zip(_MARKS, readable & ~readable[::-1], strict=True) if alone.any()}


@frozen(eq=False)
class Notation:
    """How a table writes its numbers.

    Parameters
    ----------
    columns
        All of its columns, as evidence.
    declared
        The decimal mark that the user gave.
    point_is_usual
        True for comma-separated files and for data in memory.
    """

    columns: Sequence[Cells]
    declared: str | None = None
    point_is_usual: bool = False

    def numbers(self, cells: Cells, counts: bool = False) -> tuple[Array, Array]:
        """Each distinct cell's number or NaN, and which cells are NaN because they can be read two ways."""
        point, comma = cells.readings
        twofold = (point != comma) & ~np.isnan(point) & ~np.isnan(comma)
        if self.declared:
            return cells.readings[_MARKS.index(self.declared)], np.zeros_like(twofold)
        numbers = np.where(np.isnan(point), comma, point)
        if not twofold.any():
            return numbers, twofold
        mark = self._mark(cells, counts)
        if mark is None:
            return np.where(twofold, np.nan, numbers), twofold
        chosen, other = cells.readings if mark == "." else cells.readings[::-1]
        # Beside 0.63, with no sign of thousands separators, 1,234 may just be a slip.
        fractions = (np.floor(numbers) < numbers)[~twofold].any()
        grouping = cells.where(lambda text: "," in text and "." in text).any()
        doubtful = twofold & (np.abs(chosen) > np.abs(other)) & (fractions and not grouping)
        return np.where(doubtful, np.nan, np.where(twofold, chosen, numbers)), doubtful

    def _mark(self, cells: Cells, counts: bool) -> str | None:
        if marks := proven_marks(cells):
            return marks.pop() if len(marks) == 1 else None
        given = cells.texts[~np.isnan(cells.readings).all(axis=0)]
        if self.point_is_usual and not any("," in text for text in given):
            # Among counts such as 685, a point in 1.000 is not the usual one.
            plausible = not counts or all("." in text for text in given)
            return "." if plausible else None
        if len(self._marks_elsewhere) == 1 and not (self.point_is_usual and "," in self._marks_elsewhere):
            return next(iter(self._marks_elsewhere))
        padded = all(text.endswith(",000") for text in given)
        return "." if self.point_is_usual and counts and not padded and not self._marks_elsewhere else None

    @cached_property
    def _marks_elsewhere(self) -> set[str]:
        written = (cells.written for cells in self.columns)
        return {
            mark
            for cells in written
            if not cells.numeric and not cells.words.any()
            for mark in proven_marks(cells)
        }
