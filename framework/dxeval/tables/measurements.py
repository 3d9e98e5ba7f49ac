"""A marker as a spec names it, and its values in a table."""

import re
from typing import Literal, Self

import numpy as np
import pandas as pd
from attrs import frozen

from dxeval.arrays import Array
from dxeval.errors import InputError, Problem
from dxeval.formulas.expressions import Expression
from dxeval.tables.table import Table
from dxeval.text import in_yaml


@frozen(kw_only=True)
class Measurement:
    """A marker in patient rows.

    Parameters
    ----------
    column
        The column that holds it.
    expression
        Instead of `column`: a transform such as `log(bili)`, or a cut such as `bili > 2`.
    risk
        Whether `high` or `low` values are expected to mean higher risk. It is never taken from the data.
    label
        Its name in the output.
    """

    column: str | None = None
    expression: str | None = None
    risk: Literal["high", "low"] = "high"
    label: str | None = None

    def __attrs_post_init__(self) -> None:
        if (self.column is None) == (self.expression is None):
            raise InputError("A marker needs either `column` or `expression`.")
        if not self.columns:
            raise InputError(f"The marker {self.expression!r} uses no column.")

    @classmethod
    def of(cls, given: str | Self) -> Self:
        """Text is an expression if it has a comparison or a function in it, and else a column's name."""
        if not isinstance(given, str):
            return given
        if not re.search(r"[<>≤≥]|[=!]=|\w\(", given):
            return cls(column=given)
        try:
            return cls(expression=given)
        except InputError as error:
            raise InputError(f"{error} If it is a column's name, write {{column: {given!r}}}.") from None

    @property
    def title(self) -> str:
        return self.label or self.column or self.expression or ""

    @property
    def sign(self) -> int:
        return 1 if self.risk == "high" else -1

    @property
    def columns(self) -> list[str]:
        return sorted(Expression(self.expression).columns) if self.expression else [self.column or ""]

    def values(self, table: Table) -> Array:
        if self.expression:
            values = table.evaluate(Expression(self.expression))
            if values.dtype.kind != "f":
                raise InputError(f"The marker {self.expression!r} gives text, not numbers.")
            return values
        name = self.columns[0]
        if table.looks_binary(name):
            return table.binary(name)
        if table.looks_numeric(name) or table.coding(name):
            return table.numbers(name)
        if table.order(name) and not table.is_labelled(name):
            ranks = {level: rank for rank, level in enumerate(table.order(name), 1)}
            return np.array(pd.Series(table.text(name)).map(ranks), dtype=float)
        if len(words := sorted(set(table.peek(name)) - {""})) <= 10:
            header = table.header(name)
            condition = f"{header if header.isidentifier() else f'`{header}`'} == {words[0]!r}"
            codes = ", ".join(f"{in_yaml(word)}: ..." for word in words)
            message = (
                "This marker has categories, not numbers. Give each its rank, or 1 for a high risk and 0 for "
                f"the rest, in `coding: {{{in_yaml(header)}: {{{codes}}}}}`. Or say which is positive, as in "
                f"`markers: [{in_yaml(condition)}]`. If they are Stata's labels of ordered codes, use the "
                f"codes with `coding: {{{in_yaml(header)}: {{}}}}`."
            )
            raise InputError(Problem(message, table.source, column=header))
        return table.numbers(name)
