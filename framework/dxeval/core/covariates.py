"""Covariates inside a Dataset. Their names are the user's text, so they are kept as values."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from dxeval.arrays import Array


def pack_covariates(
    columns: Mapping[str, Array], dim: str, orders: Mapping[str, Sequence[str]] | None = None
) -> dict[str, xr.Variable]:
    """Variables to assign to a Dataset, from columns of numbers or text shaped (replicate, dim)."""
    return {
        f"covariate_{number}": xr.Variable(
            ("replicate", dim), values, {"column": name, "order": json.dumps((orders or {}).get(name, ()))}
        )
        for number, (name, values) in enumerate(columns.items())
    }


def category_orders(data: xr.Dataset) -> dict[str, list[str]]:
    """For each covariate, its categories in the order that the user's table gives them, if it gives one."""
    attributes = (variable.attrs for variable in data.variables.values())
    return {each["column"]: json.loads(each.get("order", "[]")) for each in attributes if "column" in each}


def unpack_covariates(data: xr.Dataset) -> dict[str, Array]:
    """The covariates by name: floats with NaN where missing, or text with ""."""
    return {
        variable.attrs["column"]: np.asarray(variable.values)
        for variable in data.variables.values()
        if "column" in variable.attrs
    }
