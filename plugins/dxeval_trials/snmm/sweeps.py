"""Refits over the noncompliers' shift, and the shift that measured covariates make."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from attrs import evolve

from dxeval import Array, Context, Fit
from dxeval.reporting import Sweep
from dxeval_trials.equations.regressors import factorial
from dxeval_trials.equations.rows import WeightedRows, is_binary
from dxeval_trials.equations.shifts import noncompliers

if TYPE_CHECKING:
    from dxeval_trials.snmm.estimator import SNMM

OPTIONS = {"treatment": "noncomplier_shift", "test": "test_noncomplier_shift"}
#: With more rows than this, the curve has three points and not five.
_MANY_ROWS = 20_000


def swept(
    snmm: SNMM, fit: Fit, data: xr.Dataset, context: Context, rows: WeightedRows, covariates: Array
) -> dict[str, Any]:
    """Details for each stage that has noncompliers: its `Sweep`, and with covariates its yardstick."""
    weights, outcome, ratio = rows.count[0] * rows.observed, rows.outcome[0], snmm.link == "log"
    mean = np.average(outcome, weights=weights)
    sd = np.sqrt(np.average((outcome - mean) ** 2 + rows.variance[0], weights=weights))
    # Enough to double or abolish a risk, or to move a mean by one standard deviation.
    reach = float(f"{min(mean, 1 - mean) if is_binary(data['outcome'].values) else sd:.1g}")
    quick = snmm.with_sandwich()
    steps = np.linspace(-1, 1, 3 if len(rows) > _MANY_ROWS else 5)
    details: dict[str, Any] = {}
    for stage, left in noncompliers(rows.columns).items():
        if not weights @ left:
            continue
        values = (4.0**steps if ratio else reach * steps).tolist()
        others = {value: evolve(quick, **dict[str, Any]({OPTIONS[stage]: value})) for value in values}
        used = snmm.shifts.by_stage.get(stage, float(ratio))
        details |= Sweep.details(stage, fit, data, context, used, others, ["difference"])
        if len(covariates):
            details[f"{stage}_yardstick"] = partial(
                _yardstick, rows, covariates, left, mean if ratio else None
            )
    return details


def _yardstick(rows: WeightedRows, covariates: Array, left: Array, relative_to: float | None) -> Array:
    """Between noncompliers and compliers of one disease status, in the outcome that covariates predict."""
    root = np.sqrt(rows.count[0] * rows.observed)

    def slopes(terms: Array, response: Array) -> Array:
        return np.linalg.lstsq((terms * root).T, response * root)[0]

    arm = "received_test" if "received_test" in rows.columns else "assigned_treatment"
    history = rows.matrix(factorial("disease", arm, "received_treatment"))
    predicted = slopes(np.vstack([covariates, history]), rows.outcome[0])[: len(covariates)] @ covariates
    gap = slopes(np.vstack([left, rows.matrix(factorial("disease"))]), predicted)[:1]
    return 1 + gap / relative_to if relative_to else gap
