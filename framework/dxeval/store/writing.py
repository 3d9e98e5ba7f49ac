"""Lays a record out as groups of a netCDF file."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from dxeval.core.fit import Covariance, Draws, Fit, Hypothesis, Parameter
from dxeval.core.structuring import describe
from dxeval.inference.analysis import Analysis
from dxeval.inference.record import Record
from dxeval.inference.rows import Rows, label_array
from dxeval.inference.runs import Run
from dxeval.inference.tabulation import only
from dxeval.store import FORMAT_VERSION

Groups = Iterator[tuple[str, xr.Dataset]]


def to_tree(record: Record) -> xr.DataTree:
    return xr.DataTree.from_dict(_groups(record))


def to_bytes(record: Record) -> bytes:
    from dxeval.store import netcdf

    return netcdf.encode(_groups(record))


def _groups(record: Record) -> dict[str, xr.Dataset]:
    root = _attributes(title=record.title, spec=record.spec, versions=record.versions, report=record.options)
    # R has no 64-bit integers.
    groups = {"/": root.assign_attrs(format_version=np.int32(FORMAT_VERSION))}
    for analysis in record.analyses:
        groups |= {f"/{analysis.name}{path}": group for path, group in _analysis(analysis)}
    return groups


def _attributes(**values: Any) -> xr.Dataset:
    """An empty group. What is not text is stored as JSON."""
    return xr.Dataset(attrs={k: v if isinstance(v, str) else _json(v) for k, v in values.items()})


def _json(value: Any) -> str:
    return json.dumps(describe(value))


def _analysis(analysis: Analysis) -> Groups:
    facts = {
        name: getattr(analysis, name) for name in ("verb", "request", "groups", "notes", "inputs", "error")
    }
    yield "", _attributes(seed=analysis.seed, cautions=analysis.general_cautions, **facts)
    for number, data in enumerate(analysis.data):
        stored = data.drop_attrs(deep=False).assign_attrs(attributes=_json(data.attrs))
        yield f"/data/{number}" if len(analysis.data) > 1 else "/data", stored
    counts: dict[str, int] = {}
    for run in analysis.runs:
        counts[run.estimator] = number = counts.get(run.estimator, -1) + 1
        place = f"/{run.estimator}/{number}" if run.key else f"/{run.estimator}"
        yield from ((place + path, group) for path, group in _run(run))
    for run in analysis.comparisons:
        yield from _named_rows(f"/{run.estimator}/comparisons", run.estimates)
        yield from _named_rows(f"/{run.estimator}/estimand_tests", run.tests)


def _run(run: Run) -> Groups:
    if fit := run.fit:
        facts = {"failure": only(fit.failure), "unconverged": only(fit.unconverged), "notes": fit.notes}
        yield (
            "",
            _attributes(
                key=run.key, compare=fit.compare, cautions=fit.cautions, intervals=fit.intervals, **facts
            ),
        )
        yield from _fit(fit)
        claims = {name: rows for name, rows in run.tests.items() if name not in fit.hypotheses}
        yield from _named_rows("/estimand_tests", claims)
    else:
        yield "", _attributes(key=run.key)
        yield from _named_rows("/tests", run.tests)
        yield from _named_rows("/performance", run.performance)
    yield from _named_rows("/estimates", run.estimates)


def _named_rows(folder: str, named: Mapping[str, Rows]) -> Groups:
    for title, rows in named.items():
        keys = {name: ("row", labels) for name, labels in rows.keys.items()}
        values = {name: (("replicate", "row"), column) for name, column in rows.values.items()}
        yield f"{folder}/{title}", xr.Dataset(keys | values)


def _fit(fit: Fit) -> Groups:
    labels = {f"{dim}_label": (dim, label_array(values)) for dim, values in fit.labels.items()}
    variables: dict[str, Any] = {}
    for name, parameter in fit.parameters.items():
        facts: dict[str, Any] = {
            "scale": parameter.scale,
            "limits": parameter.limits,
            "listed": np.int8(parameter.listed),
            "compared": np.int8(parameter.compared),
            "names_rows": np.int8(parameter.names_rows),
            "point": np.int8(parameter.value is not None),
        }
        value = np.nan if parameter.value is None else parameter.value
        variables[name] = (*_spread_over(value, parameter, fit), facts)
        if len(notes := set(np.ravel(parameter.note))) == 1:
            facts["note"] = str(notes.pop())
        else:
            variables[f"{name}_note"] = _spread_over(parameter.note, parameter, fit)
        for part in ("df", "effective_size"):
            if (counts := getattr(parameter, part)) is not None:
                variables[f"{name}_{part}"] = _spread_over(counts, parameter, fit)
    yield "/parameters", xr.Dataset(variables | labels)
    if fit.spread:
        yield _uncertainty(fit.spread, fit)
    for name, test in fit.hypotheses.items():
        parts = {part: getattr(test, part) for part in ("statistic", "df", "p_value", "p_adjusted", "note")}
        given = {part: _spread_over(value, test, fit) for part, value in parts.items() if value is not None}
        yield (
            f"/tests/{name}",
            xr.Dataset(given | {f"{dim}_label": labels[f"{dim}_label"] for dim in test.dims}),
        )
    if fit.details:
        details = {
            name: ([f"{name}_{axis}" for axis in range(np.ndim(values))], values)
            for name, values in fit.details.items()
        }
        yield "/details", xr.Dataset(details)


def _spread_over(values: Any, owner: Parameter | Hypothesis, fit: Fit) -> tuple[tuple[str, ...], Any]:
    """The dimensions and values of a batch of one, without its replicate axis."""
    return owner.dims, np.broadcast_to(values, (1, *(len(fit.labels[dim]) for dim in owner.dims)))[0]


def _uncertainty(spread: Draws | Covariance, fit: Fit) -> tuple[str, xr.Dataset]:
    lead, shape = (
        (("chain", "draw"), (spread.chains, -1)) if isinstance(spread, Draws) else (("root",), (-1,))
    )
    variables = {}
    for name in (name for name in fit.parameters if name in spread.values):
        dims = fit.parameters[name].dims
        sizes = tuple(len(fit.labels[dim]) for dim in dims)
        values = np.broadcast_to(spread.values[name], (len(spread.values[name]), 1, *sizes))
        variables[name] = ((*lead, *dims), values.reshape(*shape, *sizes))
    group = xr.Dataset(variables)
    if isinstance(spread, Draws):
        return f"/{spread.kind}", group.assign_coords({dim: range(group.sizes.get(dim, 0)) for dim in lead})
    return "/covariance", group.assign_attrs(
        {} if spread.df is None else {"df": float(np.ravel(spread.df)[0])}
    )
