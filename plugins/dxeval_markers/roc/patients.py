"""A batch of the design's data, ranked once for every estimate."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr
from attrs import evolve, frozen

from dxeval import Array
from dxeval.stats import Ranking, RocWeights, bootstrap_weights

#: Resamples times rows, held at once: few enough for the processor's cache.
_MOST_WEIGHTS = 60_000


@frozen(eq=False)
class Patients:
    """
    Parameters
    ----------
    score
        Shaped (replicate, marker, row). High is risky, and NaN is missing.
    disease
        Shaped (replicate, row), and NaN where it was not verified.
    cluster
        For each row, the number of the patient whose sample it is, if patients have several.
    """

    score: Array
    disease: Array
    names: list[str]
    cluster: Array | None = None

    @classmethod
    def of(cls, data: xr.Dataset) -> Self:
        found = {name: variable.values for name, variable in data.variables.items()}
        return cls(found["score"], found["disease"], found["marker_label"].tolist(), found.get("cluster"))

    def replicate(self, at: int) -> Self:
        """A batch of one."""
        return evolve(self, score=self.score[at : at + 1], disease=self.disease[at : at + 1])

    @cached_property
    def known(self) -> Array:
        return ~np.isnan(self.score)

    @cached_property
    def cases(self) -> Array:
        """Shaped as `score`."""
        return (self.disease == 1)[:, None] & self.known

    @cached_property
    def controls(self) -> Array:
        return (self.disease == 0)[:, None] & self.known

    def ranking(self, marker: int) -> Ranking:
        return ranked(self.score[:, marker])

    def weights(self, marker: int) -> RocWeights:
        return roc_weights(self.cases[:, marker], self.controls[:, marker])

    @cached_property
    def sizes(self) -> tuple[Array, Array]:
        """How many independent patients are cases, and how many controls, shaped (replicate, marker)."""
        cases, controls = (
            np.count_nonzero(each if self.cluster is None else self.by_cluster(each), axis=-1).astype(float)
            for each in (self.cases, self.controls)
        )
        return cases, controls

    def by_cluster(self, values: Array) -> Array:
        """Sums over each patient's rows, along the last axis."""
        assert self.cluster is not None
        order = np.argsort(self.cluster, kind="stable")
        starts = np.flatnonzero(np.diff(self.cluster[order], prepend=-1))
        return np.add.reduceat(values[..., order], starts, axis=-1, dtype=float)

    def resamples(self, count: int, rng: np.random.Generator, cost: int, by_group: bool) -> Iterator[Array]:
        """Weights (some resamples, row) of whole patients. `by_group` keeps the number who are cases."""
        disease = self.disease[0]
        patient = np.arange(len(disease))
        if self.cluster is not None:
            patient = np.unique(self.cluster, return_inverse=True)[1]
        is_case = (np.bincount(patient, disease) > 0) & by_group
        sizes = [int(size) for size in (is_case.sum(), (~is_case).sum()) if size]
        # Each row's place when the cases come first.
        place = np.argsort(~is_case, kind="stable").argsort()[patient]
        step = max(_MOST_WEIGHTS // (cost * len(disease)), 1)
        for start in range(0, count, step):
            drawn = [bootstrap_weights(size, min(step, count - start), "multinomial", rng) for size in sizes]
            yield np.hstack(drawn).take(place, axis=1)


def ranked(score: Array) -> Ranking:
    """A missing score has no weight, so it may go anywhere."""
    return Ranking.of(np.nan_to_num(score, nan=-np.inf) if np.isnan(score).any() else score)


@np.errstate(all="ignore")
def roc_weights(cases: Array, controls: Array) -> RocWeights:
    """From weights with any total, shaped (replicate, row)."""
    ill, well = (each.sum(axis=-1, keepdims=True) for each in (cases, controls))
    return RocWeights(cases / ill, controls / well, (ill / (ill + well))[:, 0], np.add)
