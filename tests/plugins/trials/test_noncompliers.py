import numpy as np
import pandas as pd
import pytest

import dxeval
from dxeval.core.structuring import structure
from dxeval_trials.scenario import TrialScenario, draw_patients

TRIAL = {
    "n": 6000,
    "prevalence": 0.3,
    "sensitivity": [0.7, 0.92],
    "specificity": [0.85, 0.9],
    "outcome": {"type": "normal", "sd": 0.3, "healthy": [5, 4.8], "diseased": [3, 4.2]},
    "test_compliance": {"healthy": [0.95, 0.8], "diseased": [0.9, 0.7]},
    "treatment_compliance": {"healthy": [0.9, 0.6], "diseased": [0.85, 0.7]},
}
BOTH = {"noncomplier_shift": -0.8, "test_noncomplier_shift": 0.5}


def patients(**changes):
    drawn = draw_patients(structure(TRIAL | changes, TrialScenario), False, 1, np.random.default_rng(1))
    return pd.DataFrame({name: values[0] for name, values in drawn.items()})


def fit(rows, estimands=("difference",), **options):
    return dxeval.estimate(
        design="two_arm_trial", data=rows, estimators=[{"type": "snmm", **options}], estimands=estimands
    )


@pytest.mark.parametrize(
    ("design", "shifts"), [("two_arm_trial", BOTH), ("discordant_trial", {"noncomplier_shift": -0.8})]
)
def test_the_true_shift_removes_the_bias_and_restores_coverage(design, shifts):
    result = dxeval.simulate(
        design=design,
        scenario=TRIAL | shifts,
        estimators=["snmm", {"type": "snmm", **shifts, "label": "told"}],
        estimands=["difference", "strategy_mean"],
        replicates=200,
        seed=1,
    )
    told, ignored = (result.performance.query(f"estimator == '{name}'") for name in ("told", "snmm"))
    bias = told.query("measure == 'bias'")
    assert (bias.value.abs() < 3.5 * bias.mcse).all() and told.query(
        "measure == 'coverage'"
    ).value.min() > 0.9
    assert ignored.query("measure == 'coverage'").value.min() < 0.8


def test_with_the_log_link_the_shift_is_a_ratio():
    rows, asked = patients(), ["ratio", "strategy_mean"]
    left = rows.received_treatment != rows.test_result
    worse = rows.assign(outcome=rows.outcome * np.where(left, 0.5, 1))
    plain, told = fit(rows, asked, link="log"), fit(worse, asked, link="log", noncomplier_shift=0.5)
    assert told.parameters.query("estimand == 'blip'").estimate.values == pytest.approx(
        plain.parameters.query("estimand == 'blip'").estimate.values
    )
    share = worse.outcome.sum() / rows.outcome.sum()
    assert told.estimates.estimate[1:3].values == pytest.approx(
        share * plain.estimates.estimate[1:3].values, rel=0.01
    )


def test_the_report_says_at_which_shift_the_conclusion_turns(page_of):
    rows = patients(outcome={"type": "normal", "sd": 1, "healthy": [5, 4.8], "diseased": [3, 4.8]})
    turn = float(page_of(fit(rows)).remark.rpartition(" ")[2].rstrip(".").replace("−", "-"))
    assert fit(rows, noncomplier_shift=turn).estimates.lower.item() == pytest.approx(0, abs=0.002)


def test_the_yardstick_is_what_the_covariates_set_apart(page_of):
    never = {"healthy": [0.8, 1], "diseased": [0.8, 1]}
    rows = patients(confounder={"outcome": 2, "treatment": 1.5}, treatment_compliance=never)
    left = rows.received_treatment != rows.test_result
    table = next(t for t in page_of(fit(rows, covariates=["confounder"])).tables if t.name == "noncompliers")
    gap = 2 * (rows.confounder[left].mean() - rows.confounder[~left].mean())
    assert float(table.footnotes[1].rpartition(" ")[2].rstrip(".")) == pytest.approx(gap, rel=0.05)


@pytest.mark.parametrize(
    "options",
    [
        {"link": "log", "noncomplier_shift": -0.1},
        {"noncomplier_shift": 1, "sensitivity": [0.7, 0.9], "specificity": [0.8, 0.9]},
    ],
)
def test_a_shift_that_has_no_meaning_is_refused(options):
    with pytest.raises(dxeval.InputError, match="shift"):
        fit(patients(n=200), **options)


def test_a_shift_in_risk_that_is_given_in_points_is_refused():
    rows = patients(n=400, outcome={"type": "binary", "healthy": [0.2, 0.2], "diseased": [0.5, 0.3]})
    with pytest.raises(dxeval.InputError, match=r"write 0\.05"):
        fit(rows, noncomplier_shift=5)


def test_a_discordant_trials_arm_that_is_coded_backwards_is_pointed_out():
    drawn = draw_patients(structure(TRIAL, TrialScenario), True, 1, np.random.default_rng(1))
    rows = pd.DataFrame({name: values[0] for name, values in drawn.items()})
    rows["followed_test"] = 1 * (rows.pop("assigned_treatment") == rows.result_test0)
    assert "treated_against_results" in set(
        dxeval.estimate(design="discordant_trial", data=rows).cautions.kind
    )
