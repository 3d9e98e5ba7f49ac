"""Intervals for a binary outcome, and the cautions that go with few events."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, stdtrit

import dxeval
from dxeval_trials import SNMM, BinaryOutcome, Chances, IntentionToTreat, TwoArmTrial

ALWAYS = Chances(healthy=(1, 1), diseased=(1, 1))
RARE = BinaryOutcome(healthy=(0.01, 0.02), diseased=(0.15, 0.05))


def arms(size, *events):
    outcome = [int(patient < count) for count in events for patient in range(size)]
    return pd.DataFrame({"assigned_test": np.repeat([0, 1], size), "outcome": outcome})


def estimate(table, estimator="itt", **options):
    return dxeval.estimate(design="two_arm_trial", data=table, estimators=[estimator], seed=1, **options)


def test_a_risk_has_the_logit_interval_in_a_store_too(tmp_path):
    result = estimate(arms(100, 2, 97), estimands=["strategy_mean"])
    result.save(tmp_path / "trial.nc")
    risk = np.array([0.02, 0.97])
    margin = stdtrit(result.tests.df[0], 0.975) / np.sqrt(100 * risk * (1 - risk))
    for rows in (result.estimates, dxeval.load(tmp_path / "trial.nc").analyses[0].derive(["strategy_mean"])):
        assert list(rows.lower) == pytest.approx(expit(logit(risk) - margin))
        assert list(rows.upper) == pytest.approx(expit(logit(risk) + margin))


def test_differences_of_risks_end_at_one():
    assert estimate(arms(10, 1, 9), estimands=["difference"]).estimates.upper[0] == 1
    for estimand, fewest, most in (("strategy_mean", 1, 1), ("difference", 0, 2)):
        table = pd.concat([arms(10, fewest, 9).assign(site="A"), arms(10, 9, fewest).assign(site="B")])
        assert estimate(table, estimands=[estimand], by="site").estimates.upper.iloc[-1] == most


def test_a_mean_keeps_its_symmetric_interval():
    table = arms(100, 2, 97)
    rows = estimate(table.assign(outcome=table.outcome + table.index / 1e4), estimands=["strategy_mean"])
    assert rows.estimates.lower[0] < 0 and rows.estimates.upper[1] > 1


@pytest.mark.parametrize("estimator", [SNMM(), SNMM(intervals="bootstrap", resamples=40)])
def test_a_models_risks_can_be_impossible_but_not_their_limits(scenario, estimator):
    request = {"design": TwoArmTrial(), "estimands": ["strategy_mean"], "replicates": 100, "seed": 1}
    result = dxeval.simulate(scenario=scenario(n=300, outcome=RARE), estimators=[estimator], **request)
    rows = result.analyses[0].replicates
    assert rows.estimate.min() < 0 and rows.lower.min() == 0 and rows.upper.max() <= 1


def test_coverage_of_a_small_risk(scenario):
    """A symmetric interval covers 88% here."""
    setting = scenario(n=300, outcome=RARE, test_compliance=ALWAYS, treatment_compliance=ALWAYS)
    request = {"design": TwoArmTrial(), "estimands": ["strategy_mean"], "replicates": 2000, "seed": 1}
    rows = dxeval.simulate(scenario=setting, estimators=[IntentionToTreat()], **request).performance
    assert rows.query("measure == 'coverage'").value.between(0.94, 0.98).all()


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (arms(100, 15, 15), {}),
        (arms(100, 5, 5), {"few_events": "moderate"}),
        (arms(8, 3, 4), {"few_events": "moderate", "few_patients": "moderate"}),
        (arms(2, 1, 1), {"few_events": "serious", "few_patients": "serious"}),
    ],
)
def test_cautions_are_ranked_by_the_data_and_mark_the_rows(table, expected):
    result = estimate(table)
    cautions = result.analyses[0].all_cautions
    assert {each.kind: each.severity for each in cautions} == expected
    assert all(each.text in result.estimates.caution[0] for each in cautions)


def test_a_cell_without_events_that_carries_the_answer(draw):
    table = draw(TwoArmTrial(), n=2000, outcome=RARE)
    cell = table.index[table.eval("disease == 1 and received_test == 1 and received_treatment == 1")]
    table.loc[cell, "outcome"] = 0
    without, resampled = (
        estimate(table, each) for each in ("snmm", SNMM(intervals="bootstrap", resamples=40))
    )
    [caution] = resampled.analyses[0].all_cautions
    assert caution.kind == "uniform_cell" and f"{len(cell)} diseased, treated patients" in caution.text
    table.loc[cell[0], "outcome"] = 1
    with_one = estimate(table, "snmm").estimates
    assert not without.analyses[0].all_cautions
    assert (without.estimates.upper > with_one.estimate).all()


def test_coverage_when_a_cell_expects_one_event(scenario):
    """The plain sandwich covers 80% here."""
    request = {"design": TwoArmTrial(), "estimators": ["snmm"], "replicates": 400, "seed": 1}
    rows = dxeval.simulate(scenario=scenario(n=2000, outcome=RARE), **request).performance
    assert rows.query("measure == 'coverage'").value.min() > 0.93


@pytest.mark.parametrize("events", [0, 100])
def test_an_arm_whose_outcomes_are_all_alike_has_the_exact_interval_within_its_own(events):
    row = estimate(arms(100, events, 50), estimands=["strategy_mean"]).estimates.iloc[0]
    assert row.estimate == events / 100 and row.estimate in (row.lower, row.upper)
    assert 1 - 0.025**0.01 < row.upper - row.lower < 0.06
