"""Groups, variants, and the p-values of comparisons, goals and margins."""

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dxeval
from dxeval import Covariance, Draws, Fit, InputError, Parameter
from dxeval.core.estimands import Sensitivity
from dxeval.core.interfaces import ParameterEstimand
from dxeval.counting import Cells, counted_fit
from dxeval.inference.subgroups import compare
from dxeval.inference.tabulation import estimate_rows

X = [ParameterEstimand(name="x")]
SITES = pd.DataFrame(
    {"site": list("abcd"), "sex": list("mmff"), "TP": [27, 22, 40, 12], "FN": [1, 8, 6, 0], "FP": 4, "TN": 30}
)


def normal_fit(value, se, scale="identity"):
    return Fit({"x": Parameter(np.array([value]), scale=scale)}, Covariance({"x": np.array([[se]])}))


def by_site(**options):
    return dxeval.estimate(
        design="two_by_two", data=SITES, **{"by": "site", "estimands": "sensitivity"} | options
    )


def review(examples, **options):
    arguments = {"design": "meta_analysis", "data": examples / "data/copeptin.csv", "seed": 1}
    return dxeval.estimate(**arguments | {"estimands": ["sensitivity", "specificity"]} | options)


@pytest.mark.parametrize("kind", ["draws", "covariance", "t", "rule"])
@given(seed=st.integers(0, 2**32))
def test_the_interval_at_one_less_the_p_value_ends_at_the_null(kind, seed):
    class Wider(dxeval.IntervalRule):
        name = "wider"

        def interval(self, question, usual):
            lower, upper = (
                usual.estimate + 1.5 * (end - usual.estimate) for end in (usual.lower, usual.upper)
            )
            return dxeval.Interval(estimate=usual.estimate, se=usual.se, lower=lower, upper=upper)

    rng = np.random.default_rng(seed)
    value, roots = np.array([[0, rng.uniform(-2.5, 2.5)]]), np.eye(2)[:, None] / np.sqrt(2)
    spread = Covariance({"x": roots}, np.array([4.0]) if kind == "t" else None)
    spread = Draws({"x": value + rng.normal(0, 0.7, (4000, 1, 2))}) if kind == "draws" else spread
    rule = Wider() if kind == "rule" else None
    fit = Fit(
        {"x": Parameter(value, ("test",))}, spread, {"test": ["a", "b"]}, compare="test", intervals=rule
    )
    p_value = estimate_rows(fit, X, 0.95, tested=True)["x"].values["p_value"][0, -1]
    found = estimate_rows(fit, X, 1 - p_value)["x"].values
    assert min(abs(found["lower"][0, -1]), abs(found["upper"][0, -1])) < 1e-9 or p_value == 1


@pytest.mark.parametrize("scale", ["identity", "log"])
def test_heterogeneity_of_wald_intervals_is_cochrans_q(scale):
    values, errors = np.array([1.0, 1.8, 0.7, 4.2]), np.array([0.3, 0.5, 0.2, 0.3])
    fits = {str(value): normal_fit(value, se, scale) for value, se in zip(values, errors, strict=True)}
    found = compare(fits, X, 0.95, None)[1]["heterogeneity"].values
    effects, weights = (np.log(values), (values / errors) ** 2) if scale == "log" else (values, errors**-2)
    q = weights @ (effects - np.average(effects, weights=weights)) ** 2
    assert (found["statistic"].item(), found["df"].item()) == (pytest.approx(q, rel=1e-3), 3)
    assert found["p_value"].item() == pytest.approx(stats.chi2.sf(found["statistic"].item(), 3))


def test_heterogeneity_takes_a_group_at_100_percent_and_is_more_cautious_than_the_likelihood_ratio_test():
    found = by_site().tests.iloc[0]
    test = stats.chi2_contingency(SITES[["TP", "FN"]], lambda_="log-likelihood")
    assert (found.hypothesis, found.estimand, found.df) == ("heterogeneity", "sensitivity", 3)
    assert 0 < found.statistic < test.statistic


def test_two_groups_have_one_p_value():
    result = by_site(where={"sex": "m"})
    assert result.tests.p_value.item() == result.estimates.query("contrast == 'difference'").p_value.item()


def test_versus_compares_each_group_with_one_and_holm_counts_only_those():
    rows = by_site(versus="b").estimates.query("contrast == 'difference'")
    assert list(zip(rows.group, rows.versus, strict=True)) == [("a", "b"), ("c", "b"), ("d", "b")]
    assert rows.estimate.iloc[0] == pytest.approx(27 / 28 - 22 / 30)
    assert rows.p_adjusted.min() == pytest.approx(3 * rows.p_value.min())
    with pytest.raises(InputError, match="no test, marker or group"):
        by_site(versus="z")


def test_crossed_groups_are_those_that_have_rows():
    rows = by_site(by=["sex", "TP > 25"]).estimates.query("contrast == ''")
    assert list(rows.group) == [
        "sex m, TP > 25",
        "sex m, not (TP > 25)",
        "sex f, TP > 25",
        "sex f, not (TP > 25)",
    ]
    assert list(rows.numerator) == [27, 22, 40, 12]


def test_each_variant_is_the_analysis_run_alone(examples):
    vary = {"where": {"all": None, "large": "TP > 50"}, "bivariate.inference": ["small_sample", "wald"]}
    rows = review(examples, where="FN > 3", vary=vary).estimates
    alone = review(
        examples, where="FN > 3 and TP > 50", estimators=[{"type": "bivariate", "inference": "wald"}]
    )
    varied = rows[(rows["where"] == "large") & (rows["bivariate.inference"] == "wald")]
    assert len(rows) == 8
    np.testing.assert_array_equal(varied[["estimate", "lower"]], alone.estimates[["estimate", "lower"]])


def test_a_variant_that_cannot_be_fitted_costs_no_other(examples, page_of):
    result = review(
        examples,
        estimators=[{"type": "bivariate", "inference": "wald"}],
        vary={"where": {"all": None, "one": "study == 'Keller'"}},
    )
    assert list(result.estimates.status) == ["ok", "ok", "failed", "failed"]
    assert page_of(result).answer.startswith("From 13 studies")


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ({"level": [0.9]}, "cannot change 'level'"),
        ({"bivariate.inferenc": ["wald"]}, "Did you mean 'inference'"),
        ({"where": ["TP > 5", "TP > 5"]}, "twice"),
        ({"where": {"all": None, "typo": "studdy == 'Keller'"}}, "In “typo”"),
    ],
)
def test_a_wrong_vary_is_refused(examples, vary, words):
    with pytest.raises(InputError, match=words):
        review(examples, vary=vary)


@pytest.mark.slow
def test_variants_groups_and_margins_come_back_from_a_store_and_a_spec(tmp_path, page_of):
    result = by_site(
        vary={"proportions.limits": ["mid_p", "wilson"], "where": {"all": None, "some": "site != 'd'"}},
        versus="b",
        estimands=[{"type": "sensitivity", "goal": 0.7, "margin": 0.1}],
    )
    result.save(tmp_path / "results.nc")
    result.to_spec(tmp_path / "spec.yaml")
    for again in (dxeval.load(tmp_path / "results.nc"), dxeval.run(tmp_path / "spec.yaml")):
        pd.testing.assert_frame_equal(again.estimates, result.estimates)
        pd.testing.assert_frame_equal(again.tests, result.tests)
        assert page_of(again).tables[0].rows.equals(page_of(result).tables[0].rows)
    assert set(result.tests.hypothesis) == {"goal", "non_inferiority", "heterogeneity"}


def test_a_goal_on_any_design_is_half_the_p_value_of_its_interval(examples):
    result = review(
        examples, estimands=[{"type": "sensitivity", "goal": 0.6}, {"type": "lr_negative", "goal": 0.3}]
    )
    met, missed, both = result.tests.query("hypothesis == 'goal'").itertuples()
    assert (met.alternative, missed.alternative, both.estimand) == ("above 0.6", "below 0.3", "co_primary")
    assert review(examples, level=1 - 2 * met.p_value).estimates.lower[0] == pytest.approx(0.6)
    assert both.p_value == missed.p_value > 0.5


def test_a_margin_on_a_trials_difference_needs_to_know_what_is_good(examples):
    def trial(level=0.95, **claim):
        return dxeval.estimate(
            design={"type": "discordant_trial", "outcome": "relapse"},
            data=examples / "data/simulated_discordant.csv",
            estimands=[{"type": "difference", **claim}],
            level=level,
        )

    with pytest.raises(InputError, match="better: higher"):
        trial(margin=0.01)
    result = trial(margin=0.01, better="lower")
    assert trial(1 - 2 * result.tests.p_value.iloc[-1]).estimates.upper.item() == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("estimand", "words"),
    [
        ({"type": "sensitivity", "goal": 70}, "Write 70% as 0.7"),
        ({"type": "sensitivity", "margin": 10}, "write 0.1"),
        ({"type": "sensitivity", "margin": -0.1}, "loss that is tolerated"),
        ({"type": "lr_positive", "margin": 0.1}, "worst ratio"),
        ({"type": "lr_negative", "margin": 0.9}, "ratio: 1.1"),
        ({"type": "lr_positive", "margin": {"difference": 1}}, "not compared by its difference"),
    ],
)
def test_a_goal_or_margin_that_must_be_a_slip_is_refused(estimand, words):
    with pytest.raises(InputError, match=words):
        by_site(estimands=[estimand])


def test_a_margin_with_nothing_to_compare_says_so():
    found = by_site(by=None, where={"site": "a"}, estimands=[{"type": "sensitivity", "margin": 0.1}]).tests
    assert np.isnan(found.p_value.item()) and "needs two" in found.note.item()


def test_a_simulated_goal_is_tested_one_sided():
    """107 cases, of whom 94 must be positive, have a power of 0.8191 at 2.5%."""
    result = dxeval.simulate(
        design={"type": "two_by_two", "case_control": True},
        scenario={"n": 214, "prevalence": 0.5, "sensitivity": 0.9, "specificity": 0.9},
        estimands=[{"type": "sensitivity", "goal": 0.8}],
        replicates=20_000,
        seed=1,
    )
    power = result.performance.query("measure == 'rejection_rate'").iloc[0]
    assert power.value == pytest.approx(stats.binom.sf(93, 107, 0.9), abs=3 * power.mcse)


def test_a_comparison_is_never_surer_than_a_group_with_one_degree_of_freedom():
    fits = {name: normal_fit(0.93, se, "logit") for name, se in (("few", 0.04), ("many", 0.05))}
    for name, df in (("few", 1.0), ("many", 10.0)):
        fits[name] = attrs.evolve(fits[name], uncertainty=attrs.evolve(fits[name].spread, df=np.array([df])))
    own = estimate_rows(fits["few"], X, 0.95)["x"].values["lower"].item()
    assert own < 0.01 and compare(fits, X, 0.95, None)[0]["x"].values["lower"][0, 0] < own - 0.93


def test_a_coded_group_goes_by_its_column_and_no_design_renames_a_users_name(page_of, tmp_path):
    data = SITES.assign(grade=[2, 1, 3, 4], site=["global", "kappa", "c", "d"])
    by_code, by_name = (
        dxeval.estimate(design="two_by_two", data=data, by=by, estimands="sensitivity")
        for by in ("grade", "site")
    )
    assert "for grade 1" in page_of(by_code).answer and "heterogeneity p" in page_of(by_code).answer
    assert list(page_of(by_name).tables[0].rows["Group"][:2]) == ["global", "kappa"]
    by_code.report(tmp_path / "report.html", labels={"grade 1": "low grade"})
    assert "for low grade" in (tmp_path / "report.html").read_text("utf-8")


def test_a_margin_between_small_groups_keeps_its_size():
    def every_count(patients, hits):
        counts = np.stack([np.c_[hits, patients - hits], np.ones((len(hits), 2))], axis=1)
        return counted_fit(Cells(counts, np.array([[1], [0]])), (), ())

    first, second = np.indices((30, 13)).reshape(2, -1)
    fits = {"new": every_count(29, first), "old": every_count(12, second)}
    _, tests = compare(fits, [Sensitivity(margin=0.1)], 0.95, "old")
    chances = stats.binom.pmf(first, 29, 0.85) * stats.binom.pmf(second, 12, 0.95)
    # By mid-p limits, it would be 4.3%.
    assert 0.01 < chances @ (tests["non_inferiority"].values["p_value"][:, 0] < 0.025) < 0.025


def test_a_margin_cannot_be_a_ratio_of_what_may_be_negative():
    with pytest.raises(InputError, match="not compared by its ratio"):
        by_site(estimands=[{"type": "youden", "margin": {"ratio": 0.9}}])


@pytest.mark.parametrize("versus", ["first", "second"])
def test_groups_that_share_studies_mark_their_comparison_either_way_round(examples, versus):
    studies = pd.read_csv(examples / "data/copeptin.csv")
    data = pd.concat([studies.assign(test="first"), studies.assign(test="second")])
    rows = review(examples, data=data, by="test", versus=versus).estimates
    assert rows.query("contrast != ''")["caution"].str.contains("ignores that pairing").all()
