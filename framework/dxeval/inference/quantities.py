"""Passes a fit, with its uncertainty, through an estimand; and compares two of the results."""

import math
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen
from scipy.special import expit

from dxeval.arrays import Array, Text, join_notes, note_where
from dxeval.core.fit import Covariance, Draws, Fit, Scale
from dxeval.core.interfaces import Contrast, Estimand, ParameterEstimand
from dxeval.errors import InputError
from dxeval.inference.rows import label_array
from dxeval.stats.numerics import slopes

#: Draws or roots × replicates × points. Sorting and comparing take several copies.
MOST_VALUES = 150_000_000


@frozen(eq=False, kw_only=True)
class Quantity:
    """An estimand's values (replicate, *dims), with draws or covariance roots on a further leading axis."""

    labels: Mapping[str, Array]
    scale: Scale
    point: Array | None
    draws: Array | None = None
    roots: Array | None = None
    df: Array | None = None
    note: Text = ""
    limits: tuple[Array | float, Array | float] = (0.0, 1.0)
    #: How far from 0 a difference can be.
    reach: Array | float = np.inf

    @property
    def contrasts(self) -> tuple[Contrast, ...]:
        return usual_contrasts(self.scale, self.limits[0])

    def has_labels_of(self, other: Quantity) -> bool:
        return list(self.labels) == list(other.labels) and all(
            np.array_equal(labels, other.labels[dim]) for dim, labels in self.labels.items()
        )

    @np.errstate(all="ignore")
    def linked(self, values: Array | float) -> Array:
        """On the scale of its intervals, where the edge of the possible values is far off but finite."""
        if self.scale == "identity":
            return np.clip(values, -1e100, 1e100)
        least, most = self.limits
        return np.log(values if self.scale == "log" else np.divide(values - least, most - values)).clip(
            -50, 50
        )

    def unlinked(self, values: Array) -> Array:
        if self.scale == "logit":
            least, most = self.limits
            return least + (most - least) * expit(values)
        return np.exp(values) if self.scale == "log" else values

    def pick(self, dim: str, position: int) -> Self:
        """The slice at one position, keeping the dimension."""
        after = len(self.labels) - list(self.labels).index(dim) - 1
        index: Any = (..., slice(position, position + 1), *[slice(None)] * after)
        arrays: dict[str, Any] = {
            name: value[index] if value.shape[-1 - after] > 1 else value
            for name in ("point", "draws", "roots", "df", "note")
            if isinstance(value := getattr(self, name), np.ndarray)
        }
        labels = {**self.labels, dim: self.labels[dim][position : position + 1]}
        return evolve(self, labels=labels, **arrays)


def usual_contrasts(scale: Scale, least: Array | float) -> tuple[Contrast, ...]:
    """On the logit scale, only what is never negative has a ratio."""
    if scale == "log":
        return ("ratio",)
    return ("difference", "ratio") if scale == "logit" and np.min(least) >= 0 else ("difference",)


def apply(estimand: Estimand, fit: Fit) -> dict[str, Quantity]:
    """Each output of the estimand, or just "" if it is not a curve."""
    compute: Callable[..., Any]
    if estimand.is_supplied(fit.parameters):
        names, compute = [estimand.name], lambda **given: given[estimand.name]
    else:
        names = list(estimand.needs())
        compute = estimand.compute  # type: ignore[attr-defined]
    used = {name: fit.parameters[name] for name in names}
    widest_first = sorted(used.values(), key=lambda parameter: -len(parameter.dims))
    labels = {dim: label_array(fit.labels[dim]) for parameter in widest_first for dim in parameter.dims}
    grid = {name: np.asarray(values, dtype=float) for name, values in estimand.grid().items()}
    labels |= {f"at_{name}": values for name, values in grid.items()}
    dims, shape = list(labels), tuple(map(len, labels.values()))
    fixed = {name: align(values, (f"at_{name}",), dims) for name, values in grid.items()}

    def aligned(arrays: Mapping[str, Any]) -> dict[str, Array]:
        return {n: align(arrays[n], used[n].dims, dims) for n in used if arrays.get(n) is not None}

    def outputs(arguments: Mapping[str, Array]) -> dict[str, Array]:
        with np.errstate(all="ignore"):
            found = compute(**arguments, **fixed)
        leading = np.broadcast_shapes(
            *(value.shape[: value.ndim - len(dims)] for value in arguments.values())
        )
        named = found if isinstance(found, Mapping) else {"": found}
        return {name: np.broadcast_to(value, leading + shape) for name, value in named.items()}

    at = aligned({name: parameter.value for name, parameter in used.items()})
    spread = fit.spread
    varying = aligned(spread.values) if spread else {}
    if (
        size := math.prod(shape) * max((len(each) * each.shape[1] for each in varying.values()), default=0)
    ) > MOST_VALUES:
        raise InputError(
            f"{estimand.title} would need {size:,} values in memory, and the limit is {MOST_VALUES:,}. "
            "Ask for fewer points or fewer draws."
        )
    points = outputs(at) if len(at) == len(used) else {}
    draws = outputs(at | varying) if varying and isinstance(spread, Draws) else {}
    roots = slopes(outputs, at, varying) if varying and isinstance(spread, Covariance) else {}
    df = None
    if own := aligned({name: parameter.df for name, parameter in used.items()}):
        df = reduce(np.minimum, own.values())
    elif isinstance(spread, Covariance) and spread.df is not None:
        df = np.reshape(spread.df, (-1, *[1] * len(dims)))
    notes = [
        p.note if isinstance(p.note, str) else align(_with_replicate(p.note, p.dims), p.dims, dims)
        for p in used.values()
    ]
    itself = used[estimand.name] if isinstance(estimand, ParameterEstimand) else None
    return {
        output: Quantity(
            labels=labels,
            scale=(itself or estimand).scale,
            limits=itself.limits if itself else estimand.limits(output, **fixed),
            point=points.get(output),
            draws=draws.get(output),
            roots=roots.get(output),
            df=df,
            note=join_notes(*notes),
        )
        for output in points or draws
    }


def _with_replicate(note: Array, dims: tuple[str, ...]) -> Array:
    return np.array(note, ndmin=len(dims) + 1, copy=None)


def align(values: Array, own: tuple[str, ...], dims: list[str]) -> Array:
    """Put the trailing axes `own` in the order of `dims`, with length one for those that it lacks."""
    values = np.asarray(values)
    lead = values.ndim - len(own)
    order = [lead + own.index(dim) for dim in dims if dim in own]
    missing = [lead + position for position, dim in enumerate(dims) if dim not in own]
    return np.expand_dims(values.transpose(*range(lead), *order), missing)


def contrast(first: Quantity, second: Quantity, kind: Contrast, independent: bool) -> Quantity:
    """The difference or ratio of two groups, tests or markers."""
    note = join_notes(first.note, second.note)
    point = draws = roots = None
    df = first.df if first.df is None or second.df is None else np.minimum(first.df, second.df)
    with np.errstate(all="ignore"):
        if first.point is not None and second.point is not None:
            point = _combine(first.point, second.point, kind)
            if kind == "ratio":
                negative = np.minimum(first.point, second.point) < 0
                note = join_notes(note, note_where(negative, "A ratio needs two positive values."))
        if first.draws is not None and second.draws is not None:
            count = min(len(first.draws), len(second.draws))
            draws = _combine(first.draws[:count], second.draws[:count], kind)
        if first.roots is not None and second.roots is not None:
            ahead, behind = first.roots, -second.roots
            if kind == "ratio":
                ahead, behind = ahead / second.point, behind * point / second.point
            roots = np.concatenate([ahead, behind]) if independent else ahead + behind
            if independent:
                df = _satterthwaite((ahead**2).sum(0), first.df, (behind**2).sum(0), second.df)
    scale: Scale = "log" if kind == "ratio" else "identity"
    span = np.subtract(*first.limits[::-1]) if first.scale == "logit" and kind == "difference" else np.inf
    return Quantity(
        labels=first.labels, scale=scale, point=point, draws=draws, roots=roots, df=df, note=note, reach=span
    )


def _combine(first: Array, second: Array, kind: Contrast) -> Array:
    if kind == "difference":
        return first - second
    return np.where((first < 0) | (second < 0), np.nan, first / second)


def _satterthwaite(
    first: Array, first_df: Array | None, second: Array, second_df: Array | None
) -> Array | None:
    if first_df is None or second_df is None:
        return second_df if first_df is None else first_df
    return (first + second) ** 2 / (first**2 / first_df + second**2 / second_df)
