"""The named parameters of a mixed model, from its maximum or from its posterior."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
from attrs import evolve, frozen
from scipy.special import expit, ndtri

from dxeval import Array, Covariance, Parameter
from dxeval.stats import even_points
from dxeval_meta import hsroc
from dxeval_meta.mixed.existence import Obstacles
from dxeval_meta.mixed.fitting import Fitted
from dxeval_meta.mixed.layout import ACCURACY, PAIRS, Layout

HSROC = ("hsroc_lambda", "hsroc_theta", "hsroc_beta", "hsroc_variance_alpha", "hsroc_variance_theta")
I_SQUARED = ("i_squared_sensitivity", "i_squared_specificity", "i_squared")
HEIGHT, RELATIVE = "sensitivity_at_specificity", "relative_diagnostic_odds_ratio"
RELATIVE_AT = f"{RELATIVE}_at_specificity"
#: The random effects that a study's tests share, and those that each has of its own.
PARTS = {"study": slice(0, 2), "test": slice(2, 4)}
OF_PARTS = [
    f"{part}_{name}" for part in PARTS for name in ("sd_sensitivity", "sd_specificity", "correlation")
]

_EACH_AND_BOTH = ([0], [1], [0, 1])
_NO_CURVE = "There is no HSROC curve when a between-study variance is zero, or next to it."
_NO_PREDICTION = "With `fixed`, the model has no variation between studies from which to predict."
_ON_EDGE = "On the boundary of its range, so it has no interval."
_EXTRAPOLATED = "It extrapolates the curve beyond the studies' false positive rates."
_SHAPES_DIFFER = f"Curves of different shapes have no one ratio. Ask for {RELATIVE_AT}."


@frozen(eq=False)
class Wanted:
    """What is summarised besides the model's own parameters.

    Parameters
    ----------
    fpr, specificities
        Where the curve is evaluated for drawing, and where its height is an estimand.
    pairs
        The positions of levels whose curves are compared.
    """

    fpr: Array | None = None
    area: bool = False
    specificities: Sequence[float] = ()
    pairs: Sequence[tuple[int, int]] = ()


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
    return effects[..., -1], np.einsum("...ja,...ka->...jk", effects[..., :-1], effects[..., :-1])


def correlation(covariance: Array, j: int, k: int) -> Array:
    return np.round(covariance[..., j, k] / np.sqrt(covariance[..., j, j] * covariance[..., k, k]), 13)


@np.errstate(all="ignore")
def from_maximum(
    layout: Layout, fitted: Fitted, obstacles: Obstacles, wanted: Wanted, df: Array | None
) -> tuple[dict[str, Parameter], dict[str, Array]]:
    """The parameters and their covariance roots. `df` is each level's, or None for Wald's inference."""
    function, coefficients = partial(_values, layout, wanted), fitted.coefficients
    values = function(coefficients)
    roots = dict(Covariance.of(function, coefficients, fitted.covariance(df is not None)).values)
    # A new study's accuracy has the summary's uncertainty, and further roots: its own random effects.
    loadings = np.moveaxis(layout.model.effects(coefficients, layout.rows)[..., :-1], -1, 0)
    for j, name in enumerate(ACCURACY):
        rate = values[f"predicted_{name}"] = np.where(layout.random[j], values[name], np.nan)
        roots[f"predicted_{name}"] = np.concatenate([roots[name], loadings[..., j] * rate * (1 - rate)])
    values |= _descriptive(layout, coefficients)

    parameters, spread = {}, {}
    for name, form in _forms(layout, fitted.structure, values).items():
        obstacle = _obstacle(obstacles, form, wanted, values[name].shape)
        value, on_edge = np.where(obstacle == "", values[name], np.nan), np.isin(values[name], form.edges)
        note = np.where(obstacle == "", np.where(on_edge & (form.note == ""), _ON_EDGE, form.note), obstacle)
        level, dims = _shown_levels(layout, form)
        own_df = None
        if df is not None:
            own_df = df[:, level] if "level" in dims else df.min(axis=1)
            own_df = np.expand_dims(own_df, tuple(range(own_df.ndim, len(dims) + 1)))
            # The curve's slope is a ratio of two estimated SDs, and its band is too narrow on the full df.
            own_df = (own_df + 1) / 2 if name in ("curve_sensitivity", HEIGHT, RELATIVE_AT) else own_df
        parameters[name] = Parameter(
            value[:, level], dims, form.scale, note[:, level], form.listed, form.limits, own_df
        )
        if name in roots:
            spread[name] = np.where(on_edge | np.isnan(value), np.nan, roots[name])[:, :, level]
    return parameters, dict(Covariance(spread).padded().values)


@np.errstate(all="ignore")
def from_draws(
    layout: Layout, coefficients: Array, obstacles: Obstacles, wanted: Wanted
) -> tuple[dict[str, Parameter], dict[str, Array]]:
    """The parameters and their draws."""
    values, effects = _values(layout, wanted, coefficients), layout.model.effects(coefficients, layout.rows)
    deviates = ndtri(even_points(len(coefficients), layout.model.outcomes))
    new_study = effects[..., -1] + np.einsum("nrlja,an->nrlj", effects[..., :-1], deviates)
    for j, name in enumerate(ACCURACY):
        values[f"predicted_{name}"] = np.where(layout.random[j], expit(new_study[..., j]), np.nan)
    described = {name: np.median(draws, axis=0) for name, draws in _descriptive(layout, coefficients).items()}

    parameters, spread = {}, {}
    examples = {name: draws[0] for name, draws in values.items()} | described
    for name, form in _forms(layout, np.zeros(len(layout.rows), dtype=int), examples).items():
        obstacle = _obstacle(obstacles, form, wanted, examples[name].shape)
        level, dims = _shown_levels(layout, form)
        value = np.where(obstacle == "", described[name], np.nan)[:, level] if name in described else None
        note = np.where(obstacle == "", form.note, obstacle)[:, level]
        parameters[name] = Parameter(value, dims, form.scale, note, form.listed, form.limits)
        if name in values:
            spread[name] = (
                np.where(obstacle == "", values[name], np.nan) if obstacle.any() else values[name]
            )[:, :, level]
    return parameters, spread


def _shown_levels(layout: Layout, form: _Form) -> tuple[int | slice, tuple[str, ...]]:
    """A value that all levels share is given once."""
    if form.dims[0] == "level" and not (form.by_level and layout.settings.levels):
        return 0, form.dims[1:]
    return slice(None), form.dims


def _values(layout: Layout, wanted: Wanted, coefficients: Array) -> dict[str, Array]:
    """All that has an interval, shaped (..., replicate, level) but for curves, pairs and coefficients."""
    means, covariance = moments(layout, coefficients)
    values = {}
    for j, name in enumerate(layout.outcomes):
        values[name], values[f"logit_{name}"] = expit(means[..., j]), means[..., j]
        values[f"variance_{name}"] = covariance[..., j, j]
    values |= {name: correlation(covariance, j, k) for j, k, name in PAIRS.values() if k < means.shape[-1]}
    if any(layout.terms):
        values["coefficient"] = np.einsum("...rp,rpc->...rc", coefficients, layout.uncentred)

    variances = covariance[..., 0, 0], covariance[..., 1, 1]
    point = means[..., 0], means[..., 1], hsroc.shape(*variances)
    hierarchy = *hsroc.location(*point), point[2], *hsroc.variances(*variances, values["correlation"])
    values |= dict(zip(HSROC, hierarchy, strict=True))

    curve = [part[..., None] for part in point]
    if wanted.fpr is not None:
        values["curve_sensitivity"] = hsroc.sensitivity_at(wanted.fpr, *curve)
    if wanted.area:
        values["auc"] = hsroc.summary_area(*point)
    if wanted.specificities:
        heights = hsroc.logit_sensitivity_at(1 - np.array(wanted.specificities), *curve)
        values[HEIGHT] = expit(heights)
        if wanted.pairs:
            first, second = np.transpose(wanted.pairs)
            values[RELATIVE_AT] = np.exp(heights[..., first, :] - heights[..., second, :])
            ratio = np.exp(hierarchy[0][..., first] - hierarchy[0][..., second])
            shapes = layout.rows[..., layout.model.outcome == 2]
            values[RELATIVE] = np.where((shapes[:, first] == shapes[:, second]).all(axis=-1), ratio, np.nan)
    return values


def _descriptive(layout: Layout, coefficients: Array) -> dict[str, Array]:
    """Values with no interval: I² (Zhou and Dendukuri 2014), and how a network's variation divides."""
    means, covariance = moments(layout, coefficients)
    trials, members = layout.model.trials[..., :2], layout.settings.members
    inverse_size = members @ np.where(trials > 0, 1 / trials, 0) / (members @ (trials > 0).astype(float))
    between = np.einsum("...jj->...j", covariance)[..., :2]
    within = (2 + 2 * np.exp(between / 2) * np.cosh(means[..., :2])) * inverse_size
    joint = np.sqrt((between.prod(axis=-1) - covariance[..., 0, 1] ** 2).clip(0))
    shares = (
        *np.moveaxis(between / (between + within), -1, 0),
        joint / (joint + np.sqrt(within.prod(axis=-1))),
    )
    values = {
        name: share
        for name, share, random in zip(
            I_SQUARED, shares, [*layout.random[:2], layout.random[:2].all()], strict=True
        )
        if random
    }
    for part, columns in PARTS.items() if layout.model.nested else ():
        loadings = layout.model.effects(coefficients, layout.rows)[..., columns]
        values |= {
            f"{part}_sd_{name}": np.linalg.norm(loadings[..., j, :], axis=-1)
            for j, name in enumerate(ACCURACY)
        }
        values[f"{part}_correlation"] = correlation(loadings @ loadings.mT, 0, 1)
    return values


def _forms(layout: Layout, structure: Array, values: dict[str, Array]) -> dict[str, _Form]:
    """`structure` is the position of each replicate's among the layout's."""
    widths = {name: len(regression.names) for name, regression in layout.settings.regressions.items()}
    forms, spread = {}, partial(_Form, by_level=layout.separate or widths.get("shape", 1) > 1)
    for j, name in enumerate(layout.outcomes):
        by_level = widths.get(name, max(widths.values())) > 1
        forms[name] = _Form([j], "logit", listed=False, by_level=by_level)
        forms[f"predicted_{name}"] = evolve(forms[name], note="" if layout.random[j] else _NO_PREDICTION)
        forms[f"logit_{name}"] = _Form([j], by_level=by_level)
    forms["coefficient"] = _Form([], dims=("term",))
    for j in np.flatnonzero(layout.random).tolist():
        forms[f"variance_{layout.outcomes[j]}"] = spread([j], "log", edges=(0,))
    for pair, (j, k, name) in PAIRS.items():
        if any(estimated := [pair in each for each in layout.structures]):
            note = np.where(np.isnan(values[name]), "A variance is zero, so there is no correlation.", "")
            note = np.where(np.take(estimated, structure)[:, None], note, "AIC set it to zero.")
            forms[name] = spread([j, k], "logit", limits=(-1, 1), edges=(-1, 0, 1), note=note)
    forms |= {name: _Form(own) for name, own in zip(I_SQUARED, _EACH_AND_BOTH, strict=True)}
    forms |= {name: spread(own) for name, own in zip(OF_PARTS, 2 * _EACH_AND_BOTH, strict=True)}

    note = np.where(np.isnan(values["hsroc_beta"]), _NO_CURVE, "")
    forms["hsroc_lambda"] = forms["hsroc_theta"] = _Form([0, 1], note=note)
    forms["hsroc_beta"] = spread([0, 1], note=note)
    forms["hsroc_variance_alpha"] = forms["hsroc_variance_theta"] = _Form(
        [0, 1], "log", edges=(0,), note=note, by_level=layout.separate
    )
    forms["curve_sensitivity"] = _Form([0, 1], "logit", ("level", "fpr"), listed=False, note=note[..., None])
    forms[HEIGHT] = evolve(forms["curve_sensitivity"], dims=("level", "at_specificity"))
    forms["auc"] = _Form([0, 1], "logit", listed=False, note=np.where(note == "", _EXTRAPOLATED, note))
    if RELATIVE in values:
        shapes_differ = np.isnan(values[RELATIVE]) & (widths["shape"] > 1)
        forms[RELATIVE] = _Form(
            [0, 1], "log", ("pair",), listed=False, note=np.where(shapes_differ, _SHAPES_DIFFER, "")
        )
        forms[RELATIVE_AT] = _Form([0, 1], "log", ("pair", "at_specificity"), listed=False)
    return {name: form for name, form in forms.items() if name in values}


def _obstacle(obstacles: Obstacles, form: _Form, wanted: Wanted, shape: tuple[int, ...]) -> Array:
    """Why each of a parameter's values is missing, or ""."""
    if form.dims == ("term",):
        return obstacles.of_coefficients
    found = (obstacles.of_levels if form.by_level else obstacles.of_outcomes[:, None])[..., form.outcomes]
    found = found.max(axis=-1)
    found = found[:, np.array(wanted.pairs)].max(axis=-1) if form.dims[0] == "pair" else found
    return np.broadcast_to(np.expand_dims(found, tuple(range(2, len(shape)))), shape)
