import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import beta, gamma, norm

import dxeval
from dxeval.core.estimands import Sensitivity
from dxeval.inference.tabulation import estimate_rows
from dxeval_meta import Bivariate, BivariateScenario, MetaAnalysis

LIMITS = ["estimate", "lower", "upper"]
LOGITS = ["logit_sensitivity", "logit_specificity"]
THREE = [[31, 6, 7, 52], [12, 9, 5, 30], [40, 21, 1, 44]]


def fit_of(result):
    return result.analyses[0].runs[0].fit


def kinds(result):
    return list(result.cautions["kind"])


@pytest.fixture(scope="module")
def references(shared):
    folder = shared / "reference" / "few_studies"
    return {
        name: pd.read_csv(folder / f"{name}.csv")
        for name in ("posterior", "posterior_cases", "posterior_reviews")
    }


def test_the_reference_posteriors(references, pool):
    for name, rows in references["posterior_cases"].groupby("case"):
        expected = references["posterior"].query("case == @name").set_index("parameter")
        studies = rows[["TP", "FP", "FN", "TN", "x"]]
        if rows["x"].isna().all():
            found = pool(studies, LOGITS, inference="bayes").estimates
            names = ["logit_sens", "logit_spec"]
        else:
            result = pool(studies, [*LOGITS, "coefficient"], inference="bayes", covariates="x")
            found, names = (
                result.estimates.iloc[[0, 1, 3, 5]],
                ["logit_sens", "logit_spec", "effect_sens", "effect_spec"],
            )
            p_values = expected.loc[["effect_joint", "effect_sens", "effect_spec"], "p"]
            assert list(result.tests["p_value"][:3]) == pytest.approx(list(p_values), abs=0.01)
        assert found[LIMITS].to_numpy() == pytest.approx(
            expected.loc[names, ["median", "lower", "upper"]].to_numpy(), abs=0.04
        ), name


@pytest.mark.parametrize("name", ["auditc", "beta_d_glucan", "telomerase"])
def test_the_posteriors_of_whole_reviews(shared, references, pool, name):
    found = pool(shared / "data" / "meta" / f"{name}.csv", LOGITS, inference="bayes").estimates
    expected = references["posterior_reviews"].query("dataset == @name")[:2]
    assert found[LIMITS].to_numpy() == pytest.approx(
        expected[["median", "lower", "upper"]].to_numpy(), abs=0.04
    )


def test_one_outcome_against_a_sum_over_a_grid(pool):
    means, sds = np.linspace(-6, 9, 151), gamma(2, scale=0.5).ppf((np.arange(100) + 0.5) / 100)
    rates = expit(means[:, None, None] + sds[:, None] * norm.ppf((np.arange(200) + 0.5) / 200))
    likelihood = np.prod([(rates**tp * (1 - rates) ** fn).mean(axis=2) for tp, _, fn, _ in THREE], axis=0)
    density = likelihood.sum(axis=1) * norm.pdf(means, 0, 3)
    expected = np.interp([0.5, 0.025, 0.975], (density.cumsum() - density / 2) / density.sum(), means)
    found = pool(THREE, LOGITS, covariance="independent").estimates.loc[0, LIMITS]
    assert list(found) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("kind", ["hsroc", "trivariate"])
def test_each_form_of_the_model_has_the_same_prior(pool, kind):
    options = {"covariance": "partial"} if kind == "trivariate" else {}
    found, expected = pool(THREE, LOGITS, type=kind, **options).estimates, pool(THREE, LOGITS).estimates
    assert found[LIMITS].to_numpy() == pytest.approx(expected[LIMITS].to_numpy(), abs=0.04)


def test_the_posterior_is_the_default_below_eight_studies(troponin, pool):
    assert isinstance(fit_of(pool(troponin[:7])).spread, dxeval.Draws)
    assert isinstance(fit_of(pool(troponin[:8])).spread, dxeval.Covariance)
    assert kinds(pool(troponin[:7])) == ["few_studies"]


def test_studies_with_no_miss_get_a_lower_limit(pool, tmp_path):
    result = pool([[10 + study, 3 + study % 4, 0, 40] for study in range(9)])
    assert 0.95 < result.estimates["lower"][0] < result.estimates["estimate"][0] < 1
    assert kinds(result) == ["no_maximum"]
    result.report(tmp_path / "report.html")
    assert "so the summary is at least 9" in (tmp_path / "report.html").read_text("utf-8")


def test_one_study_leads_with_its_own_exact_interval(pool, tmp_path):
    result = pool([[18, 3, 2, 37]])
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f"The one study found sensitivity 90.0% ({beta.ppf(0.025, 18, 3):.1%} to" in page
    assert kinds(result) == ["one_study"]


def test_an_outcome_with_no_patients_does_not_get_the_prior(pool):
    found = pool([[0, fp, 0, tn] for _, fp, _, tn in THREE]).estimates
    assert list(found["status"]) == ["undefined", "ok"]


def test_the_order_of_the_studies_and_the_seed_do_not_matter(pool):
    assert pool(THREE).estimates[LIMITS].to_numpy() == pytest.approx(
        pool(THREE[::-1]).estimates[LIMITS].to_numpy(), abs=1e-9
    )


def test_the_report_has_the_maximum_and_other_priors_even_from_a_store(pool, tmp_path):
    pool(THREE).save(tmp_path / "results.nc")
    loaded = dxeval.load(tmp_path / "results.nc")
    loaded.report(tmp_path / "report.html")
    page, wald = (
        (tmp_path / "report.html").read_text("utf-8"),
        pool(THREE, inference="wald").estimates.iloc[0],
    )
    assert f"{wald['estimate']:.1%} ({wald['lower']:.1%} to {wald['upper']:.1%})" in page
    halved, doubled = fit_of(loaded).details["other_priors"][:, 0, 0, 1]
    assert halved > loaded.estimates["lower"][0] > doubled
    assert f"({doubled:.1%} to" in page


def test_leave_one_out_uses_the_posterior_too(pool):
    found = pool(THREE, ["leave_one_out"]).estimates.query("omitted == 'Row 3'")
    assert found[LIMITS].to_numpy() == pytest.approx(pool(THREE[:2]).estimates[LIMITS].to_numpy(), abs=0.002)


@pytest.fixture(scope="module")
def uneven(markers):
    """Thirteen studies of one marker, and three of the other."""
    return pd.concat([markers.query("marker == 'copeptin'"), markers.query("marker == 'troponin'")[:3]])


def test_levels_with_separate_covariances_are_separate_reviews(uneven, pool):
    found = pool(uneven, LOGITS, covariates="marker", separate_covariances=True).estimates.query(
        "contrast == ''"
    )
    for level, rows in found.groupby("level"):
        alone = pool(uneven, LOGITS, where={"marker": level}, inference="bayes").estimates
        assert rows[LIMITS].to_numpy() == pytest.approx(alone[LIMITS].to_numpy(), abs=0.04)


def test_each_level_has_its_own_degrees_of_freedom(markers, pool):
    found = pool(markers, covariates="marker", separate_covariances=True).estimates.query("contrast == ''")
    for level, rows in found.groupby("level"):
        alone = pool(markers, where={"marker": level}).estimates
        assert rows[LIMITS].to_numpy() == pytest.approx(alone[LIMITS].to_numpy(), abs=1e-4)


def test_a_small_level_does_not_widen_a_large_one(shared, pool):
    found = dxeval.run(shared / "cases" / "one_small_level.yaml").estimates.query(
        "level == 'NMP22' and contrast == ''"
    )
    alone = pool(
        shared / "data" / "meta" / "bladder_markers.csv", where={"marker": "NMP22"}, inference="bayes"
    )
    assert logit(found[LIMITS].to_numpy()[0]) == pytest.approx(
        logit(alone.estimates[LIMITS].to_numpy()[0]), abs=0.04
    )


def test_a_group_with_a_posterior_is_compared_with_one_that_has_a_maximum(uneven, pool):
    first, second, difference = (
        row for _, row in pool(uneven, ["sensitivity"], by="marker").estimates[:3].iterrows()
    )
    assert difference["estimate"] == pytest.approx(first["estimate"] - second["estimate"])
    below = np.hypot(first["estimate"] - first["lower"], second["upper"] - second["estimate"])
    assert difference["lower"] == pytest.approx(difference["estimate"] - below)
    assert 0.05 < difference["p_value"] <= 1


def test_two_small_groups_have_independent_draws(pool):
    twice = pd.DataFrame(THREE * 2, columns=["TP", "FP", "FN", "TN"]).assign(half=list("aaabbb"))
    first, _, difference = pool(twice, ["logit_sensitivity"], by="half").estimates["se"]
    assert difference == pytest.approx(first * 2**0.5, rel=0.03)


def test_a_simulated_review_with_no_maximum_gets_its_posterior():
    scenario = {"sensitivity": 0.99, "specificity": 0.8, "studies": 8, "n": 40}
    data = BivariateScenario(**scenario).draw(12, np.random.default_rng(1))
    context = dxeval.Context(design=MetaAnalysis(), rng=None, detailed=False)
    flawless = ~data["fn"].values.any(axis=1)
    assert 0 < flawless.sum() < 12

    def limits(part):
        rows = estimate_rows(Bivariate().fit(part, context), [Sensitivity()], 0.95)
        return logit(np.hstack([rows["sensitivity"].values[name] for name in LIMITS]))

    together = limits(data)
    assert np.isfinite(together[flawless]).all()
    for kind in (flawless, ~flawless):
        assert together[kind] == pytest.approx(limits(data.isel(replicate=kind)), abs=1e-6)


def test_intervals_cover_with_three_studies():
    scenario = {"sensitivity": 0.8, "specificity": 0.9, "studies": 3}
    found = dxeval.simulate(design="meta_analysis", scenario=scenario, replicates=200, seed=1).performance
    assert found.query("measure == 'coverage'")["value"].min() >= 0.92
