"""Summaries whose variance comes from resamples, with whatever made the weights or the scores refitted."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from dxeval import Array, Context
from dxeval.stats import RocWeights
from dxeval_markers.assembly import Assembly
from dxeval_markers.patients import Patients, ranked
from dxeval_markers.summaries import CURVE, SIMULATED_CUTS, curve, cuts_of, effective_size, summary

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
    """For a batch of one. The estimate is the mean of `repeats`, for a refit that is itself random."""
    if not names:
        return
    design, whole = found.design, np.ones((1, patients.disease.shape[1]))
    cuts = np.tile(SIMULATED_CUTS, (len(patients.names), 1))
    if CURVE[0] in names:
        cuts = (
            cuts_of(np.stack([score[0] for _, score in refit(whole)]), _MOST_POINTS)
            if context.detailed
            else cuts
        )
        found.add_cuts(cuts, 1)

    def values(rows: Array) -> dict[str, Array]:
        by_marker = []
        for (weights, score), own_cuts in zip(refit(rows), cuts, strict=True):
            ranking, own = ranked(score), curve(weights, score, own_cuts) if CURVE[0] in names else {}
            own |= {
                name: summary(name, weights, ranking, design) for name in design.summaries if name in names
            }
            by_marker.append(own | ({"prevalence": weights.risk} if "prevalence" in names else {}))
        return {name: np.stack([own[name] for own in by_marker], axis=1) for name in by_marker[0]}

    estimates = [values(whole) for _ in range(repeats)]
    drawn = [values(rows) for rows in patients.resamples(resamples, context.rng, cost)]
    for name in estimates[0]:
        value, draws = (
            np.mean([own[name] for own in estimates], axis=0),
            np.concatenate([own[name] for own in drawn]),
        )
        count = (~np.isnan(draws)).sum(axis=0)
        root = np.nan_to_num(draws - np.nansum(draws, axis=0) / count) / np.sqrt(count - 1)
        if name == "prevalence":
            found.add(name, value[:, 0], root[:, None, 0])
        else:
            found.add(
                name,
                value.clip(0, 1),
                root[:, None],
                effective_size(name, *(sizes or patients.sizes), design),
            )


def one(patients: Patients, replicate: int) -> Patients:
    part = slice(replicate, replicate + 1)
    return Patients(patients.score[part], patients.disease[part], patients.names, patients.cluster)
