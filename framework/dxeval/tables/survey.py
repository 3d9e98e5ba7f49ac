"""A first look at a file whose design is not yet known."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
from attrs import evolve, frozen

from dxeval.core.drafts import FILL_IN, Draft, Explained
from dxeval.core.interfaces import Design
from dxeval.core.structuring import options
from dxeval.errors import InputError
from dxeval.formulas.identifiers import names_patients
from dxeval.tables.columns import Column, Search
from dxeval.tables.formats import load, read_sheet
from dxeval.tables.reading import table_of
from dxeval.tables.sheet import Sheet
from dxeval.tables.source import Source
from dxeval.tables.spellings import is_number, spell
from dxeval.tables.table import Table
from dxeval.text import listed

_MOST_MARKERS = 12


def usual_columns(design: type[Design]) -> Sequence[Column]:
    """Those that it looks for when it is given no option."""
    try:
        return design().columns()
    except TypeError, InputError:
        return design.fixed_columns


@frozen(eq=False)
class Survey:
    """A file's columns by their headers, sorted by what they hold."""

    source: Source
    sheet: Sheet
    table: Table

    @classmethod
    def of(cls, source: Source, designs: Sequence[type[Design]]) -> Self:
        """The header is the row that names most of any design's columns."""
        known = [evolve(column, required=False) for design in designs for column in usual_columns(design)]
        formats = {suffix: reader for design in designs for suffix, reader in design.formats.items()}
        sheet = read_sheet(load(Path(source.path)), source, Search(known), formats)
        return cls(source, sheet, table_of(sheet, source, Search(()), Design(), ""))

    def read(self, design: Design) -> Table:
        """The table as this design would first see it."""
        return design.arrange(table_of(self.sheet, self.source, Search(tuple(design.columns())), design, ""))

    def find(self, *names: str) -> str | None:
        """The one header that is the first of these names, or else any of the others."""
        (positions,) = Search([Column(names[0], names[1:])]).candidates(self.table.names).values()
        return self.table.names[positions[0]] if len(positions) == 1 else None

    def distinct(self, header: str) -> list[str]:
        """A column's values in order, as text. Of codes with labels, the labels."""
        return sorted(set(pd.unique(self.table.categories(header))) - {""})

    @property
    def count(self) -> str | None:
        """The column of how many patients each row stands for."""
        return self.find("count", "n", "patients", "freq", "frequency")

    @property
    def follow_up(self) -> tuple[str | None, str | None]:
        """The columns of a time to an event, and of whether it happened."""
        times = ("follow up", "follow up time", "futime", "survival time", "time to event")
        time = self.find("time", *times, "days", "months", "years")
        return time, self.find("event", "status", "died", "death", "dead", "outcome")

    @cached_property
    def two_valued(self) -> list[str]:
        return [
            name for name in self._unnamed if self.table.looks_binary(name) or len(self.distinct(name)) == 2
        ]

    @cached_property
    def measurements(self) -> list[str]:
        """Columns of more than two values that are mostly numbers."""
        return [
            name
            for name in self._unnamed
            if name not in self.two_valued and (self.table.looks_numeric(name) or self._mostly_numbers(name))
        ]

    @cached_property
    def _unnamed(self) -> list[str]:
        """The columns that hold something, and do not name patients."""
        return [
            name for name in self.table.names if not (self._identifies(name) or self.table.blank(name).all())
        ]

    def _identifies(self, header: str) -> bool:
        values = self.table.peek(header)
        serial = values.dtype.kind == "f" and len(values) > 20 and bool((np.diff(values) == 1).all())
        return serial or names_patients(header)

    def _mostly_numbers(self, header: str) -> bool:
        some = self.distinct(header)[:200]
        return sum(map(is_number, some)) > len(some) / 2

    def column(self, header: str | None, question: str, candidates: Sequence[str]) -> Any:
        """The header; or if none was found, a blank with the question."""
        choices = f" Perhaps {listed(candidates, 12).replace(' and ', ' or ')}." if candidates else ""
        return header or Explained(FILL_IN, f"{question}{choices}")

    def coding(self, meaning: str, *headers: str | None) -> dict[str, Any]:
        """The option `coding`, with blanks, for those of two values that are not 0 and 1 or the like.

        A header that is None has yet to be chosen, so then any column may need one.
        """
        wanted = self.two_valued if None in headers else [each for each in self.two_valued if each in headers]
        unclear = [each for each in wanted if not self.table.looks_binary(each)][:_MOST_MARKERS]
        blanks = {header: dict.fromkeys(self.distinct(header), FILL_IN) for header in unclear}
        spare = " Delete the line of a column that you do not use." if None in headers else ""
        return {"coding": Explained(blanks, f"Write {meaning}.{spare}")} if blanks else {}

    def markers(self, outcome: str, *taken: str | None) -> Explained:
        """The option `markers`, each with a blank for its direction."""
        names = [name for name in self.measurements if name not in taken] or [FILL_IN]
        more = f" The file has {len(names) - _MOST_MARKERS} more." if len(names) > _MOST_MARKERS else ""
        return Explained(
            [{"column": name, "risk": FILL_IN} for name in names[:_MOST_MARKERS]],
            f"Write high or low: which values point to {outcome}? Delete the line of any that is no "
            f"marker.{more}",
        )

    def span(self, header: str | None) -> str:
        """A sentence on a column's range, after a space, if it holds numbers."""
        values = self.table.peek(header) if header else None
        if values is None or values.dtype.kind != "f":
            return ""
        least, most = (spell(float(f"{each:.4g}")) for each in pd.Series(values).agg(["min", "max"]))
        return f" In the file, {header} runs from {least} to {most}."

    def draft_by_columns(self, design: type[Design]) -> Draft:
        """It fits if the file has every column that the design requires."""
        columns = usual_columns(design)
        found = Search(columns).candidates(self.table.names)
        missing = [column.name for column in columns if column.required and not found[column.name]]
        blanks = {
            name: Explained(FILL_IN, f"`dxeval list {design.name}` explains this.")
            for name, field in options(design).items()
            if field.default is attrs.NOTHING
        }
        return Draft(
            evidence=0 if missing else sum(map(bool, found.values())), options=blanks, missing=missing
        )
