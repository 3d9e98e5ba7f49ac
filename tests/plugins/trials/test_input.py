import numpy as np
import pytest

import dxeval
from dxeval_trials import SNMM, Chances, Confounder, DiscordantTrial, TwoArmTrial


@pytest.fixture(scope="module")
def table(draw):
    table = draw(TwoArmTrial(), n=1500, confounder=Confounder(outcome=0.2, test=1)).rename(
        columns={"confounder": "age"}
    )
    return table.assign(site=np.array(["North", "South", "東"])[table.index % 3], site_number=table.index % 3)


@pytest.fixture(scope="module")
def discordant(draw):
    table = draw(DiscordantTrial(), n=1500)
    followed = (table.assigned_treatment == table.result_test1).astype(float)
    return table.assign(followed_test=followed.where(table.result_test0 != table.result_test1))


def gap(column):
    return lambda table: table.assign(**{column: table[column].where(table.index > 1)})


@pytest.mark.parametrize(
    ("damage", "options", "message"),
    [
        (lambda t: t.assign(assigned_test=t.assigned_test + 1), {}, "assigned_test.*coding"),
        (lambda t: t.assign(outcome=1 + (t.outcome > 1.5)), {}, "outcome.*coding"),
        (lambda t: t.assign(assigned_test=1), {}, "single arm"),
        (lambda t: t.drop(columns="disease"), {}, "sensitivity and specificity"),
        (lambda t: t.drop(columns="test_result"), {}, "needs the column 'test_result'"),
        (lambda t: t.assign(outcome=-t.outcome), {"link": "log"}, "0 or more"),
        (gap("assigned_test"), {}, "every patient needs it"),
        (gap("outcome"), {}, "missing for 2 patients.*missing_outcomes: weight"),
        (gap("disease"), {}, "not known for 2 patients.*not missing"),
        (gap("received_treatment"), {}, "'received_treatment', which is missing for 2"),
        (gap("received_test"), {}, "has a test result"),
        (gap("age"), {"covariates": "age"}, "'age', which is missing for 2"),
        (gap("site"), {"covariates": "site"}, "'site', which is missing for 2"),
        (lambda t: t.assign(months=12 * t.age + 3), {"covariates": ["age", "months"]}, "Collinear.*months"),
        (lambda t: t.assign(one=1.7), {"covariates": "one"}, "Collinear.*one"),
        (lambda t: t.assign(one="a"), {"covariates": "one"}, "'one' is the same for every patient"),
        (lambda t: t.assign(ill=t.disease), {"covariates": "ill"}, "'ill' repeats the trial's disease"),
        (lambda t: t, {"test_outcome": "age + I(2 * age)"}, "Collinear terms in test_outcome"),
        (lambda t: t.assign(name=[f"p{i}" for i in t.index]), {"covariates": "name"}, "1,500 categories"),
        (lambda t: t, {"covariates": "height"}, "height"),
        (lambda t: t, {"covariates": "outcome"}, "cannot be a covariate"),
        (lambda t: t, {"covariates": "test_result"}, "cannot be a covariate"),
        (lambda t: t, {"test_outcome": "disease * received_test"}, "cannot use received_test"),
        (lambda t: t, {"treatment_blip": "result_test0"}, "result_test0"),
        (lambda t: t, {"treatment_blip": "0"}, "no terms"),
        (lambda t: t, {"direct_effect": False, "test_blip": "1"}, "no effect"),
        (lambda t: t, {"resamples": 200}, "intervals: bootstrap"),
        (lambda t: t, {"sensitivity": [0.9, 0.9]}, "both sensitivity and specificity"),
        (lambda t: t, {"sensitivity": [0.4, 0.9], "specificity": [0.5, 0.9]}, "more than 1"),
        (lambda t: t, {"sensitivity": [86, 96], "specificity": [89, 95]}, "from 0 to 1"),
    ],
)
def test_bad_input_gets_a_clear_message(table, difference, damage, options, message):
    with pytest.raises(dxeval.InputError, match=message):
        difference(damage(table), {"type": "snmm", **options})


def test_the_users_own_names_and_codes(table, difference):
    theirs = table.rename(columns={"disease": "Cancer", "outcome": "QoL score"}).assign(
        assigned_test=np.where(table.assigned_test, "LDCT", "CXR"),
        test_result=np.where(table.test_result, "Positive", "Negative"),
    )
    design = TwoArmTrial(
        outcome="QoL score", disease="Cancer", coding={"assigned_test": {"LDCT": 1, "CXR": 0}}
    )
    assert difference(theirs, design=design).estimate == difference(table).estimate
    with pytest.raises(dxeval.InputError, match="Formulas call it disease"):
        difference(theirs, SNMM(treatment_blip="Cancer"), design)


@pytest.mark.parametrize("header", ["Received test", "actual_test", "test done"])
def test_a_column_of_the_design_is_no_covariate_under_another_spelling(table, difference, header):
    with pytest.raises(dxeval.InputError, match="repeats the trial's received_test"):
        difference(table.rename(columns={"received_test": header}), SNMM(covariates=(header,)))


def test_three_ways_to_adjust_for_categories_agree(table, difference):
    by_text = difference(table, SNMM(covariates=("age", "site")))
    by_terms = difference(table, SNMM(covariate_terms="age + C(site_number)"))
    formulas = {
        "test_propensity": "disease + age + site",
        "test_outcome": "disease + age + site",
        "treatment_propensity": "disease * test_result + age + site",
        "treatment_outcome": "disease * received_test + age + site",
        "result_model": "disease * received_test * (age + site)",
    }
    for other in (by_terms, difference(table, SNMM(**formulas))):
        assert (other.estimate, other.se) == pytest.approx((by_text.estimate, by_text.se), rel=1e-4)


@pytest.mark.parametrize("dropped", ["followed_test", "assigned_treatment"])
def test_either_column_gives_the_discordant_arm(discordant, difference, dropped):
    found, expected = (
        difference(t, "snmm", "discordant_trial") for t in (discordant.drop(columns=dropped), discordant)
    )
    assert found.estimate == expected.estimate


@pytest.mark.parametrize(
    ("damage", "options", "message"),
    [
        (lambda t: t.assign(followed_test=1 - t.followed_test), {}, "contradicts"),
        (lambda t: t.drop(columns=["followed_test", "assigned_treatment"]), {}, "no column followed_test"),
        (
            lambda t: t.drop(columns="assigned_treatment").assign(followed_test=np.nan),
            {},
            "results are discordant",
        ),
        (lambda t: t[t.followed_test != 0], {}, "single arm"),
        (lambda t: t[t.followed_test.isna()], {}, "No results are discordant"),
        (lambda t: t, {"test_propensity": "disease"}, "does not apply"),
    ],
)
def test_bad_discordant_input(discordant, difference, damage, options, message):
    with pytest.raises(dxeval.InputError, match=message):
        difference(damage(discordant), {"type": "snmm", **options}, "discordant_trial")


@pytest.mark.parametrize("miscoded", ["1 - received_test", "received_test == assigned_test"])
def test_a_received_test_in_other_codes_is_refused(draw, difference, miscoded):
    table = draw(TwoArmTrial(), n=1000, test_compliance=Chances(healthy=(0.85, 0.85), diseased=(0.85, 0.85)))
    with pytest.raises(dxeval.InputError, match="same codes as the arm"):
        difference(table.assign(received_test=table.eval(miscoded)))
    design = TwoArmTrial(coding={"received_test": {"9": None}})
    with pytest.raises(dxeval.InputError, match="same codes as the arm"):
        difference(table.assign(received_test=table.eval(miscoded)), design=design)


def test_treatment_that_runs_against_the_results_is_pointed_out(draw):
    table = draw(TwoArmTrial(), n=1000, treatment_compliance=Chances(healthy=(0.9, 0.9), diseased=(0.9, 0.9)))
    request = {"design": "two_arm_trial", "estimators": ["itt"]}
    assert not dxeval.estimate(data=table, **request).analyses[0].all_cautions
    table["Result"] = 1 - table.pop("test_result")
    [caution] = dxeval.estimate(data=table, **request).analyses[0].all_cautions
    assert caution.severity == "serious" and "codes of 'Result' and 'received_treatment'" in caution.text


def test_a_test_cannot_have_two_codes(draw, difference):
    table = draw(TwoArmTrial(), n=200)
    names = {column: table[column].map({0: "CT", 1: "PET"}) for column in ("assigned_test", "received_test")}
    coding = {"assigned_test": {"CT": 0, "PET": 1}, "received_test": {"CT": 1, "PET": 0}}
    with pytest.raises(dxeval.InputError, match="one code here, and another"):
        difference(table.assign(**names), design=TwoArmTrial(coding=coding))


def test_a_third_value_of_a_binary_outcome_must_be_explained(draw, difference):
    table = draw(TwoArmTrial(), n=400)
    table["outcome"] = np.where(table.index < 9, 2, table.outcome > 1.5)
    with pytest.raises(dxeval.InputError, match="If this means unknown"):
        difference(table, "itt")
    means = table.groupby("assigned_test").outcome.mean()
    counted = difference(table, "itt", TwoArmTrial(coding={"outcome": {}}))
    assert counted.estimate == pytest.approx(means[1] - means[0])


def test_every_columns_fault_comes_in_one_round(table, difference):
    damaged = table.assign(disease=table.disease + 1, outcome="high", assigned_test=np.nan)
    with pytest.raises(dxeval.InputError) as raised:
        difference(damaged.rename(columns={"assigned_test": "Arm"}))
    assert {problem.column for problem in raised.value.problems} == {"disease", "outcome", "Arm"}
