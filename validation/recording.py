"""Where each part of the validation leaves its rows."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

RESULTS = Path(__file__).parent / "results"


def record(name: str, rows: Iterable[Mapping[str, object]]) -> None:
    """Print the rows, and replace results/NAME.csv with them."""
    table = pd.DataFrame(rows)
    print(f"\n{name}\n\n{table.to_string(index=False, na_rep='')}", flush=True)
    table.to_csv(RESULTS / f"{name}.csv", index=False)


def percent(share: float) -> float:
    return round(100 * float(share), 1)


def extremes(name: str, shares: Iterable[float]) -> dict[str, float]:
    """The least and the most, as percentages."""
    values = list(shares) or [np.nan]
    return {f"least_{name}": percent(min(values)), f"most_{name}": percent(max(values))}
