"""From rows to the tidy tables: their columns, each row's status, and the cautions that concern it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dxeval.arrays import Array, join_notes, note_where
from dxeval.core.cautions import Caution
from dxeval.inference.rows import Rows, label_array, stack_columns
from dxeval.inference.runs import Run

#: The columns that follow the dimensions, in order.
MEASURED = (
    *("contrast", "versus", "alternative", "estimate", "se", "lower", "upper", "numerator", "denominator"),
    *("probability_greater", "statistic", "df", "p_value", "p_adjusted", "measure", "value", "mcse"),
    *("n_used", "truth", "status", "note", "caution"),
)
NAMING = ("analysis", "estimator", "hypothesis", "target", "estimand", "group")


def columns_of(rows: Rows, naming: Mapping[str, Any]) -> dict[str, Array]:
    """One replicate after another, with the same `naming` on every row."""
    replicates = len(next(iter(rows.values.values())))
    columns = {name: label_array([value]).repeat(replicates * len(rows)) for name, value in naming.items()}
    columns |= {name: np.tile(labels, replicates) for name, labels in rows.keys.items()}
    # Only a simulation's replicates are kept without their notes.
    if "note" not in rows.values:
        columns["replicate"] = np.arange(replicates).repeat(len(rows))
    return columns | {name: values.ravel() for name, values in rows.values.items()}


def with_status(columns: Mapping[str, Array], run: Run, runs: Sequence[Run]) -> dict[str, Array]:
    """A comparison of groups has no fit, and has not converged if one of the `runs` behind it has not."""
    value = columns["estimate"] if "estimate" in columns else columns["p_value"]
    status = np.where(np.isnan(value), "failed" if run.failure else "undefined", "ok").astype(object)
    note = columns["note"].copy()
    for behind in [run] if run.fit else runs:
        if behind.estimator == run.estimator and behind.unconverged:
            involved = status == "ok"
            if not run.fit:
                involved &= _concerns({name: [label] for name, label in behind.key.items()}, columns)
            status[involved] = "not converged"
            note[involved] = [f"{behind.unconverged} {text}".strip() for text in note[involved]]
    return {**columns, "status": status, "note": note}


def frame_of(tables: Sequence[Mapping[str, Array]], cautions: Sequence[Caution]) -> pd.DataFrame:
    """With a column for the cautions that are not minor, if any concerns a row."""
    if not tables:
        return pd.DataFrame()
    columns = stack_columns(tables)
    if "note" in columns:
        texts = np.full(len(columns["note"]), "", dtype=object)
        for caution in cautions:
            if caution.severity != "minor" and caution.rows.keys() <= columns.keys():
                texts = np.asarray(
                    join_notes(texts, note_where(_concerns(caution.rows, columns), caution.text))
                )
        columns |= {"caution": texts} if texts.any() else {}
    return tidy(columns)


def _concerns(wanted: Mapping[str, Sequence[Any]], columns: Mapping[str, Array]) -> Array:
    """Which rows have these values. A comparison is in doubt if either side is."""
    concerned = np.ones(len(columns["note"]), dtype=bool)
    for name in wanted.keys() & columns.keys():
        sides = [columns[name], *([columns["versus"]] if "versus" in columns else [])]
        matches = np.any([np.isin(side, wanted[name]) for side in sides], axis=0)
        # A test of heterogeneity has no group of its own, and rests on them all.
        concerned &= matches | (columns[name] == "") if name == "group" else matches
    return concerned


def dimensions(columns: Iterable[str]) -> list[str]:
    """The columns of a tidy table that say where a value applies."""
    return [name for name in columns if name == "group" or name not in NAMING + MEASURED]


def tidy(columns: Mapping[str, Any]) -> pd.DataFrame:
    """A table with its columns in the usual order: names, dimensions, values."""
    varied = [name for name in columns if "." in name or name == "where"]
    order = dict.fromkeys([*NAMING, *varied, *dimensions(columns), *MEASURED])
    return pd.DataFrame({name: columns[name] for name in order if name in columns})
