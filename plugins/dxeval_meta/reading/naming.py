"""Which study, and which test, each row of an extraction sheet is about."""

import re
from collections import defaultdict

import numpy as np

from dxeval import Array, InputError, Problem, Table, in_yaml
from dxeval_meta.studies import CELLS

#: A count with a test's label after or before it, such as "tp1", "TP_MRI" or "CT TP".
_SIDE_BY_SIDE = (
    re.compile(r"(?P<cell>tp|fp|fn|tn)(?:[\W_]+|(?=\d))(?P<label>.*?\w)\W*", re.IGNORECASE),
    re.compile(r"(?P<label>.*?[^\W_])[\W_]+(?P<cell>tp|fp|fn|tn)", re.IGNORECASE),
)


def one_row_a_test(table: Table) -> Table:
    """Where several tests' counts stand side by side, each gets its own row, and its label under `test`."""
    if any(map(table.has, CELLS)):
        return table
    sets: dict[str, dict[str, str]] = defaultdict(dict)
    for header in table.names:
        if found := next(filter(None, (pattern.fullmatch(header) for pattern in _SIDE_BY_SIDE)), None):
            sets[found["label"]][found["cell"].lower()] = header
    if len(sets) < 2 or any(len(headers) < len(CELLS) for headers in sets.values()):
        return table
    # Other columns may come once for each test too, as test1 and test2 do.
    first, *others = sets
    for header in table.unused:
        if header.endswith(first) and header not in sets[first].values():
            stem = header.removesuffix(first)
            if stem and all(stem + label in table.names for label in others):
                for label, headers in sets.items():
                    headers[stem.strip(" _.-")] = stem + label
    return table.stacked(sets, "set" if table.has("test") else "test")


def study_labels(table: Table) -> tuple[str, Array]:
    """The column that names the studies, if one does, and their names with their years, or ""."""
    column = next(
        (name for name in ("study", "author", "id") if table.has(name) and table.whole.text(name).any()), ""
    )
    if not column:
        return "", np.full(len(table), "", dtype=object)
    years = table.text("year") if table.has("year") else [""] * len(table)
    labels = (
        name if year in name or not name else f"{name} {year}"
        for name, year in zip(table.text(column), years, strict=True)
    )
    spellings: dict[str, str] = {}
    return column, np.array([spellings.setdefault(label.casefold(), label) for label in labels], dtype=object)


def refuse_unnamed_repeats(table: Table) -> None:
    """Where no column is known to name the studies, one of many words that repeat may well do so."""
    words = {name: values for name in table.unused if (values := table.peek(name)).dtype == object}
    distinct = {name: len(set(values) - {""}) for name, values in words.items()}
    name = max(distinct, key=distinct.__getitem__, default="")
    if name and max(3, len(table) / 10) <= distinct[name] < np.count_nonzero(words[name]):
        message = (
            "No column is known to name the studies, and this one repeats. Rows from one study are not "
            "independent. If it names them, write `data: "
            f"{{path: ..., columns: {{study: {in_yaml(name)}}}}}`. If every row is another study, give the "
            "design `independent: true`."
        )
        raise InputError(Problem(message, table.source, column=name))
