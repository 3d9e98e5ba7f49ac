"""Estimates, standard errors and intervals: the one place where they are built."""

from typing import Any

import numpy as np
from scipy.special import betaincinv, expit, logit, ndtri, stdtrit

from dxeval.arrays import Array, Text, join_notes, note_where
from dxeval.errors import MalformedFit
from dxeval.inference.quantities import Quantity
from dxeval.inference.rows import Rows


def _lost_draws(lost: int, count: int) -> str:
    if lost == count:
        return "There is no interval."
    return f"{lost:,} of {count:,} draws gave no value, and are left out." if lost else ""


_count_note = np.frompyfunc(_lost_draws, 2, 1)


def summarise(quantity: Quantity, level: float, null: float | None = None) -> Rows:
    """One row for each value. `null` is a comparison's value where the two sides are equal."""
    values: dict[str, Any] = {"estimate": quantity.point, "se": np.nan, "lower": np.nan, "upper": np.nan}
    note: Text = ""
    with np.errstate(all="ignore"):
        if quantity.draws is not None:
            values, note = _from_draws(quantity.point, quantity.draws, level, null)
        elif quantity.roots is not None and quantity.point is not None:
            values, note = _from_roots(quantity, level)
    values["note"] = join_notes(quantity.note, note)
    return Rows.flatten(quantity.labels, values, len(values["estimate"]))


def _from_draws(
    point: Array | None, draws: Array, level: float, null: float | None
) -> tuple[dict[str, Array], Text]:
    ordered = np.array(np.moveaxis(draws, 0, -1), dtype=float, order="C")
    ordered.sort(axis=-1)
    whole = not np.isnan(ordered[..., -1]).any()
    count = np.full(ordered.shape[:-1], len(draws)) if whole else (~np.isnan(ordered)).sum(axis=-1)
    lower, median, upper = (_quantile(ordered, count, p) for p in ((1 - level) / 2, 0.5, (1 + level) / 2))
    estimate = median if point is None else point
    known = ~np.isnan(estimate)
    total = np.sum if whole else np.nansum
    deviations = ordered - (total(ordered, axis=-1) / count)[..., None]
    se = np.sqrt(total(deviations * deviations, axis=-1) / (count - 1))
    unbounded = np.isinf(ordered[..., 0]) | np.isinf(_quantile(ordered, count, 1))
    # An estimate on the boundary, such as a sensitivity of 1, lies outside its draws.
    values = {
        "estimate": estimate,
        "se": np.where(known & (count > 1) & ~unbounded, se, np.nan),
        "lower": np.minimum(lower, estimate),
        "upper": np.maximum(upper, estimate),
    }
    if null is not None:
        values["probability_greater"] = np.where(known, (ordered > null).sum(axis=-1) / count, np.nan)
    return values, "" if whole else _count_note(np.where(known, len(draws) - count, 0), len(draws))


def _quantile(ordered: Array, count: Array, probability: float) -> Array:
    """NumPy's linear quantile of the first `count` values, except that an infinite one stays infinite."""
    position = np.maximum(count - 1, 0) * probability
    below, above = (
        np.take_along_axis(ordered, index.astype(int)[..., None], axis=-1)[..., 0]
        for index in (np.floor(position), np.ceil(position))
    )
    share = position % 1
    return np.where(below == above, below, below * (1 - share) + above * share)


def _from_roots(quantity: Quantity, level: float) -> tuple[dict[str, Array], Text]:
    point, roots = np.asarray(quantity.point), np.asarray(quantity.roots)
    se = np.sqrt((roots * roots).sum(axis=0))
    tail = (1 + level) / 2
    margin = se * (ndtri(tail) if quantity.df is None else stdtrit(quantity.df, tail))
    if quantity.scale == "identity":
        centre = point
        lower, upper = np.maximum(point - margin, -quantity.reach), np.minimum(point + margin, quantity.reach)
    elif quantity.scale == "log":
        centre = np.log(point)
        lower, upper = np.exp(centre - margin / point), np.exp(centre + margin / point)
    elif quantity.scale == "logit":
        least, span = quantity.limits[0], np.subtract(*quantity.limits[::-1])
        share = (point - least) / span
        centre, margin = logit(share), margin / (span * share * (1 - share))
        if quantity.binomial:
            shares = _korn_graubard(share, margin / ndtri(tail), tail)
        else:
            shares = expit(centre - margin), expit(centre + margin)
        lower, upper = (least + span * limit for limit in shares)
    else:
        raise MalformedFit(f"A scale is identity, log or logit, not {quantity.scale!r}.")
    outside = ~np.isfinite(centre) & ~np.isnan(point)
    beside: Any = {"lower": np.nan, "upper": np.nan}
    if quantity.inward and outside.any():
        # From the edge to the exact limit, and on by as much as the other parameters leave uncertain.
        beside = _from_roots(quantity.inward(level), level)[0]
    values = {
        "estimate": point,
        "se": np.where(np.isfinite(point), se, np.nan),
        "lower": np.where(outside, np.minimum(point, beside["lower"]), lower),
        "upper": np.where(outside, np.maximum(point, beside["upper"]), upper),
    }
    if not outside.any():
        return values, ""
    bounded = ~np.isnan(values["lower"])
    return values, join_notes(
        note_where(outside & bounded, "At this edge, the interval rests on an exact binomial limit."),
        note_where(outside & ~bounded, "There is no interval at the edge of the possible values."),
    )


def _korn_graubard(share: Array, logit_se: Array, tail: float) -> tuple[Array, Array]:
    """Exact binomial limits, for as many patients as would give this error (Korn and Graubard 1998)."""
    successes, failures = 1 / ((1 - share) * logit_se**2), 1 / (share * logit_se**2)
    limits = betaincinv(successes, failures + 1, 1 - tail), betaincinv(successes + 1, failures, tail)
    return np.where(logit_se == 0, share, limits[0]), np.where(logit_se == 0, share, limits[1])
