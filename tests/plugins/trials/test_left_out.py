"""Patients whom one estimator cannot use, and the others can."""

import numpy as np
import pytest
import yaml

import dxeval
from dxeval_trials import SNMM, Confounder, IntentionToTreat, TwoArmTrial


@pytest.fixture(scope="module")
def table(draw):
    table = draw(TwoArmTrial(), n=2000).astype(float)
    table["age"] = np.random.default_rng(1).normal(60, 8, 2000)
    table.loc[:119, ["received_test", "test_result"]] = np.nan
    table.loc[100:139, "age"] = np.nan
    table.loc[200:209, "disease"] = np.nan
    table["site"] = ["North", "South"] * 1000
    return table.rename(columns={"received_test": "Test done"})


def estimate(table, *estimators, **options):
    request = {"design": "two_arm_trial", "estimands": ["difference"], "seed": 1}
    return dxeval.estimate(data=table, estimators=estimators, **request | options)


def kinds(result):
    return {
        (each.kind, *each.rows["estimator"]): each for each in result.analyses[0].all_cautions if each.rows
    }


def test_gaps_fail_snmm_alone_and_its_advice_can_be_pasted(table):
    snmm = {"type": "snmm", "covariates": "age", "where": "site == 'North' or site == 'South'"}
    everyone = table.groupby("assigned_test").outcome.mean().diff()[1]
    rows = estimate(table, snmm, "itt").estimates
    assert list(rows.status) == ["failed", "ok"] and rows.estimate[1] == pytest.approx(everyone)
    causes = [
        "120 patients had neither test ('Test done'",
        "known for 10 patients",
        "missing for 20 patients",
    ]
    assert all(cause in rows.note[0] for cause in causes) and "test_result" not in rows.note[0]

    advice = yaml.safe_load(f"{{{rows.note[0].split('the option ')[1]}}}")
    result = estimate(table, snmm | advice, "itt")
    complete = estimate(table.dropna(), SNMM(covariates=("age",))).estimates
    assert list(result.estimates.estimate) == pytest.approx([complete.estimate[0], everyone])
    assert result.estimates.se[0] == pytest.approx(complete.se[0])
    assert "leaves out 150 patients of 2,000" in kinds(result)["patients_left_out", "snmm"].text
    assert result.estimates.caution[1] == ""


@pytest.mark.parametrize(
    ("damage", "options"),
    [
        (lambda t: t.drop(columns="disease"), {}),
        (lambda t: t.assign(outcome=t.outcome - 1.5), {"link": "log"}),
        (lambda t: t.assign(outcome=t.outcome.where(t.index % 50 > 0)), {}),
        (lambda t: t, {"where": "age > 500"}),
    ],
)
def test_what_is_beyond_snmm_leaves_itt(table, damage, options):
    result = estimate(damage(table.dropna()), SNMM(**options), IntentionToTreat(missing_outcomes="weight"))
    assert list(result.estimates.status) == ["failed", "ok"]


def test_itt_says_that_the_analysis_left_patients_out(table):
    result = estimate(table, "itt", "per_protocol", where="not missing(received_test)")
    caution = kinds(result)["not_all_randomised", "itt"]
    assert "leaves out 120 rows" in caution.text and caution.severity == "moderate"
    assert ("not_all_randomised", "per_protocol") not in kinds(result)


def test_slips_in_a_condition(table):
    caution = kinds(estimate(table, IntentionToTreat(where="site != 'Nroth'")))["doubtful_condition", "itt"]
    assert caution.severity == "serious" and "North" in caution.text
    for condition, message in (("age + 1", "not a condition"), ("height > 1", "no column 'height'")):
        with pytest.raises(dxeval.InputError, match=message):
            estimate(table, IntentionToTreat(where=condition))


@pytest.mark.parametrize(
    ("column", "reason"), [("assigned_test", "single arm of 'assigned_test'"), ("age", "Collinear")]
)
def test_a_group_fails_alone(table, column, reason):
    table = table.dropna()
    damaged = table.assign(**{column: table[column].where(table.site == "South", 0)})
    snmm = SNMM(covariates=("age",))
    rows = estimate(damaged, snmm, by="site").estimates.set_index("group")
    assert rows.status["North"] == "failed" and reason in rows.note["North"]
    assert rows.estimate["South"] == estimate(table[table.site == "South"], snmm).estimates.estimate[0]


def test_each_simulated_trial_keeps_its_own_patients(scenario):
    design, rng = TwoArmTrial(), np.random.default_rng(1)
    data = design.simulate(scenario(n=300, confounder=Confounder(outcome=0.2)), 4, rng)
    fit = IntentionToTreat(where="confounder > 0").fit(data, dxeval.Context(design=design, rng=rng))
    kept, arm = dxeval.unpack_covariates(data)["confounder"] > 0, data.assigned_test.values
    means = [data.outcome.values.mean(axis=1, where=kept & (arm == test)) for test in (0, 1)]
    assert fit.parameters["difference"].value == pytest.approx(means[1] - means[0])
