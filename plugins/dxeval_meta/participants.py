"""Studies and patients, each counted once. A study that gives several tests counts with its largest table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from dxeval import Array
from dxeval_meta.studies import binomial


def study_numbers(parts: Sequence[xr.Dataset], independent: bool) -> Array:
    """For the rows of all the parts, a number from 0 that those of one study share."""
    if independent or any("study_label" not in data for data in parts):
        return np.arange(sum(data.sizes["study"] for data in parts))
    return pd.factorize(np.concatenate([data["study_label"].values for data in parts]))[0]


def largest_tables(parts: Sequence[xr.Dataset], independent: bool) -> tuple[Array, Array]:
    """Each study's patients with and without disease, shaped (replicate, study)."""
    diseased, patients = np.concatenate([binomial(data, "prevalence") for data in parts], axis=-1)
    study = study_numbers(parts, independent)
    by_size = np.lexsort((-diseased, -patients, np.broadcast_to(study, patients.shape)))
    largest = by_size[:, np.unique(np.sort(study), return_index=True)[1]]
    return np.take_along_axis(diseased, largest, 1), np.take_along_axis(patients - diseased, largest, 1)


def participants(parts: Sequence[xr.Dataset], independent: bool) -> tuple[Array, Array, Array]:
    """For each replicate, the studies and their patients with and without disease."""
    diseased, healthy = largest_tables(parts, independent)
    return np.full(len(diseased), diseased.shape[1]), diseased.sum(axis=1), healthy.sum(axis=1)
