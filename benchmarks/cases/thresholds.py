"""The model of several thresholds, against the same model in JAGS.

Set THRESHOLDS_CSV to time a review of your own, with a column `cutoff`, in place of the typical one.
"""

import os

import numpy as np
import pandas as pd
from harness import Case, python, r, whole_job

import dxeval
from dxeval_meta import ThresholdScenario

STUDIES = {"small": 8, "typical": 30, "large": 150}
MARKER = {"median": (17, 38), "sd": (0.65, 0.9), "thresholds": tuple(range(10, 80, 5))}
REQUEST = {
    "design": "meta_analysis",
    "estimators": [{"type": "thresholds", "threshold": "cutoff", "at": [25]}],
    "estimands": ["sensitivity", "specificity"],
}


def write_review(folder, studies):
    data = ThresholdScenario(**MARKER, studies=studies).draw(1, np.random.default_rng(studies))
    frame = pd.DataFrame(
        {cell.upper(): data[cell].values[0].astype(int) for cell in ("tp", "fp", "fn", "tn")}
    )
    frame = frame.assign(
        study=data["study_label"].values, cutoff=dxeval.unpack_covariates(data)["threshold"][0]
    )
    frame.to_csv(path := folder / "review.csv", index=False)
    return path


def cases(folder, size):
    path = (size == "typical" and os.environ.get("THRESHOLDS_CSV")) or write_review(folder, STUDIES[size])
    rows = pd.read_csv(path)
    name = f"{len(rows)} rows from {rows['study'].nunique()} studies"
    timing = r("thresholds.R", path, "cutoff", 25)()
    peer = {"peer": lambda: timing, "peer_name": "JAGS", "tolerance": 0.01}
    ours = python(lambda: dxeval.estimate(**REQUEST, data=path).estimates["estimate"].to_numpy())
    yield Case(name=f"thresholds, {name}", ours=ours, target=20, **peer)

    out = folder / "thresholds"
    ours = whole_job(
        out,
        REQUEST | {"data": str(path)},
        "--no-report",
        answer=lambda _: pd.read_csv(out / "estimates.csv")["estimate"].to_numpy(),
    )
    yield Case(name=f"thresholds, whole command, {name}", ours=ours, **peer)
