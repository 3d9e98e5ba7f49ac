"""Against values computed independently: in multiple precision, and by R's survival and riskRegression."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import dxeval


@pytest.fixture(scope="module")
def reference(shared):
    return lambda name: pd.read_csv(shared / "reference" / f"{name}.csv")


def test_binary_markers(reference, evaluate, baseline, values):
    for (name, positivity), rows in reference("hr_binary").groupby(["baseline", "positivity"]):
        rows = rows.sort_values(["log_hr", "t"])
        given = {
            "horizons": rows["t"].unique(),
            "vary": {"hazard_ratio": np.exp(rows["log_hr"].unique()).tolist()},
            "marker": {"type": "binary", "positivity": positivity},
            "survival": baseline(name),
        }
        expected = {column: rows[column] for column in ("youden", "auc", "ppv", "npv")}
        expected |= {
            "sensitivity": rows["tpr"],
            "specificity": 1 - rows["fpr"],
            "prevalence": rows["cum_incidence"],
        }
        result = evaluate(estimands=expected, **given)
        for estimand, column in expected.items():
            assert_allclose(values(result, estimand), column, rtol=0, atol=1e-9, err_msg=estimand)
        incident = evaluate(estimands=["sensitivity"], design={"definition": "incident/dynamic"}, **given)
        assert_allclose(values(incident, "sensitivity"), rows["tpr_incident"], rtol=0, atol=1e-9)


def test_normal_auc(reference, evaluate, baseline, values):
    for (name, log_hr), rows in reference("hr_normal_auc").groupby(["baseline", "log_hr"]):
        result = evaluate(
            rows["t"], ["auc", "prevalence"], hazard_ratio=np.exp(log_hr), survival=baseline(name)
        )
        assert_allclose(values(result, "auc"), rows["auc"], rtol=0, atol=1e-9)
        assert_allclose(values(result, "prevalence"), rows["cum_incidence"], rtol=1e-9)


def test_normal_thresholds(reference, evaluate, baseline, values):
    for (name, threshold), rows in reference("hr_normal_roc").groupby(["baseline", "threshold"]):
        rows = rows.sort_values(["log_hr", "t"])
        result = evaluate(
            rows["t"].unique(),
            ["sensitivity", "specificity"],
            vary={"hazard_ratio": np.exp(rows["log_hr"].unique()).tolist()},
            marker={"type": "normal", "sd": 1, "threshold": threshold},
            survival=baseline(name),
        )
        assert_allclose(values(result, "sensitivity"), rows["tpr"], rtol=0, atol=1e-9)
        assert_allclose(1 - values(result, "specificity"), rows["fpr"], rtol=0, atol=1e-9)


def test_other_definitions(reference, evaluate, baseline, values):
    for (definition, name, log_hr), rows in reference("hr_other_definitions").groupby(
        ["definition", "baseline", "log_hr"]
    ):
        design = {"definition": definition} | ({"static_time": 10} if "static" in definition else {})
        result = evaluate(
            rows["t"],
            ["auc", "sensitivity", "specificity"],
            design,
            hazard_ratio=np.exp(log_hr),
            survival=baseline(name),
        )
        assert_allclose(values(result, "auc"), rows["auc"], rtol=0, atol=1e-8)
        assert_allclose(values(result, "sensitivity"), rows["tpr_at_0"], rtol=0, atol=1e-8)
        assert_allclose(1 - values(result, "specificity"), rows["fpr_at_0"], rtol=0, atol=1e-8)
        assert result.estimates["note"].str.lower().str.contains(definition).all()


def test_cohort_and_reference_survival_differ(reference, evaluate, values):
    for risk, rows in reference("hr_by_cohort_incidence").groupby("cum_incidence"):
        curve = {"type": "landmark", "time": 1, "survival": 1 - risk}
        for whose, column in (
            ({"of": "cohort"}, "auc"),
            ({"of": "reference", "at": 0}, "auc_if_cohort_surv_used_as_baseline"),
        ):
            result = evaluate([1], vary={"hazard_ratio": rows["hr_per_sd"].tolist()}, survival=curve | whose)
            assert_allclose(values(result, "auc"), rows[column], rtol=0, atol=1e-8)


def test_every_claim_of_the_thesis(reference, evaluate, convert, baseline, values):
    def binary(ratio, positivity, time=0, estimand="sensitivity"):
        marker = {"type": "binary", "positivity": positivity}
        result = evaluate(
            [time], [estimand], hazard_ratio=ratio, marker=marker, survival=baseline("constant")
        )
        return values(result, estimand)

    def converted(ratio):
        return values(convert([{"hazard_ratio": ratio, "positivity": 0.3}]).parameters, "hazard_ratio")

    def auc(name, log_hr):
        return values(evaluate([10], hazard_ratio=np.exp(log_hr), survival=baseline(name)), "auc")

    found = {
        "TPR(0+) HR 5.75 p 0.1": binary(5.75, 0.1),
        "FPR(0+) HR 5.75 p 0.1": 1 - binary(5.75, 0.1, 0, "specificity"),
        "J(1) beta 1.75 p 0.25": binary(np.exp(1.75), 0.25, 1, "youden"),
        "J(1) beta 1.75 p 0.75": binary(np.exp(1.75), 0.75, 1, "youden"),
        "TPR(0+) beta 0.35 p 0.25": binary(np.exp(0.35), 0.25),
        "TPR(0+) HR 1.587 p 0.762": binary(1.587, 0.762),
        "TPR(0+) HR 1.299 p 0.896": binary(1.299, 0.896),
        "TPR(0+) beta 1.5 p 0.25": binary(np.exp(1.5), 0.25),
        "TPR(0+) beta 1.5 p 0.75": binary(np.exp(1.5), 0.75),
        "1/0.63": 1 / converted(0.63),
        "1/0.77": 1 / converted(0.77),
        "log 1.622": np.log(converted(1.622)),
        "log 3.178": np.log(converted(3.178)),
        "AUC(10) constant beta 0.5": auc("constant", 0.5),
        "AUC(10) decreasing beta 1.5": auc("decreasing", 1.5),
    }
    computed = reference("hr_thesis_claims").set_index("claim")["computed"].to_dict()
    assert {claim: value.item() for claim, value in found.items()} == pytest.approx(computed, abs=1e-9)


def test_cohort_aucs(reference, shared, estimate, values):
    for (cohort, marker, direction), rows in reference("cohort_auc").groupby(
        ["cohort", "marker", "direction"]
    ):
        markers = [{"expression": marker, "risk": "high" if direction > 0 else "low"}]
        data = shared / "data" / "cohort" / f"{cohort}.csv"
        result = estimate(data, markers, rows["t"], ["ipcw", "hr_to_roc"], ["auc", "prevalence"])
        assert_allclose(values(result, "auc", estimator="ipcw"), rows["auc_riskregression"], rtol=1e-8)
        assert_allclose(values(result, "auc", "se", estimator="ipcw"), rows["se_riskregression"], rtol=0.01)
        assert_allclose(values(result, "prevalence", estimator="ipcw"), 1 - rows["km_surv"], rtol=1e-8)
        assert_allclose(values(result, "auc", estimator="hr_to_roc"), rows["auc_model"], rtol=1e-8)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_cox_models(reference, shared, estimate, values, ties):
    for cohort, rows in reference("cohort_cox").groupby("cohort"):
        data = shared / "data" / "cohort" / f"{cohort}.csv"
        result = estimate(data, rows["marker"], [1000], [{"type": "hr_to_roc", "ties": ties}])
        ratio = values(result.parameters, "hazard_ratio")
        assert_allclose(np.log(ratio), rows[f"log_hr_{ties}"], rtol=1e-8)
        assert_allclose(
            values(result.parameters, "hazard_ratio", "se") / ratio, rows[f"se_{ties}"], rtol=1e-6
        )
        if ties == "efron":
            tests = result.tests.query("hypothesis == 'proportional_hazards'")
            assert_allclose(tests["p_value"], rows["ph_test_p"], rtol=1e-6)


def test_the_shared_spec_runs_as_written(shared, values):
    rows = dxeval.run(shared / "specs" / "prognosis.yaml").estimates
    assert (rows["status"] == "ok").all()
    assert values(rows, "sensitivity", analysis="binary", time=0) == pytest.approx(0.38983, abs=5e-6)
    assert values(rows, "auc", analysis="continuous", time=10)[1] == pytest.approx(0.882638, abs=5e-7)
    assert values(rows, "sensitivity", analysis="published", time=0) == pytest.approx(
        [0.8356, 0.9180], abs=5e-5
    )
    assert values(rows, "auc", estimator="ipcw", time=1826.25) == pytest.approx(
        [0.862284, 0.763184], abs=5e-7
    )
