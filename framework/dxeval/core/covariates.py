"""Covariates inside a Dataset. Their names are the user's text, so they are kept as values."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from dxeval.arrays import Array


def pack_covariates(columns: Mapping[str, Array], dim: str) -> dict[str, xr.Variable]:
    """Variables to assign to a Dataset, from columns of numbers or text shaped (replicate, dim)."""
    return {
        f"covariate_{number}": xr.Variable(("replicate", dim), values, {"column": name})
        for number, (name, values) in enumerate(columns.items())
    }


def unpack_covariates(data: xr.Dataset) -> dict[str, Array]:
    """The covariates by name: floats with NaN where missing, or text with ""."""
    return {
        variable.attrs["column"]: np.asarray(variable.values)
        for variable in data.variables.values()
        if "column" in variable.attrs
    }
