"""Tables in memory, other than pandas's."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import pandas as pd

from dxeval.errors import InputError


def as_table(data: Any) -> Any:
    """One row of numbers as a list of rows; columns by name, or another library's table, as a DataFrame."""
    if isinstance(data, Mapping) and data:
        if all(isinstance(each, Real) for each in data.values()):
            return [data]
        if all(pd.api.types.is_list_like(each) and not isinstance(each, Mapping) for each in data.values()):
            return _of_columns(data)
    if isinstance(data, pd.DataFrame) or not (
        hasattr(data, "__arrow_c_stream__") or hasattr(data, "collect")
    ):
        return data
    import narwhals.stable.v2 as narwhals

    frame = narwhals.from_native(data, pass_through=True)
    frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    if not isinstance(frame, narwhals.DataFrame):
        return data
    # Column by column, since polars needs pyarrow to make a whole DataFrame.
    return pd.DataFrame(
        {
            each.name: pd.Categorical(each.to_list(), each.cat.get_categories().to_list(), ordered=True)
            if narwhals.is_ordered_categorical(each)
            else each.to_numpy()
            if each.dtype.is_numeric()
            else each.to_list()
            for each in frame.iter_columns()
        }
    )


def _of_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    # By position: pandas would match Series by their indexes.
    series = {name: pd.Series(each).reset_index(drop=True) for name, each in columns.items()}
    if len(set(map(len, series.values()))) > 1:
        lengths = ", ".join(f"{name} has {len(each):,}" for name, each in series.items())
        raise InputError(f"The columns must be of one length, but {lengths}.")
    return pd.DataFrame(series)
