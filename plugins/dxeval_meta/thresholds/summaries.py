"""The Fit at a maximum: accuracy at each threshold, the curves and the model's parameters."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from attrs import evolve

from dxeval import (
    Array,
    Covariance,
    Fit,
    Parameter,
    covariance_root,
    note_where,
)
from dxeval.stats import slopes
from dxeval_meta.settings import Settings
from dxeval_meta.thresholds.best import EFFECTS, RANGE, TRANSFORM
from dxeval_meta.thresholds.curve import accuracy, between
from dxeval_meta.thresholds.fitting import Maximum, Model
from dxeval_meta.thresholds.rows import ThresholdRows

RATES, CURVE = ("sensitivity", "specificity"), ("curve_sensitivity", "curve_specificity")
_MOST_SHOWN, _CURVE_POINTS = 20, 61
_OUTSIDE = "This threshold is outside those that the studies reported, so the value is an extrapolation."
_UNSETTLED = "The maximum likelihood could not be pinned down. Try `random_scale: false`."


def commonest(rows: ThresholdRows) -> list[float]:
    """The three thresholds that most studies report."""
    return sorted(value for value, _ in Counter(rows.threshold.tolist()).most_common(3))


def _shown(rows: ThresholdRows, at: Sequence[float]) -> Array:
    """By default, the three commonest thresholds, and others spread evenly among the rest."""
    if at:
        return np.array(list(dict.fromkeys(at)), dtype=float)
    distinct = np.unique(rows.threshold)
    if len(distinct) <= _MOST_SHOWN:
        return distinct
    return np.union1d(
        commonest(rows), distinct[np.linspace(0, len(distinct) - 1, _MOST_SHOWN - 3).round().astype(int)]
    )


def summarised(
    model: Model, maximum: Maximum, settings: Settings, asked: Sequence[float], df: int | None
) -> Fit:
    transform, at = model.transform, _shown(model.rows, asked)
    ends = model.rows.threshold.min(), model.rows.threshold.max()
    grid = between(*ends, np.linspace(0, 1, _CURVE_POINTS), transform.logarithmic)
    grid = np.unique([float(f"{value:.6g}") for value in grid])
    levels = settings.regressions["location"].rows[0]

    def values(given: dict[str, Array]) -> dict[str, Array]:
        _, means, power = model.in_units_of_g(given["coefficients"], levels)
        effects, g = np.moveaxis(means, -1, 0), evolve(transform, power=power[..., None, None])
        found = dict(zip(RATES, accuracy(g(at), effects[..., None]), strict=True))
        found |= zip(CURVE, accuracy(g(grid), effects[..., None]), strict=True)
        found |= zip(EFFECTS, effects, strict=True)
        axis = power.ndim
        found = {name: settings.squeeze(each, axis) for name, each in found.items()}
        return found | ({"box_cox_power": power} if model.box_cox else {})

    given = {"coefficients": maximum.coefficients}
    point, roots = values(given), slopes(values, given, {"coefficients": covariance_root(maximum.covariance)})
    outside = note_where((at < ends[0]) | (at > ends[1]), _OUTSIDE)
    parameters = {
        name: Parameter(point[name], (*settings.dims, "threshold"), "logit", outside, False) for name in RATES
    }
    parameters |= {
        name: Parameter(point[name], (*settings.dims, "curve_threshold"), "logit", listed=False)
        for name in CURVE
    }
    parameters |= {name: Parameter(point[name], settings.dims) for name in EFFECTS}
    sds = np.linalg.norm(model.in_units_of_g(maximum.coefficients, levels)[0], axis=1)
    parameters |= {
        f"sd_{name}": Parameter(sd)
        for name, sd, free in zip(EFFECTS, sds, model.free.any(axis=1), strict=True)
        if free
    }
    constants = (
        transform.centre,
        transform.sign,
        transform.logarithmic,
        point.get("box_cox_power", 0),
        *ends,
    )
    for name, value in zip((*TRANSFORM, *RANGE), constants, strict=True):
        parameters[name] = Parameter(np.array(value, dtype=float), listed=name in ("centre", *roots))
    return Fit(
        parameters,
        Covariance(roots, None if df is None else np.array(df, dtype=float)),
        settings.labels | {"threshold": at, "curve_threshold": grid},
        compare=settings.compare,
        unconverged="" if maximum.converged else _UNSETTLED,
    )
