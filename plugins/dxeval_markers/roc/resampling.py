"""Summaries whose variance comes from resamples, with whatever made the weights or the scores refitted."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
from scipy.special import ndtri

from dxeval import Array, Context
from dxeval.stats import RocWeights
from dxeval_markers.roc.assembly import Assembly
from dxeval_markers.roc.patients import Patients, ranked
from dxeval_markers.roc.rule import score_limits
from dxeval_markers.roc.summaries import BAND, CURVE, SIMULATED_CUTS, curve, cuts_of, effective_size, summary

#: From row weights (resample, row), gives each marker's weights and its scores (resample or 1, row).
Refit = Callable[[Array], Sequence[tuple[RocWeights, Array]]]
_MOST_POINTS = 200


def add_resampled(
    found: Assembly,
    names: Collection[str],
    patients: Patients,
    refit: Refit,
    context: Context,
    resamples: int,
    sizes: tuple[Array, Array] | None = None,
    repeats: int = 1,
    cost: int = 1,
) -> None:
    """For a batch of one. Real data gets the report's curve and band too, from the same resamples.

    Parameters
    ----------
    sizes
        The effective numbers of cases and controls, if patients weigh unequally.
    repeats
        How many estimates are averaged, for a refit that is itself random.
    cost
        How many arrays of weights a refit holds for each resample.
    """
    if not names:
        return
    design, whole = found.design, np.ones((1, patients.disease.shape[1]))
    others = [name for name in design.summaries if name in names and name != "auc"]
    cases, controls = sizes or patients.sizes
    cuts = np.tile(SIMULATED_CUTS, (len(patients.names), 1))
    if context.detailed:
        cuts = cuts_of(np.stack([score[0] for _, score in refit(whole)]), _MOST_POINTS)

    def values(rows: Array, with_curve: bool) -> dict[str, Array]:
        """Each shaped (resample, marker, ...)."""
        by_marker = []
        for (weights, score), own_cuts in zip(refit(rows), cuts, strict=True):
            ranking = ranked(score)
            corners = weights.corners(ranking)
            own = {name: summary(name, weights, ranking, design) for name in others}
            if with_curve:
                own |= curve(weights, score, own_cuts)
            if context.detailed:
                own["band"] = corners.heights(1 - BAND)
            by_marker.append(own | {"auc": corners.area(), "prevalence": weights.risk})
        return {name: np.stack([own[name] for own in by_marker], axis=1) for name in by_marker[0]}

    has_curve = CURVE[0] in names
    # A curve's predictive values need its covariance with the prevalence, which must then vary.
    with_prevalence = has_curve and "prevalence" in found.roots
    by_group = not with_prevalence and not np.isnan(patients.disease).any()
    repeated = _joined([values(whole, has_curve or context.detailed) for _ in range(repeats)])
    estimates = {name: each.mean(axis=0, keepdims=True).clip(0, 1) for name, each in repeated.items()}
    weightings = patients.resamples(resamples, context.rng, cost, by_group)
    roots = {
        name: _root(each) for name, each in _joined([values(rows, has_curve) for rows in weightings]).items()
    }
    for name in names:
        root = roots[name]
        if with_prevalence:
            root = _beside(root, roots["prevalence"][:, 0, 0], found.roots["prevalence"][:, 0])
        found.add(name, estimates[name], root, effective_size(name, cases, controls, design))
    if has_curve:
        found.add_cuts(cuts, 1)
    if context.detailed:
        size = np.minimum(cases[..., None], controls[..., None] * (1 - BAND))
        band = score_limits(
            estimates["band"], (roots["band"] ** 2).sum(axis=0), size, ndtri((1 + context.level) / 2)
        )
        found.details["band"] = np.concatenate(band)
        found.details["drawn"] = np.concatenate(
            [found.thresholds(cuts)[None], *(estimates[name] for name in CURVE)]
        )


def _joined(parts: Sequence[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _root(draws: Array) -> Array:
    """Of their covariance, for a batch of one. A resample that gave no value counts for nothing."""
    count = (~np.isnan(draws)).sum(axis=0)
    return (np.nan_to_num(draws - np.nansum(draws, axis=0) / count) / np.sqrt(count - 1))[:, None]


def _beside(root: Array, resampled: Array, kept: Array) -> Array:
    """The same root, as correlated with the prevalence's `kept` root as it was with its `resampled` one."""
    resampled, kept = (np.nan_to_num(each / np.linalg.norm(each)) for each in (resampled, kept))
    shared = np.tensordot(resampled, root, 1)
    return np.concatenate([np.multiply.outer(kept, shared), root - np.multiply.outer(resampled, shared)])
