"""`two_by_two`, `proportions` and `agreement`: awkward tables, symmetries and other ways to give the data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import dxeval
from dxeval import InputError
from dxeval.stats import mid_p_lower
from dxeval.testing import check_design, check_estimator

LIMITS = ["estimate", "lower", "upper"]
counts = st.integers(0, 40)


def one_table(tp, fp, fn, tn, design="two_by_two", **options):
    return dxeval.estimate(design=design, data={"TP": tp, "FP": fp, "FN": fn, "TN": tn}, **options)


def limits(result):
    return result.estimates.set_index("estimand")[LIMITS]


def patients(seed=1, n=120):
    rng = np.random.default_rng(seed)
    disease = rng.random(n) < 0.4
    level = rng.normal(1.5 * disease)
    return pd.DataFrame(
        {
            "disease": disease,
            "level": level,
            "b": level + rng.normal(size=n) > 0.7,
            "patient": np.arange(n) // 3,
        }
    )


@given(st.integers(2, 10**6), st.floats(0, 1), st.floats(1e-12, 0.4))
def test_the_mid_p_limit_solves_its_equation(n, share, tail):
    x = int(np.clip(share * n, 1, n - 1))
    root = optimize.brentq(
        lambda p: stats.binom.sf(x, n, p) + stats.binom.pmf(x, n, p) / 2 - tail,
        1e-200,
        1 - 1e-14,
        xtol=1e-300,
        maxiter=999,
    )
    assert mid_p_lower(np.array([float(x)]), np.array([float(n)]), tail)[0] == pytest.approx(root, rel=1e-7)


@pytest.mark.parametrize(("option", "method"), [("wilson", "wilson"), ("clopper_pearson", "exact")])
def test_the_other_limits_are_scipys(option, method):
    found = limits(one_table(18, 3, 2, 37, estimators=[{"type": "proportions", "limits": option}]))
    assert list(found.loc["ppv"])[1:] == pytest.approx(
        list(stats.binomtest(18, 21).proportion_ci(method=method))
    )


@given(counts, counts, counts, counts.filter(bool))
def test_any_table_gets_its_own_ratios_between_their_limits(tp, fp, fn, tn):
    result = one_table(tp, fp, fn, tn)
    found = limits(result).dropna(subset="estimate")
    assert (
        (found.lower <= found.estimate) & (found.estimate <= found.upper) & (found.lower < found.upper)
    ).all()
    with np.errstate(all="ignore"):
        raw = np.divide([tp * (fp + tn), tp * tn], [fp * (tp + fn), fp * fn])
    np.testing.assert_allclose(limits(result).estimate[["lr_positive", "diagnostic_odds_ratio"]], raw)
    # Calling the healthy diseased, and negative positive, swaps the measures.
    mirrored = limits(one_table(tn, fn, fp, tp))
    np.testing.assert_allclose(
        mirrored.loc[["specificity", "npv"]], limits(result).loc[["sensitivity", "ppv"]]
    )


def test_nothing_depends_on_the_seed():
    pd.testing.assert_frame_equal(
        one_table(9, 0, 1, 20, seed=1).estimates, one_table(9, 0, 1, 20, seed=2).estimates
    )


def test_a_missing_class_leaves_the_other_and_says_why(tmp_path):
    result = one_table(0, 3, 0, 37)
    rows = result.estimates.set_index("estimand")
    assert rows.status["specificity"] == "ok" and "with the disease" in rows.note["lr_positive"]
    result.report(tmp_path / "report.html")
    assert "could not" not in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ([{"TP": 5, "FP": -1, "FN": 2, "TN": 9}], "negative|0 or more"),
        ([{"TP": 0.9, "FP": 1, "FN": 2, "TN": 9}], "whole"),
        ([{"TP": 5, "FP": None, "FN": 2, "TN": 9}], "write 0"),
        ([{"TP": 0, "FP": 0, "FN": 0, "TN": 0}], "Every count is 0"),
        ([{"TP": 5, "FP": 1, "FN": 2, "TN": 9}, {"TP": 7, "FP": 1, "FN": 2, "TN": 3}], "meta_analysis"),
        ([{"TP": 5, "FP": 1, "FN": 2, "TN": 9, "Equivocal": 4}], "indeterminate_diseased"),
    ],
)
def test_a_wrong_table_is_refused(data, words):
    with pytest.raises(InputError, match=words):
        dxeval.estimate(design="two_by_two", data=data)


def test_a_case_control_sample_has_no_predictive_value_of_its_own():
    design = {"type": "two_by_two", "case_control": True}
    assert not {"ppv", "npv", "accuracy", "prevalence"} & set(
        one_table(18, 3, 2, 37, design).estimates.estimand
    )
    with pytest.raises(InputError, match="Give a value"):
        one_table(18, 3, 2, 37, design, estimands=["ppv"])
    found = one_table(18, 3, 2, 37, design, estimands=[{"type": "accuracy", "prevalence": 0.1}])
    assert found.estimates.estimate.item() == pytest.approx(0.1 * 0.9 + 0.9 * 0.925)


def test_groups_predictive_values_are_compared_as_observed():
    data = [
        {"arm": "a", "TP": 30, "FP": 10, "FN": 5, "TN": 20},
        {"arm": "b", "TP": 10, "FP": 30, "FN": 2, "TN": 90},
    ]
    rows = dxeval.estimate(design="two_by_two", data=data, by="arm", estimands=["ppv"]).estimates
    assert list(rows.estimate) == pytest.approx([0.75, 0.25, 0.5, 3])


def test_a_condition_on_patients_gives_their_two_by_two_table():
    rows = patients().drop(columns="patient")
    result = dxeval.estimate(design={"type": "paired_tests", "tests": ["level > 0.5"]}, data=rows)
    (tn, fn), (fp, tp) = pd.crosstab(rows.level > 0.5, rows.disease).to_numpy().tolist()
    assert set(result.estimates.estimator) == {"proportions"}
    pd.testing.assert_frame_equal(limits(result), limits(one_table(tp, fp, fn, tn)).loc[limits(result).index])


def test_partial_verification_goes_to_lr_test_and_is_refused_by_proportions(coronary):
    assert set(dxeval.estimate(**coronary | {"estimators": None}).estimates.estimator) == {"lr_test"}
    with pytest.raises(InputError, match="not verified"):
        dxeval.estimate(**coronary | {"estimators": ["proportions"]})


def test_lesions_as_rows_or_as_counts_give_one_answer():
    rows = patients()
    design = {"type": "paired_tests", "tests": ["b"], "cluster": "patient"}
    cells = {
        "TP": rows.b & rows.disease,
        "FP": rows.b & ~rows.disease,
        "FN": ~rows.b & rows.disease,
        "TN": ~rows.b & ~rows.disease,
    }
    table = pd.DataFrame(cells).groupby(rows.patient).sum().reset_index()
    by_rows = limits(dxeval.estimate(design=design, data=rows))
    by_counts = limits(dxeval.estimate(design={"type": "two_by_two", "cluster": "patient"}, data=table))
    pd.testing.assert_frame_equal(by_rows, by_counts.loc[by_rows.index])
    with pytest.raises(InputError, match="`cluster`"):
        dxeval.estimate(
            design={"type": "paired_tests", "tests": ["b"]},
            data=rows.rename(columns={"patient": "patient_id"}),
        )


def test_indeterminate_results_are_not_missing(page_of):
    rows = patients().drop(columns="patient")
    rows["a"] = np.select([rows.level > 0.9, rows.level < 0.5], ["positive", "negative"], "Equivocal")
    design = {"type": "paired_tests", "tests": ["a", "b"], "indeterminate": ["equivocal"]}
    result = dxeval.estimate(design=design, data=rows, estimands=["sensitivity", "sensitivity_worst_case"])
    diseased = rows[rows.disease]
    read = diseased[diseased.a != "Equivocal"]
    expected = [
        (read.a == "positive").mean(),
        diseased.b.mean(),
        (read.a == "positive").mean() - read.b.mean(),
    ]
    assert list(result.estimates.estimate[:3]) == pytest.approx(expected)
    assert result.estimates.estimate[4] == pytest.approx((diseased.a == "positive").mean())
    assert "both results could be read" in result.estimates.note[2] and "indeterminate" in set(
        result.cautions.kind
    )
    (table,) = [each for each in page_of(result).tables if each.name == "indeterminate"]
    assert "Worst-case specificity" in set(table.rows["Quantity"])


def test_the_comparator_of_agreement_is_versus():
    rows = patients()[["level", "b"]]
    design = {"type": "paired_tests", "tests": ["level > 0.5", "b"], "disease": None}
    found = limits(dxeval.estimate(design=design, data=rows, versus="level > 0.5")).estimate
    assert found["positive_agreement"] == pytest.approx(rows.b[rows.level > 0.5].mean())
    assert "sensitivity" not in found


def test_a_plugins_estimand_takes_the_place_of_a_newer_built_in_one(monkeypatch):
    from dxeval.core.registry import registry

    class Accuracy(dxeval.Estimand):
        name = "accuracy"

    key = (dxeval.Estimand, "accuracy")
    monkeypatch.setitem(registry().claims, key, registry().claims[key] | {"theirs": Accuracy})
    assert registry().find(*key) is Accuracy


@pytest.mark.slow
@pytest.mark.parametrize("more", [{}, {"indeterminate": 0.1}, {"lesions": 3, "correlation": 0.4}])
def test_conformance(more):
    scenario = {"n": 300, "prevalence": 0.3, "sensitivity": 0.8, "specificity": 0.9, **more}
    assert check_estimator(
        "proportions",
        design="two_by_two",
        scenario=scenario,
        large={"n": 5000 if "lesions" in more else 20_000},
    )
    assert check_design("two_by_two", scenario=scenario)


def test_every_comparison_of_two_tests_is_among_those_with_both_results(page_of):
    rows = (
        patients()
        .drop(columns="patient")
        .assign(a=lambda rows: (rows.level > 0.7).astype(int).astype(object))
    )
    rows.loc[rows.b & (rows.index % 3 == 0), "a"] = "eq"
    design, asked = (
        {"type": "paired_tests", "tests": ["a", "b"]},
        ["specificity", "ppv", "lr_positive", "youden"],
    )
    result = dxeval.estimate(design=design | {"indeterminate": ["eq"]}, data=rows, estimands=asked)
    readable = dxeval.estimate(design=design, data=rows[rows.a != "eq"], estimands=asked)
    ours, theirs = (
        each.estimates.query("contrast != ''")[[*LIMITS, "p_value"]] for each in (result, readable)
    )
    pd.testing.assert_frame_equal(ours, theirs)
    assert list(result.tests.p_value) == pytest.approx(list(readable.tests.p_value))
    assert "among those with both results" in page_of(result).answer


def test_a_plan_for_a_goal_has_the_exact_tests_power():
    """By enumeration, 371 patients."""
    given = {
        "design": "two_by_two",
        "scenario": {"n": 300, "prevalence": 0.3, "sensitivity": 0.9, "specificity": 0.85},
    }
    target = {"power": 0.8, "estimand": "sensitivity", "goal": 0.8}
    size = dxeval.plan(**given, target=target, replicates=10_000, seed=1).estimates.iloc[0]
    assert size.estimate == pytest.approx(371, abs=3 * size.se)
    with pytest.raises(InputError, match="gives no 'mcnemar'"):
        dxeval.plan(**given, target={"power": 0.8, "hypothesis": "mcnemar"})
