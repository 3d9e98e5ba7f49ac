"""The coupled forest plot of the studies."""

from collections.abc import Iterator
from math import ceil

import numpy as np
import pandas as pd
import xarray as xr

from dxeval import Analysis, Chart, unpack_covariates
from dxeval.reporting import ForestPanel, forest
from dxeval.stats import clopper_pearson
from dxeval_meta.report.series import joined
from dxeval_meta.studies import CELLS, binomial, observed

_ROWS_A_PAGE = 55
_MOST_SUBGROUPS = 6


def forest_charts(analysis: Analysis) -> list[Chart]:
    """One for each group, split evenly so that each part fits a printed page."""
    charts: list[Chart] = []
    for group, data in _subgroups(analysis):
        studies = data.sizes["study"]
        parts = np.array_split(np.arange(studies), ceil(studies / _ROWS_A_PAGE))
        for number, rows in enumerate(parts, start=1):
            whose = f" for {group}" if group else ""
            part = f", part {number} of {len(parts)}" if len(parts) > 1 else ""
            caption = (
                f"Each study's sensitivity and specificity{whose}{part}, with exact "
                f"{analysis.level * 100:g}% intervals."
            )
            name = f"forest_{len(charts) + 1}" if charts else "forest"
            charts.append(_page(name, caption, data.isel(study=rows), analysis.level))
    return charts


def _subgroups(analysis: Analysis) -> Iterator[tuple[str, xr.Dataset]]:
    """Each group's studies, split further by a covariate of a few categories, such as the test."""
    for group, data in zip(analysis.groups, analysis.data, strict=True):
        texts = [values[0] for values in unpack_covariates(data).values() if values.dtype.kind in "OUT"]
        levels = next((v for v in texts if len(set(v)) <= _MOST_SUBGROUPS), np.full(data.sizes["study"], ""))
        for level in sorted(set(levels)):
            yield joined(group, level), data.isel(study=levels == level)


def _page(name: str, caption: str, data: xr.Dataset, level: float) -> Chart:
    counts = np.column_stack([data[cell].values[0] for cell in CELLS])
    columns = {
        "Study": data["study_label"].values.tolist(),
        "TP / FP / FN / TN": [" / ".join(f"{count:.0f}" for count in study) for study in counts],
    }
    shown = []
    for rate in ("sensitivity", "specificity"):
        successes, trials = binomial(data, rate)
        estimate, (lower, upper) = observed(data, rate)[0], clopper_pearson(successes[0], trials[0], level)
        columns[rate.capitalize()] = [
            "–" if np.isnan(value) else f"{value:.2f} ({low:.2f}–{high:.2f})"
            for value, low, high in zip(estimate, lower, upper, strict=True)
        ]
        rows = pd.DataFrame({"estimate": estimate, "lower": lower, "upper": upper})
        rows = rows.mask(rows["estimate"].isna(), axis=0).assign(label=rows.index.astype(str))
        shown.append(ForestPanel(rows, rate.capitalize(), limits=(-0.05, 1.05)))
    return forest(name, caption, shown, across=2, columns=columns)
