import numpy as np
import pytest
import xarray as xr
from attrs import frozen
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit

import dxeval
from dxeval import Covariance, Draws, Fit, Parameter
from dxeval.core.structuring import structure
from dxeval.inference.subgroups import compare
from dxeval.inference.tabulation import estimate_rows

Z = stats.norm.ppf(0.975)


def estimand(written):
    return structure(written, dxeval.Estimand)


def rows_of(fit, written):
    (rows,) = estimate_rows(fit, [estimand(written)], 0.95).values()
    return {**rows.keys, **{name: values[0] for name, values in rows.values.items()}}


def binomial_fit(tp=80, fn=20, fp=30, tn=170, prevalence=0.2):
    point = np.array([tp / (tp + fn), tn / (tn + fp)])
    se = np.sqrt(point * (1 - point) / [tp + fn, tn + fp])
    names = ("sensitivity", "specificity")
    return Fit(
        {n: Parameter(point[[i]]) for i, n in enumerate(names)}
        | {"prevalence": Parameter(np.array([prevalence]))},
        Covariance({n: np.diag(se)[:, [i]] for i, n in enumerate(names)}),
    )


@given(*[st.integers(1, 500)] * 4)
def test_the_delta_method_gives_the_intervals_of_simel_and_woolf(tp, fn, fp, tn):
    fit = binomial_fit(tp, fn, fp, tn)
    lr, odds = rows_of(fit, "lr_positive"), rows_of(fit, "diagnostic_odds_ratio")
    simel = np.sqrt(1 / tp - 1 / (tp + fn) + 1 / fp - 1 / (fp + tn))
    woolf = np.sqrt(1 / tp + 1 / fn + 1 / fp + 1 / tn)
    assert lr["upper"] == pytest.approx(tp / (tp + fn) * (fp + tn) / fp * np.exp(Z * simel), rel=1e-6)
    assert odds["lower"] == pytest.approx(tp * tn / (fp * fn) * np.exp(-Z * woolf), rel=1e-6)


def test_ppv_at_given_prevalences_has_the_logit_interval_of_mercaldo():
    prevalence = np.array([0.01, 0.5])
    found = rows_of(binomial_fit(), {"type": "ppv", "prevalence": prevalence})
    centre = logit(prevalence) + np.log(0.8 / 0.15)
    se = np.sqrt(0.2 / 0.8 / 100 + 0.85 / 0.15 / 200)
    assert list(found["at_prevalence"]) == [0.01, 0.5]
    assert found["estimate"] == pytest.approx(expit(centre))
    assert found["lower"] == pytest.approx(expit(centre - Z * se))


def test_an_estimate_at_the_edge_gets_no_interval_of_no_width():
    found = rows_of(binomial_fit(fn=0), "sensitivity")
    assert found["estimate"] == 1
    assert np.isnan(found["lower"]) and "edge" in found["note"][0]


def test_an_effective_size_bounds_what_is_at_the_edge():
    fit = binomial_fit(tp=12, fn=0)
    counted = Parameter(np.ones(1), effective_size=np.array([12]))
    fit = Fit({**fit.parameters, "sensitivity": counted}, fit.uncertainty)
    least = stats.binomtest(12, 12).proportion_ci().low
    sensitivity, ratio = rows_of(fit, "sensitivity"), rows_of(fit, "lr_negative")
    assert (sensitivity["lower"], sensitivity["upper"]) == pytest.approx((least, 1))
    widened = (1 - least) / 0.85 * np.exp(Z * np.sqrt(1 / 170 - 1 / 200))
    assert (ratio["lower"], ratio["upper"]) == pytest.approx((0, widened), rel=1e-6)
    assert rows_of(fit, "diagnostic_odds_ratio")["upper"] == np.inf
    assert rows_of(fit, "ppv")["lower"] == rows_of(binomial_fit(tp=12, fn=0), "ppv")["lower"]


def test_draws_give_the_median_the_sd_and_the_central_interval():
    draws = np.random.default_rng(1).beta(8, 2, (999, 1))
    found = rows_of(Fit({"sensitivity": Parameter()}, Draws({"sensitivity": draws})), "sensitivity")
    assert [found[k][0] for k in ("lower", "estimate", "upper")] == pytest.approx(
        np.quantile(draws, [0.025, 0.5, 0.975])
    )
    assert found["se"] == pytest.approx(draws.std(ddof=1))


def test_failed_resamples_are_counted_and_infinite_ones_kept():
    draws = np.r_[np.arange(90.0), np.full(10, np.inf), np.full(7, np.nan)][:, None]
    found = rows_of(Fit({"x": Parameter(np.array([40.0]))}, Draws({"x": draws}, kind="bootstrap")), "x")
    assert (found["lower"], found["upper"]) == (pytest.approx(0.025 * 99), np.inf)
    assert found["note"][0].startswith("7 of 107 draws")


def test_an_unidentified_parameter_leaves_the_other_estimands_standing():
    fit = binomial_fit()
    fit = Fit(
        fit.parameters | {"prevalence": Parameter(np.array([np.nan]), note="Unknown.")}, fit.uncertainty
    )
    assert np.isnan(rows_of(fit, "ppv")["estimate"]) and rows_of(fit, "ppv")["note"] == "Unknown."
    assert rows_of(fit, "youden")["estimate"] == pytest.approx(0.65)


def test_parameters_are_broadcast_by_the_names_of_their_dimensions():
    sensitivity = np.array([[[0.6, 0.7, 0.8], [0.5, 0.9, 0.4]]])
    fit = Fit(
        {
            "sensitivity": Parameter(sensitivity, ("marker", "time")),
            "specificity": Parameter(sensitivity.transpose(0, 2, 1), ("time", "marker")),
        },
        labels={"marker": ["a", "b"], "time": [1, 2, 3]},
    )
    found = rows_of(fit, "youden")
    assert found["estimate"] == pytest.approx(2 * sensitivity.ravel() - 1)
    assert list(zip(found["marker"], found["time"], strict=True))[4] == ("b", 2)


def test_tests_on_the_same_patients_are_compared_with_their_covariance():
    covariance = np.array([[[4, 3], [3, 9]]]) * 1e-4
    point = np.array([[0.8, 0.7]])
    fit = Fit(
        {"sensitivity": Parameter(point, ("test",))},
        Covariance.of(lambda values: {"sensitivity": values}, point, covariance),
        labels={"test": ["a", "b"]},
        compare="test",
    )
    found = rows_of(fit, "sensitivity")
    assert list(found["contrast"]) == ["", "", "difference", "ratio"]
    assert found["estimate"][2:] == pytest.approx([0.1, 8 / 7])
    assert found["se"][2] == pytest.approx(np.sqrt(7e-4))
    assert found["se"][3] == pytest.approx(8 / 7 * np.sqrt(4e-4 / 0.64 + 9e-4 / 0.49 - 6e-4 / 0.56))


def test_groups_are_compared_as_welch_does(toy, spec):
    found = dxeval.estimate(design="toy_sample", data="y.csv", estimators=["toy_mean"], by="arm").estimates
    welch = stats.ttest_ind([1, 2, 4], [5, 9, 7, 6], equal_var=False).confidence_interval()
    row = found[found.contrast == "difference"].iloc[0]
    assert (row.group, row.versus) == ("a", "b")
    assert (row.lower, row.upper) == pytest.approx(tuple(welch))


def test_the_same_test_in_two_populations_does_not_differ_in_ppv():
    fits = {"low": binomial_fit(prevalence=0.1), "high": binomial_fit(prevalence=0.5)}
    (rows,) = compare(fits, [estimand("ppv")], 0.95, None)[0].values()
    assert rows.values["estimate"][0] == pytest.approx([0, 1])
    assert "shared prevalence of 0.3" in rows.values["note"][0, 0]


def test_the_probability_that_one_group_is_greater():
    rng = np.random.default_rng(2)
    fits = {
        g: Fit({"x": Parameter()}, Draws({"x": rng.normal(m, 1, (40_000, 1))}))
        for g, m in (("a", 1), ("b", 0))
    }
    (rows,) = compare(fits, [estimand("x")], 0.95, None)[0].values()
    assert rows.values["probability_greater"] == pytest.approx(stats.norm.cdf(1 / np.sqrt(2)), abs=0.007)


def test_a_curve_of_counted_proportions_has_exact_binomial_intervals():
    counts = np.array([[1, 20, 39]])
    share, se = counts / 40, np.sqrt(counts * (40 - counts) / 40**3)
    names = ("curve_sensitivity", "curve_specificity")
    fit = Fit(
        dict.fromkeys(names, Parameter(share, ("point",), effective_size=np.array([[40]]))),
        Covariance(dict.fromkeys(names, se[None])),
        {"point": [1, 2, 3]},
    )
    found = rows_of(fit, "roc_curve")
    exact = [stats.binomtest(count, 40).proportion_ci() for count in counts[0]]
    assert np.transpose([found["lower"], found["upper"]]) == pytest.approx(np.array(exact * 2), rel=1e-6)


def test_a_rule_that_passes_keeps_the_exact_limit_at_an_edge():
    @frozen(kw_only=True)
    class Passes(dxeval.IntervalRule):
        name = "passes"

        def interval(self, question, usual):
            return usual

    share = Parameter(np.array([1.0]), scale="logit", effective_size=np.array([20]))
    fit = Fit({"sensitivity": share}, Covariance({"sensitivity": np.zeros((1, 1))}), intervals=Passes())
    rows = estimate_rows(fit, [structure("sensitivity", dxeval.Estimand)], 0.95)["sensitivity"]
    assert rows.values["lower"].item() == pytest.approx(0.025 ** (1 / 20))


def test_data_sets_fitted_one_at_a_time_may_differ_in_their_number_of_roots():
    class Ragged(dxeval.OneAtATime):
        def fit_one(self, data, context):
            return Fit({"x": Parameter(np.array(0.0))}, Covariance({"x": np.ones(data["roots"].item())}))

    data = xr.Dataset({"roots": ("replicate", [4, 1, 9])})
    fit = Ragged().fit(data, dxeval.Context(design=None, rng=np.random.default_rng(1)))
    assert list(np.square(fit.spread.values["x"]).sum(axis=0)) == [4, 1, 9]
