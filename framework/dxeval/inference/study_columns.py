"""Further columns of a table of studies, which only the report wants. Patients' rows never get here."""

from collections.abc import Sequence

import xarray as xr
from attrs import evolve

from dxeval.inference.analysis import Analysis


def with_columns(analysis: Analysis, names: Sequence[str]) -> Analysis:
    """With the text of those columns that its table has, in the main data's attribute `columns`.

    A stored analysis has no table, and keeps what it was given before it was stored.
    """
    tables = analysis.components.get("studies", {})
    if not names or not tables:
        return analysis
    main = analysis.data[0].attrs.get("variant")

    def described(group: str, data: xr.Dataset) -> xr.Dataset:
        if group not in tables or data.attrs.get("variant") != main:
            return data
        found = {name: tables[group].text(name).tolist() for name in names if tables[group].has(name)}
        return data.assign_attrs(columns=data.attrs.get("columns", {}) | found)

    return evolve(analysis, data=list(map(described, analysis.groups, analysis.data, strict=True)))


def columns_at_hand(analysis: Analysis) -> set[str]:
    return {name for data in analysis.data for name in data.attrs.get("columns", ())}
