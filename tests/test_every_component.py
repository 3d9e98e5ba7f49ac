"""Takes each installed estimator, with all that it supplies, through each verb to the store and a report."""

import re
import warnings
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest

import dxeval
from dxeval import Design, Estimand, Estimator
from dxeval.core.registry import registry
from dxeval.core.structuring import structure
from dxeval.inference.record import TABLES

pytestmark = pytest.mark.slow

DATA = Path(__file__).parents[1] / "specs" / "data"
CURVE = {"type": "median", "of": "cohort", "time": 2000}
TRIAL = {
    "n": 1500,
    "prevalence": 0.3,
    "sensitivity": [0.7, 0.95],
    "specificity": [0.85, 0.9],
    "outcome": {"type": "normal", "sd": 0.2, "healthy": [1.6, 1.5], "diseased": [1.2, 1.7]},
}
#: The quickest to sample.
PERFECT_REFERENCE = {"reference_sensitivity": 1, "reference_specificity": 1}
PAPERS = [
    {"marker": "A", "hazard_ratio": 2.4, "lower": 1.5, "upper": 3.8, "positivity": 0.2},
    {"marker": "B", "hazard_ratio": 0.6, "lower": 0.5, "upper": 0.72, "per": "SD"},
]


def risks():
    rng = np.random.default_rng(1)
    risk = rng.beta(2, 3, 200)
    rows = {"a": risk, "b": (risk + rng.beta(2, 3, 200)) / 2, "covariate": rng.normal(size=200)}
    return pd.DataFrame(rows).round(2).assign(disease=rng.random(200) < risk)


#: For each design: its options, data, a scenario, and the scenario's size.
SAMPLED = ("hsproc", "imperfect_reference", "latent_class")
SETTINGS = {
    "meta_analysis": (
        {},
        DATA / "copeptin.csv",
        {"studies": 8, "sensitivity": 0.8, "specificity": 0.8},
        "studies",
    ),
    "paired_tests": (
        {"tests": ["dobutamine_echo", "stress_echo", "ct"], "disease": "angiography", "count": "patients"},
        DATA / "coronary_stenosis.csv",
        {"n": 200, "prevalence": 0.3, "sensitivity": [0.7, 0.8, 0.9], "specificity": [0.8, 0.8, 0.8]},
        "n",
    ),
    "two_by_two": (
        {},
        [{"TP": 18, "FP": 3, "FN": 2, "TN": 37, "indeterminate_healthy": 2}],
        {"n": 200, "prevalence": 0.3, "sensitivity": 0.8, "specificity": 0.8},
        "n",
    ),
    "markers": (
        {
            "sampling": "cohort",
            "specificities": [0.9],
            "sensitivities": [0.8],
            "partial": {"specificity_above": 0.7},
        }
        | {
            "markers": [
                {"column": "a", "threshold": 0.4, "bands": [0.2, 0.5]},
                {"column": "b", "threshold": 0.3},
            ]
        },
        risks(),
        {"n": 150, "prevalence": 0.4, "auc": {"a": 0.8, "b": 0.7}, "calibration": {"slope": 0.9}},
        "n",
    ),
    "reader_study": (
        {"positive_from": 3},
        DATA / "simulated_readers.csv",
        {"readers": 4, "n": 40, "prevalence": 0.4, "auc": [0.8, 0.85], "ratings": [0, 0.5, 1]},
        "n",
    ),
    "cohort": (
        {"markers": ["bili", "age"], "horizons": [1000, 1826]},
        DATA / "pbc.csv",
        {"n": 150, "hazard_ratio": 2, "marker": {"type": "normal", "sd": 1}, "survival": CURVE},
        "n",
    ),
    "published_hazard_ratio": (
        {"horizons": [1000], "survival": CURVE, "target_auc": [0.7]},
        PAPERS,
        None,
        "",
    ),
    "two_arm_trial": ({"outcome": "quality_of_life"}, DATA / "simulated_two_arm.csv", TRIAL, "n"),
    "discordant_trial": ({"outcome": "relapse"}, DATA / "simulated_discordant.csv", TRIAL, "n"),
}


def installed(kind):
    found = [registry().find(kind, name) for name in registry().names(kind)]
    return [each for each in found if re.match(r"dxeval(_(?!benefit)\w+)?(\.|$)", each.__module__)]


PAIRS = [(design, estimator.name) for estimator in installed(Estimator) for design in estimator.designs]
SIMULATED = [(design, estimator) for design, estimator in PAIRS if SETTINGS[design][2]]


def data_for(design, estimator):
    """Only lr_test corrects for partial verification. Some models of a review need their own columns."""
    data = SETTINGS[design][1]
    if estimator == "thresholds":
        return DATA / "simulated_thresholds.csv"
    if estimator == "network":
        return pd.read_csv(DATA / "infarction_markers.csv").rename(columns={"marker": "test"})
    return pd.read_csv(data).dropna() if design == "paired_tests" and estimator != "lr_test" else data


def estimator_of(name):
    options = {"covariate_adjusted": {"covariates": "covariate"}}.get(name, {})
    if name == "imperfect_reference":
        options = {"priors": PERFECT_REFERENCE, "draws": 600, "warmup": 250}
    return structure({"type": name, **options}, Estimator)


def scenario_for(design, estimator):
    """Only binormal needs ratings, and some models of a review their own kind of study."""
    scenario = SETTINGS[design][2]
    if estimator == "imperfect_reference":
        return scenario | {"type": estimator} | PERFECT_REFERENCE
    if estimator == "thresholds":
        return {"type": "thresholds", "studies": 5, "median": [1, 3], "sd": [1, 1], "thresholds": [1, 2, 3]}
    if estimator == "network":
        return (
            scenario
            | {"type": "network"}
            | {rate: {"a": 0.8, "b": 0.7} for rate in ("sensitivity", "specificity")}
        )
    return scenario | {"calibration": None, "ratings": [0, 0.5, 1]} if estimator == "binormal" else scenario


def design_of(name, estimator=""):
    """Only latent_class needs there to be no reference standard."""
    no_reference = {"disease": None} if estimator == "latent_class" else {}
    return structure({"type": name} | SETTINGS[name][0] | no_reference, Design)


def following_from(parameters):
    """Every estimand that these give, and each of them too."""
    wanted = {name: name for name in parameters}
    for kind in installed(Estimand):
        required = [field.name for field in attrs.fields(kind) if field.default is attrs.NOTHING]
        options = dict.fromkeys(required, (0.1, 0.3))
        if not (estimand := kind(**options)).follows_from(parameters) and "prevalence" in attrs.fields_dict(
            kind
        ):
            estimand = kind(prevalence=(0.1, 0.3))
        if estimand.follows_from(parameters):
            wanted[estimand.name] = estimand
    return list(wanted.values())


def supplied(design, estimator):
    return following_from(estimator_of(estimator).supplies(design_of(design)))


def assert_survives(result, folder, drawn=True):
    assert not result.analyses[0].error and result.has_results
    result.save(folder / "results.nc")
    loaded = dxeval.load(folder / "results.nc")
    for table in TABLES:
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(result, table))
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        if drawn:
            loaded.report(folder / "report.html")
        page = (folder / "report.html").read_text("utf-8") if drawn else loaded._repr_html_()
    assert "could not be drawn" not in page


def draws_for_its_design(design, estimator):
    """The figures of a simulation or a plan are the same code for every estimator of a design."""
    return dict(SIMULATED)[design] == estimator


def test_every_design_has_a_setting():
    assert {design.name for design in installed(Design)} == set(SETTINGS)


@pytest.mark.parametrize(("design", "estimator"), PAIRS)
def test_estimate(design, estimator, tmp_path):
    estimands = supplied(design, estimator)
    result = dxeval.estimate(
        design=design_of(design, estimator),
        data=data_for(design, estimator),
        estimators=[estimator_of(estimator)],
        estimands=estimands,
        seed=1,
    )
    assert result.estimates["estimand"].nunique() == len(estimands)
    assert_survives(result, tmp_path)


@pytest.mark.parametrize("design", dict(SIMULATED))
def test_evaluate(design, tmp_path):
    given = {"design": design_of(design), "scenario": SETTINGS[design][2]}
    true = dxeval.evaluate(**given).analyses[0].runs[0].fit.parameters
    assert_survives(dxeval.evaluate(**given, estimands=following_from(true)), tmp_path)


@pytest.mark.parametrize(("design", "estimator"), SIMULATED)
def test_simulate(design, estimator, tmp_path):
    result = dxeval.simulate(
        design=design_of(design, estimator),
        scenario=scenario_for(design, estimator),
        estimators=[estimator_of(estimator)],
        estimands=supplied(design, estimator),
        replicates=3,
        seed=1,
    )
    assert_survives(result, tmp_path, draws_for_its_design(design, estimator))


# A plan fits a hundred studies, which is slow by sampling, and asks no more of an estimator than `simulate`.
@pytest.mark.parametrize(("design", "estimator"), [pair for pair in SIMULATED if pair[1] not in SAMPLED])
def test_plan(design, estimator, tmp_path):
    scenario, size = scenario_for(design, estimator), SETTINGS[design][3]
    supplies = estimator_of(estimator).supplies(design_of(design))
    estimand = next(
        name for name in ("difference", "kappa", "brier", "sensitivity", "auc") if name in supplies
    )
    at = {"paired_tests": {"test": "ct"}, "markers": {"marker": "a"}, "cohort": {"time": 1826}}.get(
        design, {}
    )
    at = {"modality": "modality_1"} if design == "reader_study" else at
    at = {"level": "a"} if estimator == "network" else at
    at = {"threshold": 2} if estimator == "thresholds" else at
    at = {"pair": "stress_echo vs ct"} if estimand == "kappa" else at
    result = dxeval.plan(
        design=design_of(design, estimator),
        scenario=scenario,
        estimators=[estimator_of(estimator)],
        target={"width": 0.9, "estimand": estimand, "at": at},
        size=size,
        limits=(scenario[size], scenario[size] + 1),
        replicates=50,
        seed=1,
    )
    assert_survives(result, tmp_path, draws_for_its_design(design, estimator))
