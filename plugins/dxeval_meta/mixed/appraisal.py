"""A mixed model's fit of real data: its cautions, and the details that its report needs."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import chdtrc, expit

from dxeval import Array, Caution, Context
from dxeval.reporting import p_phrase
from dxeval_meta.cautions import CASE_CONTROL, ignored_pairing
from dxeval_meta.mixed.fitting import Fitted
from dxeval_meta.mixed.influence import cooks_distances, study_labels, without_influential
from dxeval_meta.mixed.layout import Layout, structure_name
from dxeval_meta.mixed.summaries import correlation, moments

_PAIRED = Caution(
    "constant_difference",
    "Rows from one study share its random effects, so the tests are taken to differ by the same amount in "
    "every study. If the difference varies, its interval is too narrow.",
    "minor",
)


def notes_of(layout: Layout, fitted: Fitted) -> list[str]:
    notes = [*layout.settings.notes, *filter(None, fitted.obstacles[0])]
    if len(layout.structures) > 1:
        chosen = structure_name(layout.structures[fitted.structure[0]], len(layout.outcomes))
        notes.append(f"AIC chose the covariance structure: {chosen}. Intervals do not allow for that choice.")
    return notes


def cautions_of(layout: Layout, fitted: Fitted, data: xr.Dataset, context: Context) -> list[Caution]:
    cautions = [_PAIRED] if layout.model.members.shape[1] > 1 else ignored_pairing(data, context.design)
    cautions += [*_heterogeneity(layout, fitted), *_boundaries(layout, fitted)]
    if (studies := fitted.studies[0]) < 5:
        text = f"With {studies:.0f} studies, the variation between them is barely estimable."
        cautions.append(Caution("few_studies", text))
    logits = moments(layout, fitted.coefficients)[0][0, :, :2]
    if fitted.usable[0, :2].all() and (logits.sum(axis=-1) < 0).any():
        text = "The test does worse than chance. Check that positive and negative are the right way round."
        cautions.append(Caution("coded_backwards", text, "serious"))
    if "prevalence" in layout.outcomes and "prevalence" in context.needs:
        cautions.append(CASE_CONTROL)
    return cautions


def details_of(layout: Layout, fitted: Fitted, data: xr.Dataset, nodes: int | None) -> dict[str, Any]:
    distances = cooks_distances(fitted)
    details: dict[str, Any] = {
        "between_studies": moments(layout, fitted.coefficients)[1],
        "log_likelihood": fitted.maximum.log_likelihood,
        "aic": fitted.aic,
        "nodes": fitted.maximum.nodes,
        "cooks_distance": distances,
        "study": partial(study_labels, layout, data),
        **layout.settings.details,
    }
    if distances.shape[1] >= 3:
        details["without_influential"] = partial(without_influential, layout, distances[0], nodes)
    return details


def _heterogeneity(layout: Layout, fitted: Fitted) -> Iterator[Caution]:
    """Pearson's test of each outcome that has no random effect."""
    model = fitted.model
    rates = expit(model.effects(fitted.coefficients, model.design)[0, ..., -1])
    for j in np.flatnonzero(~layout.random & fitted.usable[0]):
        seen = model.trials[0, :, j] > 0
        successes, trials, rate = model.successes[0, seen, j], model.trials[0, seen, j], rates[seen, j]
        statistic = ((successes - trials * rate) ** 2 / (trials * rate * (1 - rate))).sum()
        df = seen.sum() - (model.is_mean & (model.outcome == j)).sum()
        if df > 0 and (p := chdtrc(df, statistic)) < 0.05:
            name, own = layout.outcomes[j], successes / trials
            text = (
                f"The data reject one {name} for all studies: theirs run from {own.min():.0%} to "
                f"{own.max():.0%} (χ² = {statistic:.1f} on {df} df, {p_phrase(p)}). The intervals are too "
                f"narrow. Take {name} out of `fixed`."
            )
            yield Caution("not_homogeneous", text, "serious")


def _boundaries(layout: Layout, fitted: Fitted) -> Iterator[Caution]:
    covariances = moments(layout, fitted.coefficients)[1][0]
    for level, covariance in zip(
        layout.settings.levels if layout.separate else [""], covariances, strict=False
    ):
        if found := _on_boundary(covariance, layout.outcomes, layout.random & fitted.usable[0]):
            text = (
                f"The estimate is on the boundary{level and f' for {level}'}: {', and '.join(found)}. That "
                "is common with few or small studies. The summary point stands, but heterogeneity is poorly "
                "known."
            )
            yield Caution("boundary", text, rows={"level": [level]} if level else {})


def _on_boundary(covariance: Array, outcomes: tuple[str, ...], random: Array) -> list[str]:
    varying = np.diag(covariance) > 0
    found = [f"the variance of logit {name} is 0" for name in np.array(outcomes)[random & ~varying]]
    for j, k in combinations(np.flatnonzero(varying).tolist(), 2):
        if abs(rho := correlation(covariance, j, k)) == 1:
            found.append(f"the correlation of {outcomes[j]} and {outcomes[k]} is {rho:+.0f}")
    if not found and np.linalg.matrix_rank(covariance) < varying.sum():
        return ["each outcome's random effect is determined by the other two"]
    return found
