"""REDCap's longitudinal exports, which spread each patient over several rows."""

import pandas as pd

from dxeval.tables.columns import key
from dxeval.tables.table import Table
from dxeval.text import in_yaml, listed, quoted

#: As the raw export and the one with labels head them.
_HEADERS = {"redcapeventname", "eventname", "redcaprepeatinstrument", "repeatinstrument"}


def longitudinal_shape(table: Table) -> str:
    """What to do about it, or "" if these rows are not of that shape. The first column names the record."""
    columns = [name for name in table.names if key(name) in _HEADERS]
    if not columns or not pd.Series(table.identities(table.names[0])).duplicated().any():
        return ""
    events = [each for each in pd.unique(table.peek(columns[0])) if isinstance(each, str) and each]
    return (
        f"This is a longitudinal REDCap export: each patient has a row for each {quoted(columns[0])} "
        f"({listed(events, 5)}), and dxeval needs one row a patient. If one of those has all the columns "
        f"that you need, keep it with `where: {{{in_yaml(columns[0])}: ...}}`. Otherwise merge each "
        "patient's rows first."
    )
