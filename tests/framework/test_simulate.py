import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dxeval
from dxeval import InputError

pytestmark = pytest.mark.usefixtures("toy")


def simulate(**more):
    usual = {
        "design": "toy_sample",
        "scenario": {"n": 10},
        "estimators": ["toy_mean"],
        "replicates": 600,
        "seed": 1,
    }
    return dxeval.simulate(**usual | more)


def test_each_measure_is_within_its_monte_carlo_error_of_the_exact_value():
    found = simulate(scenario={"n": 10, "mean": 0.5}, replicates=20_000).performance
    critical, shift = stats.t.ppf(0.975, 9), 0.5 * np.sqrt(10)
    exact = {
        "mean": 0.5,
        "bias": 0,
        "empirical_se": 0.1**0.5,
        "model_se": 0.1**0.5,
        "mse": 0.1,
        "coverage": 0.95,
    }
    exact |= {
        "failure_rate": 0,
        "rejection_rate": stats.nct.sf(critical, 9, shift) + stats.nct.cdf(-critical, 9, shift),
    }
    assert set(found.measure) == set(exact)
    assert (abs(found.value - found.measure.map(exact)) <= 3 * found.mcse).all()


def test_monte_carlo_errors_match_the_spread_between_runs():
    # Each scenario has its own random numbers, and a change this small alters nothing else.
    runs = simulate(replicates=250, vary={"mean": [1e-9 * step for step in range(150)]}).performance
    summary = runs[runs.measure != "failure_rate"].groupby("measure").agg({"value": "std", "mcse": "mean"})
    assert list(summary.value / summary.mcse) == pytest.approx([1] * 7, abs=0.18)


def test_failures_are_counted_by_reason_and_stay_in_the_denominator_of_rates(toy):
    result = simulate(estimators=[toy.Mean(fail_above=0.2, doubt_above=0)])
    found = result.performance.set_index(["target", "measure"])
    means = simulate().replicates.query("target == 'mean'").estimate
    lost = (means > 0).sum()
    assert found.loc["mean", "failure_rate"].value == lost / 600
    assert f"{(means > 0.2).sum()} × Too high." in found.loc["mean", "failure_rate"].note
    assert found.loc["mean", "bias"].n_used == 600 - lost
    assert found.loc["zero", "rejection_rate"].n_used == 600


def test_an_estimand_with_no_truth_gets_no_bias_or_coverage():
    found = simulate(estimands=["spread"]).performance
    assert set(found.measure[found.target == "spread"]) == {"mean", "empirical_se", "failure_rate"}


def test_numbers_depend_on_the_cell_and_not_on_what_else_is_run(toy):
    alone = simulate(replicates=300).replicates.query("target == 'mean'").estimate
    crossed = simulate(
        vary={"n": [20, 10], "sd": [2, 1]}, estimators=[toy.Mean(label="x"), "toy_mean"], name="b"
    )
    cell = crossed.replicates.query("target == 'mean' and `scenario.n` == 10 and `scenario.sd` == 1")
    for _, rows in cell.groupby("estimator"):
        assert list(rows.estimate[:300]) == list(alone)
    assert crossed.performance.groupby(["scenario.n", "scenario.sd"]).ngroups == 4


def test_without_a_seed_one_is_drawn_and_recorded():
    first = simulate(seed=None)
    assert first.performance.equals(simulate(seed=first.analyses[0].seed).performance)
    assert not first.performance.equals(simulate(seed=None).performance)


def test_evaluate_gives_the_truth_of_each_cell():
    found = dxeval.evaluate(design="toy_sample", scenario={"n": 5}, vary={"mean": [1, 2.5]}).estimates
    assert list(found["scenario.mean"]) == list(found.estimate) == [1, 2.5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vary": {"means": [1]}}, "vary.means: Unknown key 'means'. Did you mean 'mean'"),
        ({"vary": {"sd": [1, -1]}}, "vary.sd: sd must be above 0"),
        ({"vary": {"n.x": [1]}}, "cannot reach"),
        ({"vary": {"n": range(2, 200), "sd": range(1, 200)}}, "10,000 scenarios"),
        ({"vary": {"n": range(2, 200)}, "replicates": 10**6}, "estimates in memory"),
        ({"replicates": 10**12}, "from 1 to 1,000,000"),
    ],
)
def test_what_cannot_work_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        simulate(**arguments)


def plan(target, **more):
    scenario = {"n": 12, "mean": 0.3}
    usual = {"design": "toy_sample", "scenario": scenario, "estimators": ["toy_mean"], "seed": 1}
    return dxeval.plan(**usual | more, target=target)


@pytest.mark.parametrize("subject", [{"hypothesis": "zero"}, {"estimand": "mean", "excludes": 0}])
def test_the_size_for_power_is_that_of_the_noncentral_t(subject):
    sizes = np.arange(2, 200)
    exact = sizes[stats.nct.sf(stats.t.ppf(0.975, sizes - 1), sizes - 1, 0.3 * np.sqrt(sizes)) >= 0.8][0]
    found = plan({"power": 0.8, **subject}, replicates=4000).estimates
    assert abs(found.estimate[0] - exact) <= 3 * found.se[0] < 0.05 * exact
    assert found[found.estimand == "power"]["size"].nunique() >= 5


def test_the_size_for_a_width_is_that_of_the_chi_square():
    sizes = np.arange(2, 2000)
    widths = 2 * stats.t.ppf(0.975, sizes - 1) * np.sqrt(stats.chi2.median(sizes - 1) / (sizes - 1) / sizes)
    found = plan({"width": 0.2, "estimand": "mean"}).estimates
    assert found.estimate[0] == pytest.approx(sizes[widths <= 0.2][0], abs=1 + 3 * found.se[0])
    assert found.se[0] < 3


def test_a_target_out_of_reach_gives_no_size():
    result = plan({"power": 0.8, "hypothesis": "zero"}, limits=(3, 30))
    assert np.isnan(result.estimates.estimate[0]) and "upper limit, 30" in result.estimates.note[0]
    assert not result.ok


def test_a_cell_in_which_nothing_can_be_fitted_is_still_counted():
    scenario = {"type": "hsproc", "theta": -1.5, "mu_alpha": 3, "studies": 2, "n": 300, "prevalence": 0.3}
    result = simulate(design="meta_analysis", scenario=scenario, estimators=["hsproc"], replicates=3)
    assert list(result.performance.query("measure == 'failure_rate'").value.unique()) == [1]
    assert "Every replicate of hsproc failed" in result.analyses[0].error


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"power": 0.8, "hypothesis": "globl"}, "Did you mean 'global'"),
        ({"width": 0.1, "estimand": "sensitivity"}, "Pick one with `at`, by test"),
        ({"power": 0.8, "estimand": "sensitivity", "excludes": 70, "at": {"test": "Test 1"}}, "never be 70"),
    ],
)
def test_a_target_that_cannot_work_is_refused(target, message):
    scenario = {"n": 200, "prevalence": 0.3, "sensitivity": [0.75, 0.9], "specificity": [0.8, 0.8]}
    with pytest.raises(InputError, match=message):
        plan(target, design="paired_tests", scenario=scenario, estimators=["lr_test"])


def test_monte_carlo_intervals_of_a_size_hold_the_exact_one_and_no_search_gives_up():
    # 89.1 is where the noncentral t gives 80% power.
    sizes = pd.concat(
        plan({"power": 0.8, "hypothesis": "zero"}, replicates=200, seed=seed).estimates.head(1)
        for seed in range(60)
    )
    assert (sizes.status == "ok").all()
    assert ((sizes.lower <= 89.1) & (sizes.upper >= 89.1)).mean() >= 0.88
