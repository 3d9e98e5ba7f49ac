"""The checks of a design."""

import numpy as np
import xarray as xr

import dxeval
from dxeval.arrays import Array
from dxeval.tables import read_table
from dxeval.testing.cases import Case, require, survives_store

_REPLICATES = 30


def _numbers(data: xr.Dataset, replicates: int) -> dict[str, Array]:
    """The numeric variables that vary, each shaped (replicate, everything else)."""
    require(
        data.sizes.get("replicate") == replicates, f"Expected {replicates} replicates in {dict(data.sizes)}."
    )
    varying = {str(name): values for name, values in data.data_vars.items() if "replicate" in values.dims}
    for name, values in varying.items():
        require(values.dims[0] == "replicate", f"The first dimension of {name} is not replicate.")
    return {
        name: values.values.reshape(replicates, -1).astype(float)
        for name, values in varying.items()
        if values.dtype.kind in "biuf"
    }


def _total(values: Array) -> float:
    return float(values[np.isfinite(values)].sum())


def batch(case: Case, seed: int) -> None:
    together = _numbers(case.simulate(_REPLICATES, seed), _REPLICATES)
    alone = [_numbers(case.simulate(1, seed + 1 + number), 1) for number in range(_REPLICATES)]
    require(any(len(np.unique(v, axis=0)) > 1 for v in together.values()), "Every replicate is the same.")
    for name, values in together.items():
        first = np.array([_total(row) for row in values])
        second = np.array([_total(one[name]) for one in alone])
        error = np.sqrt((first.var() + second.var()) / (_REPLICATES - 1))
        require(
            np.isclose(first.mean(), second.mean(), atol=5 * error),
            f"{name} totals {first.mean():.4g} on average in a batch, but {second.mean():.4g} one at a time.",
        )


def seeds(case: Case, seed: int) -> None:
    data = case.simulate(4, seed)
    require(data.identical(case.simulate(4, seed)), "One seed gave two data sets. Draw only from `rng`.")
    require(not data.equals(case.simulate(4, seed + 1)), "Two seeds gave one data set. Draw from `rng`.")


def row_order(case: Case, seed: int) -> None:
    design = case.design
    first, second = (
        _numbers(design.read(design.select(read_table(rows, design))), 1)
        for rows in (case.data, case.shuffled(seed))
    )
    for name, values in first.items():
        require(
            values.shape == second[name].shape
            and np.allclose(np.sort(values), np.sort(second[name]), equal_nan=True),
            f"{name} holds other values when the rows are shuffled.",
        )


def store(case: Case) -> None:
    survives_store(dxeval.evaluate(design=case.design, scenario=case.scenario))
