"""Fully verified results, counted by cell: one pattern of results, in one patient if they are clustered."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from attrs import frozen

from dxeval.arrays import Array

NEGATIVE, POSITIVE, INDETERMINATE = 0, 1, 2
#: Masks that broadcast to (status, cell, test).
DISEASED = np.array([True, False])[:, None, None]


@frozen(eq=False)
class Cells:
    """
    Parameters
    ----------
    counts
        Shaped (replicate, status, cell): the diseased, and then the healthy.
    results
        Shaped (cell, test).
    cluster
        For each cell, in ascending order, the patient whose lesions it counts. None if it counts patients.
    """

    counts: Array
    results: Array
    cluster: Array | None = None

    @classmethod
    def of(cls, data: xr.Dataset) -> Self:
        """The reverse of `dataset`."""
        found = {name: variable.values for name, variable in data.variables.items()}
        return cls(found["cell_count"].astype(float), found["cell_result"], found.get("cell_cluster"))

    @classmethod
    def count(
        cls, results: Array, diseased: Array, weight: Array | None = None, cluster: Array | None = None
    ) -> Self:
        """From `results` (replicate, test, row) and `diseased` (replicate, row). Clusters are integers."""
        replicates, _, rows = results.shape
        cell = np.zeros((replicates, rows), dtype=np.int64) + (0 if cluster is None else cluster)
        for position, result in enumerate(results.swapaxes(0, 1)):
            # Renumbering now and then keeps the code of many tests within an integer.
            cell = 3 * (cell if position % 20 < 19 else np.unique(cell, return_inverse=True)[1]) + result
        cell, first = _numbered(cell.ravel())
        place = (np.arange(replicates)[:, None] * 2 + ~diseased).ravel() * len(first) + cell
        counts = np.bincount(place, weight, minlength=2 * replicates * len(first)).astype(float)
        own = None if cluster is None else cluster[first % rows]
        return cls(counts.reshape(replicates, 2, -1), results[first // rows, :, first % rows], own)

    def dataset(self, **extra: Any) -> xr.Dataset:
        return xr.Dataset(
            {
                "cell_count": (("replicate", "status", "cell"), self.counts.astype(np.int64)),
                "cell_result": (("cell", "test"), self.results.astype(np.int8)),
                **({} if self.cluster is None else {"cell_cluster": ("cell", self.cluster)}),
                **extra,
            }
        )

    @property
    def tests(self) -> int:
        return self.results.shape[1]

    @cached_property
    def readable(self) -> Array:
        return self.results != INDETERMINATE

    @cached_property
    def right(self) -> Array:
        return self.results == DISEASED

    def _whole(self, mask: Array) -> Array:
        return np.broadcast_to(mask, (2, len(self.results), np.shape(mask)[-1])).astype(float)

    def total(self, mask: Array) -> Array:
        """Of a mask or weights (status, cell, column), shaped (replicate, column)."""
        whole = self._whole(mask)
        return self.counts.reshape(len(self.counts), -1) @ whole.reshape(-1, whole.shape[-1])

    def by_patient(self, mask: Array) -> Array:
        """As `total`, shaped (replicate, patient, column)."""
        assert self.cluster is not None
        starts = np.flatnonzero(np.diff(self.cluster, prepend=-1))
        return np.add.reduceat(np.einsum("rsc,scj->rcj", self.counts, self._whole(mask)), starts, axis=1)

    def tally(self) -> dict[str, Array]:
        diseased, healthy = self.counts.sum(axis=2).T
        if self.cluster is None:
            return {"patients with disease": diseased, "without disease": healthy}
        patients = (self.by_patient(np.ones((1, 1, 1))) > 0).sum(axis=(1, 2))
        return {"patients": patients, "lesions with disease": diseased, "without disease": healthy}


def _numbered(codes: Array) -> tuple[Array, Array]:
    """Each code's place among the distinct ones, in ascending order, and a position of each of those."""
    places, distinct = pd.factorize(codes, sort=True)
    example = np.empty(len(distinct), dtype=int)
    example[places] = np.arange(len(codes))
    return places, example
