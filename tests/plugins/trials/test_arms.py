"""Adjusted intention to treat, the effect among compliers, and follow-up of the randomised patients alone."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t as student

import dxeval
from dxeval_trials import BinaryOutcome, Chances, Confounder, DiscordantTrial, TwoArmTrial

FAIR = Chances(healthy=(0.9, 0.7), diseased=(0.7, 0.8))
CONFOUNDED = {"confounder": Confounder(outcome=0.4, test=0.5), "n": 1500}
ADJUSTED = {"type": "itt", "covariates": "confounder"}


def run(table, estimator, design="two_arm_trial"):
    return dxeval.estimate(design=design, data=table, estimators=[estimator], seed=1)


def regression(outcome, *terms):
    """The first term's coefficient and its HC0 standard error."""
    matrix = np.column_stack([*terms, np.ones(len(outcome))])
    solver = np.linalg.pinv(matrix)
    return (solver @ outcome)[0], np.linalg.norm(solver[0] * (outcome - matrix @ solver @ outcome))


def test_adjusted_itt_is_analysis_of_covariance(draw, difference):
    table = draw(TwoArmTrial(), **CONFOUNDED)[["assigned_test", "outcome", "confounder"]]
    found = difference(table, ADJUSTED)
    assert (found.estimate, found.se) == pytest.approx(
        regression(table.outcome.values, table.assigned_test, table.confounder)
    )
    assert found.se < 0.85 * difference(table, "itt").se


def test_adjusted_itt_in_a_discordant_trial(draw, difference):
    table = draw(DiscordantTrial(), **CONFOUNDED)
    some = table.query("result_test0 != result_test1")
    among, _ = regression(some.outcome.values, some.assigned_treatment == some.result_test1, some.confounder)
    expected = among * len(some) / len(table)
    assert difference(table, ADJUSTED, "discordant_trial").estimate == pytest.approx(expected)


def test_a_covariate_that_determines_the_arm_is_refused(draw, difference):
    table = draw(TwoArmTrial(), n=200)
    table["confounder"] = (2 * table.assigned_test + table.index % 2).map(dict(enumerate("abcd")))
    found = difference(table, ADJUSTED)
    assert np.isnan(found.estimate) and "determine the arm" in found.note


def test_fiellers_limits_are_where_the_arms_just_differ(draw):
    table = draw(TwoArmTrial(), n=200, test_compliance=FAIR)
    result = run(table, "complier_effect")
    found, test = result.estimates.set_index("estimand").loc["difference"], result.tests.iloc[0]

    def statistic(effect):
        rest = table.outcome - effect * table.received_test
        return np.divide(*regression(rest.values, table.assigned_test))

    t = student.ppf(0.975, test.df)
    expected = [t, 0, -t, test.statistic]
    assert [*map(statistic, (found.lower, found.estimate, found.upper, 0))] == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize(
    ("changes", "end"),
    [({}, np.inf), ({"outcome": BinaryOutcome(healthy=(0.2, 0.3), diseased=(0.7, 0.3))}, 1)],
)
def test_fiellers_interval_is_unbounded_when_the_arms_barely_differ(draw, changes, end, tmp_path):
    coin = Chances(healthy=(0.5, 0.5), diseased=(0.5, 0.5))
    table = draw(TwoArmTrial(), n=400, test_compliance=coin, **changes)
    run(table, "complier_effect").save(tmp_path / "results.nc")
    result = dxeval.load(tmp_path / "results.nc")
    found = result.analyses[0].derive(["difference"]).iloc[0]
    assert (found.lower, found.upper) == (-end, end) and "barely differ" in found.note
    assert "few_compliers" in set(result.cautions.kind)
    result.report(tmp_path / "report.html")
    assert "could not be drawn" not in (tmp_path / "report.html").read_text("utf-8")


def test_compliers_in_the_shared_trial(shared):
    design = {"type": "two_arm_trial", "outcome": "log_survival"}
    result = run(shared / "data/trials/two_arm_trial.csv", "complier_effect", design)
    assert result.estimates.query("estimand == 'difference'").estimate.item() == pytest.approx(
        0.018474, abs=1e-6
    )
    # Its diseased patients mostly had the test that they were not assigned.
    assert "defiers" in set(result.cautions.kind)


def test_those_with_neither_test_did_not_have_test_1(draw, difference):
    table = draw(TwoArmTrial(), n=600, test_compliance=FAIR)[["assigned_test", "received_test", "outcome"]]
    gappy = table.assign(
        received_test=table.received_test.where((table.index > 99) | (table.received_test == 1))
    )
    assert difference(gappy, "complier_effect").estimate == pytest.approx(
        difference(table, "complier_effect").estimate
    )
    assert "neither_test" in set(run(gappy, "complier_effect").cautions.kind)


def test_the_true_effect_among_compliers(scenario, draw, difference):
    def truth(**changes):
        found = dxeval.evaluate(
            design="two_arm_trial", scenario=scenario(**changes), estimands=["complier_difference"]
        )
        return found.analyses[0].runs[0].fit.parameters["complier_difference"].value.item()

    changes = CONFOUNDED | {
        "test_compliance": FAIR,
        "direct_effect": 0.1,
        "prognostic_result": 0.2,
        "n": 400_000,
    }
    found = difference(draw(TwoArmTrial(), **changes), "complier_effect")
    assert found.estimate == pytest.approx(truth(**changes), abs=3 * found.se)
    assert np.isnan(truth())


@pytest.fixture(scope="module")
def followed(draw):
    """One trial with everyone followed up, and with only its randomised patients."""
    return [draw(DiscordantTrial(), n=4000, concordant_followed_up=everyone) for everyone in (True, False)]


@pytest.mark.parametrize("estimator", ["itt", "per_protocol"])
def test_the_difference_needs_no_concordant_outcomes(followed, difference, estimator):
    whole, part = (difference(table, estimator, "discordant_trial") for table in followed)
    assert (part.estimate, part.se) == pytest.approx((whole.estimate, whole.se))


def test_snmm_scales_the_discordant_patients_difference(followed, difference):
    table = followed[1]
    some = table.dropna()
    result = run(table, "snmm", "discordant_trial")
    rows = result.estimates.set_index("estimand")
    found, among = rows.loc["difference"], difference(some, "snmm", "discordant_trial")
    assert found.estimate == pytest.approx(among.estimate * len(some) / len(table))
    assert result.tests.statistic.item() == pytest.approx(found.estimate / found.se)
    others = rows.drop("difference")
    assert others.estimate.isna().all() and others.note.str.contains("not followed up").all()
    assert "only_discordant" not in set(result.cautions.kind)
    resampled = difference(table, {"type": "snmm", "intervals": "bootstrap"}, "discordant_trial")
    assert resampled.se == pytest.approx(found.se, rel=0.1)


def test_a_gap_among_the_randomised_is_still_refused(followed, difference):
    table = followed[1].copy()
    table.loc[table.outcome.first_valid_index(), "outcome"] = np.nan
    with pytest.raises(dxeval.InputError, match="missing for 1 patient"):
        difference(table, "itt", "discordant_trial")


def test_the_remedy_for_a_gap_keeps_those_who_were_not_followed_up(followed, difference):
    table = followed[1].copy()
    table.loc[row := table.disease.first_valid_index(), "disease"] = np.nan
    with pytest.raises(dxeval.InputError) as refusal:
        difference(table, "snmm", "discordant_trial")
    remedy = {"type": "snmm", "where": str(refusal.value).split('"')[-2]}
    expected = difference(table.drop(row), "snmm", "discordant_trial").estimate
    assert difference(table, remedy, "discordant_trial").estimate == pytest.approx(expected)


def test_the_shared_discordant_trial(shared, difference):
    design = {"type": "discordant_trial", "outcome": "log_survival"}
    table = pd.read_csv(shared / "cases/discordant_only.csv")
    assert difference(table, "itt", design).estimate == pytest.approx(-0.002041, abs=1e-6)


def with_concordant_outcomes(table, count):
    agreed = table.result_test0 == table.result_test1
    return table.assign(outcome=table.outcome.mask(agreed & (agreed.cumsum() > count)))


@pytest.mark.parametrize("missing", ["refuse", "weight"])
def test_a_few_concordant_outcomes_do_not_stand_in_for_the_rest(followed, missing):
    estimator = {"type": "itt", "missing_outcomes": missing}
    few, none = (run(with_concordant_outcomes(followed[0], n), estimator, "discordant_trial") for n in (3, 0))
    pd.testing.assert_frame_equal(few.estimates, none.estimates)
    assert "just 3 of those" in " ".join(few.analyses[0].runs[0].fit.notes)


def test_extreme_weights_say_how_many_one_patient_stands_for(followed):
    table = with_concordant_outcomes(followed[0], 25)
    estimator = {"type": "itt", "missing_outcomes": "weight", "missing_model": "result_test0 * result_test1"}
    found = run(table, estimator, "discordant_trial").cautions.set_index("kind").loc["heavy_weights"]
    cells = table.groupby(["result_test0", "result_test1"]).outcome
    assert found["severity"] == "serious"
    assert f"stands for {(cells.size() / cells.count()).max():,.0f}." in found["caution"]


@pytest.mark.parametrize(("complying", "advised"), [(0.95, True), (0.55, False)])
def test_snmm_points_to_the_randomisation_when_nearly_all_comply(draw, complying, advised):
    chances = Chances(healthy=(complying,) * 2, diseased=(complying,) * 2)
    table = draw(DiscordantTrial(), n=4000, concordant_followed_up=False, treatment_compliance=chances)
    assert ("randomisation_unused" in set(run(table, "snmm", "discordant_trial").cautions.kind)) == advised


def test_a_confounders_caution_gives_the_difference_for_all_tested(draw):
    confounder = Confounder(outcome=0.3, treatment=2)
    table = draw(DiscordantTrial(), n=8000, concordant_followed_up=False, confounder=confounder)
    text = run(table, "snmm", "discordant_trial").cautions.set_index("kind").caution["unlisted_confounder"]
    adjusted = run(table, {"type": "snmm", "covariates": "confounder"}, "discordant_trial").estimates
    assert dxeval.format_number(adjusted.set_index("estimand").estimate["difference"]) in text
