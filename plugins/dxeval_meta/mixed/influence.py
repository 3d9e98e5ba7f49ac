"""How much each study moves the summary."""

import numpy as np
import xarray as xr
from attrs import evolve
from scipy.special import expit

from dxeval import Array, Covariance
from dxeval_meta.mixed.existence import Obstacles, without_patients
from dxeval_meta.mixed.fitting import fit_layout
from dxeval_meta.mixed.layout import Layout
from dxeval_meta.mixed.model import Model
from dxeval_meta.mixed.posterior import posterior_of
from dxeval_meta.studies import distinct_labels

MOST_REFITS = 15
_ROWS_AT_ONCE = 20_000

Refits = tuple[Array, Array, Array]
"""Sensitivity and specificity (replicate, level, omitted, 2), their roots or draws, and why any is NaN."""


def cooks_distances(model: Model, scores: Array, covariance: Array) -> Array:
    """Each study's score, measured against the covariance. It ranks influence without a refit."""
    scores = model.by_study(scores).sum(axis=2)
    return ((scores @ covariance) * scores).sum(axis=-1)


def most_influential(distances: Array) -> Array:
    return np.argsort(-distances, kind="stable")[:MOST_REFITS]


def omitted_labels(layout: Layout, data: xr.Dataset) -> Array:
    """A distinct label for each study that can be left out."""
    return np.array(distinct_labels(data.isel(study=layout.model.members[:, 0])), dtype=object)


def leave_one_out(
    layout: Layout, omitted: Array, nodes: int | None = None, draws: int = 0, near: Array | None = None
) -> Refits:
    """Refit without each of the `omitted` studies: by the posterior if there are `draws`."""
    replicates, rows, _ = layout.model.trials.shape
    replicate, study = np.arange(replicates).repeat(len(omitted)), np.tile(omitted, replicates)
    parts = []
    for batch in np.array_split(
        np.arange(len(study)), min(len(study), 1 + len(study) * rows // _ROWS_AT_ONCE)
    ):
        own = layout.take(replicate[batch])
        kept = (np.arange(rows)[:, None] != own.model.members[study[batch], None]).all(axis=2, keepdims=True)
        own = evolve(own, model=own.model.counting(kept))
        parts.append(_resampled(own, draws) if draws else _remaximised(own, nodes, near))
    rates, spread, reasons = (
        np.concatenate(part).reshape(replicates, len(omitted), *part[0].shape[1:]).swapaxes(1, 2)
        for part in zip(*parts, strict=True)
    )
    known = reasons == ""
    return np.where(known, rates, np.nan), np.where(known, np.moveaxis(spread, -1, 0), np.nan), reasons


def _rates(layout: Layout, coefficients: Array) -> Array:
    return expit(layout.model.effects(coefficients, layout.rows)[..., :2, -1])


def _remaximised(layout: Layout, nodes: int | None, near: Array | None) -> Refits:
    fitted = fit_layout(layout, nodes, near)
    reasons = Obstacles.of(layout, fitted.obstacles).of_levels[..., :2]
    reasons = np.where(fitted.maximum.converged[:, None, None], reasons, "The refit did not converge.")
    spread = Covariance.of(lambda at: {"": _rates(layout, at)}, fitted.coefficients, fitted.covariance(True))
    return _rates(layout, fitted.coefficients), np.moveaxis(spread.values[""], 0, -1), reasons


def _resampled(layout: Layout, draws: int) -> Refits:
    rates = np.moveaxis(_rates(layout, posterior_of(layout, draws).draws), 0, -1)
    obstacles = Obstacles.of(layout, without_patients(layout.model, layout.outcomes))
    return np.median(rates, axis=-1), rates, obstacles.of_levels[..., :2]
