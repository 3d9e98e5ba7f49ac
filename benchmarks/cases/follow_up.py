"""Competing risks against riskRegression, and concordance against survival. Both sides read the file."""

import numpy as np
import pandas as pd
from harness import Case, python, r

import dxeval

PATIENTS = {"small": 10_000, "typical": 100_000, "large": 1_000_000}
HORIZON = 4


def write_cohort(folder, patients, competing):
    rng = np.random.default_rng(patients)
    hazard = 0.1 * np.exp(0.7 * rng.standard_normal(patients))
    ends = rng.standard_exponential((3, patients)) / [
        np.full(patients, 0.1),
        hazard,
        np.full(patients, competing),
    ]
    rows = {
        "time": ends.min(axis=0),
        "event": ends.argmin(axis=0),
        "risk": -np.expm1(-0.8 * HORIZON * hazard),
    }
    pd.DataFrame(rows).round(8).to_csv(path := folder / f"cohort_{competing}.csv", index=False)
    return path


def estimates(path, estimands, **causes):
    design = {"type": "cohort", "markers": ["risk"], "horizons": [HORIZON], **causes}
    return dxeval.estimate(design=design, data=path, estimands=estimands).estimates


def cases(folder, size):
    patients = PATIENTS[size]
    path = write_cohort(folder, patients, 0.08)
    yield Case(
        name=f"AUC and Brier score with competing risks, {patients:,} patients",
        ours=python(
            lambda: (
                estimates(path, ["auc", "brier"], cause=1, competing=[2])[["estimate", "se"]]
                .to_numpy()
                .T.ravel()
            )
        ),
        peer=r("prognosis_score.R", path, HORIZON, "score") if size != "large" else None,
        # At 100,000 patients the peer's standard error of the AUC is a seventh of what smaller cohorts imply.
        compared=[0, 1, 2, 3] if size == "small" else [0, 1, 3],
        peer_name="riskRegression",
        target=10 if size == "typical" else 2,
        tolerance=1e-5,
    )
    plain = write_cohort(folder, patients, 1e-12)
    yield Case(
        name=f"concordance, {patients:,} patients",
        ours=python(lambda: estimates(plain, ["concordance"])["estimate"].item()),
        peer=r("prognosis_score.R", plain, HORIZON, "concordance"),
        peer_name="survival",
        tolerance=1e-4,
    )
