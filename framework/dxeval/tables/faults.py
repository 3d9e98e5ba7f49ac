"""Faults in a table's cells. Each cause is given once, with all its rows."""

from collections.abc import Sequence

import numpy as np
from attrs import Factory, define

from dxeval.arrays import Array
from dxeval.errors import Problem
from dxeval.text import listed, quoted


@define(eq=False)
class Faults:
    """Gathers faults, in a table of `size` rows."""

    size: int
    _found: dict[tuple[str, str], tuple[list[int], list[str]]] = Factory(dict)
    #: The rows that have one. Their other cells may look wrong only because of it.
    spoilt: Array = Factory(lambda self: np.zeros(self.size, dtype=bool), takes_self=True)

    def add(self, header: str, fault: str, rows: Array, cells: Sequence[str] = ()) -> None:
        """With `cells`, the fault is the rest of a sentence about one of them, such as "is no number"."""
        own_rows, own_cells = self._found.setdefault((header, fault), ([], []))
        own_rows += rows.tolist()
        own_cells += cells
        self.spoilt[rows] = True

    def problems(self, place: str, lines: Array) -> list[Problem]:
        problems = []
        for (header, fault), (rows, cells) in self._found.items():
            first, *others = np.unique(lines[rows]).tolist() or [None]
            shown = [quoted(cell) for cell in dict.fromkeys(cells)]
            subject = f"Each of {listed(shown, 4)}" if len(shown) > 1 else "".join(shown)
            problems.append(Problem(f"{subject} {fault}".strip(), place, first, header, other_lines=others))
        return problems
