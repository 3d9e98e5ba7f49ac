"""A proportion of patients or lesions, and its limits."""

from typing import Literal, Self

import numpy as np
from attrs import frozen
from scipy.special import ndtri, stdtrit

from dxeval.arrays import Array
from dxeval.counting.cells import Cells
from dxeval.stats.binomial import clopper_pearson_lower, mid_p_lower, wilson_at
from dxeval.stats.mover import Limits

Method = Literal["mid_p", "wilson", "clopper_pearson"]
_LOWER = {"mid_p": mid_p_lower, "clopper_pearson": clopper_pearson_lower}


@frozen(eq=False)
class Share:
    """So many `hits` of a `total`. Clustered lesions have a design `effect` and finite degrees of freedom."""

    hits: Array
    total: Array
    effect: Array
    df: Array

    @classmethod
    def independent(cls, hits: Array, total: Array) -> Self:
        return cls(hits, total, np.ones_like(hits), np.full_like(hits, np.inf))

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, cells: Cells, hit: Array, among: Array) -> Self:
        """From two masks (status, cell, test)."""
        hit, among = np.broadcast_arrays(hit & among, among)
        if cells.cluster is None:
            return cls.independent(cells.total(hit), cells.total(among))
        hits, lesions = cells.by_patient(hit), cells.by_patient(among)
        total, patients = lesions.sum(axis=1), (lesions > 0).sum(axis=1)
        share = hits.sum(axis=1) / total
        seen = np.fmax(total * cluster_variance(hits, lesions) / (share * (1 - share)), 1)
        # It leans towards perfect correlation when few patients inform it.
        informing = np.minimum((hits > 0).sum(axis=1), (hits < lesions).sum(axis=1))
        leaning = np.where(informing > 0, informing * seen, 0) + (lesions**2).sum(axis=1) / total
        return cls(hits.sum(axis=1), total, leaning / (informing + 1), patients - 1.0)

    def stacked(self) -> Array:
        """For a fit's details. `Share(*stacked)` gives it back."""
        return np.stack([self.hits, self.total, self.effect, self.df])

    @property
    def clustered(self) -> bool:
        return bool(np.isfinite(self.df).any())

    @property
    @np.errstate(all="ignore")
    def value(self) -> Array:
        return self.hits / self.total

    @np.errstate(all="ignore")
    def limits(self, tail: Array | float, method: Method) -> Limits:
        """Each leaves out the probability `tail`. Lesions get Wilson's, for their effective number."""
        if self.clustered or method == "wilson":
            lower, upper = wilson_at(
                self.hits / self.effect, self.total / self.effect, quantile(tail, self.df)
            )
        else:
            lower = _LOWER[method](self.hits, self.total, tail)
            upper = 1 - _LOWER[method](self.total - self.hits, self.total, tail)
        return Limits(self.value, np.minimum(lower, self.value), np.maximum(upper, self.value))


def cluster_variance(sums: Array, lesions: Array) -> Array:
    """Of Σ sums / Σ lesions, from arrays (replicate, patient, column)."""
    total, patients = lesions.sum(axis=1), (lesions > 0).sum(axis=1)
    residuals = sums - (sums.sum(axis=1) / total)[:, None] * lesions
    return patients / (patients - 1) * (residuals**2).sum(axis=1) / total**2


def quantile(tail: Array | float, df: Array) -> Array:
    """The normal or t score with this probability above it."""
    return -stdtrit(df, tail) if np.isfinite(df).any() else -ndtri(tail) + np.zeros(df.shape)
