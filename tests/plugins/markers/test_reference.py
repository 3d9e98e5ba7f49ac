"""Markers against pROC, cutpointr, rms and others, and against independent code for our own intervals."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest

import dxeval

DISEASE = {
    "asah": "poor_outcome",
    "ct_ratings": "disease",
    "caret_psa": "cancer",
    "ovarian": "cancer",
    "diabetes_risk": "diabetes",
}
MARKERS = {
    "asah": ["s100b", "ndka", "wfns"],
    "ct_ratings": ["rating"],
    "diabetes_risk": ["risk_full", "risk_simple"],
}
AREAS = {"area": "partial_area", "mcclish": "mcclish_area"}
RATES = [0.8, 0.9, 0.95]
COLUMNS = {"estimate": "estimate", "se": "se", "lower": "lower", "upper": "upper", "p": "p_value"}


@pytest.fixture(scope="module")
def analyse(shared):
    def estimate(dataset, estimator, estimands, where=None, **options):
        design = {"type": "markers", "disease": DISEASE[dataset], "markers": MARKERS.get(dataset), **options}
        design |= {"count": "patients"} if dataset == "ct_ratings" else {}
        data = shared / f"data/markers/{dataset}.csv"
        return dxeval.estimate(
            design=design, data=data, where=where, estimators=[estimator], estimands=estimands, seed=1
        )

    return estimate


@pytest.fixture(scope="module")
def defaults(shared):
    return pd.read_csv(shared / "reference/markers/markers_defaults.csv", dtype={"at": str}).fillna(
        {"at": ""}
    )


@pytest.fixture(scope="module")
def peers(shared):
    rows = pd.read_csv(shared / "reference/markers/markers_peers.csv", dtype={"at": str}).fillna({"at": ""})
    return rows.set_index(["dataset", "marker", "at", "quantity"])["value"].sort_index()


def row_of(result, estimand, marker, **labels):
    """The marker "a - b" is a difference."""
    first, _, versus = marker.partition(" - ")
    rows = result.estimates
    for name, value in {"estimand": estimand, "marker": first, **labels}.items():
        rows = rows[rows[name] == value]
    if "contrast" in rows:
        rows = rows[(rows["versus"] == versus) & (rows["contrast"] != "ratio")]
    (row,) = rows.to_dict("records")
    return row


def assert_agrees(ours, theirs, tolerance=1e-6, columns=tuple(COLUMNS)):
    compared = [name for name in columns if not np.isnan(theirs[name])]
    assert [ours[COLUMNS[name]] for name in compared] == pytest.approx(
        [theirs[name] for name in compared], abs=tolerance
    )


def rows_for(defaults, quantities, **where):
    rows = defaults[defaults["quantity"].isin(quantities)]
    for name, values in where.items():
        rows = rows[rows[name].isin(values)]
    assert len(rows)
    return rows.to_dict("records")


def test_areas_heights_and_their_differences(analyse, defaults):
    names = ["auc", "partial_auc", "sensitivity_at_specificity", "specificity_at_sensitivity"]

    @cache
    def fitted(dataset, at):
        options = {"specificities": [at], "sensitivities": [at], "partial": {"specificity_above": at}}
        return analyse(dataset, "empirical", names, **options)

    for row in rows_for(
        defaults, [*names, *(f"{name}_difference" for name in names)], dataset=["asah", "ct_ratings"]
    ):
        name, at = row["quantity"].removesuffix("_difference"), float(row["at"] or 0.9)
        assert_agrees(row_of(fitted(row["dataset"], at), name, row["marker"]), row)
    (theirs,) = rows_for(defaults, ["equal_auc_F"])
    (ours,) = analyse("asah", "empirical", ["auc"]).tests.itertuples()
    assert (ours.statistic, ours.p_value) == pytest.approx((theirs["estimate"], theirs["p"]), abs=1e-6)


@pytest.mark.parametrize("dataset", MARKERS)
def test_what_proc_gives(analyse, peers, dataset):
    wald = {"type": "empirical", "interval": "wald"}
    result = analyse(dataset, wald, None, specificities=RATES, sensitivities=RATES)
    for marker in MARKERS[dataset]:
        theirs, auc = peers[dataset, marker], row_of(result, "auc", marker)
        expected = [theirs["", name] for name in ("auc", "auc_se", "auc_wald_lower", "auc_wald_upper")]
        assert [auc[name] for name in ("estimate", "se", "lower", "upper")] == pytest.approx(
            expected, abs=1e-8
        )
        for rate in RATES:
            for name, fixed in (("sensitivity", "specificity"), ("specificity", "sensitivity")):
                ours = row_of(result, f"{name}_at_{fixed}", marker, **{f"at_{fixed}": rate})["estimate"]
                assert ours == pytest.approx(theirs[str(rate), f"{name}_at_{fixed}"], abs=1e-8)
    for side, quantities in (("specificity", ["area", "mcclish"]), ("sensitivity", ["area"])):
        result = analyse(dataset, wald, list(AREAS.values()), partial={f"{side}_above": 0.8})
        for marker, quantity in product(MARKERS[dataset], quantities):
            theirs = peers[dataset, marker, "0.8", f"partial_{quantity}_{side}_above"]
            assert row_of(result, AREAS[quantity], marker)["estimate"] == pytest.approx(theirs, abs=1e-8)


def test_the_curves_at_every_observed_value(analyse, shared):
    theirs = pd.read_csv(shared / "reference/markers/markers_curve.csv").set_index("threshold")
    rows = analyse("asah", "empirical", ["roc_curve", "proc_curve"], sampling="cohort").estimates
    ours = rows[rows["marker"] == "s100b"].pivot(index="threshold", columns="output", values="estimate")
    np.testing.assert_allclose(ours.loc[theirs.index, theirs.columns], theirs, atol=1e-9)


@pytest.mark.parametrize("dataset", MARKERS)
def test_chosen_cutoffs(analyse, defaults, peers, dataset):
    asked = ["cutoff", "apparent_youden", "sensitivity", "specificity", "youden"]
    result = analyse(dataset, "best_cutoff", asked)
    costed = analyse(dataset, {"type": "best_cutoff", "cost": 4, "prevalence": 0.1}, ["cutoff"])
    for marker in MARKERS[dataset]:
        for ours, key in (
            (result, ("", "youden_cutoff_midpoint")),
            (costed, ("cost 4; prevalence 0.1", "cost_cutoff_midpoint")),
        ):
            assert row_of(ours, "cutoff", marker)["estimate"] == pytest.approx(
                peers[dataset, marker][key], abs=1e-8
            )
    for row in defaults.query("at == 'youden' and dataset == @dataset").to_dict("records"):
        name = row["quantity"].removeprefix("corrected_")
        assert_agrees(row_of(result, name, row["marker"]), row, 1e-6 if name == row["quantity"] else 0.01)


def test_bands(analyse, defaults):
    result = analyse(
        "asah", "empirical", ["interval_lr"], markers=[{"column": "s100b", "bands": [0.1, 0.22, 0.5]}]
    )
    theirs = rows_for(defaults, ["interval_lr"], marker=["s100b"])
    assert list(result.estimates["estimate"]) == pytest.approx([row["estimate"] for row in theirs], abs=1e-6)


def test_ratings(analyse, defaults):
    result = analyse("ct_ratings", "binormal", ["auc", "binormal_a", "binormal_b"])
    for row in rows_for(defaults, ["binormal_auc", "binormal_a", "binormal_b"]):
        assert_agrees(row_of(result, row["quantity"].replace("binormal_auc", "auc"), "rating"), row)


def test_clusters_and_covariates(analyse, defaults):
    markers = ["total_psa", {"column": "free_ratio", "risk": "low"}]
    result = analyse("caret_psa", "empirical", ["auc"], markers=markers, cluster="patient")
    for row in rows_for(defaults, ["auc", "auc_difference"], at=["clustered"]):
        assert_agrees(row_of(result, "auc", row["marker"]), row)
    estimator = {"type": "covariate_adjusted", "covariates": "age"}
    ours = analyse("caret_psa", estimator, ["auc"], {"last": 1}, markers=["log(total_psa)"]).estimates.iloc[0]
    (theirs,) = rows_for(defaults, ["adjusted_auc"])
    assert_agrees(ours, theirs, columns=["estimate"])
    assert_agrees(ours, theirs, 0.005, ["lower", "upper"])
    assert ours["se"] == pytest.approx(theirs["se"], rel=0.05)


@pytest.mark.parametrize(
    ("key", "method"),
    {"fi": "full_imputation", "msi": "mean_score", "ipw": "ipw", "dr": "doubly_robust"}.items(),
)
def test_partial_verification(analyse, defaults, key, method):
    models = dict.fromkeys(("disease_model", "verification_model"), "ca125 + ca153 + age")
    estimator = {"type": "verification_corrected", "method": method, **models}
    result = analyse("ovarian", estimator, None, markers=[{"column": "ca125", "positive_from": 1}])
    for row in rows_for(defaults, ["auc", "sensitivity_from_1", "specificity_from_1"], at=[key]):
        assert_agrees(row_of(result, row["quantity"].removesuffix("_from_1"), "ca125"), row)


def test_predicted_risks(analyse, defaults):
    result = analyse(
        "diabetes_risk", "calibration", None, sampling="cohort", risk_thresholds=[0.1, 0.2, 0.3, 0.5]
    )
    for row in rows_for(
        defaults, ["brier", "net_benefit", "net_benefit_difference"], dataset=["diabetes_risk"]
    ):
        at = {"risk_threshold": float(row["at"])} if row["at"] else {}
        assert_agrees(row_of(result, row["quantity"].removesuffix("_difference"), row["marker"], **at), row)
    for name, expected in (("intercept", (-0.064608, 0.147927)), ("slope", (0.953383, 0.110089))):
        ours = row_of(result, f"calibration_{name}", "risk_full")
        assert (ours["estimate"], ours["se"]) == pytest.approx(expected, abs=1e-6)
    assert result.derive(["treat_all"])["estimate"][1] == pytest.approx(0.160392, abs=1e-6)
