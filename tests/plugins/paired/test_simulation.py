"""Scenarios, and the error rates that simulating them shows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dxeval
from dxeval import InputError
from dxeval_paired import PairedScenario
from dxeval_paired.lr_test import estimator

STATISTICS = ["wald", "log_wald", "score", "likelihood_ratio"]
LOW = {2: [0.1, 0.4, 0.7], 3: [0.05, 0.25, 0.4, 0.7]}
TWO = {"n": 200, "prevalence": 0.3, "sensitivity": [0.9, 0.7], "specificity": [0.8, 0.95]}


def simulate(scenario, replicates, estimators=("lr_test",), estimands=()):
    return dxeval.simulate(
        design="paired_tests",
        scenario=scenario,
        estimators=list(estimators),
        estimands=list(estimands),
        replicates=replicates,
        seed=1,
    ).performance


def test_the_population_has_the_scenarios_margins_and_correlations():
    sensitivity, specificity = (0.9, 0.8, 0.7), (0.75, 0.8, 0.85)
    scenario = PairedScenario(
        n=1, prevalence=0.3, sensitivity=sensitivity, specificity=specificity, correlation=0.15
    )
    population = scenario.population()
    for shares, positive in (
        (population.diseased[0], sensitivity),
        (population.healthy[0], 1 - np.array(specificity)),
    ):
        assert_allclose(shares @ population.results / shares.sum(), positive)
        covariance = np.cov(population.results.T, aweights=shares, bias=True)
        sd = np.sqrt(np.diag(covariance))
        assert_allclose((covariance / np.outer(sd, sd))[np.triu_indices(3, 1)], 0.15)


def test_verification_can_follow_the_first_test_alone():
    chances = PairedScenario(**TWO, verification={"++": 1, "+-": 1, "-+": 0, "--": 0}).chances[0, :, 0]
    assert_allclose(chances.sum(axis=1)[:2], [0.3 * 0.9, 0.7 * 0.2])


def test_mappings_name_the_tests_and_are_matched_by_name(rows_of):
    named = {"sensitivity": {"new": 0.9, "old": 0.7}, "specificity": {"old": 0.95, "new": 0.8}}
    truth = dxeval.evaluate(design="paired_tests", scenario=TWO | named, estimands=["lr_positive"]).estimates
    rows = rows_of(truth, "lr_positive")
    assert dict(zip(rows["test"], rows["estimate"], strict=True)) == pytest.approx({"new": 4.5, "old": 14})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"correlation": 0.9}, "must be from -0.114 to 0.458"),
        ({"specificity": [0.8]}, "must have 2"),
        ({"verification": [0.1, 0.5]}, "one value, or 3"),
        ({"verification": {"++": 1, "--": 0.1}}, "each of the 4 patterns"),
        ({"sensitivity": [0.9] * 9}, "from 1 to 8"),
        (
            {"sensitivity": {"a": 0.9, "b": 0.8}, "specificity": {"a": 0.9, "c": 0.8}},
            "specificity names a, c",
        ),
    ],
)
def test_impossible_scenarios_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        simulate(TWO | change, 1)


@pytest.mark.parametrize(
    ("tests", "accuracy", "prevalence", "correlation", "n", "percent"),
    [
        (2, (0.85, 0.8), 0.3, 0.2, 200, [2.68, 1.9, 4.6, 6.66]),
        (3, (0.85, 0.8), 0.3, 0.2, 100, [3.28, 3.98, 1.7, 3.4]),
        (3, (0.85, 0.8), 0.3, 0.2, 500, [7.26, 7.5, 4.8, 6.42]),
        (3, (0.9, 0.9), 0.1, 0.4, 1000, [6.96, 18.64, 3.56, 4.98]),
    ],
)
def test_sizes_match_an_independent_simulation(tests, accuracy, prevalence, correlation, n, percent):
    scenario = {"n": n, "prevalence": prevalence, "correlation": correlation, "verification": LOW[tests]}
    scenario |= {"sensitivity": [accuracy[0]] * tests, "specificity": [accuracy[1]] * tests}
    estimators = [{"type": "lr_test", "statistic": name, "label": name} for name in STATISTICS]
    sizes = simulate(scenario, 5000, estimators).query("target == 'global' and measure == 'rejection_rate'")
    expected = np.array(percent) / 100
    assert (abs(sizes["value"] - expected) < 3 * np.sqrt(2 * expected * (1 - expected) / 5000)).all()


@pytest.mark.parametrize(
    ("sensitivity", "specificity"),
    [([0.9, 0.45], [0.8, 0.9]), ([0.7, 0.8], [0.9, 0.6]), ([0.9, 0.9, 0.6], [0.9, 0.9, 0.7])],
    ids=["equal LR+ only", "equal LR- only", "one pair of three equal"],
)
def test_follow_ups_hold_the_family_wise_error_under_partial_nulls(sensitivity, specificity):
    scenario = {"n": 1000, "prevalence": 0.3, "sensitivity": sensitivity, "specificity": specificity}
    performance = simulate(scenario | {"verification": LOW[len(sensitivity)]}, 4000)
    rates = performance.query("measure == 'rejection_rate'").set_index("target")["value"]
    assert rates["any_follow_up"] > 0.9
    assert 0.015 < rates["false_follow_up"] < 0.06


@pytest.mark.parametrize(
    "scenario",
    [
        {
            "n": 1000,
            "prevalence": 0.3,
            "sensitivity": [0.85],
            "specificity": [0.8],
            "verification": [0.05, 0.7],
        },
        {"n": 100, "prevalence": 0.1, "sensitivity": [0.95], "specificity": [0.98]},
        TWO | {"verification": LOW[2]},
    ],
    ids=["few negatives verified", "few false positives", "two tests"],
)
def test_intervals_cover_in_sparse_tables(scenario):
    estimands = ["sensitivity", "specificity", "lr_positive", "lr_negative"]
    performance = simulate(scenario, 1000, [{"type": "lr_test", "draws": 400}], estimands)
    assert performance.query("measure == 'coverage'")["value"].between(0.925, 0.995).all()


def test_the_default_follow_up_holds_where_the_wald_one_does_not():
    scenario = {"n": 600, "prevalence": 0.15, "sensitivity": [0.8, 0.7], "specificity": [0.6, 0.9]}
    scenario["verification"] = {"++": 0.9, "+-": 0.9, "-+": 0.05, "--": 0.05}
    estimators = ["lr_test", {"type": "lr_test", "follow_up": "log_wald", "label": "log"}]
    rates = simulate(scenario, 20_000, estimators).query(
        "target == 'false_follow_up' and measure == 'rejection_rate'"
    )
    default, log_wald = rates["value"]
    assert default < 0.065 < log_wald


def test_undefined_statistics_are_counted_by_reason():
    performance = simulate(TWO | {"verification": [0, 1, 1]}, 50, [{"type": "lr_test", "statistic": "wald"}])
    failures = performance.query("target == 'global' and measure == 'failure_rate'").iloc[0]
    assert failures["value"] == 1
    assert "Nobody was verified" in failures["note"]


def test_intervals_that_nobody_asked_for_are_not_drawn(monkeypatch):
    monkeypatch.setattr(estimator, "posterior", lambda *_: pytest.fail("drew a posterior"))
    assert not simulate(TWO, 10).empty
