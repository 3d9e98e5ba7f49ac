"""Figures that independent programs gave."""

import numpy as np
import pandas as pd
import pytest

import dxeval

ASSIGNMENT = {"test_propensity": "disease * assigned_test"}
# The other programs take the result not to be prognostic, as the thesis does.
LOG = {"link": "log", "prognostic_result": False}
OPTIONS = {
    "default": {},
    "with_assignment": ASSIGNMENT,
    "default_log": LOG,
    "with_assignment_log": LOG | ASSIGNMENT,
    "no_direct_effect": {"direct_effect": False},
}


def quantities(result):
    rows = pd.concat([result.estimates, result.parameters])
    found = {row.estimand: row for row in rows.itertuples()}
    for estimand, prefix in (("strategy_mean", "mean_test"), ("blip", "psi")):
        found |= {f"{prefix}{i}": row for i, row in enumerate(rows[rows.estimand == estimand].itertuples())}
    return found


@pytest.mark.parametrize("dataset", ["two_arm_trial", "two_arm_confounder", "nlst_like", "discordant_trial"])
def test_every_reference_value(shared, dataset):
    reference = pd.read_csv(shared / "reference/trials.csv").query("dataset == @dataset")
    table = pd.read_csv(shared / f"data/trials/{dataset}.csv")
    kind = "discordant_trial" if dataset == "discordant_trial" else "two_arm_trial"
    assert len(reference)
    for (outcome, method), expected in reference.groupby(["outcome", "method"]):
        estimator = {"type": "snmm", **OPTIONS[method]} if method in OPTIONS else {"type": method}
        if dataset == "two_arm_confounder" and method in OPTIONS:
            estimator |= {"covariates": "frailty", "result_model": "disease * received_test"}
            if "test_propensity" in estimator:
                estimator["test_propensity"] += " + frailty"
        design = {"type": kind, "outcome": outcome}
        found = quantities(dxeval.estimate(design=design, data=table, estimators=[estimator]))
        for row in expected.itertuples():
            assert found[row.quantity].estimate == pytest.approx(row.estimate, abs=1e-7), row
            assert np.isnan(row.se) or found[row.quantity].se == pytest.approx(row.se, rel=1e-5), row


def test_the_result_model_holds_the_covariates(shared, difference):
    design = {"type": "two_arm_trial", "outcome": "log_survival"}
    found = difference(
        shared / "data/trials/two_arm_confounder.csv", {"type": "snmm", "covariates": "frailty"}, design
    )
    assert (found.estimate, found.se) == pytest.approx((0.022374, 0.004592), abs=5e-7)


def test_disease_withheld(shared):
    result = dxeval.estimate(
        design={"type": "two_arm_trial", "outcome": "log_survival", "disease": None},
        data=shared / "data/trials/two_arm_trial.csv",
        estimators=[{"type": "snmm", "sensitivity": [0.86, 0.96], "specificity": [0.89, 0.95], **ASSIGNMENT}],
    )
    found = quantities(result)
    assert (found["difference"].estimate, found["difference"].se) == pytest.approx(
        (0.028841, 0.007448), abs=5e-7
    )
    assert found["prevalence"].estimate == pytest.approx(0.29717, abs=5e-6)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("censoring_weighted", {}),
        ("censoring_weighted_by_smokeintensity", {"treatment_blip": "smokeintensity"}),
        ("complete_case", {"missing_model": "1"}),
    ],
)
def test_quitting_smoking_in_nhefs(shared, model, options):
    """Hernán and Robins's Program 14.2. One stage, as a trial in which only test 1 calls for treatment."""
    table = pd.read_csv(shared / "data/trials/nhefs.csv")
    table = table.assign(result_test0=0, result_test1=1, followed_test=table.index % 2, disease=0)
    confounders = "sex + race + C(education) + C(exercise) + C(active) + " + " + ".join(
        f"{name} + I({name} ** 2)" for name in ("age", "smokeintensity", "smokeyrs", "wt71")
    )
    estimator = {
        "type": "snmm",
        "treatment_blip": "1",
        "treatment_propensity": confounders,
        "treatment_outcome": "0",
        "missing_outcomes": "weight",
        "missing_model": f"received_treatment + {confounders}",
    }
    design = {"type": "discordant_trial", "outcome": "wt82_71", "received_treatment": "qsmk"}
    found = quantities(dxeval.estimate(design=design, data=table, estimators=[estimator | options]))
    for row in pd.read_csv(shared / "reference/nhefs.csv").query("model == @model").itertuples():
        assert (found[row.quantity].estimate, found[row.quantity].se) == pytest.approx(
            (row.estimate, row.se), abs=1e-5
        )
