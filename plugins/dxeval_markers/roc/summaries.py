"""The summaries of one ROC curve. A sample, a resample and a population differ only in their weights."""

from typing import TYPE_CHECKING

import numpy as np

from dxeval import Array
from dxeval.stats import Ranking, RocWeights, sums_from

if TYPE_CHECKING:
    from dxeval_markers.design import Markers

AREAS = ("auc", "partial_auc")
HEIGHTS = ("sensitivity_at_specificity", "specificity_at_sensitivity")
CURVE = ("curve_sensitivity", "curve_specificity")
#: Simulated and true curves share these cuts, so that their points can be matched.
SIMULATED_CUTS = np.arange(-4, 9) / 2
#: The specificities at which a curve's band is found.
BAND = np.array([0.995, 0.98, *np.arange(19, 0, -1) / 20, 0.02])
#: The thresholds of the decision curve that a report draws.
DRAWN_THRESHOLDS = np.arange(1, 100) / 100


def is_swapped(name: str, design: Markers) -> bool:
    """Whether it fixes sensitivity, and so is found with the groups swapped and the marker negated."""
    return name == HEIGHTS[1] or (
        name == "partial_auc" and design.partial is not None and design.partial.swapped
    )


def rates_of(name: str, design: Markers) -> Array:
    """The false positive rates, after any swap, at or up to which it is taken."""
    if name in HEIGHTS:
        return 1 - np.array(design.specificities if name == HEIGHTS[0] else design.sensitivities)
    return np.asarray(design.partial.width if design.partial and name == "partial_auc" else 1.0)


def area(name: str, weights: RocWeights, ranking: Ranking, design: Markers) -> tuple[Array, Array]:
    """With each row's influence."""
    if name == "auc":
        return weights.auc(ranking)
    if is_swapped(name, design):
        weights, ranking = weights.swapped(), ranking.reversed()
    return weights.partial_auc(ranking, float(rates_of(name, design)))


def summary(name: str, weights: RocWeights, ranking: Ranking, design: Markers) -> Array:
    """An area, shaped (replicate,), or heights, shaped (replicate, rate)."""
    if name in AREAS:
        return area(name, weights, ranking, design)[0]
    if is_swapped(name, design):
        weights, ranking = weights.swapped(), ranking.reversed()
    return weights.heights(ranking, rates_of(name, design))


def effective_size(name: str, cases: Array, controls: Array, design: Markers) -> Array:
    """The fewer of the cases, and of the controls within the part of the curve that it uses."""
    if name in CURVE:
        return (cases if name == CURVE[0] else controls)[..., None]
    if is_swapped(name, design):
        cases, controls = controls, cases
    rates = rates_of(name, design)
    return np.minimum(cases[..., None], controls[..., None] * rates).reshape(cases.shape + rates.shape)


def cuts_of(score: Array, most: int) -> Array:
    """For one replicate's (marker, row): the observed values, or so many of them, and then infinity.

    Shaped (marker, point), with NaN after a marker's last.
    """
    cuts = []
    for own in score:
        values = np.unique(own[~np.isnan(own)])
        kept = np.unique(np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int))
        cuts.append(np.append(values[kept], np.inf))
    longest = max(map(len, cuts))
    return np.stack([np.pad(own, (0, longest - len(own)), constant_values=np.nan) for own in cuts])


def weight_from(weights: Array, score: Array, cuts: Array) -> Array:
    """The weight (replicate, row) at or above each cut. NaN for a cut of NaN."""
    known = cuts[~np.isnan(cuts)]
    place = np.searchsorted(known, score, side="right") + (len(known) + 1) * np.arange(len(weights))[:, None]
    sums = np.bincount(place.ravel(), weights.ravel(), minlength=len(weights) * (len(known) + 1))
    found = sums_from(sums.reshape(len(weights), -1))[:, 1:-1]
    return np.pad(found, ((0, 0), (0, len(cuts) - len(known))), constant_values=np.nan)


def curve(weights: RocWeights, score: Array, cuts: Array) -> dict[str, Array]:
    found = weight_from(weights.cases, score, cuts), 1 - weight_from(weights.controls, score, cuts)
    return {name: rate.round(12).clip(0, 1) for name, rate in zip(CURVE, found, strict=True)}
