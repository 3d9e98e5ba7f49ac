"""The estimators that no other file times both from Python and as a whole command. None has a peer here."""

import numpy as np
import pandas as pd
from cases import bivariate, imperfect, readers, trials
from harness import Case, python, whole_job
from scipy.special import expit

import dxeval

#: Patients, and studies.
SIZES = {"small": (400, 12), "large": (40_000, 120)}
PRIORS = {
    "reference_sensitivity": {"type": "beta", "a": 14, "b": 6},
    "reference_specificity": {"type": "beta", "a": 200, "b": 1},
}


def patients(count):
    rng = np.random.default_rng(count)
    age, level = rng.normal(size=(2, count))
    risk = expit(age / 2 + 1.3 * level - 1)
    disease = 1.0 * (rng.random(count) < risk)
    verified = np.where(rng.random(count) < expit(1 + level), disease, np.nan)
    tests = {name: 1 * (rng.random(count) < np.where(disease, 0.85, 0.1)) for name in "abc"}
    return pd.DataFrame(
        {
            "age": age,
            "level": level,
            "rating": np.digitize(level, [-1, 0, 0.5, 1.2]),
            "risk": risk,
            "truth": disease,
            "seen": verified,
            **tests,
        }
    )


def requests(folder, count, studies):
    """By estimator, its design, its file and its options."""
    tables = {
        "patients": patients(count),
        "trial": trials.draw(trials.TWO_ARM, count),
        "readings": readers.readings(8, count // 8),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    rows, trial, readings = (folder / f"{name}.csv" for name in tables)

    def markers(*named, disease="truth"):
        return {"type": "markers", "markers": list(named), "disease": disease, "sampling": "cohort"}

    def tests(disease):
        return {"type": "paired_tests", "tests": list("abc"), "disease": disease}

    return {
        "proportions": (tests("truth"), rows, {}),
        "agreement": (tests(None), rows, {}),
        "latent_class": (tests(None), rows, {}),
        "empirical": (markers("level"), rows, {}),
        "binormal": (markers("rating"), rows, {}),
        "best_cutoff": (markers("level"), rows, {}),
        "calibration": (markers("risk"), rows, {}),
        "covariate_adjusted": (markers("level"), rows, {"covariates": ["age"]}),
        "verification_corrected": (markers("level", disease="seen"), rows, {}),
        "cross_validated": (markers({"model": "age + level"}, {"model": "age"}), rows, {}),
        "obuchowski_rockette": ("reader_study", readings, {}),
        "complier_effect": ("two_arm_trial", trial, {}),
        "hsroc": ("meta_analysis", bivariate.write_reviews(folder, studies), {"covariates": ["group"]}),
        "imperfect_reference": ("meta_analysis", imperfect.simulated(folder, studies, 2), {"priors": PRIORS}),
    }


def cases(folder, size):
    if size not in SIZES:
        return
    count, studies = SIZES[size]
    for name, (design, path, options) in requests(folder, count, studies).items():
        request = {"design": design, "data": str(path), "estimators": [{"type": name, **options}], "seed": 1}
        sample = f"{studies} studies" if design == "meta_analysis" else f"{count:,} patients"
        sample = f"{2 * count:,} readings" if design == "reader_study" else sample
        yield Case(
            name=f"{name}, {sample}",
            ours=python(lambda request=request: dxeval.estimate(**request) and None, memory=False),
        )
        yield Case(
            name=f"{name}, {sample}, whole command with its report", ours=whole_job(folder / name, request)
        )
