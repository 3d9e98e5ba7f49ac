"""Phrases and references that the sections share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dxeval import Analysis, listed
from dxeval.reporting import Citation, format_intervals, format_label, place, without_comparisons
from dxeval_prognosis.survival import Survival
from dxeval_prognosis.timing import timed

HEAGERTY = Citation(
    "Heagerty PJ, Zheng Y", 2005, "Survival model predictive accuracy and ROC curves. Biometrics 61:92–105."
)
PROPORTIONAL = (
    "The hazard ratio is constant over time and, for a marker with many values, the same for every step "
    "of it."
)


def whose(survival: Survival, subdistribution: bool = False) -> str:
    curve = "one minus the cumulative incidence" if subdistribution else "survival"
    if survival.of == "cohort":
        subject = f"{curve} in the whole cohort" if subdistribution else "the whole cohort's survival"
        return f"{subject} is {survival}"
    where = "" if survival.at is None else f" (marker value {survival.at:g})"
    return f"{curve} in the reference group{where} is {survival}"


def moment(time: float) -> str:
    """A horizon, in the report's words."""
    return place({"time": float(time)}, ["time"])


def marker_name(marker: str, group: str) -> str:
    return ", ".join(format_label(name) for name in (marker, group) if name)


def row_name(row: Mapping[Any, Any] | pd.Series) -> str:
    return marker_name(row["marker"], row.get("group", ""))


def auc_rows(analysis: Analysis) -> pd.DataFrame:
    """Each marker's AUC at each horizon, with a column `name` for the marker and its group."""
    rows = without_comparisons(analysis.derive(["auc"]))
    rows = rows[rows["status"] != "failed"]
    return rows.assign(name=[row_name(row) for row in rows.to_dict("records")])


def auc_phrase(rows: pd.DataFrame) -> str:
    """The AUCs at one horizon, as "0.86 (0.81 to 0.90) for A and ...". Of many, the highest and lowest."""
    rows = rows.dropna(subset="estimate")
    many = len(rows) > 3
    rows = rows.sort_values("estimate", ascending=False).iloc[[0, -1] if many else slice(None)]
    parts = [
        f"{interval} for {name}" for interval, name in zip(format_intervals(rows), rows["name"], strict=True)
    ]
    return "from {1} to {0}".format(*parts) if many else listed(parts)


def requirement(analysis: Analysis, unit: str = "") -> str:
    """A sentence on the hazard ratio that the first marker needs for the first target."""
    design, rows = timed(analysis.design), analysis.parameters
    if not design.target_auc:
        return ""
    row = rows[(rows["estimand"] == "required_hazard_ratio") & (rows["time"] == design.times.max())].iloc[0]
    subject = f"an AUC of {row['target_auc']:g} at {design.moment(row['time'])}"
    subject += "" if analysis.verb == "evaluate" else f" for {row_name(row)}"
    if np.isnan(row["estimate"]):
        return f"No hazard ratio gives {subject}."
    return f"It would take a hazard ratio of {row['estimate']:.3g}{unit} to give {subject}."


def selection(drawn: int, count: int) -> str:
    return f" Only the first {drawn} markers are drawn." if count > drawn else ""
