"""Fully verified results, counted by cell: one pattern of results, in one patient if they are clustered."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import Array
from dxeval_paired.counts import Counts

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
        """Patients who were not verified are left out."""
        if "cell_count" not in data:
            counts = Counts.of(data)
            return cls(np.stack([counts.diseased, counts.healthy], axis=1), counts.results)
        found = {name: variable.values for name, variable in data.variables.items()}
        return cls(found["cell_count"].astype(float), found["cell_result"], found.get("cell_cluster"))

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
