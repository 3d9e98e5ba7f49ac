"""Counts of patients by disease and by the results of several tests at once."""

import numpy as np
import pandas as pd

from dxeval import Array, Table, counted, listed
from dxeval_meta.reading.naming import study_labels
from dxeval_meta.studies import CELLS

_DISEASE = ("disease", "disease status", "status", "reference", "reference standard", "truth")
_COUNT = ("count", "counts", "n", "frequency", "freq", "patients")
#: The disease status and the test's result in each cell.
_CELLS = {"tp": (1, 1), "fp": (0, 1), "fn": (1, 0), "tn": (0, 0)}


def summed_to_margins(table: Table) -> Table:
    """A row for each study and test, if the table is cross-classified. Tests are what varies in a study."""
    disease, count = (next(filter(table.has, names), "") for names in (_DISEASE, _COUNT))
    if not (disease and count) or any(map(table.has, (*CELLS, "sensitivity", "specificity", "test"))):
        return table
    label_column, labels = study_labels(table)
    if not label_column:
        return table
    status, patients = table.binary(disease), table.counts(count)
    results = {name: table.binary(name) for name in table.unused if _varies(table, name, labels)}
    if not results:
        return table
    table.refuse(labels == "", label_column, "The name is missing. Repeat it in every row of the study.")
    table.refuse(np.isnan(status), disease, "The disease status is missing.")
    table.refuse(np.isnan(patients), count, "The count is missing. If there were no such patients, write 0.")
    table.refuse(
        pd.DataFrame(np.column_stack([labels, status, *results.values()])).duplicated().to_numpy(),
        count,
        "An earlier row of this study has the same disease status and results. Give each combination once.",
    )
    margins = []
    for rows in (labels == label for label in dict.fromkeys(labels)):
        for test, result in results.items():
            if not np.isnan(result[rows]).all():
                advice = "The result is missing, though the study's other rows have one."
                table.refuse(rows & np.isnan(result), test, advice)
                cells = {
                    c: patients[rows & (status == d) & (result == r)].sum() for c, (d, r) in _CELLS.items()
                }
                margins.append({"row": rows.argmax(), "test": test} | cells)
    summed = pd.DataFrame(margins)
    note = (
        f"{counted(len(table), 'row')} of cross-classified counts were summed to a row for each study and "
        f"test, with {listed(results)} in a column `test`. How the tests agree within patients is not used."
    )
    columns = {name: summed[name].to_numpy() for name in ("test", *CELLS)}
    return table.derived(columns, summed["row"].to_numpy(), [disease, count, *results], note)


def _varies(table: Table, name: str, labels: Array) -> bool:
    filled = ~table.blank(name)
    return len(set(zip(labels[filled], table.peek(name)[filled], strict=True))) > len(set(labels[filled]))
