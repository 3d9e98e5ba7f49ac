"""Estimates and intervals, in ordinary and in awkward tables."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.stats import binom

import dxeval
from dxeval_paired.accuracy import OF_EACH_TEST, accuracy
from dxeval_paired.lr_test.bounds import bounds

SCREENED = {"11": (40, 10, 0), "10": (20, 15, 0), "01": (5, 45, 0), "00": (0, 0, 900)}


def cautions(result):
    return " ".join(caution.text for caution in result.analyses[0].runs[0].fit.cautions)


def test_one_test_gives_begg_and_greenes_estimates(analyse, rows_of):
    result = analyse({"1": (30, 10, 40), "0": (2, 18, 180)})
    assert rows_of(result.estimates, "sensitivity")["estimate"].item() == pytest.approx(60 / 80)
    assert rows_of(result.estimates, "specificity")["estimate"].item() == pytest.approx(180 / 200)
    assert rows_of(result.estimates, "ppv")["estimate"].item() == pytest.approx(30 / 40)
    assert result.tests.empty


def test_a_fully_verified_proportion_gets_nearly_the_mid_p_interval(analyse, rows_of):
    row = rows_of(analyse({"1": (17, 5, 0), "0": (3, 40, 0)}, draws=50_000).estimates, "sensitivity")
    limits = [
        brentq(lambda p, tail=tail: binom.sf(17, 20, p) + binom.pmf(17, 20, p) / 2 - tail, 0.01, 0.999)
        for tail in (0.025, 0.975)
    ]
    assert_allclose(row[["lower", "upper"]].iloc[0], limits, atol=0.008)


def test_every_common_estimand_has_an_interval_for_each_test(coronary, rows_of):
    names = ["diagnostic_odds_ratio", "youden", {"type": "ppv", "prevalence": [0.1]}]
    estimates = dxeval.estimate(**coronary, estimands=names).estimates
    assert ((estimates["lower"] < estimates["estimate"]) & (estimates["estimate"] < estimates["upper"])).all()
    odds = 0.1 / 0.9 * np.array([5.314242, 3.043339, 7.610524])
    assert_allclose(rows_of(estimates, "ppv")["estimate"], odds / (1 + odds), rtol=1e-6)


def test_no_false_positives_give_an_infinite_ratio_with_a_lower_limit(analyse, rows_of):
    result = analyse({"11": (30, 0, 0), "10": (5, 0, 0), "01": (4, 12, 0), "00": (3, 90, 0)})
    row = rows_of(result.estimates, "lr_positive").iloc[0]
    assert (row["estimate"], row["upper"], row["status"]) == (np.inf, np.inf, "ok")
    assert 20 < row["lower"] < 45
    assert result.tests["p_value"].notna().all()


def test_a_screen_positive_design_identifies_ratios_and_the_global_test(analyse, rows_of):
    result = analyse(SCREENED)
    sensitivity = rows_of(result.estimates, "sensitivity")
    assert sensitivity[["estimate", "lower", "upper"]].isna().all(axis=None)
    assert "could be from 0.06" in sensitivity["note"].iloc[0]
    assert "a −, b − (n = 900)" in cautions(result)
    assert_allclose(rows_of(result.estimates, "ppv")["estimate"], [60 / 85, 45 / 100])
    expected = {"sensitivity": 60 / 45, "false_positive_rate": 25 / 55, "lr_positive": 60 / 45 * 55 / 25}
    for name, value in expected.items():
        row = rows_of(result.parameters, f"relative_{name}").iloc[0]
        assert row["lower"] < row["estimate"] == pytest.approx(value)
    tests = result.tests.set_index("hypothesis")
    assert tests.loc["global", "statistic"] == pytest.approx(15**2 / 25 + 30**2 / 60)
    assert tests.loc["equal_lr_positive", "p_adjusted"] < 0.001
    assert tests.loc["equal_lr_negative", "status"] == "undefined"


def test_bounds_are_the_extremes_over_every_disease_status(as_counts):
    table = np.array([[0, 0, 6, 20], [0, 0, 7, 3], [5, 4, 3, 2]])
    completed = [
        [[first, second, 6, 20], [5 - first, 4 - second, 7, 3], [0, 0, 3, 2]]
        for first, second in itertools.product(range(6), range(5))
    ]
    possible = accuracy(as_counts(completed), ("prevalence", *OF_EACH_TEST))
    for name, (low, high) in bounds(as_counts(table)).items():
        assert_allclose([low[0], high[0]], [possible[name].min(axis=0), possible[name].max(axis=0)])


def test_identical_tests_are_named_and_not_told_apart(analyse):
    result = analyse({"11": (30, 8, 5), "00": (3, 60, 50)})
    assert "a and b gave the same result in every patient" in cautions(result)
    assert_allclose(result.tests["p_value"], 1)


def test_without_diseased_patients_specificity_still_stands(analyse, rows_of):
    estimates = analyse({"1": (0, 10, 0), "0": (0, 40, 0)}).estimates
    assert rows_of(estimates, "sensitivity")["note"].item() == "No verified patient is diseased."
    assert rows_of(estimates, "specificity")["estimate"].item() == pytest.approx(0.8)


def test_strata_remove_the_bias_of_verification_by_symptoms(rows_of):
    """An exact population: two equal tests, and symptoms that go with the disease and bring verification."""
    rows = []
    for symptoms, a, b, disease in itertools.product((0, 1), repeat=4):
        positive = 0.8 if disease else 0.1
        chances = [(0.1, 0.5)[symptoms], positive, positive]
        n = 100_000 * np.where([disease, a, b], chances, 1 - np.array(chances)).prod()
        verified = 0.9 if symptoms or a else 0.1
        row = {"symptoms": symptoms, "a": a, "b": b}
        rows += [row | {"disease": disease, "n": round(n * verified)}, row | {"n": round(n * (1 - verified))}]

    def run(**design):
        design = {"type": "paired_tests", "tests": ["a", "b"], "count": "n", **design}
        estimators = [
            {"type": "lr_test", "draws": 500, "statistic": s, "label": s} for s in ("score", "wald")
        ]
        return dxeval.estimate(design=design, data=pd.DataFrame(rows), estimators=estimators, seed=1)

    stratified, ignoring = run(strata=["symptoms"]), run(ignore=["symptoms"])
    assert_allclose(rows_of(stratified.estimates, "sensitivity")["estimate"], 0.8, atol=1e-3)
    assert (stratified.tests["p_value"] > 0.95).all()
    assert rows_of(ignoring.estimates, "sensitivity")["estimate"].iloc[0] < 0.77
    assert (ignoring.tests.query("hypothesis == 'global'")["p_value"] < 0.001).all()
