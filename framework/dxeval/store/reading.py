"""Rebuilds a record from a netCDF file. It needs no plugin, and no input file."""

import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval.arrays import Array
from dxeval.core.cautions import Caution
from dxeval.core.fit import Covariance, Draws, Fit, Hypothesis, Parameter, Uncertainty
from dxeval.core.rules import Interval, IntervalRule, Question
from dxeval.core.structuring import structure
from dxeval.errors import InputError, Problem
from dxeval.inference.analysis import Analysis
from dxeval.inference.record import Record
from dxeval.inference.rows import Rows
from dxeval.inference.runs import Run
from dxeval.inference.tabulation import hypothesis_rows
from dxeval.store import FORMAT_VERSION


def read(path: Path) -> Record:
    # These bring HDF5 and YAML, which an analysis from Python does not need.
    from dxeval.store.migrations import from_format_1
    from dxeval.store.netcdf import is_sealed

    try:
        sealed = is_sealed(content := path.read_bytes())
        # Values are written as they are, so no attribute of a plugin's data may be taken for an encoding.
        with xr.open_datatree(
            io.BytesIO(content),
            engine="h5netcdf",
            mask_and_scale=False,
            decode_times=False,
            decode_coords=False,
            phony_dims="sort",
        ) as tree:
            version = tree.attrs["format_version"]
            if version <= FORMAT_VERSION:
                if version > 1 and not sealed:
                    raise ValueError("its checksum is missing")
                analyses = [_analysis(node) for node in tree.load().children.values()]
                options = json.loads(tree.attrs.get("report", "{}"))
                record = Record(
                    analyses, tree.attrs["title"], tree.attrs["spec"], _json(tree, "versions"), options
                )
                return from_format_1(record) if version == 1 else record
        message = f"A newer dxeval wrote this store (format {version}). Upgrade to open it."
    except FileNotFoundError:
        message = "There is no such file."
    except (OSError, KeyError, ValueError, TypeError) as error:
        message = f"This is not a dxeval store, or it is damaged ({error!r})."
    raise InputError(Problem(message, file=str(path)))


def _json(node: xr.DataTree, name: str) -> Any:
    return json.loads(node.attrs[name])


def _cautions(node: xr.DataTree) -> list[Caution]:
    return [Caution(**each) for each in json.loads(node.attrs.get("cautions", "[]"))]


@frozen(kw_only=True)
class _LostRule(IntervalRule):
    """Stands in for the rule of a plugin that is not installed, and keeps what the store said of it."""

    name = "lost"
    stored: Mapping[str, Any]

    def interval(self, question: Question, usual: Interval) -> Interval:
        note = f"There is no interval without the plugin that has the rule {self.stored['type']!r}."
        return Interval(estimate=usual.estimate, se=usual.se, lower=np.nan, upper=np.nan, note=note)


def _rule(stored: Mapping[str, Any] | None) -> IntervalRule | None:
    if stored is None:
        return None
    stored = stored.get("stored", stored) if stored["type"] == _LostRule.name else stored
    try:
        return structure(stored, IntervalRule)
    except InputError:
        return _LostRule(stored=stored)


def _values(variable: Any) -> Array:
    return variable.values.astype(object) if variable.dtype.kind == "U" else variable.values


def _numbered(node: xr.DataTree) -> list[xr.DataTree]:
    """One node for each group or cell."""
    numbers = sorted(int(name) for name in node.children if name.isdecimal())
    return [node.children[str(number)] for number in numbers] or [node]


def _analysis(node: xr.DataTree) -> Analysis:
    groups = tuple(_json(node, "groups"))
    data = [_data(part) for part in _numbered(node.children["data"])] if "data" in node.children else []
    estimators = {title: child for title, child in node.children.items() if title != "data"}
    by_key = {
        _place(each.attrs.get("variant", {}), name): each for name, each in zip(groups, data, strict=False)
    }
    return Analysis(
        name=str(node.name),
        verb=node.attrs["verb"],
        error=node.attrs["error"],
        **{name: _json(node, name) for name in ("seed", "request", "notes", "inputs")},
        general_cautions=_cautions(node),
        groups=groups,
        data=data,
        runs=[_run(title, part, by_key) for title, child in estimators.items() for part in _numbered(child)],
        comparisons=[
            Run(
                estimator=title,
                estimates=_named_rows(child, "comparisons"),
                tests=_named_rows(child, "estimand_tests"),
            )
            for title, child in estimators.items()
            if "comparisons" in child.children
        ],
    )


def _place(variant: Mapping[str, Any], group: str) -> str:
    return json.dumps({**variant, "group": group}, sort_keys=True)


def _data(node: xr.DataTree) -> xr.Dataset:
    variables = {name: (v.dims, _values(v), v.attrs) for name, v in node.to_dataset().variables.items()}
    return xr.Dataset(variables, attrs=_json(node, "attributes"))


def _children(node: xr.DataTree, folder: str) -> Mapping[str, xr.DataTree]:
    return node.children[folder].children if folder in node.children else {}


def _named_rows(node: xr.DataTree, folder: str) -> dict[str, Rows]:
    return {
        title: Rows(
            *({str(n): _values(v) for n, v in child.variables.items() if v.ndim == ndim} for ndim in (1, 2))
        )
        for title, child in _children(node, folder).items()
    }


def _run(estimator: str, node: xr.DataTree, data: Mapping[str, xr.Dataset]) -> Run:
    key = _json(node, "key")
    fit = _fit(node) if "parameters" in node.children else None
    return Run(
        estimator=estimator,
        key=key,
        fit=fit,
        data=data.get(_place(key, key.get("group", ""))),
        estimates=_named_rows(node, "estimates"),
        tests=hypothesis_rows(fit) | _named_rows(node, "estimand_tests")
        if fit
        else _named_rows(node, "tests"),
        performance=_named_rows(node, "performance"),
    )


def _dims(variable: Any) -> tuple[str, ...]:
    return tuple(map(str, variable.dims))


def _fit(node: xr.DataTree) -> Fit:
    stored = node.children["parameters"].variables

    def optional(name: str) -> Array | None:
        return stored[name].values[None] if name in stored else None

    parameters = {
        str(name): Parameter(
            value=variable.values[None] if variable.attrs["point"] else None,
            dims=_dims(variable),
            scale=variable.attrs["scale"],
            note=variable.attrs["note"]
            if "note" in variable.attrs
            else _values(stored[f"{name}_note"])[None],
            limits=tuple(variable.attrs["limits"].tolist()),
            df=optional(f"{name}_df"),
            effective_size=optional(f"{name}_effective_size"),
            listed=bool(variable.attrs["listed"]),
            names_rows=bool(variable.attrs.get("names_rows", False)),
            compared=bool(variable.attrs.get("compared", True)),
        )
        for name, variable in stored.items()
        if "scale" in variable.attrs
    }
    details = node.children["details"].variables if "details" in node.children else {}
    return Fit(
        parameters,
        _uncertainty(node.children),
        labels={dim: _values(stored[f"{dim}_label"]) for dim in _dims(node.children["parameters"])},
        hypotheses={name: _hypothesis(child.variables) for name, child in _children(node, "tests").items()},
        notes=_json(node, "notes"),
        cautions=_cautions(node),
        intervals=_rule(json.loads(node.attrs.get("intervals", "null"))),
        details={str(name): _values(variable) for name, variable in details.items()},
        **{name: node.attrs[name] for name in ("compare", "failure", "unconverged")},
    )


def _hypothesis(stored: Mapping[Any, Any]) -> Hypothesis:
    parts: dict[str, Any] = {n: _values(v)[None] for n, v in stored.items() if not n.endswith("_label")}
    return Hypothesis(**parts, dims=_dims(stored["p_value"]))


def _uncertainty(children: Mapping[str, xr.DataTree]) -> Uncertainty | None:
    def batched(group: xr.DataTree, lead: Sequence[str]) -> dict[str, Array]:
        return {str(n): v.values.reshape(-1, 1, *v.shape[len(lead) :]) for n, v in group.data_vars.items()}

    for kind in ("posterior", "bootstrap"):
        if (draws := children.get(kind)) is not None:
            return Draws(batched(draws, ("chain", "draw")), draws.sizes["chain"], kind)
    if (roots := children.get("covariance")) is not None:
        return Covariance(
            batched(roots, ("root",)), np.array([roots.attrs["df"]]) if "df" in roots.attrs else None
        )
    return None
