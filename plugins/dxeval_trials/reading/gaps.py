"""Why an estimator cannot use some patients, and how to leave them out of that estimator alone."""

import json

import numpy as np
import xarray as xr

from dxeval import counted
from dxeval_trials.equations.regressors import Columns, absent
from dxeval_trials.follow_up.horizon import censored_in
from dxeval_trials.follow_up.randomised import only_randomised_followed


def header_of(data: xr.Dataset, name: str) -> str:
    """What the user's table calls a column."""
    return data[name].attrs.get("header", name) if name in data else name


def can_impute(data: xr.Dataset) -> bool:
    """Whether the mixture for disease status is a model of such a trial."""
    return not (censored_in(data).any() or only_randomised_followed(data))


def explain_gaps(needed: Columns, data: xr.Dataset, title: str, where: str | None) -> list[str]:
    """Sentences on the gaps in the columns that the estimator `title` needs. Each patient is counted once.

    `needed` is of the patients in use, and `data` of the whole trial.
    """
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
        elif name == "disease" and can_impute(data):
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
        condition = " and ".join(conditions)
        if only_randomised_followed(data):
            # Those not followed up must stay, for the difference to be that among all who were tested.
            unfollowed = f"missing(`{header_of(data, 'outcome')}`)"
            condition += f" or ({where}) and {unfollowed}" if where else f" or {unfollowed}"
        option = json.dumps(condition, ensure_ascii=False)
        sentences.append(f"To leave these patients out of {title} alone, give it the option where: {option}")
    return sentences
