import numpy as np
import pandas as pd
import pytest

import dxeval
from dxeval_paired import PairedScenario
from dxeval_paired.counts import Counts, patterns
from dxeval_paired.lr_test.wald import log_odds, verification_variance

# Drum and Christacopoulos's hepatic scintigraphy, as Begg and Greenes (1983) give it.
HEPATIC = pd.DataFrame(
    {"scan": [1, 1, 1, 0, 0, 0], "disease": [1, 0, None] * 2, "n": [231, 32, 166, 27, 54, 140]}
)
TWO = {"n": 3000, "prevalence": 0.3, "sensitivity": [0.8, 0.9], "specificity": [0.8, 0.7]}


def hepatic(estimands=("sensitivity", "specificity"), **options):
    design = {"type": "paired_tests", "tests": ["scan"], "count": "n"}
    estimators = [{"type": "lr_test", **options}]
    return dxeval.estimate(design=design, data=HEPATIC, estimators=estimators, estimands=estimands, seed=1)


@pytest.mark.parametrize(
    ("odds_ratio", "expected"),
    [(0.25, [0.888120, 0.661810]), (1, [0.836467, 0.738398]), (2, [0.799274, 0.743615])],
)
def test_the_odds_ratio_moves_the_estimates(odds_ratio, expected):
    assert list(hepatic(unverified_odds_ratio=odds_ratio).estimates.estimate) == pytest.approx(
        expected, abs=1e-6
    )


def test_the_report_gives_the_bounds_and_the_odds_ratio_at_which_a_goal_is_lost(page_of):
    goal = [{"type": "sensitivity", "goal": 0.75}]
    page = page_of(hepatic(goal))
    table = next(each for each in page.tables if each.name == "unverified").rows
    assert list(table.iloc[-1])[2:] == ["58.0% to 93.6%", "21.4% to 85.8%"]
    tipping = float(page.remark.rpartition("were above ")[2].split()[0])
    before, after = (
        hepatic(goal, unverified_odds_ratio=tipping * by).tests.p_value.item() for by in (0.9, 1.1)
    )
    assert before < 0.025 < after


@pytest.mark.parametrize("odds_ratio", [0.2, 4])
def test_the_tests_have_the_covariance_of_the_corrected_counts(odds_ratio):
    means = 1e5 * PairedScenario(**TWO, verification=(0.2, 0.5, 0.9)).chances[0, :, 0]
    drawn = Counts(*np.random.default_rng(1).poisson(means[:, None], (3, 20_000, 4)), patterns(2), odds_ratio)
    diseased, healthy = (each @ drawn.groups for each in drawn.corrected())
    equivalent = Counts(*means[:, None], patterns(2), odds_ratio).as_if_random()
    _, covariance = log_odds(equivalent, verification_variance(equivalent))
    assert np.diag(covariance[..., 0]) == pytest.approx(np.log(diseased / healthy).var(axis=0), rel=0.04)


def performance(scenario, **options):
    estimators = [{"type": "lr_test", "draws": 200, **options}]
    result = dxeval.simulate(
        design="paired_tests",
        scenario=scenario,
        estimators=estimators,
        estimands=["prevalence"],
        replicates=300,
        seed=1,
    )
    return result.performance.query("target == 'prevalence'").set_index("measure").value


def test_the_true_odds_ratio_removes_the_bias():
    scenario = TWO | {"verification": [0.3, 0.6, 0.9], "unverified_odds_ratio": 0.3}
    told, ignored = performance(scenario, unverified_odds_ratio=0.3), performance(scenario)
    assert abs(told["bias"]) < 0.002 and told["coverage"] > 0.91
    assert ignored["bias"] > 0.02 and ignored["coverage"] < 0.5


def test_strata_bias_a_study_that_does_not_record_them():
    strata = {
        "well": {"share": 0.6, "prevalence": 0.1, "verification": 0.2},
        "ill": {"share": 0.4, "prevalence": 0.6, "sensitivity": [0.9, 0.9]},
    }
    recorded, unrecorded = (
        performance(TWO | {"strata": strata, "strata_recorded": flag}) for flag in (True, False)
    )
    assert abs(recorded["bias"]) < 0.002 and recorded["coverage"] > 0.91 and unrecorded["bias"] > 0.03
    truth = dxeval.evaluate(
        design="paired_tests", scenario=TWO | {"strata": strata}, estimands=["sensitivity"]
    )
    assert truth.estimates.estimate[0] == pytest.approx((0.06 * 0.8 + 0.24 * 0.9) / 0.3)


def test_the_shares_of_strata_add_up():
    with pytest.raises(dxeval.InputError, match=r"add up to 0\.5"):
        dxeval.evaluate(design="paired_tests", scenario=TWO | {"strata": {"a": {"share": 0.5}}})
