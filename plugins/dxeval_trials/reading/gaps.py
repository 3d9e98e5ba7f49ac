"""Why an estimator cannot use some patients, and how to leave them out of that estimator alone."""

import json

import numpy as np
import xarray as xr

from dxeval import counted
from dxeval_trials.equations.regressors import Columns, absent


def header_of(data: xr.Dataset, name: str) -> str:
    """What the user's table calls a column."""
    return data[name].attrs.get("header", name) if name in data else name


def explain_gaps(needed: Columns, data: xr.Dataset, title: str, where: str | None) -> list[str]:
    """Sentences on the gaps in the columns that the estimator `title` needs. Each patient is counted once."""
    sentences, conditions = [], [f"({where})"] if where else []
    complete = np.ones(len(next(iter(needed.values()))), bool)
    for name, values in needed.items():
        if not (gaps := absent(values) & complete).any():
            continue
        header, patients = header_of(data, name), counted(gaps.sum(), "patient")
        if name == "received_test":
            sentences.append(
                f"{patients} had neither test ({header!r} is empty), which {title} cannot model."
            )
        elif name == "disease":
            remedy = "Give" if name in data else "Name its column in the design, or give"
            sentences.append(
                f"Disease status ({header!r}) is not known for {patients}. {remedy} {title} each test's "
                "sensitivity and specificity, so that it can be imputed."
            )
        else:
            sentences.append(f"{title} needs {header!r}, which is missing for {patients}.")
        conditions.append(f"not missing(`{header}`)")
        complete &= ~gaps
    if sentences and complete.any():
        option = json.dumps(" and ".join(conditions), ensure_ascii=False)
        sentences.append(f"To leave these patients out of {title} alone, give it the option where: {option}")
    return sentences
