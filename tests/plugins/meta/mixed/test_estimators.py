import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import binom, norm, t, ttest_ind

import dxeval
from dxeval.testing import check_estimand, check_estimator
from dxeval_meta import Bivariate, BivariateScenario, MetaAnalysis
from dxeval_meta.mixed.funnel import expected_logit

LOGITS = ["logit_sensitivity", "logit_specificity"]
SCENARIO = {"sensitivity": 0.8, "specificity": 0.9, "correlation": -0.4}
SPARSE = {
    "sensitivity": 0.93,
    "specificity": 0.96,
    "variance_sensitivity": 1,
    "prevalence": 0.2,
    "n": [30, 150],
}


def numbers(frame):
    return frame[["estimate", "se"]].to_numpy()


def fit_of(result):
    return result.analyses[0].runs[0].fit


def measures(measure, **arguments):
    frame = dxeval.simulate(design="meta_analysis", seed=1, **arguments).performance
    return frame[frame["measure"] == measure]


def test_the_default_widens_intervals_but_keeps_standard_errors(troponin, pool):
    default, wald = (pool(troponin, LOGITS, inference=kind).estimates for kind in ("small_sample", "wald"))
    assert numbers(default) == pytest.approx(numbers(wald))
    assert list((default["upper"] - default["estimate"]) / default["se"]) == pytest.approx(
        [t.ppf(0.975, 9)] * 2
    )
    assert list((wald["upper"] - wald["estimate"]) / wald["se"]) == pytest.approx([1.959964] * 2)


def test_with_covariates_large_studies_get_the_interval_of_a_linear_model(markers, pool):
    large = markers.assign(**{cell: (markers[cell] + 1) * 1000 for cell in ("TP", "FP", "FN", "TN")})
    found = pool(large, ["logit_sensitivity"], covariates="marker").estimates.iloc[-1]
    logits = np.log(large["TP"] / large["FN"]).groupby(large["marker"])
    exact = ttest_ind(logits.get_group("copeptin"), logits.get_group("troponin")).confidence_interval()
    assert (found["lower"], found["upper"]) == pytest.approx(tuple(exact), abs=0.001)


def test_a_replicate_that_fails_leaves_the_others_intervals_alone():
    data = BivariateScenario(**SCENARIO, studies=9).draw(2, np.random.default_rng(1))
    for cell in data.data_vars.keys() - {"study_label"}:
        data[cell][0] = 0
    fit = Bivariate().fit(data, dxeval.Context(design=MetaAnalysis(), rng=None, detailed=False))
    assert list(fit.failure != "") == [True, False]
    assert fit.spread.df[1] == 7


def test_a_prediction_adds_the_between_study_variance(troponin, pool):
    found = pool(troponin, ["logit_sensitivity", "variance_sensitivity", "predicted_sensitivity"]).estimates
    (mean, se), (variance, _), _ = numbers(found)
    assert found["lower"][2] == pytest.approx(expit(mean - t.ppf(0.975, 9) * np.sqrt(se**2 + variance)))


def test_counts_per_thousand_follow_the_intervals_of_accuracy(troponin, pool):
    found = pool(
        troponin, ["sensitivity", "specificity", {"type": "per_thousand", "prevalence": 0.2}]
    ).estimates
    se, sp, tp, fn, fp, tn = found[["lower", "estimate", "upper"]].to_numpy()
    assert [*tp, *fn, *fp, *tn] == pytest.approx(
        [*200 * se, *200 * (1 - se[::-1]), *800 * (1 - sp[::-1]), *800 * sp]
    )


def test_the_hsroc_curve_is_that_of_rutter_and_gatsonis(troponin, pool):
    result = pool(troponin, ["roc_curve"])
    accuracy, beta = result.parameters.set_index("estimand").loc[["hsroc_lambda", "hsroc_beta"], "estimate"]
    curve = result.estimates.query("output == 'sensitivity'")
    assert logit(curve["estimate"]).to_numpy() == pytest.approx(
        accuracy * np.exp(-beta / 2) + np.exp(-beta) * logit(curve["fpr"]).to_numpy()
    )
    rates = troponin["FP"] / (troponin["FP"] + troponin["TN"])
    assert curve["fpr"].max() == pytest.approx(rates.max(), rel=1e-5)


def test_without_random_effects_the_counts_are_pooled(troponin, pool):
    found = pool(troponin, LOGITS, fixed=["sensitivity", "specificity"]).estimates
    tp, fp, fn, tn = troponin[["TP", "FP", "FN", "TN"]].sum()
    expected = [[np.log(tp / fn), np.sqrt(1 / tp + 1 / fn)], [np.log(tn / fp), np.sqrt(1 / tn + 1 / fp)]]
    assert numbers(found) == pytest.approx(np.array(expected), rel=1e-5)


def test_a_partial_trivariate_model_contains_the_bivariate(troponin, pool):
    partial = pool(troponin, type="trivariate", covariance="partial").estimates
    assert numbers(partial) == pytest.approx(numbers(pool(troponin).estimates), abs=1e-4)


def test_aic_chooses_the_best_of_the_separate_fits(troponin, pool):
    chosen = pool(troponin, type="trivariate", covariance="aic")
    pairs = ["sensitivity_specificity", "prevalence_sensitivity", "prevalence_specificity"]
    structures = [[pair for bit, pair in enumerate(pairs) if n >> bit & 1] for n in range(8)]
    fits = [pool(troponin, type="trivariate", covariance=structure) for structure in structures]
    aics = [
        2 * (6 + len(s) - fit_of(f).details["log_likelihood"].item())
        for s, f in zip(structures, fits, strict=True)
    ]
    assert sorted(fit_of(chosen).details["aic"][0]) == pytest.approx(sorted(aics), abs=1e-3)
    assert numbers(chosen.estimates) == pytest.approx(numbers(fits[np.argmin(aics)].estimates), abs=1e-5)


def test_separate_covariances_equal_separate_fits(markers, pool):
    joint = pool(markers, covariates="marker", separate_covariances=True).estimates
    apart = pool(markers, by="marker").estimates.rename(columns={"group": "level"})
    joint, apart = (frame.sort_values(["estimand", "contrast", "level"]) for frame in (joint, apart))
    assert set(joint["contrast"]) == {"", "difference", "ratio"}
    assert numbers(joint) == pytest.approx(numbers(apart), abs=1e-4)


def test_a_covariates_units_do_not_matter(troponin, pool):
    dose = np.arange(11.0)
    small, large = (pool(troponin.assign(x=x), covariates="x") for x in (dose, 2e6 + 1000 * dose))
    assert numbers(small.estimates) == pytest.approx(numbers(large.estimates), rel=1e-5)
    (intercept, slope), (_, other) = (
        r.parameters.query("estimand == 'coefficient'")["estimate"][:2] for r in (small, large)
    )
    assert slope == pytest.approx(1000 * other, rel=1e-5)
    assert expit(intercept + 5 * slope) == pytest.approx(small.estimates["estimate"][0])


def test_each_likelihood_ratio_is_between_two_fits(markers, pool):
    full, design = pool(markers, covariates="marker", inference="wald"), {"independent": True}
    nulls = [
        pool(markers, design=design, **o) for o in ({}, {"specificity": "marker"}, {"sensitivity": "marker"})
    ]
    gains = [
        fit_of(full).details["log_likelihood"] - fit_of(null).details["log_likelihood"] for null in nulls
    ]
    tests = full.tests.query("hypothesis == 'covariate'")
    assert list(tests["statistic"]) == pytest.approx(2 * np.ravel(gains), abs=1e-4)
    assert list(tests["df"]) == [2, 1, 1]


def test_the_p_value_of_one_coefficient_agrees_with_its_interval():
    scenario = SCENARIO | {"studies": 12, "group_effect": [0.8, 0]}
    estimators = [{"type": "bivariate", "covariates": "group"}]
    rows = dxeval.simulate(
        design="meta_analysis",
        scenario=scenario,
        estimators=estimators,
        estimands=["coefficient"],
        replicates=200,
        seed=1,
    ).replicates
    slope, test = (
        rows[rows["term"] == "sensitivity: group[B]"],
        rows[rows["effect"] == "group on sensitivity"],
    )
    excludes = (slope["lower"] * slope["upper"] > 0).to_numpy()
    assert 40 < excludes.sum() < 160
    assert list(excludes) == list(test["p_value"] < 0.05)


def test_deeks_test_needs_ten_studies(troponin, pool):
    assert np.isfinite(pool(troponin[:10]).tests["p_value"]).all()
    test = pool(troponin[:9]).tests.iloc[0]
    assert np.isnan(test["p_value"]) and "fewer than ten" in test["note"]


def test_leave_one_out_equals_refitting(troponin, pool):
    found = pool(troponin, ["leave_one_out"]).estimates
    for study in troponin["study"][:3]:
        refit = pool(troponin[troponin["study"] != study]).estimates
        assert numbers(found[found["omitted"] == study]) == pytest.approx(numbers(refit), abs=1e-6)


def test_a_paired_study_is_left_out_whole(markers, pool):
    options = {"covariates": "marker", "paired": True}
    found = pool(markers, ["leave_one_out"], **options).estimates
    refit = pool(markers[markers["study"] != "Keller"], **options).estimates.query("contrast == ''")
    assert found["omitted"].nunique() == 13
    assert numbers(found[found["omitted"] == "Keller"]) == pytest.approx(numbers(refit), abs=1e-5)


def test_deeks_original_test_is_a_weighted_regression(troponin, pool):
    tp, fp, fn, tn = (cells := troponin[["TP", "FP", "FN", "TN"]].to_numpy(float).T)
    size = 4 * (tp + fn) * (fp + tn) / cells.sum(axis=0)
    tp, fp, fn, tn = cells + 0.5 * (cells == 0).any(axis=0)
    (slope, _), covariance = np.polyfit(size**-0.5, np.log(tp * tn / fp / fn), 1, w=size**0.5, cov=True)
    test = pool(troponin, inference="wald").tests.iloc[0]
    assert (test["statistic"], test["df"]) == pytest.approx((slope / np.sqrt(covariance[0, 0]), 9))


@pytest.mark.parametrize("trials", [0, 1, 12, 5000])
def test_the_expected_logit_is_the_sum_over_every_count(trials):
    counts, logits = np.arange(trials + 1), norm(2.5, 0.8).ppf((np.arange(400) + 0.5) / 400)
    chances = binom.pmf(counts, trials, expit(logits)[:, None]).mean(axis=0)
    expected = chances @ np.log((counts + 0.5) / (trials - counts + 0.5))
    assert expected_logit(np.array(trials), np.array(2.5), np.array(0.8)) == pytest.approx(
        expected, abs=0.001
    )


@pytest.mark.slow
def test_the_funnel_test_holds_its_size_beside_a_few_huge_studies():
    rng, patients = np.random.default_rng(1), np.array([5000, 2000, *range(30, 210, 10)])
    tp, tn = rng.binomial(patients, expit(rng.normal(1.5, 0.8, (2, 400, 20)))).astype(float)
    cells = {"tp": tp, "fn": patients - tp, "tn": tn, "fp": patients - tn}
    data = xr.Dataset({name: (("replicate", "study"), counts) for name, counts in cells.items()})
    context = dxeval.Context(design=MetaAnalysis(), rng=None, detailed=False)
    corrected, original = (
        (Bivariate(inference=kind).fit(data, context).hypotheses["funnel_asymmetry"].p_value < 0.05).mean()
        for kind in ("small_sample", "wald")
    )
    assert corrected < 0.065 < 0.15 < original


def test_the_funnel_test_finds_small_studies_that_flatter(pool):
    rng, patients = np.random.default_rng(1), np.geomspace(15, 400, 30).astype(int)
    right = rng.binomial(patients, expit(0.5 + 6 / np.sqrt(patients) + rng.normal(0, 0.3, (2, 30))))
    test = pool(np.column_stack([right[0], *(patients - right)[::-1], right[1]]).tolist()).tests.iloc[0]
    assert test["statistic"] > 0
    assert test["p_value"] < 0.001


@pytest.mark.slow
def test_the_funnel_test_holds_its_size_in_sparse_studies():
    estimators = ["bivariate", {"type": "bivariate", "inference": "wald", "label": "original"}]
    scenario = SPARSE | {"studies": 30}
    rates = measures("rejection_rate", scenario=scenario, estimators=estimators, estimands=[], replicates=400)
    corrected, original = rates["value"]
    assert corrected < 0.065 < 0.15 < original


def test_the_curves_band_covers_away_from_the_summary_point():
    found = measures(
        "coverage", scenario=SCENARIO, estimators=["bivariate"], estimands=["roc_curve"], replicates=1000
    )
    assert found.query("output == 'sensitivity' and fpr in (0.02, 0.3)")["value"].min() >= 0.92


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            [[9, 2, 0, 20], [5, 8, 0, 30], [12, 1, 0, 40]],
            "Every study has a sensitivity of 100%.*no finite maximum.*the posterior",
        ),
        ([[0, 2, 9, 20], [0, 8, 5, 30], [0, 1, 2, 40]], "sensitivity of 0%"),
        ([[9, 2, 0, 20], [0, 8, 5, 30], [12, 1, 0, 40]], "is 0% or 100%.*the posterior"),
        ([[0, 2, 0, 20], [0, 8, 0, 30], [0, 1, 0, 40]], "No study has patients"),
    ],
)
def test_an_outcome_without_a_maximum_leaves_the_other_standing(pool, rows, message):
    found = pool(rows, inference="wald").estimates
    assert list(found["status"]) == ["undefined", "ok"]
    assert found["note"].str.contains(message)[0]
    alone = pool(
        [[7, fp, 3, tn] for _, fp, _, tn in rows], covariance="independent", inference="wald"
    ).estimates
    assert numbers(found)[1] == pytest.approx(numbers(alone)[1], abs=1e-4)


def test_a_covariate_can_remove_the_maximum(markers, pool):
    perfect = markers.assign(FN=markers["FN"].where(markers["marker"] == "copeptin", 0))
    result = pool(perfect, covariates="marker", inference="wald")
    assert "covariates single out" in result.estimates["note"][0]
    assert list(result.tests["status"][:3]) == ["undefined", "undefined", "ok"]


def test_one_study_has_a_maximum_only_without_random_effects(pool):
    assert "the posterior" in pool([[9, 2, 1, 20]], inference="wald").analyses[0].runs[0].failure
    assert pool([[9, 2, 1, 20]], fixed=["sensitivity", "specificity"]).estimates["estimate"][
        0
    ] == pytest.approx(0.9)


def test_identical_studies_are_a_boundary_not_a_failure(pool):
    result = pool([[8, 2, 2, 18]] * 4, inference="wald")
    assert numbers(result.estimates) == pytest.approx(
        np.array([[0.8, np.sqrt(0.16 / 40)], [0.9, np.sqrt(0.09 / 80)]]), rel=1e-4
    )
    assert "variance of logit sensitivity is 0" in fit_of(result).cautions[0].text


@given(st.lists(st.tuples(*[st.integers(1, 200)] * 4), min_size=4, max_size=8))
def test_swapping_the_arms_swaps_sensitivity_and_specificity(pool, rows):
    found, swapped = (pool(each, inference="wald") for each in (rows, [row[::-1] for row in reversed(rows)]))
    assert numbers(found.estimates) == pytest.approx(numbers(swapped.estimates)[::-1], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "estimands", "studies"),
    [("bivariate", None, 150), ("trivariate", ["sensitivity", "specificity", "prevalence", "ppv"], 40)],
)
def test_conformance(troponin, estimator, estimands, studies):
    assert check_estimator(
        estimator,
        "meta_analysis",
        SCENARIO,
        large={"studies": studies},
        data=troponin,
        estimands=estimands,
        examples=1,
    )


@pytest.mark.slow
@pytest.mark.parametrize("estimand", [{"type": "per_thousand", "prevalence": 0.2}, "leave_one_out"])
def test_estimands_conform(estimand):
    assert check_estimand(estimand, examples=2)
