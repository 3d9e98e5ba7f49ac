"""The check that, in large samples, estimates are near the truth and standard errors match their spread."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc, chdtri

from dxeval.inference.frames import dimensions
from dxeval.testing.answers import row_name
from dxeval.testing.cases import require
from dxeval.testing.estimators import EstimatorCase

#: One estimate's rows of the performance table, by measure.
Measures = dict[str, dict[str, Any]]

# Anything that is less likely than this is not put down to chance.
_CHANCE = 1e-4
# More samples are fitted until an error this far beyond `se_ratio` is ruled out: by default, a halved SE.
_GROSS = 1.6


def truth(case: EstimatorCase) -> None:
    targets = _targets(case.simulation)
    for name, measures in targets.items():
        _require_near_truth(name, measures, case.tolerance)
    least, most = case.se_ratio
    for multiple in (3, 9):
        if all(least / _GROSS < low and high < most * _GROSS for low, high in _se_ratios(targets).values()):
            return
        targets = _targets(case.fit_large_samples(multiple * case.replicates))
    for name, (low, high) in _se_ratios(targets).items():
        se, spread = (targets[name][measure]["value"] for measure in ("model_se", "empirical_se"))
        found = f"{name} has a standard error of {se:.2g}, but its estimates have an SD of {spread:.2g}."
        require(high >= least, f"{found} It is too small.")
        require(low <= most, f"{found} It is too large. If that is by design, widen `se_ratio`.")


def _targets(simulation: Any) -> dict[str, Measures]:
    """The measures of each estimate that has a finite true value."""
    analysis = simulation.analyses[0]
    require(not analysis.error, analysis.error)
    table = analysis.performance.dropna(subset="truth")
    require(len(table), "No estimand has a true value with the same labels as its estimate.")
    keys = [*dimensions(table), *(name for name in ("contrast", "versus") if name in table)]
    targets: dict[str, Measures] = {}
    for row in table[np.isfinite(table["truth"])].to_dict("records"):
        labels = {key: row[key] for key in keys if pd.notna(row[key]) and row[key] != ""}
        targets.setdefault(row_name(row["target"], labels), {})[row["measure"]] = row
    return targets


def _rounding(measures: Measures) -> float:
    return 1e-6 * max(1, abs(measures["mean"]["truth"]))


def _exceeds_rounding(measures: Measures, measure: str) -> bool:
    return measure in measures and measures[measure]["value"] > _rounding(measures)


def _require_near_truth(name: str, measures: Measures, tolerance: float) -> None:
    value = {measure: row["value"] for measure, row in measures.items()}
    true, used = measures["mean"]["truth"], measures["mean"]["n_used"]
    require(value["failure_rate"] <= 0.25, f"{name} often fails: {measures['failure_rate']['note']}")
    spread = np.fmax(value["empirical_se"], value.get("model_se", np.nan))
    require(
        # Beyond four Monte Carlo errors, a consistent estimator's bias is a small part of its spread.
        abs(value["bias"]) <= spread * (4 / np.sqrt(used) + 0.25) + _rounding(measures),
        f"{name} averages {value['mean']:.6g} (SE {spread:.2g} in one sample), and the truth is {true:.6g}.",
    )
    require(
        np.sqrt(value["mse"]) <= tolerance * max(1, abs(true)),
        f"{name} is typically {np.sqrt(value['mse']):.2g} from the truth, {true:.4g}. Is `large` too small?",
    )
    if _exceeds_rounding(measures, "model_se"):
        require("coverage" in value, f"{name} has a standard error but no interval. Does it fit its `scale`?")
        count = int(measures["coverage"]["n_used"])
        missed = round((1 - value["coverage"]) * count)
        # The chance of so many misses, even if the intervals covered only 90% of the time.
        chance = bdtrc(missed - 1, count, 0.1)
        require(chance > _CHANCE, f"{name}: {missed} of {count} intervals miss the truth.")


def _se_ratios(targets: dict[str, Measures]) -> dict[str, tuple[float, float]]:
    """For each target, χ² confidence limits for its standard error over the SD of its estimates."""
    limits = {}
    for name, measures in targets.items():
        # A known constant has no standard error, and a sensitivity that is always 100% has no spread.
        if _exceeds_rounding(measures, "model_se") and _exceeds_rounding(measures, "empirical_se"):
            ratio = measures["model_se"]["value"] / measures["empirical_se"]["value"]
            df = measures["empirical_se"]["n_used"] - 1
            low, high = ratio * np.sqrt(chdtri(df, [1 - _CHANCE, _CHANCE]) / df)
            limits[name] = low, high
    return limits
