"""attrs validators for options. Each accepts None, and applies to every number of a collection."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dxeval.errors import InputError

Validator = Callable[[Any, Any, Any], None]


def _numbers(value: Any) -> list[float]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [number for item in value for number in _numbers(item)]
    if isinstance(value, np.ndarray) and value.size:
        return [value.min(), value.max()]
    return [value] if isinstance(value, int | float) else []


def _requiring(holds: Callable[[float], bool], wording: str) -> Validator:
    def validate(_: Any, attribute: Any, value: Any) -> None:
        for number in _numbers(value):
            if not holds(number):
                raise InputError(f"{attribute.name} must be {wording}, not {number:g}.")

    return validate


def between(low: float, high: float) -> Validator:
    """From `low` to `high`, both included."""
    return _requiring(lambda number: low <= number <= high, f"from {low:,} to {high:,}")


def inside(low: float, high: float) -> Validator:
    """Above `low` and below `high`."""
    return _requiring(lambda number: low < number < high, f"above {low:,} and below {high:,}")


positive = _requiring(lambda number: number > 0, "above 0")
not_negative = _requiring(lambda number: number >= 0, "0 or more")

#: Anything lower is a significance level, given by mistake.
confidence_level = inside(0.25, 1)
