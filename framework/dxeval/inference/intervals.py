"""The usual estimates, standard errors and intervals, from draws or from a covariance."""

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, stdtr, stdtrit

from dxeval.arrays import Array, note_where
from dxeval.core.rules import Interval
from dxeval.errors import MalformedFit
from dxeval.inference.quantities import Quantity


def _lost_draws(lost: int, count: int) -> str:
    if lost == count:
        return "There is no interval."
    return f"{lost:,} of {count:,} draws gave no value, and are left out." if lost else ""


_count_note = np.frompyfunc(_lost_draws, 2, 1)


@np.errstate(all="ignore")
def usual_interval(quantity: Quantity, level: float, null: float | None = None) -> Interval:
    """`null` is a comparison's value where the two sides are equal."""
    if quantity.draws is not None:
        return _from_draws(quantity.point, quantity.draws, level, null)
    if quantity.roots is not None and quantity.point is not None:
        return _from_roots(quantity, level)
    return Interval(estimate=np.asarray(quantity.point), se=np.nan, lower=np.nan, upper=np.nan)


@np.errstate(all="ignore")
def usual_p_value(quantity: Quantity, null: float) -> Array:
    """One less the level at which the usual interval just reaches `null`."""
    if quantity.draws is not None:
        sides = (_tail(quantity.point, quantity.draws, null, sign) for sign in (1, -1))
        return np.clip(2 * np.minimum(*sides), 2 / (len(quantity.draws) + 1), 1)
    if quantity.roots is None or quantity.point is None:
        return np.asarray(np.nan)
    point, (least, most) = quantity.point, quantity.limits
    slope = {"identity": 1, "log": 1 / point, "logit": 1 / (point - least) + 1 / (most - point)}
    se = np.sqrt((quantity.roots**2).sum(axis=0)) * slope[quantity.scale]
    distance = np.where(point == null, 0, np.abs(quantity.linked(point) - quantity.linked(null)) / se)
    return 2 * (ndtr(-distance) if quantity.df is None else stdtr(quantity.df, -distance))


def _tail(point: Array | None, draws: Array, null: float, sign: int) -> Array:
    """The probability whose quantile, counted from one end, is `null`."""
    gaps = sign * (draws - null)
    count, reached = (~np.isnan(gaps)).sum(0), (gaps <= 0).sum(0)
    last, following = np.where(gaps <= 0, gaps, -np.inf).max(0), np.where(gaps > 0, gaps, np.inf).min(0)
    share = (reached - 1 + np.nan_to_num(last / (last - following))) / (count - 1)
    # An interval always holds its estimate.
    return share if point is None else np.where(sign * (point - null) > 0, share, 1)


def _from_draws(point: Array | None, draws: Array, level: float, null: float | None) -> Interval:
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
    return Interval(
        estimate=estimate,
        se=np.where(known & (count > 1) & ~unbounded, se, np.nan),
        lower=np.minimum(lower, estimate),
        upper=np.maximum(upper, estimate),
        probability_greater=None
        if null is None
        else np.where(known, (ordered > null).sum(-1) / count, np.nan),
        note="" if whole else _count_note(np.where(known, len(draws) - count, 0), len(draws)),
    )


def _quantile(ordered: Array, count: Array, probability: float) -> Array:
    """NumPy's linear quantile of the first `count` values, except that an infinite one stays infinite."""
    position = np.maximum(count - 1, 0) * probability
    below, above = (
        np.take_along_axis(ordered, index.astype(int)[..., None], axis=-1)[..., 0]
        for index in (np.floor(position), np.ceil(position))
    )
    share = position % 1
    return np.where(below == above, below, below * (1 - share) + above * share)


def _from_roots(quantity: Quantity, level: float) -> Interval:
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
        lower, upper = least + span * expit(centre - margin), least + span * expit(centre + margin)
    else:
        raise MalformedFit(f"A scale is identity, log or logit, not {quantity.scale!r}.")
    outside = ~np.isfinite(centre) & ~np.isnan(point)
    return Interval(
        estimate=point,
        se=np.where(np.isfinite(point), se, np.nan),
        lower=np.where(outside, np.nan, lower),
        upper=np.where(outside, np.nan, upper),
        note=note_where(outside, "There is no interval at the edge of the possible values.")
        if outside.any()
        else "",
        df=quantity.df,
        span=quantity.limits if quantity.scale == "logit" else None,
    )
