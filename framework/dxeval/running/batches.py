"""Joins what was drawn from several populations, so that it is fitted or tabulated at once."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import xarray as xr
from attrs import evolve

from dxeval.core.fit import Fit


def joined_data(drawn: Sequence[xr.Dataset]) -> Iterator[xr.Dataset]:
    """In order, and in as few batches as their shapes and constants allow."""
    if len(drawn) == 1:
        yield drawn[0]
        return
    for _, alike in groupby(drawn, key=_outline):
        first, *others = alike
        # xr.concat would take longer than most fits.
        variables = {
            name: xr.Variable(
                each.dims,
                np.concatenate([data.variables[name].data for data in (first, *others)]),
                each.attrs,
            )
            if "replicate" in each.dims
            else each
            for name, each in first.variables.items()
        }
        yield xr.Dataset(variables, attrs=first.attrs).set_coords(list(first.coords))


def _outline(data: xr.Dataset) -> list[Any]:
    shapes = [
        (name, each.shape[1:] if "replicate" in each.dims else repr(each.values.tolist()))
        for name, each in data.variables.items()
    ]
    return [repr(data.attrs), *shapes]


def joined_truths(truths: Sequence[Fit]) -> Iterator[Fit]:
    """In order, and in as few batches as their labels allow."""
    for _, alike in groupby(truths, key=lambda fit: [list(fit.parameters), *map(list, fit.labels.values())]):
        fits = list(alike)
        parameters = {
            name: evolve(
                each, value=np.concatenate([np.asarray(fit.parameters[name].value) for fit in fits]), note=""
            )
            for name, each in fits[0].parameters.items()
        }
        yield Fit(parameters, labels=fits[0].labels, compare=fits[0].compare)
