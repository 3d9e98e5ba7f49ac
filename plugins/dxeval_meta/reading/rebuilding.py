"""Counts for studies that report only sensitivity, specificity and group sizes."""

import re

import numpy as np

from dxeval import Array, Table


def consistent_counts(rate: Array, rounding: Array, patients: Array) -> tuple[Array, Array]:
    """The least and greatest count whose share of `patients` is within `rounding` of `rate`."""
    slack = rounding + 1e-12
    return np.ceil((rate - slack) * patients).clip(0), np.minimum(
        np.floor((rate + slack) * patients), patients
    )


def rebuilt_successes(table: Table, column: str, patients: Array, rows: Array) -> Array:
    """The one count that gives the reported rate, for the chosen rows. None or several are refused."""
    reported, text = table.numbers(column), table.text(column)
    # A value with a % sign has already been divided by 100.
    signed = any("%" in cell for cell in text)
    percent = signed or (reported > 1).any()
    rate = reported / (100 if percent and not signed else 1)
    table.refuse(rows & ((rate < 0) | (rate > 1)), column, "This must be from 0 to 1, or from 0 to 100%.")

    decimals = np.array([len("".join(re.findall(r"[.,](\d+)", cell))) for cell in text]) + 2 * percent
    # Spreadsheets drop final zeros, and no study reports less than a whole percentage: 0.8 stands for 0.80.
    decimals = decimals.clip(2)
    least, most = consistent_counts(rate, 0.5 * 10.0**-decimals, patients)
    table.refuse(
        rows & (least > most),
        column,
        "No whole number of patients gives this value. Check it and the group size.",
    )
    table.refuse(
        rows & (least < most),
        column,
        "More than one count rounds to this value, so the table cannot be rebuilt. "
        "Give more decimals, or the counts.",
    )
    return least
