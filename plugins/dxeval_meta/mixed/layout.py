"""From data and options to a model: which coefficients there are, and what each one means."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, zip_longest
from typing import Literal

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import Array
from dxeval_meta.mixed.likelihood import Model
from dxeval_meta.settings import Settings
from dxeval_meta.studies import binomial

Pair = Literal["sensitivity_specificity", "prevalence_sensitivity", "prevalence_specificity"]
#: The positions of each pair's outcomes, and the name of their correlation.
PAIRS: Mapping[Pair, tuple[int, int, str]] = {
    "sensitivity_specificity": (0, 1, "correlation"),
    "prevalence_sensitivity": (0, 2, "correlation_prevalence_sensitivity"),
    "prevalence_specificity": (1, 2, "correlation_prevalence_specificity"),
}
Structure = tuple[Pair, ...]
"""The pairs of outcomes whose correlation is estimated."""


@frozen(eq=False)
class Layout:
    """A model, and how to read its coefficients.

    Parameters
    ----------
    rows
        The model's design at each reported level, shaped (replicate, level, p).
    structures, masks
        The candidate covariance structures, and the coefficients (structure, p) that each one has.
    uncentred
        Maps the coefficients, fitted to standardised covariates, to those of the covariates as given.
        Shaped (replicate, p, mean coefficient).
    terms
        For each coefficient, the factors of its model column. Empty for intercepts and loadings.
    """

    model: Model
    settings: Settings
    separate: bool
    rows: Array
    structures: Sequence[Structure]
    masks: Array
    uncentred: Array
    terms: Sequence[tuple[str, ...]]

    @property
    def outcomes(self) -> tuple[str, ...]:
        return tuple(self.settings.regressions)

    @property
    def random(self) -> Array:
        """Whether each outcome has a random effect."""
        return np.isin(np.arange(len(self.outcomes)), self.model.factor)


def every_structure(pairs: Sequence[Pair]) -> list[Structure]:
    """From independence up to the unstructured covariance."""
    return [chosen for count in range(len(pairs) + 1) for chosen in combinations(pairs, count)]


def structure_name(structure: Structure, outcomes: int) -> str:
    if len(structure) == outcomes * (outcomes - 1) // 2:
        return "unstructured"
    return (
        " and ".join(pair.replace("_", "–") for pair in structure) + " only" if structure else "independent"
    )


def free_loadings(structure: Structure, random: Array) -> Array:
    """The entries of L, shaped (d, d), for which L Lᵀ is any covariance with only these correlations."""
    links = [PAIRS[pair][:2] for pair in structure]
    free = np.eye(len(random), dtype=bool)
    for first, second in links:
        # With two links, the outcome that is in both must carry them, or the other two would be correlated.
        hub_is_first = len(links) == 2 and all(first in link for link in links)
        free[(first, second) if hub_is_first else (second, first)] = True
    return free & random & random[:, None]


def layout_of(
    data: xr.Dataset,
    settings: Settings,
    structures: Sequence[Structure],
    fixed: Collection[str],
    separate: bool,
    paired: bool,
) -> Layout:
    """Means come first, an outcome at a time; then the loadings, a level at a time if they are `separate`."""
    regressions = list(settings.regressions.values())
    successes, trials = np.stack([binomial(data, name) for name in settings.regressions], axis=-1)
    matrix = np.concatenate([regression.matrix for regression in regressions], axis=-1)
    rows = np.concatenate([regression.rows for regression in regressions], axis=-1)
    owner = np.repeat(np.arange(len(regressions)), [len(regression.names) for regression in regressions])
    terms = [factors for regression in regressions for factors in regression.factors]
    standardise = _standardising(matrix, owner, np.array([not factors for factors in terms]))

    random = np.array([name not in fixed for name in settings.regressions])
    frees = np.array([free_loadings(structure, random) for structure in structures])
    outcome, factor = np.nonzero(frees.any(axis=0))
    replicates, levels, _ = rows.shape
    groups = np.eye(levels) if separate else np.ones((levels, 1))
    carried = groups.repeat(len(outcome), axis=1)
    outcome, factor = np.tile(outcome, groups.shape[1]), np.tile(factor, groups.shape[1])

    model = Model(
        successes,
        trials,
        np.concatenate([matrix @ standardise, carried[settings.study_levels]], axis=-1),
        np.concatenate([owner, outcome]),
        np.concatenate([np.full(len(owner), len(regressions)), factor]),
        _rows_by_label(data) if paired else np.arange(trials.shape[1])[:, None],
    )
    return Layout(
        model,
        settings,
        separate,
        rows=np.concatenate([rows @ standardise, np.tile(carried, (replicates, 1, 1))], axis=-1),
        structures=structures,
        masks=np.hstack([np.ones((len(structures), len(owner)), dtype=bool), frees[:, outcome, factor]]),
        uncentred=np.concatenate([standardise.mT, np.zeros((replicates, len(outcome), len(owner)))], axis=1),
        terms=terms + [()] * len(outcome),
    )


def _rows_by_label(data: xr.Dataset) -> Array:
    rows = defaultdict(list)
    for row, label in enumerate(data.variables["study_label"].values):
        rows[label].append(row)
    return np.array(list(zip_longest(*rows.values(), fillvalue=-1))).T


def _standardising(matrix: Array, owner: Array, intercept: Array) -> Array:
    """The map (replicate, column, column) that standardises covariates, so that units do not matter."""
    centre, sd = matrix.mean(axis=1) * ~intercept, matrix.std(axis=1)
    own_intercept = intercept[:, None] & (owner[:, None] == owner)
    return (np.eye(len(owner)) - own_intercept * centre[:, None]) / np.where(sd > 0, sd, 1)[:, None]
