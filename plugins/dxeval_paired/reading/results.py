"""A test's results, from its column or from a condition on a measurement."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dxeval import Array, Expression, InputError, Problem, Table, in_yaml
from dxeval.counting import INDETERMINATE
from dxeval.reporting import format_label
from dxeval_paired.words import UNREAD

_MOST_CODES = 4


def results_of(table: Table, test: str, indeterminate: Sequence[str | float]) -> Array:
    """0, 1, INDETERMINATE, or NaN where it is missing."""
    if not indeterminate:
        return _binary(table, test)
    marks = [format_label(each).casefold() for each in indeterminate]
    cells = [pd.Series(table.text(name), dtype=str).str.casefold() for name in columns_of(table, test)]
    unread = np.any([each.isin(marks) for each in cells], axis=0)
    results = np.full(len(table), float(INDETERMINATE))
    results[~unread] = _binary(table.keep(~unread, "indeterminate"), test)
    return results


def is_condition(test: str) -> bool:
    return bool(re.search(r"[<>≤≥]|[=!]=", test))


def columns_of(table: Table, test: str) -> list[str]:
    return [test] if table.has(test) else sorted(Expression(test).columns)


def _binary(table: Table, test: str) -> Array:
    """A header that reads like a condition, such as "Troponin > 14", is still that column."""
    if not table.has(test):
        results = table.evaluate(Expression(test))
        if results.dtype.kind != "f" or not np.isin(results[~np.isnan(results)], (0, 1)).all():
            raise InputError(f"The test {test!r} is not a condition. Write one such as 'level > 0.5'.")
        return results
    if not table.looks_binary(test) and not table.coding(test):
        values = table.peek(test)
        if unread := [
            text
            for text in (sorted(set(values)) if values.dtype == object else ())
            if text.casefold() in UNREAD
        ]:
            message = f"Some results are {unread[0]!r}. Give the design `indeterminate: [{unread[0]}]`."
            raise InputError(Problem(message, table.source, column=table.header(test)))
        if values.dtype.kind == "f" and len(np.unique(values)) > _MOST_CODES:
            header = table.header(test)
            condition = f"{header if header.isidentifier() else f'`{header}`'} > ..."
            message = (
                "This is a measurement, not a binary result. Give its cut-off: `tests: "
                f"[{in_yaml(condition)}]`. For its whole ROC curve, use the design markers."
            )
            raise InputError(Problem(message, table.source, column=header))
    return table.binary(test)
