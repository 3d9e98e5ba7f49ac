"""Whether a result at the threshold itself counts as positive."""

import numpy as np

from dxeval import Array, Table

_SPELLINGS = {">": [">"], "<": ["<"], "≥": ["≥", "⩾", ">=", "=>"], "≤": ["≤", "⩽", "<=", "=<"]}
_SIGNS = {spelling: sign for sign, spellings in _SPELLINGS.items() for spelling in spellings}


def rules_of(table: Table) -> dict[str, tuple[str, Array]]:
    """A variable for the data, if a column `rule` holds signs. Any other cell there is kept as it is."""
    if not table.has("rule") or not any(str(cell).strip() in _SIGNS for cell in table.peek("rule")):
        return {}
    rules = np.array([_SIGNS.get(cell, cell) for cell in table.text("rule")], dtype=object)
    return {"threshold_rule": ("study", rules)}
