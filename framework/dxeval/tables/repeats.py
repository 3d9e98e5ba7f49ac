"""Patients who seem to be in a table twice."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from dxeval.arrays import Array
from dxeval.core.cautions import Caution
from dxeval.formulas.identifiers import IDENTIFIER
from dxeval.tables.columns import key
from dxeval.tables.table import Table
from dxeval.text import quoted

#: With fewer values, a column says what kind of patient a row is, and not which.
_FEWEST = 10
#: Beyond these rows, only the first column is searched for repeats.
_MOST_SEARCHED = 50_000
_ADVICE = (
    "Keep one row each, with `where` or `by`. If the rows are independent, give the design `independent: "
    "true`."
)


def repeated_patients(
    table: Table, independent: bool, identifier: str | None = None, advice: str = ""
) -> list[Any]:
    """Refuses a patient who is there twice, unless the rows are declared independent. Gives any notes.

    Without the `identifier` column, it goes by a name such as ID, or by rows that repeat beyond chance.
    `advice` is the design's own remedy, which comes before the general ones.
    """
    whole = table.unsplit
    names = [identifier] if identifier else _identifiers(whole)
    if identifier:
        whole.text(identifier)
    for name in names:
        if not (in_any_group := _repeats(whole, name)).any():
            continue
        repeated, header = in_any_group if table is whole else _repeats(table, name), table.header(name)
        if independent:
            count = f"{in_any_group.sum():,} of {len(whole):,}"
            return [
                f"{count} rows repeat an earlier {header}. As the design asks, they count as independent."
            ]
        other = "" if identifier else " If another column identifies them, name it with `id`."
        table.refuse(
            repeated,
            name,
            "An earlier row has this too, and each row is taken for a different patient. "
            f"{advice}{_ADVICE}{other}",
        )
        text = (
            f"The groups share patients, by {quoted(header)}. Their comparison assumes independent groups, "
            "so it ignores that pairing."
        )
        return [Caution("shared_units", text, rows={"contrast": ["difference", "ratio"]})]
    if not names and not independent and _all_doubled(table):
        table.refuse(
            np.arange(len(table)) == 0,
            table.names[0],
            f"Every row, like this one, is there more than once. {_ADVICE}",
        )
    return []


def _repeats(table: Table, name: str) -> Array:
    identities = table.identities(name)
    if np.array_equal(identities, np.arange(len(table))):  # as they are when no cell repeats
        return np.zeros(len(table), dtype=bool)
    repeated = pd.Series(identities).duplicated().to_numpy()
    return repeated & ~table.blank(name) if repeated.any() else repeated


def _identifiers(table: Table) -> list[str]:
    """Columns of many values that are called so, or else one whose repeats are of whole patients."""
    named = [
        name for name in table.names if IDENTIFIER.fullmatch(key(name)) and _distinct(table, name) >= _FEWEST
    ]
    searched = table.names if len(table) <= _MOST_SEARCHED else table.names[:1]
    unused = (name for name in table.unused if name in searched)
    return named or list(islice((name for name in unused if _keeps_its_details(table, name)), 1))


def _distinct(table: Table, name: str) -> int:
    return int(np.count_nonzero(np.bincount(table.identities(name) + 1)[1:]))


def _keeps_its_details(table: Table, name: str) -> bool:
    """Whether rows that share this value also share more of the analysed ones than chance would give.

    The first column usually identifies patients, and may be one of visits. Any other must share them all.
    """
    is_first = name == table.names[0]
    if not max(_FEWEST, len(table) / (10 if is_first else 2)) <= _distinct(table, name) < len(table):
        return False
    own = table.identities(name)
    first_rows = pd.Series(np.arange(len(table))).groupby(own).transform("first").to_numpy()
    if not len(again := np.flatnonzero((first_rows != np.arange(len(table))) & (own >= 0))):
        return False
    chance, unused = 1.0, table.unused
    for identities in (table.identities(other) for other in table.names if other not in unused):
        if (identities[again] == identities[first_rows[again]]).all():
            shares = np.bincount(identities + 1) / len(table)
            chance *= float(shares @ shares) ** len(again)
        elif not is_first:
            return False
    return chance * len(again) < 1e-3


def _all_doubled(table: Table) -> bool:
    """Whether a table of varied rows has each of them two, three or four times."""
    # Most tables are cleared at once, by a first row that has many twins or none.
    if len(table) > 5000 and _twins(table.subset(np.arange(len(table)) < 5000)) > 40:
        return False
    if not 2 <= _twins(table) <= (100 if len(table) > 5000 else 40):
        return False
    rows = pd.DataFrame({position: table.identities(name) for position, name in enumerate(table.names)})
    copies = rows.value_counts().to_numpy()
    return len(copies) >= 2 * _FEWEST and np.gcd.reduce(copies) > 1 and np.median(copies) <= 4


def _twins(table: Table) -> int:
    """How many rows are like the first, itself included."""
    twins = np.ones(len(table), dtype=bool)
    for name in table.names:
        values = table.peek(name)
        twins &= (values == values[0]) | (values != values)
        if twins.sum() < 2:
            break
    return int(twins.sum())
