"""Maximise a layout's likelihood: set aside what cannot be estimated, and choose the structure by AIC."""

import numpy as np
from attrs import frozen

from dxeval import Array
from dxeval_meta.mixed.existence import obstacles, off_the_edge
from dxeval_meta.mixed.freedom import Freedom, freedom_of
from dxeval_meta.mixed.layout import Layout
from dxeval_meta.mixed.likelihood import Maximum, maximise
from dxeval_meta.mixed.model import Model


@frozen(eq=False)
class Fitted:
    """The maximum under each replicate's chosen structure.

    Parameters
    ----------
    model
        What was maximised: the coefficients that a replicate lacks have a design of zeros.
    obstacles
        For each replicate and outcome, why it was set aside, or "".
    aic, structure
        The AIC of every candidate, shaped (replicate, structure), and the position of the least.
    """

    model: Model
    maximum: Maximum
    obstacles: Array
    aic: Array
    structure: Array
    freedom: Freedom

    @property
    def usable(self) -> Array:
        return self.obstacles == ""

    @property
    def coefficients(self) -> Array:
        """With loadings that the search left a hair from zero put on it, so that a boundary is exact."""
        found, curvature = self.maximum.coefficients, np.einsum("rii->ri", self.maximum.information)
        hair = 1e-4 if self.model.nested else 1e-7
        negligible = ~self.model.is_mean & (np.abs(found) < 0.01) & (found**2 * curvature < hair)
        return np.where(negligible | ~self.model.design.any(axis=1), 0, found)

    def covariance(self, corrected: bool) -> Array:
        stretch = np.where(self.model.is_mean & corrected, np.sqrt(self.freedom.inflation)[:, None], 1)
        return self.maximum.covariance * stretch[:, None] * stretch[..., None]


def fit_layout(layout: Layout, nodes: int | None, near: Array | None = None) -> Fitted:
    """`nodes` and `near`, which is shaped (p,), are as for `maximise`."""
    model = off_the_edge(layout) if layout.model.is_paired else layout.model
    found, candidates = obstacles(model, layout.outcomes), len(layout.structures)
    model = model.counting((found == "")[:, None]).keeping(~((found != "") @ model.rests_on.T)[:, None])

    replicates = np.arange(len(found))
    stacked = model.take(replicates.repeat(candidates)).keeping(
        np.tile(layout.masks, (len(found), 1))[:, None]
    )
    maximum = maximise(stacked, nodes, None if near is None else near * stacked.design.any(axis=1))
    aic = 2 * (stacked.design.any(axis=1).sum(axis=1) - maximum.log_likelihood).reshape(-1, candidates)
    structure = np.nan_to_num(aic, nan=np.inf).argmin(axis=1)
    chosen = replicates * candidates + structure
    return Fitted(
        stacked.take(chosen), maximum.take(chosen), found, aic, structure, freedom_of(layout, model)
    )
