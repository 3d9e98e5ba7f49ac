"""Properties of the ROC estimates, awkward data, and the ways to give a marker."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dxeval
from dxeval import InputError
from dxeval.stats import Ranking, logistic_regression
from dxeval.testing import check_design, check_estimator
from dxeval_markers.roc.patients import roc_weights
from dxeval_markers.roc.regression import refitted

LIMITS = ["estimate", "lower", "upper"]
ALL = {"specificities": [0.8], "sensitivities": [0.9], "partial": {"specificity_above": 0.7}}
seeds = st.integers(0, 2**32)


def patients(seed=1, n=80, digits=1):
    rng = np.random.default_rng(seed)
    disease = np.arange(n) < n // 3
    x = rng.normal(1.2 * disease)
    return pd.DataFrame(
        {"disease": disease, "x": x.round(digits), "y": (x + rng.normal(size=n)).round(digits)}
    )


def analyse(data, markers=("x",), estimators=None, estimands=None, **options):
    design = {"type": "markers", "markers": list(markers), **options}
    return dxeval.estimate(design=design, data=data, estimators=estimators, estimands=estimands, seed=1)


@given(seeds, st.integers(0, 3))
def test_the_auc_is_mann_and_whitneys_and_a_monotone_transform_changes_nothing(seed, digits):
    data = patients(seed, digits=digits)
    found = analyse(data, "xy", **ALL).estimates
    pairs = stats.mannwhitneyu(data.x[data.disease], data.x[~data.disease]).statistic
    assert found.estimate[0] == pytest.approx(pairs / data.disease.sum() / (~data.disease).sum())
    pd.testing.assert_frame_equal(
        analyse(data.assign(x=np.exp(data.x), y=data.y**3), "xy", **ALL).estimates, found
    )


@given(seeds)
def test_reversing_a_marker_gives_one_minus_its_auc(seed):
    data = patients(seed)
    high, low = (
        analyse(data, [{"column": "x", "risk": risk}]).estimates[LIMITS].iloc[0] for risk in ("high", "low")
    )
    assert list(low) == pytest.approx([1 - high.estimate, 1 - high.upper, 1 - high.lower])


@given(seeds)
def test_a_low_marker_is_its_negative(seed):
    data, asked = patients(seed), ["cutoff", "sensitivity"]
    plain = analyse(data, estimators=["best_cutoff"], estimands=asked).estimates[LIMITS].to_numpy()
    low = (
        analyse(data.assign(x=-data.x), [{"column": "x", "risk": "low"}], ["best_cutoff"], asked)
        .estimates[LIMITS]
        .to_numpy()
    )
    np.testing.assert_allclose(low, [-plain[0, [0, 2, 1]], plain[1]])


def test_a_threshold_gives_what_its_two_by_two_table_does():
    data, asked = patients(), ["sensitivity", "ppv", "lr_positive", "diagnostic_odds_ratio"]
    for key, positive in (("threshold", data.x > 0.5), ("positive_from", data.x >= 0.5)):
        (tn, fn), (fp, tp) = pd.crosstab(positive, data.disease).to_numpy().tolist()
        table = dxeval.estimate(
            design="two_by_two", data={"TP": tp, "FP": fp, "FN": fn, "TN": tn}, estimands=asked
        )
        found = analyse(data, [{"column": "x", key: 0.5}], estimands=asked, sampling="cohort")
        pd.testing.assert_frame_equal(found.estimates[LIMITS], table.estimates[LIMITS])


def test_perfect_separation_has_an_interval_and_a_constant_marker_none(tmp_path):
    data = patients().assign(x=lambda rows: 10.0 * rows.disease + rows.y / 10, y=3)
    result = analyse(data, "xy", **ALL)
    perfect, constant = result.estimates[LIMITS].to_numpy()[:2]
    assert (
        perfect[0] == 1 and 0.85 < perfect[1] < 0.99 and constant[0] == 0.5 and np.isnan(constant[1:]).all()
    )
    result.report(tmp_path / "report.html")
    assert "could not" not in (tmp_path / "report.html").read_text("utf-8")


def test_markers_that_rank_alike_get_no_test_and_cost_the_others_none():
    alike, three = (analyse(patients(), markers) for markers in (["x", "exp(x)"], ["x", "exp(x)", "y"]))
    assert np.isnan(alike.tests.p_value.item())
    assert three.tests.p_value.item() == pytest.approx(analyse(patients(), "xy").tests.p_value.item())


def test_a_patient_who_lacks_one_marker_may_stay_in_for_the_others():
    data = patients().assign(y=lambda rows: rows.y.mask(rows.index % 5 == 0))
    kept = analyse(data, "xy", incomplete="keep", **ALL).estimates.query("contrast == ''")
    for marker in "xy":
        alone = analyse(data, marker, **ALL).estimates
        np.testing.assert_allclose(kept[kept.marker == marker][LIMITS], alone[LIMITS], atol=1e-7)
    assert analyse(data, "xy").estimates.estimate[0] == analyse(data.dropna()).estimates.estimate[0]


def test_ordered_categories_and_coded_limits_are_markers():
    data = patients().assign(x=lambda rows: rows.x.round().clip(-1, 2) + 2)
    expected, words = analyse(data).estimates, ["none seen", "mild", "moderate", "severe"]
    named = data.x.map(dict(enumerate(words, 1)))
    limited = data.x.map(lambda value: "<2" if value < 2 else f"{value:g}")
    for column, coding in (
        (pd.Categorical(named, words, ordered=True), {}),
        (named, {"x": {word: rank for rank, word in enumerate(words)}}),
        (limited, {"x": {"<2": 0}}),
    ):
        pd.testing.assert_frame_equal(analyse(data.assign(x=column), coding=coding).estimates, expected)
    with pytest.raises(InputError, match=r"not missing\. Give it a number"):
        analyse(data.assign(x=limited), ["log(x)"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"estimands": ["ppv"], "markers": [{"column": "x", "threshold": 1}]}, "sampling: cohort"),
        ({"estimands": ["sensitivity"]}, "best_cutoff"),
        ({"estimands": ["partial_auc"]}, "specificity_above"),
        ({"estimators": ["calibration"]}, "not a risk"),
        (
            {"estimators": ["calibration"], "estimands": ["brier"], "markers": ["expit(x)"]},
            "sampling: cohort",
        ),
        ({"estimators": ["empirical"], "markers": [{"model": "x + y"}]}, "cross_validated"),
        ({"markers": [{"model": "x + disease"}]}, "no marker may use it"),
    ],
)
def test_what_cannot_be_had_is_refused_with_its_remedy(options, words):
    with pytest.raises(InputError, match=words):
        analyse(patients(), **options)


def test_unverified_patients_are_corrected_for_unless_no_low_value_was_verified():
    data = patients(n=400).astype({"disease": float})
    some = analyse(data.assign(disease=data.disease.mask((data.x < 0.5) & (data.index % 3 > 0))))
    assert some.estimates.estimator.item() == "verification_corrected"
    assert some.estimates.estimate.item() == pytest.approx(analyse(data).estimates.estimate.item(), abs=0.04)
    assert (
        "None of the" in analyse(data.assign(disease=data.disease.mask(data.x < 0.5))).estimates.note.item()
    )


@pytest.mark.slow
def test_ten_useless_predictors_have_an_auc_near_one_half():
    result = dxeval.simulate(
        design={
            "type": "markers",
            "markers": [{"model": " + ".join(f"marker_{n}" for n in range(1, 11)), "label": "model"}],
        },
        scenario={"n": 100, "prevalence": 0.4, "auc": [0.5] * 10},
        estimators=[{"type": "cross_validated", "repeats": 3, "resamples": 50, "folds": 5}],
        replicates=100,
        seed=1,
    )
    measures = result.performance.set_index("measure")["value"]
    assert abs(measures["bias"]) < 0.03 and measures["coverage"] > 0.9


def test_added_value_is_the_likelihood_ratio_of_the_two_logistic_models():
    from scipy.optimize import minimize

    data = patients(digits=3)

    def deviance(*columns):
        matrix, sign = np.column_stack([np.ones(len(data)), data[list(columns)]]), 2 * data.disease - 1
        return minimize(
            lambda b: 2 * np.logaddexp(0, -sign * (matrix @ b)).sum(), np.zeros(matrix.shape[1])
        ).fun

    (test,) = analyse(data, [{"model": "x + y", "label": "both"}, "y"]).tests.itertuples()
    assert (test.statistic, test.df) == (pytest.approx(deviance("y") - deviance("x", "y"), abs=1e-5), 1)


def test_true_values_are_the_binormal_ones():
    rows = dxeval.evaluate(
        design={"type": "markers", "specificities": [0.9]},
        scenario={"n": 100, "prevalence": 0.3, "auc": [0.85], "spread": [2]},
    ).estimates.set_index("estimand")["estimate"]
    mean = stats.norm.ppf(0.85) * np.sqrt(5)
    assert rows["auc"] == pytest.approx(0.85, abs=1e-6)
    assert rows["sensitivity_at_specificity"] == pytest.approx(
        stats.norm.sf(stats.norm.ppf(0.9), mean, 2), abs=1e-6
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "more", "estimands"),
    [
        ("empirical", {}, ["auc", "partial_auc", "sensitivity_at_specificity", "specificity_at_sensitivity"]),
        ("empirical", {"samples": 3, "sample_correlation": 0.5}, ["auc"]),
        ("binormal", {"ratings": [-0.5, 0.3, 0.9, 1.6]}, ["latent_auc"]),
        (
            "verification_corrected",
            {"verification": {"intercept": 0.3, "slope": 0.8}},
            ["auc", "partial_auc"],
        ),
        ("calibration", {"calibration": {"slope": 0.8}}, ["brier", "calibration_slope", "net_benefit"]),
    ],
)
def test_conformance(estimator, more, estimands):
    design, scenario = (
        {"type": "markers", "sampling": "cohort"},
        {"n": 300, "prevalence": 0.4, "auc": [0.8, 0.7], **more},
    )
    design |= ALL if "partial_auc" in estimands and estimator == "empirical" else {"partial": ALL["partial"]}
    assert check_design(design, scenario)
    assert check_estimator(estimator, design, scenario, large={"n": 4000}, estimands=estimands)


def test_bartletts_factor_is_williams_for_a_two_by_two_table():
    from scipy.stats import chi2

    table = np.array([[18, 7], [12, 23]])
    data = pd.DataFrame({"x": [1, 1, 0, 0], "disease": [1, 0, 1, 0]}).loc[np.arange(4).repeat(table.ravel())]
    markers = [{"model": "x", "label": "with"}, {"model": "same", "label": "without"}]
    (test,) = analyse(data.assign(same=1.0).reset_index(drop=True), markers).tests.itertuples()
    factor = 1 + np.prod([(60 / table.sum(axis=axis)).sum() - 1 for axis in (0, 1)]) / (6 * 60)
    assert test.p_value == pytest.approx(chi2.sf(test.statistic / factor, 1), rel=1e-6)


def test_the_default_estimator_goes_by_the_rows_in_use():
    data = patients().assign(known=lambda rows: (rows.index % 4 > 0) * 1)
    data["disease"] = data["disease"].astype(float).where(data["known"] == 1)
    assert set(analyse_where(data, {"known": 1}).estimates["estimator"]) == {"empirical"}
    assert set(analyse_where(data, None).estimates["estimator"]) == {"verification_corrected"}


def analyse_where(data, where):
    return dxeval.estimate(design={"type": "markers", "markers": ["x"]}, data=data, where=where, seed=1)


@pytest.mark.parametrize(
    ("incomplete", "kind"), [("leave_out", "missing_markers"), ("keep", "different_patients")]
)
def test_many_cases_without_a_marker_are_pointed_out(incomplete, kind):
    data = patients()
    data.loc[data.index[data["disease"] == 1][::3], "y"] = np.nan
    assert kind in set(analyse(data, ["x", "y"], incomplete=incomplete).cautions["kind"])


def test_counted_patients_without_a_marker_are_not_taken_for_one():
    data = pd.DataFrame(
        {"x": [1, 2, np.nan] * 2, "disease": [1, 1, 1, 0, 0, 0], "n": [20, 40, 30, 90, 20, 1]}
    )
    (caution,) = analyse(data, count="n").cautions.query("kind == 'missing_markers'")["caution"]
    assert caution.startswith("30 of the 90 patients with the disease")


def test_a_cut_below_the_limit_of_detection_is_refused():
    data = patients().assign(x=lambda rows: rows["x"].astype(object).where(rows["x"] >= 2, "<2"))
    coding = {"x": {"<2": 1}}
    assert len(analyse(data, [{"column": "x", "positive_from": 2}], coding=coding).estimates)
    with pytest.raises(InputError, match="either side of the cut"):
        analyse(data, [{"column": "x", "threshold": 1.5}], coding=coding)


def test_asking_for_a_curve_leaves_the_prevalence_of_clusters_as_uncertain():
    data = patients(n=60).loc[np.arange(60).repeat(3)].rename_axis("person").reset_index()
    options = {"cluster": "person", "sampling": "cohort"}
    alone = analyse(data, estimands=["prevalence"], **options).estimates
    beside = analyse(data, estimands=["prevalence", "proc_curve"], **options).estimates
    np.testing.assert_allclose(beside[LIMITS][:1], alone[LIMITS])
    # Three copies of a sample say no more than one. At the lowest threshold, the PPV is the prevalence.
    assert beside.query("output == 'ppv'").se.iloc[0] == pytest.approx(np.sqrt(2 / 9 / 59), rel=0.01)


def test_a_corrected_curve_has_the_standard_error_of_its_threshold():
    data = patients(n=1500).astype({"disease": float})
    data["disease"] = data.disease.mask((data.x < 1) & (data.index % 5 > 0))
    marker = {"column": "x", "positive_from": 1.5}
    rows = analyse(data, [marker], estimands=["ppv", "proc_curve"], sampling="cohort").estimates
    point = rows.query("threshold == 1.5 and output == 'ppv'")
    assert point.se.item() == pytest.approx(rows.se[0], rel=0.08)


def test_a_prevalence_has_the_same_limits_with_or_without_a_threshold():
    plain, cut = (
        analyse(patients(), [marker], estimands=["prevalence"], sampling="cohort").estimates[LIMITS]
        for marker in ("x", {"column": "x", "threshold": 1})
    )
    pd.testing.assert_frame_equal(plain, cut)


def test_the_ratio_of_two_heights_agrees_with_their_difference():
    rates = np.linspace(0.3, 0.9, 25).tolist()
    data = patients(n=240, digits=3)
    rows = analyse(data, "xy", estimands=["sensitivity_at_specificity"], specificities=rates).estimates
    gaps, ratios = (rows[rows.contrast == kind].reset_index() for kind in ("difference", "ratio"))
    significant = gaps.p_value < 0.05
    assert 0 < significant.sum() < len(rates)
    np.testing.assert_allclose(ratios.p_value, gaps.p_value)
    assert list((ratios.lower > 1) | (ratios.upper < 1)) == list(significant)


@pytest.mark.parametrize("lowest", [0, -0.4])
@pytest.mark.parametrize("digits", [0, 3])
def test_a_height_counts_each_case_by_the_chance_that_it_is_reached(lowest, digits):
    rng, rates = np.random.default_rng(1), [0, 0.05, 0.3, 0.9, 1]
    score, (cases, controls) = rng.normal(size=(3, 40)).round(digits), rng.uniform(lowest, 1, (2, 3, 40))
    weights, ranking = roc_weights(cases, controls), Ranking.of(score)
    ends = [
        np.vecdot(beyond(score[:, None], score[..., None]), weights.controls[:, None])
        for beyond in (np.greater, np.greater_equal)
    ]
    low, high = np.sort(ends, axis=0)
    expected = [np.vecdot(((rate - low) / (high - low)).clip(0, 1), weights.cases) for rate in rates]
    np.testing.assert_allclose(weights.heights(ranking, rates), np.transpose(expected), atol=1e-9)
    np.testing.assert_allclose(weights.corners(ranking).area(), weights.auc(ranking)[0])


@pytest.mark.parametrize("rows", [60, 20_000])
def test_a_model_that_is_fitted_again_is_within_a_tenth_of_its_move(rows):
    data, rng = patients(n=rows, digits=3), np.random.default_rng(1)
    matrix, ill = np.stack([np.ones(rows), data.x, data.y]), data.disease.to_numpy(float)
    weights = rng.poisson(1, (4, rows)).astype(float)
    fitted = logistic_regression(matrix, ill, np.ones((1, rows))).coefficients[0]
    exact = logistic_regression(matrix, ill, weights).coefficients @ matrix
    error, move = (
        np.abs(each - exact).max(axis=1) for each in (refitted(matrix, ill, weights, fitted), fitted @ matrix)
    )
    assert (error < move / 10).all()
