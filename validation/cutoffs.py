"""Whether the limits at a chosen cut-off cover that cut-off's own accuracy, which differs in each sample."""

import sys

import numpy as np
import pandas as pd
from recording import extremes, record
from scipy.special import ndtr, ndtri

import dxeval

REPLICATES = 1000
#: Cases, controls, the AUC and the cases' SD.
SETTINGS = [(24, 36, 0.84, 1.5), (120, 180, 0.84, 1.5), (15, 90, 0.7, 1), (40, 40, 0.93, 0.8)]


def replicate(cases, controls, auc, spread, rng):
    """Whether sensitivity, specificity and Youden's index are covered, and the index's error."""
    mean = ndtri(auc) * np.hypot(1, spread)
    marker = np.r_[rng.normal(mean, spread, cases), rng.normal(size=controls)]
    rows = dxeval.estimate(
        design={"type": "markers", "markers": ["x"]},
        data=pd.DataFrame({"x": marker, "disease": np.arange(len(marker)) < cases}),
        estimators=[{"type": "best_cutoff", "resamples": 200}],
        estimands=["cutoff", "sensitivity", "specificity", "youden"],
        seed=1,
    ).estimates
    cutoff, rows = rows["estimate"][0], rows[1:]
    rates = ndtr([(mean - cutoff) / spread, cutoff])
    true = np.r_[rates, rates.sum() - 1]
    return [*((rows["lower"] <= true) & (true <= rows["upper"])), rows["estimate"].iloc[-1] - true[-1]]


rng, table = np.random.default_rng(1), []
for setting in SETTINGS:
    *covered, bias = np.mean([replicate(*setting, rng) for _ in range(REPLICATES)], axis=0)
    named = dict(zip(("cases", "controls", "auc", "cases_sd"), setting, strict=True))
    table.append(named | extremes("coverage", covered) | {"youden_bias": round(bias, 3)})
record("cutoffs", table)
sys.exit(int(min(row["least_coverage"] for row in table) < 92))
