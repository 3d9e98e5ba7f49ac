"""From data and options to a model: which coefficients there are, and what each one means."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, zip_longest
from typing import Literal, Self

import numpy as np
import xarray as xr
from attrs import evolve, frozen

from dxeval import Array
from dxeval_meta.mixed.hierarchy import Hierarchy
from dxeval_meta.mixed.model import Model
from dxeval_meta.settings import Settings
from dxeval_meta.studies import binomial

ACCURACY = ("sensitivity", "specificity")
Pair = Literal["sensitivity_specificity", "prevalence_sensitivity", "prevalence_specificity"]
#: The positions of each pair's outcomes, and the name of their correlation.
PAIRS: Mapping[Pair, tuple[int, int, str]] = {
    "sensitivity_specificity": (0, 1, "correlation"),
    "prevalence_sensitivity": (0, 2, "correlation_prevalence_sensitivity"),
    "prevalence_specificity": (1, 2, "correlation_prevalence_specificity"),
}
Pairing = Literal["varying", "constant"]
"""How the difference between tests behaves from study to study."""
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
    tests
        For each row, the number of its test: its values of the categories that differ within studies.
    """

    model: Model
    settings: Settings
    separate: bool
    rows: Array
    structures: Sequence[Structure]
    masks: Array
    uncentred: Array
    terms: Sequence[tuple[str, ...]]
    outcomes: tuple[str, ...]
    tests: Array

    @property
    def random(self) -> Array:
        """Whether each outcome has a random effect."""
        return self.model.free[:, :-1].any(axis=1)

    @property
    def is_saturated(self) -> bool:
        """Whether each level has means of its own, and nothing else moves them."""
        levels, means = self.rows.shape[1], self.model.is_mean
        at_levels = np.take_along_axis(self.rows, self.settings.study_levels[..., None], axis=1)
        return means.sum() == levels * len(self.outcomes) and np.allclose(at_levels, self.model.design)

    def take(self, replicates: Sequence[int] | Array) -> Self:
        settings = self.settings
        return evolve(
            self,
            model=self.model.take(np.asarray(replicates)),
            settings=evolve(
                settings, study_levels=settings.study_levels[replicates], members=settings.members[replicates]
            ),
            rows=self.rows[replicates],
            uncentred=self.uncentred[replicates],
        )

    def one_level(self, level: int) -> Self:
        """That level's studies as a review with no covariates, in a batch of one."""
        model, studies = self.model, self.settings.study_levels[0] == level
        kept = np.array([not factors for factors in self.terms]) & (self.rows[0, level] != 0)
        alone = Model(
            model.successes[:, studies],
            model.trials[:, studies],
            model.design[:, studies][..., kept],
            model.outcome[kept],
            model.factor[kept],
            np.arange(studies.sum())[:, None],
        )
        uncentred = np.eye(kept.sum(), model.outcomes)[None]
        return evolve(
            self, model=alone, rows=alone.design[:, :1], uncentred=uncentred, terms=[()] * kept.sum()
        )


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
    random: Collection[str] = ACCURACY,
    groups: Array | None = None,
    pairing: Pairing | None = None,
) -> Layout:
    """Means come first, a regression at a time; then the loadings.

    `groups`, shaped (level, group), marks the levels that share a covariance, if not all do. Where tests have
    random effects of their own, only those differ between the groups.
    """
    hierarchical = "shape" in settings.regressions
    outcomes = ACCURACY if hierarchical else tuple(settings.regressions)
    regressions = list(settings.regressions.values())
    successes, trials = np.stack([binomial(data, name) for name in outcomes], axis=-1)
    matrix = np.concatenate([regression.matrix for regression in regressions], axis=-1)
    rows = np.concatenate([regression.rows for regression in regressions], axis=-1)
    owner = np.repeat(np.arange(len(regressions)), [len(regression.names) for regression in regressions])
    terms = [factors for regression in regressions for factors in regression.factors]
    standardise = _standardising(matrix, owner, np.array([not factors for factors in terms]))

    members = _rows_by_label(data) if pairing else np.arange(trials.shape[1])[:, None]
    nested, (replicates, levels, _) = pairing == "varying" and members.shape[1] > 1, rows.shape
    # The correlation of a hierarchy's logits comes from the independent effects on accuracy and threshold.
    frees = np.array(
        [free_loadings(() if hierarchical else each, np.isin(outcomes, list(random))) for each in structures]
    )
    outcome, factor = np.nonzero(frees.any(axis=0))
    carried = np.hstack([np.ones((levels, int(nested))), np.ones((levels, 1)) if groups is None else groups])
    own = nested * (np.arange(carried.shape[1]) > 0).repeat(len(outcome))
    outcome, factor = (np.tile(each, carried.shape[1]) for each in (outcome, factor))
    carried = carried.repeat(frees.any(axis=0).sum(), axis=1)

    model = (Hierarchy if hierarchical else Model)(
        successes,
        trials,
        np.concatenate([matrix @ standardise, carried[settings.study_levels]], axis=-1),
        np.concatenate([owner, outcome]),
        np.concatenate([np.full(len(owner), len(outcomes) * (1 + nested)), factor + len(outcomes) * own]),
        members,
        nested,
    )
    return Layout(
        model,
        settings,
        groups is not None,
        rows=np.concatenate([rows @ standardise, np.tile(carried, (replicates, 1, 1))], axis=-1),
        structures=structures,
        masks=np.hstack([np.ones((len(structures), len(owner)), dtype=bool), frees[:, outcome, factor]]),
        uncentred=np.concatenate([standardise.mT, np.zeros((replicates, len(outcome), len(owner)))], axis=1),
        terms=terms + [()] * len(outcome),
        outcomes=outcomes,
        tests=_tests(settings, members, trials.shape[1]),
    )


def _rows_by_label(data: xr.Dataset) -> Array:
    rows = defaultdict(list)
    for row, label in enumerate(data.variables["study_label"].values):
        rows[label].append(row)
    return np.array(list(zip_longest(*rows.values(), fillvalue=-1))).T


def _tests(settings: Settings, members: Array, rows: int) -> Array:
    codes = [np.unique(values[0], return_inverse=True)[1] for values in settings.categories.values()]
    differing = [own for own in codes if ((own[members] != own[members[:, :1]]) & (members >= 0)).any()]
    return np.unique(differing, axis=1, return_inverse=True)[1] if differing else np.zeros(rows, dtype=int)


def _standardising(matrix: Array, owner: Array, intercept: Array) -> Array:
    """The map (replicate, column, column) that standardises covariates, so that units do not matter."""
    centre, sd = matrix.mean(axis=1) * ~intercept, matrix.std(axis=1)
    own_intercept = intercept[:, None] & (owner[:, None] == owner)
    return (np.eye(len(owner)) - own_intercept * centre[:, None]) / np.where(sd > 0, sd, 1)[:, None]
