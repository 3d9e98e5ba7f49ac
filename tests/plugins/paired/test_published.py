"""The poster's example, and values that other software gives."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import dxeval
from dxeval_paired.counts import Counts
from dxeval_paired.lr_test import wald

STATISTICS = ["score", "wald", "log_wald", "likelihood_ratio"]
EVERY_STATISTIC = [{"type": "lr_test", "statistic": name, "label": name, "draws": 200} for name in STATISTICS]
DESIGNS = {
    "coronary_stenosis": {
        "tests": ["dobutamine_echo", "stress_echo", "ct"],
        "disease": "angiography",
        "count": "patients",
    },
    "cass": {"tests": ["exercise", "cp"], "disease": "angio"},
    "cad_pvb": {"tests": ["T"], "ignore": ["X1", "X2", "X3"]},
    "hepatic_pvb": {"tests": ["test"]},
}


def test_the_posters_likelihood_ratios_and_z_values(coronary, rows_of):
    result = dxeval.estimate(**coronary | {"estimators": [{"type": "lr_test", "statistic": "wald"}]})
    assert rows_of(result.estimates, "lr_positive")["estimate"].round(2).tolist() == [5.31, 3.04, 7.61]
    assert rows_of(result.estimates, "lr_negative")["estimate"].round(2).tolist() == [0.13, 0.33, 0.09]
    pairwise = result.tests[result.tests["hypothesis"] != "global"]
    assert pairwise["statistic"].abs().round(2).tolist() == [6.24, 3.30, 7.29, 7.53, 1.77, 9.19]
    assert (pairwise["p_adjusted"] < 0.05).tolist() == [True, True, True, True, False, True]
    assert pairwise["p_value"].iloc[[0, 5]].tolist() == pytest.approx([4.47e-10, 3.8e-20], rel=0.02, abs=0)


def test_the_four_global_statistics(coronary):
    tests = dxeval.estimate(**coronary | {"estimators": EVERY_STATISTIC}).tests
    overall = tests[tests["hypothesis"] == "global"]
    assert_allclose(overall["statistic"], [88.660, 126.204, 149.756, 110.395], atol=1e-3)
    assert (overall["df"] == 4).all()


def test_the_ratios_are_those_that_the_framework_compares(coronary, rows_of):
    result = dxeval.estimate(**coronary)
    compared = result.estimates.query("estimand == 'lr_negative' and contrast == 'ratio'")
    own = rows_of(result.parameters, "relative_lr_negative")
    assert own["pair"].tolist() == (compared["test"] + " vs " + compared["versus"]).tolist()
    assert_allclose(own[["estimate", "lower", "upper"]], compared[["estimate", "lower", "upper"]])


@pytest.mark.parametrize("dataset", DESIGNS)
def test_reference_values(dataset, shared, rows_of):
    result = dxeval.estimate(
        design={"type": "paired_tests", **DESIGNS[dataset]},
        data=shared / "data" / "paired" / f"{dataset}.csv",
        estimators=EVERY_STATISTIC,
        seed=1,
    )
    estimates = result.estimates[result.estimates["estimator"] == "score"]
    found = {"prevalence": rows_of(estimates, "prevalence")["estimate"].item()}
    names = {"se": "sensitivity", "sp": "specificity", "lrpos": "lr_positive", "lrneg": "lr_negative"}
    for short, name in names.items():
        found |= {f"{short}{j}": value for j, value in enumerate(rows_of(estimates, name)["estimate"], 1)}
    ratios, covariance = wald.comparable(Counts.of(result.analyses[0].data[0]), log=False)
    errors = np.sqrt(np.diag(covariance[..., 0])) / ratios[:, 0]
    for short, side in zip(("lrpos", "lrneg"), np.split(errors, 2), strict=True):
        found |= {f"se_log_{short}{j}": value for j, value in enumerate(side, 1)}
    if len(DESIGNS[dataset]["tests"]) > 1:
        statistics = result.tests.groupby(["estimator", "hypothesis"])["statistic"].agg(list)
        found |= {name: statistics[name, "global"][0] for name in STATISTICS}
        for scale, estimator in {"raw": "wald", "log": "log_wald"}.items():
            for sign, name in {"+": "equal_lr_positive", "-": "equal_lr_negative"}.items():
                z = zip(("12", "13", "23"), statistics[estimator, name], strict=False)
                found |= {f"z_{scale}_LR{sign}_{pair}": value for pair, value in z}

    reference = pd.read_csv(shared / "reference" / "paired.csv").query("dataset == @dataset")
    for quantity, value in zip(reference["quantity"], reference["value"], strict=True):
        restricted = dataset == "coronary_stenosis" and quantity in ("score", "likelihood_ratio")
        assert found[quantity] == pytest.approx(value, rel=1e-3 if restricted else 1e-6), quantity


def test_words_read_as_numbers_do(coronary, shared):
    words = dxeval.estimate(**coronary | {"data": shared / "data" / "as-saved" / "coronary_words.csv"})
    pd.testing.assert_frame_equal(words.estimates, dxeval.estimate(**coronary).estimates)
