"""The Fit at a maximum: accuracy at each threshold, the curves and the model's parameters."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from dxeval import Array, Covariance, Fit, Parameter, note_where
from dxeval_meta.settings import Settings
from dxeval_meta.thresholds.curve import CURVE, EFFECTS, RANGE, RATES, TAILS, accuracy, between
from dxeval_meta.thresholds.fitting import Maximum, Model
from dxeval_meta.thresholds.rows import ThresholdRows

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

    axis = {name: np.array(getattr(transform, name), float) for name in ("centre", "sign", "logarithmic")}

    def values(coefficients: Array) -> dict[str, Array]:
        parts = model.in_units_of_g(coefficients, levels)
        effects = dict(zip(EFFECTS, np.moveaxis(parts.means, -1, 0), strict=True))
        shape = dict(zip(TAILS, np.moveaxis(parts.tails, -1, 0), strict=True)) | {
            "box_cox_power": parts.power
        }
        # Rates are shaped (..., level, threshold).
        given = axis | {name: each[..., None] for name, each in effects.items()}
        given |= {name: each[..., None, None] for name, each in shape.items()}
        by_level = effects | dict(
            zip((*RATES, *CURVE), (*accuracy(at, given), *accuracy(grid, given)), strict=True)
        )
        return shape | {
            name: settings.squeeze(each, coefficients.ndim - 1) for name, each in by_level.items()
        }

    point = values(maximum.coefficients)
    outside = note_where((at < ends[0]) | (at > ends[1]), _OUTSIDE)
    parameters = {
        name: Parameter(point[name], (*settings.dims, "threshold"), "logit", outside, False) for name in RATES
    }
    parameters |= {
        name: Parameter(point[name], (*settings.dims, "curve_threshold"), "logit", listed=False)
        for name in CURVE
    }
    parameters |= {name: Parameter(point[name], settings.dims) for name in EFFECTS}
    sds = np.linalg.norm(model.in_units_of_g(maximum.coefficients, levels).loadings, axis=1)
    parameters |= {
        f"sd_{name}": Parameter(sd)
        for name, sd, free in zip(EFFECTS, sds, model.free.any(axis=1), strict=True)
        if free
    }
    parameters |= {name: Parameter(point[name], listed=model.flexible) for name in TAILS}
    parameters["box_cox_power"] = Parameter(point["box_cox_power"], listed=model.box_cox)
    constants = axis | dict(zip(RANGE, np.array(ends), strict=True))
    parameters |= {name: Parameter(value, listed=name == "centre") for name, value in constants.items()}
    return Fit(
        parameters,
        Covariance.of(
            values, maximum.coefficients, maximum.covariance, None if df is None else np.array(df, float)
        ),
        settings.labels | {"threshold": at, "curve_threshold": grid},
        compare=settings.compare,
        unconverged="" if maximum.converged else _UNSETTLED,
    )
