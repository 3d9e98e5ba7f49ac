"""Writes groups as netCDF-4, which is HDF5 with dimension scales.

xarray's own writer costs several times as much for each variable, and a store has hundreds of small ones.
"""

import hashlib
import io
from collections.abc import Mapping

import h5py
import numpy as np
import xarray as xr

# HDF5's checksums cover arrays of numbers, but no text or single value. So one of the whole file follows it.
_SEAL = b"dxeval-sha256"
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable.{:10d}"


def encode(groups: Mapping[str, xr.Dataset]) -> bytes:
    """The file's content. It is made in memory, because HDF5 does not recover from a full disk."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", track_order=True) as file:
        made = {"": file}

        def group_at(path: str) -> h5py.Group:
            if path not in made:
                parent, _, name = path.rpartition("/")
                made[path] = group_at(parent).create_group(name, track_order=True)
            return made[path]

        for path, dataset in groups.items():
            _fill(group_at(path.rstrip("/")), dataset)
    digest = hashlib.sha256(buffer.getbuffer()).digest()
    buffer.seek(0, io.SEEK_END)
    buffer.write(_SEAL + digest)
    return buffer.getvalue()


def is_sealed(content: bytes) -> bool:
    """Whether the file ends with its own checksum. Raises ValueError if that is wrong."""
    if content[-32 - len(_SEAL) : -32] != _SEAL:
        return False
    if hashlib.sha256(memoryview(content)[: -32 - len(_SEAL)]).digest() != content[-32:]:
        raise ValueError("it does not match its checksum")
    return True


def _fill(group: h5py.Group, dataset: xr.Dataset) -> None:
    group.attrs.update(dataset.attrs)
    variables, scales = dict(dataset.variables), {}
    for dim, size in dataset.sizes.items():
        if dim in variables:
            scales[dim] = _create(group, str(dim), variables.pop(dim))
            scales[dim].make_scale(dim)
        else:
            scales[dim] = group.create_dataset(dim, (size,), "f4")
            scales[dim].make_scale(_BARE_DIMENSION.format(size))
    for name, variable in variables.items():
        stored = _create(group, str(name), variable)
        for axis, dim in enumerate(variable.dims):
            h5py.h5ds.attach_scale(stored.id, scales[dim].id, axis)


def _create(group: h5py.Group, name: str, variable: xr.Variable) -> h5py.Dataset:
    values, attributes = variable.values, variable.attrs
    if values.dtype.kind == "b":
        values, attributes = values.astype("i1"), attributes | {"dtype": "bool"}
    elif values.dtype.kind not in "iuf":
        # HDF5's text cannot hold a NUL.
        text = [str(value).replace("\0", " ") for value in values.flat]
        values = np.array(text, dtype=h5py.string_dtype()).reshape(values.shape)
    # A checksum needs chunks. One for the whole array is the quickest to write.
    checked = values.dtype != object and values.ndim > 0 and values.size > 0
    stored = group.create_dataset(
        name, data=values, fletcher32=checked, chunks=values.shape if checked else None
    )
    if attributes:
        stored.attrs.update(attributes)
    return stored
