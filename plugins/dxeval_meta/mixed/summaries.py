"""The named parameters of a fitted mixed model, with their covariance."""

from collections.abc import Collection
from functools import partial
from typing import Literal

import numpy as np
from attrs import evolve, frozen
from scipy.special import expit

from dxeval import Array, Covariance, Parameter
from dxeval_meta import hsroc
from dxeval_meta.mixed.fitting import Fitted
from dxeval_meta.mixed.layout import PAIRS, Layout

ACCURACY = ("sensitivity", "specificity")
HSROC = ("hsroc_lambda", "hsroc_theta", "hsroc_beta", "hsroc_variance_alpha", "hsroc_variance_theta")
_NO_CURVE = "There is no HSROC curve when a between-study variance is zero, or next to it."
_NO_PREDICTION = "With `fixed`, the model has no variation between studies from which to predict."
_ON_EDGE = "On the boundary of its range, so it has no interval."
_EXTRAPOLATED = "It extrapolates the curve beyond the studies' false positive rates."


@frozen(eq=False)
class _Form:
    """How a value is reported: the fields of its Parameter, and these.

    Parameters
    ----------
    outcomes
        Those that it rests on.
    by_level
        Whether it can differ between levels.
    edges
        Values at which the delta method says nothing.
    """

    outcomes: list[int]
    scale: Literal["identity", "log", "logit"] = "identity"
    dims: tuple[str, ...] = ("level",)
    listed: bool = True
    limits: tuple[float, float] = (0, 1)
    note: str | Array = ""
    by_level: bool = True
    edges: tuple[float, ...] = ()


def moments(layout: Layout, coefficients: Array) -> tuple[Array, Array]:
    """The mean logits (..., level, d) and their between-study covariance (..., level, d, d)."""
    effects = layout.model.effects(coefficients, layout.rows)
    return effects[..., -1], effects[..., :-1] @ effects[..., :-1].mT


def summarise(
    layout: Layout, fitted: Fitted, fpr: Array | None, needs: Collection[str]
) -> tuple[dict[str, Parameter], dict[str, Array]]:
    """The parameters and their covariance roots. The curve is evaluated at `fpr`, if that is given."""
    function = partial(_values, layout, fpr, "auc" in needs)
    coefficients = fitted.coefficients
    with np.errstate(all="ignore"):
        values = function(coefficients)
        roots = dict(Covariance.of(function, coefficients, fitted.maximum.covariance).values)
    _add_predictions(layout, coefficients, values, roots)

    parameters = {}
    for name, form in _forms(layout, fitted, values).items():
        value, root = values[name], roots[name]
        on_edge, obstacle = np.isin(value, form.edges), _obstacle(fitted, form.outcomes, value.ndim)
        note = np.where(on_edge & (form.note == ""), _ON_EDGE, form.note)
        value, note = np.where(obstacle == "", value, np.nan), np.where(obstacle == "", note, obstacle)
        root, dims = np.where(on_edge | np.isnan(value), np.nan, root), form.dims
        if dims[0] == "level" and not (form.by_level and layout.settings.levels):
            value, note, root, dims = value[:, 0], note[:, 0], root[:, :, 0], dims[1:]
        parameters[name] = Parameter(value, dims, form.scale, note, form.listed, form.limits)
        roots[name] = root
    roots = {name: roots[name] for name in parameters}
    if fpr is not None:
        specificity = np.tile(1 - fpr, (len(coefficients), 1))
        parameters["curve_specificity"] = Parameter(specificity, ("fpr",), "logit", listed=False)
    return parameters, roots


def correlation(covariance: Array, j: int, k: int) -> Array:
    return np.round(covariance[..., j, k] / np.sqrt(covariance[..., j, j] * covariance[..., k, k]), 13)


def _values(layout: Layout, fpr: Array | None, area: bool, coefficients: Array) -> dict[str, Array]:
    """Everything that is reported, shaped (..., replicate, level) but for curves and coefficients."""
    means, covariance = moments(layout, coefficients)
    values = {}
    for j, name in enumerate(layout.outcomes):
        values[name], values[f"logit_{name}"] = expit(means[..., j]), means[..., j]
        values[f"variance_{name}"] = covariance[..., j, j]
    values |= {name: correlation(covariance, j, k) for j, k, name in PAIRS.values() if k < means.shape[-1]}
    values["coefficient"] = (coefficients[..., None, :] @ layout.uncentred)[..., 0, :]

    variances = covariance[..., 0, 0], covariance[..., 1, 1]
    point = means[..., 0], means[..., 1], hsroc.shape(*variances)
    hierarchy = *hsroc.location(*point), point[2], *hsroc.variances(*variances, values["correlation"])
    values |= dict(zip(HSROC, hierarchy, strict=True))

    if fpr is not None:
        values["curve_sensitivity"] = hsroc.sensitivity_at(fpr, *(part[..., None] for part in point))
    if area:
        values["auc"] = hsroc.summary_area(*point)
    return values


def _add_predictions(
    layout: Layout, coefficients: Array, values: dict[str, Array], roots: dict[str, Array]
) -> None:
    """A new study's accuracy has the summary's uncertainty, and further roots: its own random effects."""
    loadings = np.moveaxis(layout.model.effects(coefficients, layout.rows)[..., :-1], -1, 0)
    own = {}
    for j, name in enumerate(ACCURACY):
        rate, predicted = values[name], f"predicted_{name}"
        values[predicted] = rate if layout.random[j] else np.full_like(rate, np.nan)
        roots[predicted], own[predicted] = roots[name], loadings[..., j] * rate * (1 - rate)
    for name, root in roots.items():
        roots[name] = np.concatenate([root, own.get(name, np.zeros((len(loadings), *root.shape[1:])))])


def _forms(layout: Layout, fitted: Fitted, values: dict[str, Array]) -> dict[str, _Form]:
    forms, spread = {}, partial(_Form, by_level=layout.separate)
    for j, (name, regression) in enumerate(layout.settings.regressions.items()):
        by_level = len(regression.names) > 1
        forms[name] = _Form([j], "logit", listed=False, by_level=by_level)
        forms[f"predicted_{name}"] = evolve(forms[name], note="" if layout.random[j] else _NO_PREDICTION)
        forms[f"logit_{name}"] = _Form([j], by_level=by_level)
    if any(layout.terms):
        forms["coefficient"] = _Form([], dims=("term",))
    for j in np.unique(layout.model.outcome[~layout.model.is_mean]):
        forms[f"variance_{layout.outcomes[j]}"] = spread([j], "log", edges=(0,))
    for pair, (j, k, name) in PAIRS.items():
        if any(estimated := [pair in structure for structure in layout.structures]):
            note = np.where(np.isnan(values[name]), "A variance is zero, so there is no correlation.", "")
            note = np.where(np.take(estimated, fitted.structure)[:, None], note, "AIC set it to zero.")
            forms[name] = spread([j, k], "logit", limits=(-1, 1), edges=(-1, 0, 1), note=note)

    note = np.where(np.isnan(values["hsroc_beta"]), _NO_CURVE, "")
    forms["hsroc_lambda"] = forms["hsroc_theta"] = _Form([0, 1], note=note)
    forms["hsroc_beta"] = spread([0, 1], note=note)
    forms["hsroc_variance_alpha"] = forms["hsroc_variance_theta"] = spread(
        [0, 1], "log", edges=(0,), note=note
    )
    forms["curve_sensitivity"] = _Form(
        [0, 1], "logit", dims=("level", "fpr"), listed=False, note=note[..., None]
    )
    forms["auc"] = _Form([0, 1], "logit", listed=False, note=np.where(note == "", _EXTRAPOLATED, note))
    return {name: form for name, form in forms.items() if name in values}


def _obstacle(fitted: Fitted, outcomes: list[int], ndim: int) -> Array:
    """Why a parameter has no value. With no outcomes given, why each coefficient has none."""
    if not outcomes:
        return fitted.obstacles[:, fitted.model.outcome[fitted.model.is_mean]]
    return fitted.obstacles[:, outcomes].max(axis=1).reshape(-1, *[1] * (ndim - 1))
