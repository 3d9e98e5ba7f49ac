"""Each study's four counts, from whichever columns fix them."""

import numpy as np

from dxeval import Array, InputError, Problem, Table
from dxeval_meta.reading.rebuilding import rebuilt_successes

#: For each arm: its right and wrong results, and the rate and group size that can stand in for them.
_ARMS = (("tp", "fn", "sensitivity", "diseased"), ("tn", "fp", "specificity", "healthy"))
_RATE_OF = {group: rate for *_, rate, group in _ARMS}
_FIND_IT = "A count is missing. Find it in the study's report, or leave the row out with `where`."


def cells_of(table: Table) -> tuple[dict[str, Array], Array]:
    """The four counts, with zeros for an empty arm, and which rows had to be rebuilt."""
    cells: dict[str, Array] = {}
    rebuilt = np.zeros(len(table), dtype=bool)
    for *names, rate, group in _ARMS:
        absent, sized = [name for name in names if not table.has(name)], table.has(group)
        if absent and not (sized and (len(absent) == 1 or table.has(rate))):
            message = (
                f"There is no column {absent[0].upper()} among {', '.join(table.names)}. Give TP, FP, FN and "
                "TN, or else sensitivity, specificity, diseased and healthy. If it has another name, write "
                f"`data: {{path: ..., columns: {{{absent[0]}: its name}}}}`."
            )
            raise InputError(Problem(message, table.source))
        counts = np.array([np.full(len(table), np.nan) if n in absent else table.counts(n) for n in names])
        blank = np.isnan(counts).all(axis=0)
        if len(absent) == 1:
            _complete(table, counts, names.index(absent[0]), group, blank)
        if table.has(rate) and sized and blank.any():
            rebuilt |= _rebuild(table, counts, rate, group)
        elif table.has(rate) and blank.any():
            table.refuse(
                blank & (table.text(rate) != ""), rate, f"This needs the counts, or a column {group!r}."
            )
        for name, missing in zip(names, np.isnan(counts) & ~blank, strict=True):
            table.refuse(missing, name if table.has(name) else group, _FIND_IT)
        table.refuse(
            np.isin(counts, (999, 9999)).sum(axis=0) == 2,
            names[0],
            f"These counts look like a code. {_FIND_IT}",
        )
        cells |= dict(zip(names, np.nan_to_num(counts), strict=True))
    return cells, rebuilt


def _complete(table: Table, counts: Array, lacking: int, group: str, blank: Array) -> None:
    """Fill in the count that an arm's other count and its size leave."""
    patients = table.counts(group)
    counts[lacking] = patients - counts[1 - lacking]
    table.refuse(counts[lacking] < 0, group, "This is fewer than the patients in one of its cells.")
    table.refuse(blank & (patients > 0) & (not table.has(_RATE_OF[group])), group, _FIND_IT)


def _rebuild(table: Table, counts: Array, rate: str, group: str) -> Array:
    """Fill in an arm's two counts where both are blank and its rate is reported. Returns those rows."""
    blank, patients, given = np.isnan(counts).all(axis=0), table.counts(group), table.text(rate) != ""
    table.refuse(blank & given & np.isnan(patients), group, f"The group size is needed to use the {rate}.")
    table.refuse(blank & ~given & (patients > 0), rate, "This is missing, and so are the counts.")
    rows = blank & given & (patients > 0)
    if rows.any():
        right = rebuilt_successes(table, rate, patients, rows)
        counts[:, rows] = right[rows], (patients - right)[rows]
    return rows
