"""Each reader's accuracy, and its variation over readers and patients (Obuchowski and Rockette 1995)."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import Array
from dxeval.stats import Ranking
from dxeval_markers.roc.patients import Patients, roc_weights

MEASURES = ("auc", "sensitivity", "specificity")


@frozen(eq=False)
class Accuracy:
    """One measure, shaped (replicate, arm, reader).

    Parameters
    ----------
    errors
        With a last axis of patients. The dot product of two is their estimates' covariance.
    own_errors
        Likewise, scaled as for one marker.
    size
        The patients that it rests on, shaped (replicate,). NaN if there is just one.
    """

    values: Array
    errors: Array
    own_errors: Array
    size: Array

    @cached_property
    def moments(self) -> Array:
        return moments_of(self.values, self.errors)


def moments_of(values: Array, errors: Array) -> Array:
    """Covariances (3, replicate, arm, arm): over readers; and over patients, for one reader and two."""
    readers, total = values.shape[-1], errors.sum(axis=2)
    flat, gaps = errors.reshape(*values.shape[:2], -1), values - values.mean(axis=-1, keepdims=True)
    same, others = flat @ flat.mT / readers, max(readers - 1, 1)
    return np.stack([gaps @ gaps.mT / others, same, (total @ total.mT / readers - same) / others])


def accuracies(data: xr.Dataset, names: Sequence[str], jackknife: bool) -> Iterator[tuple[str, Accuracy]]:
    score, disease = data.variables["score"].values, data.variables["disease"].values
    cluster = data.variables["cluster"].values if "cluster" in data.variables else None
    patients, ill = Patients(score, disease, [], cluster), disease[:, None, None]

    def left_out(influence: Array, among: Array) -> tuple[Array, Array]:
        """How far each patient's absence moves a mean over one group, and that group's patients."""
        counts, sums = (
            each if cluster is None else patients.by_cluster(each) for each in (among, influence * among)
        )
        total = counts.sum(axis=-1, keepdims=True)
        return sums * (total / (total - counts)), np.count_nonzero(counts, axis=-1, keepdims=True)

    for name in names:
        groups = {"auc": [ill, 1 - ill], "sensitivity": [ill], "specificity": [1 - ill]}[name]
        if name == "auc":
            flat = np.broadcast_to(ill, score.shape).reshape(-1, score.shape[-1])
            values, influence = roc_weights(flat, 1 - flat).auc(Ranking.of(score.reshape(flat.shape)))
            values, influence = values.reshape(score.shape[:-1]), influence.reshape(score.shape)
        else:
            cut, total = data.variables["cut"].values[..., None], groups[0].sum(axis=-1, keepdims=True)
            right = np.where(np.isnan(cut), np.nan, (score >= cut) == ill)
            values = np.vecdot(right, groups[0]) / total[..., 0]
            influence = (right - values[..., None]) / total
        parts = [left_out(influence, among) for among in groups]
        errors = own = sum(moved * np.sqrt(1 - 1 / count) for moved, count in parts)
        if jackknife and name == "auc":
            errors = (parts[0][0] + parts[1][0]) * np.sqrt(1 - 1 / parts[0][0].shape[-1])
        size = np.min([count for _, count in parts], axis=0).ravel().astype(float)
        yield name, Accuracy(values, np.asarray(errors), np.asarray(own), np.where(size > 1, size, np.nan))


def of_pairs(matrices: Array) -> Array:
    """From covariances between arms, the variance of each difference."""
    own = np.diagonal(matrices, 0, -2, -1)
    return own[..., None] + own[..., None, :] - 2 * matrices


def of_contrasts(matrices: Array) -> Array:
    """Half the mean of those, which is the variance that the arms do not share."""
    arms = matrices.shape[-1]
    return of_pairs(matrices).sum(axis=(-2, -1)) / (2 * arms * (arms - 1))


def components(moments: Array) -> Array:
    """The `COMPONENTS` (replicate, term). One modality has only those of the reader, the error and Cov2."""
    observed, error, cov2 = np.diagonal(moments, 0, -2, -1).mean(axis=-1)
    if moments.shape[-1] == 1:
        unknown = np.nan * error
        return np.stack([observed - error + cov2, unknown, error, unknown, cov2, unknown], axis=-1)
    interaction, unshared, of_modality = of_contrasts(moments)
    cov1, cov3 = error - unshared, cov2 - of_modality
    reader = observed - interaction - cov1 + cov3
    return np.stack([reader, interaction - unshared + of_modality, error, cov1, cov2, cov3], axis=-1)
