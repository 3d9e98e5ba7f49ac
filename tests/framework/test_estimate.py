import numpy as np
import pandas as pd
import pytest
from attrs import frozen
from scipy import stats

import dxeval
from dxeval import Covariance, Fit, InputError, Parameter


def estimate(**more):
    return dxeval.estimate(**{"design": "toy_sample", "data": "y.csv", "estimators": ["toy_mean"]} | more)


def test_estimates_and_tests_are_students(spec):
    result, student = estimate(level=0.9), stats.ttest_1samp([1, 2, 4, 5, 9, 7, 6], 0)
    assert list(result.estimates) == [
        *("analysis", "estimator", "estimand", "estimate", "se", "lower", "upper", "status", "note")
    ]
    assert tuple(result.estimates.loc[0, ["lower", "upper"]]) == pytest.approx(
        student.confidence_interval(0.9)
    )
    assert result.tests.p_value[0] == pytest.approx(student.pvalue)


@pytest.mark.parametrize("where", [{"arm": "b"}, {"ARM": ["b"], "y": [5, 6, 7, 9]}, "y > 4", "arm == 'b'"])
def test_where_keeps_rows_and_says_how_many(spec, where):
    result = estimate(where=where)
    assert result.estimates.estimate[0] == 6.75
    assert "7 rows read, 4 used" in repr(result)


def test_by_takes_a_condition(spec):
    found = estimate(by="y > 4").estimates
    assert list(found.group[:2]) == ["y > 4", "not (y > 4)"]
    assert list(found.estimate) == pytest.approx([6.75, 7 / 3, 6.75 - 7 / 3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"where": "y > 99"}, "No row is left"),
        ({"where": "y + 1"}, "not a condition"),
        ({"where": {"arm": "c"}}, "'c'"),
        ({"by": "arms"}, "Did you mean 'arm'"),
        ({"by": "y > 0"}, "from 2 to 50 groups"),
        ({"data": [{"y": 1, "arm": "a"}, {"y": 2, "arm": None}], "by": "arm"}, "The group is missing"),
        ({"estimands": ["ppv"]}, "ppv needs sensitivity"),
        ({"estimators": ["toy_mean", "toy_mean"]}, "its own label"),
        ({"estimators": ["bivariate"]}, "fits meta_analysis, not toy_sample"),
        ({"level": 95}, "below 1"),
    ],
)
def test_what_cannot_work_is_refused(spec, arguments, message):
    with pytest.raises(InputError, match=message):
        estimate(**arguments)


def test_a_failed_group_has_no_numbers_and_leaves_the_other_standing(spec, toy):
    result = estimate(estimators=[toy.Mean(fail_above=5)], by="arm")
    assert list(result.estimates.status) == ["ok", "failed"]
    assert np.isnan(result.estimates.estimate[1]) and result.estimates.note[1] == "Too high."
    assert not result.ok


def test_a_fit_that_did_not_converge_is_marked_wherever_it_is_shown(spec, toy):
    result = estimate(estimators=[toy.Mean(doubt_above=5)], by="arm")
    assert list(result.estimates.status) == ["ok", "not converged", "not converged"]
    assert list(result.tests.status) == ["ok", "not converged", "not converged"]
    assert repr(result).count("NOT CONVERGED") == 5
    # The page has no row for the heterogeneity of two groups, which is their comparison.
    assert result._repr_html_().count("NOT CONVERGED") == 4
    assert not result.ok


def test_a_fit_of_one_data_set_is_lifted_to_a_batch(toy):
    @frozen(kw_only=True)
    class Looped(dxeval.OneAtATime):
        name, designs = "looped", ("toy_sample",)

        def supplies(self, design):
            return {"mean"}

        def fit_one(self, data, context):
            y = data.y.values
            if y.mean() > 0.3:
                raise dxeval.FitError("Too high.")
            return Fit(
                {"mean": Parameter(y.mean())}, Covariance({"mean": np.array([stats.sem(y)])}, len(y) - 1)
            )

    estimators = [toy.Mean(fail_above=0.3), Looped()]
    found = dxeval.simulate(
        design="toy_sample", scenario={"n": 9}, estimators=estimators, replicates=30, seed=1
    )
    batch, loop = (
        found.performance.query(f"estimator == '{e.name}' and target == 'mean'") for e in estimators
    )
    assert list(loop.value) == pytest.approx(list(batch.value))
    assert list(loop.note) == list(batch.note) and "Too high." in loop.note.iloc[-1]


def test_a_python_analysis_is_written_back_as_a_spec(spec, toy, tmp_path):
    frame = pd.DataFrame({"y": [0.1, 0.5, 0.7, 1.9]})
    parts = {
        "file": estimate(where="y > 1", estimators=[toy.Mean(label="own")]),
        "frame": estimate(data=frame),
        "rows": estimate(data=[{"y": 1}, {"y": 3}]),
        "drawn": dxeval.simulate(
            design=toy.Sample(), scenario=toy.Normal(n=5), estimators=["toy_mean"], replicates=9
        ),
    }
    combined = dxeval.combine(parts)
    (tmp_path / "elsewhere").mkdir()
    combined.to_spec("elsewhere/again.yaml")
    again = dxeval.run("elsewhere/again.yaml")
    pd.testing.assert_frame_equal(again.estimates, combined.estimates)
    pd.testing.assert_frame_equal(again.performance, combined.performance)
    with pytest.raises(InputError, match="Two analyses are named"):
        dxeval.combine([parts["file"], parts["rows"]])


def test_editing_a_table_or_the_data_changes_no_result(spec):
    frame = pd.DataFrame({"y": [1.0, 2, 6]})
    result = estimate(data=frame)
    table = result.estimates
    table["estimate"] *= 100
    frame.loc[0, "y"] = 99
    result.to_spec("again.yaml")
    assert result.estimates.estimate[0] == dxeval.run("again.yaml").estimates.estimate[0] == 3


def test_groups_share_a_prevalence_that_varies_with_time(examples):
    design = {"type": "cohort", "markers": ["bili > 2"], "horizons": [1000, 1826]}
    wanted = ["sensitivity", "specificity", "prevalence", "ppv"]
    arguments = {"data": examples / "data/pbc.csv", "estimators": ["ipcw"], "by": "age > 50"}
    found = dxeval.estimate(design=design, estimands=wanted, **arguments).estimates
    own = found[found.contrast == ""].pivot(index="time", columns=["estimand", "group"], values="estimate")
    odds = own.prevalence.mean(axis=1) / (1 - own.prevalence.mean(axis=1))
    after = (own.sensitivity / (1 - own.specificity)).mul(odds, axis=0)
    ppv = after / (1 + after)
    difference = found.query("estimand == 'ppv' and contrast == 'difference'")
    assert list(difference.estimate) == pytest.approx(list(ppv["age > 50"] - ppv["not (age > 50)"]))
    assert difference.note.str.contains("At a shared prevalence").all()
