"""From times and events to the outcome at a horizon."""

from typing import Literal

import numpy as np
import xarray as xr

from dxeval import Array

Measure = Literal["risk", "restricted_mean"]


def at_horizon(time: Array, event: Array, horizon: float, measure: Measure) -> dict[str, Array]:
    """A trial's variables. The outcome is NaN for those who were censored before the horizon."""
    recorded = ~np.isnan(time + event)
    censored = (event == 0) & (time < horizon)
    outcome = event * (time <= horizon) if measure == "risk" else np.minimum(time, horizon)
    return {
        "outcome": np.where(recorded & ~censored, outcome, np.nan),
        "follow_up": time,
        "event": event,
        "censored": censored.view(np.int8),
    }


def censored_in(data: xr.Dataset) -> Array:
    """Who was censored before the horizon, shaped (replicate, patient)."""
    return data["censored"].values == 1 if "censored" in data else np.zeros(data["outcome"].shape, bool)


def missing_in(data: xr.Dataset) -> Array:
    """Who has neither an outcome nor a time of censoring."""
    return np.isnan(data["outcome"].values) & ~censored_in(data)
