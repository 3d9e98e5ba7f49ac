"""Markers against pROC and cutpointr, each with 2,000 resamples where it needs them."""

import numpy as np
import pandas as pd
from harness import DXEVAL, Case, command, python, r

import dxeval

#: Patients for the AUCs, and for the jobs that the peers resample.
PATIENTS = {"small": (1000, 150), "typical": (100_000, 1000), "large": (1_000_000, 10_000)}


def patients(count, names="ab"):
    rng = np.random.default_rng(count)
    disease, shared = rng.random(count) < 0.3, rng.normal(size=count)
    markers = {
        name: shared + rng.normal(size=count) + (1.4 + at / 5) * disease for at, name in enumerate(names)
    }
    return pd.DataFrame({"disease": disease.astype(int), **markers})


def estimates(data, markers, estimator, estimands, **options):
    design = {"type": "markers", "markers": markers, **options}
    found = dxeval.estimate(design=design, data=data, estimators=[estimator], estimands=estimands, seed=1)
    return found.estimates["estimate"].to_numpy()[: len(markers)]


def cases(folder, size):
    many, few = (patients(count) for count in PATIENTS[size])
    many.to_csv(folder / "many.csv", index=False)
    few.to_csv(folder / "few.csv", index=False)
    yield Case(
        name=f"Two AUCs and their test, {len(many):,} patients",
        ours=python(lambda: estimates(many, ["a", "b"], "empirical", ["auc"])),
        peer=r("markers.R", "auc", folder / "many.csv"),
        peer_name="pROC",
    )
    yield Case(
        name=f"Sensitivity at a specificity, {len(few):,} patients",
        ours=python(
            lambda: estimates(few, ["a"], "empirical", ["sensitivity_at_specificity"], specificities=[0.9])
        ),
        peer=r("markers.R", "height", folder / "few.csv"),
        peer_name="pROC's ci.coords",
        target=50,
    )
    yield Case(
        name=f"A corrected cut-off, {len(few):,} patients",
        ours=python(lambda: estimates(few, ["a"], "best_cutoff", ["cutoff", "youden"])),
        peer=r("markers.R", "cutoff", folder / "few.csv"),
        peer_name="cutpointr",
        target=100,
    )
    if size == "large":
        patients(1_000_000, "abcde").round(5).to_csv(folder / "five.csv", index=False)
        spec = folder / "five.yaml"
        spec.write_text(
            "analyses:\n  five:\n    estimate:\n      data: five.csv\n"
            "      design: {type: markers, markers: [a, b, c, d, e], specificities: [0.9]}\n"
        )
        yield Case(
            name="Five markers, 1,000,000 patients, whole command with its report",
            ours=command(*DXEVAL, "run", spec, "--out", folder / "five"),
        )
