import numpy as np
import pandas as pd
import pytest

import dxeval
from dxeval_trials import SNMM, BinaryOutcome, Chances, Confounder, DiscordantTrial, TwoArmTrial

ALWAYS = Chances(healthy=(1, 1), diseased=(1, 1))
PERFECT = {"test_compliance": ALWAYS, "treatment_compliance": ALWAYS, "n": 2000}
EVENTS = BinaryOutcome(healthy=(0.1, 0.15), diseased=(0.6, 0.3))


def estimate(table, *estimators, design="two_arm_trial", **options):
    return dxeval.estimate(design=design, data=table, estimators=estimators, seed=1, **options)


def notes(result):
    analysis = result.analyses[0]
    fits = [note for run in analysis.runs for note in run.fit.notes]
    return " ".join([*analysis.notes, *fits, *(caution.text for caution in analysis.all_cautions)])


def standardised_difference(table):
    means = table.groupby(["disease", "received_test"]).outcome.mean().unstack()
    return (means[1] - means[0]) @ table.disease.value_counts(normalize=True).sort_index()


@pytest.mark.parametrize("accuracy", [{}, {"sensitivity": (1, 1), "specificity": (1, 1)}])
@pytest.mark.parametrize("link", ["identity", "log"])
def test_perfect_compliance_leaves_the_contrast_and_marks_the_blips(draw, accuracy, link):
    table = draw(TwoArmTrial(), **PERFECT, **accuracy, direct_effect=0.05)
    result = estimate(table, SNMM(link=link), estimands=["difference"])
    found = result.estimates.iloc[0]
    assert found.estimate == pytest.approx(standardised_difference(table), abs=1e-9)
    assert found.status == "ok" and 0.008 < found.se < 0.011
    blips = result.parameters.query("estimand == 'blip'")
    assert blips.estimate.isna().all() and blips.note.str.contains("Not identified").all()


def test_compliance_that_is_perfect_in_the_healthy_only(draw):
    table = draw(TwoArmTrial(), treatment_compliance=Chances(healthy=(1, 1), diseased=(0.6, 0.7)))
    result = estimate(table, "snmm", estimands=["difference"])
    assert abs(result.estimates.estimate[0] - 0.0192) < 3 * result.estimates.se[0]


def test_perfect_compliance_in_the_discordant_design_uses_the_randomisation(draw, difference):
    table = draw(DiscordantTrial(), **PERFECT | {"n": 10_000})
    snmm, itt = (difference(table, name, "discordant_trial") for name in ("snmm", "itt"))
    assert abs(snmm.estimate - 0.0192) < 3 * snmm.se < 3 * itt.se


def test_separation_with_covariates_has_one_answer(draw, difference):
    """Propensities of exactly 0 and 1 leave a regression of the outcome on the test."""
    table = draw(TwoArmTrial(), **PERFECT, confounder=Confounder(outcome=0.2))
    estimator = SNMM(covariates=("confounder",), test_propensity="disease")
    found = difference(table, estimator)
    d, test = table.disease, table.received_test
    fitted = np.linalg.lstsq(np.c_[d, 1 - d, table.confounder, test, test * d], table.outcome)[0]
    assert found.estimate == pytest.approx(fitted[3] + fitted[4] * d.mean(), abs=1e-9)


def test_a_saturated_model_gives_the_same_by_proportions_and_by_newton(draw, difference):
    table = draw(TwoArmTrial(), n=3000, treatment_compliance=Chances(healthy=(1, 0.8), diseased=(0.6, 1)))
    by_newton = difference(
        table.assign(row=table.index), SNMM(treatment_propensity="disease * I(test_result + 0 * row)")
    )
    by_proportions = difference(table)
    assert (by_newton.estimate, by_newton.se) == pytest.approx(
        (by_proportions.estimate, by_proportions.se), rel=1e-7
    )


def test_a_result_model_that_a_covariate_separates_ignores_units_and_order(draw, difference):
    table = draw(TwoArmTrial(), n=1500, confounder=Confounder(outcome=0.1))
    cell = (table.disease == 1) & (table.received_test == 1)
    table.loc[cell, "test_result"] = (table.confounder[cell] > -0.8).astype("int8")
    estimator = SNMM(covariates=("confounder",))
    first = difference(table, estimator)
    second = difference(table[::-1].assign(confounder=1e6 - 1e3 * table.confounder), estimator)
    assert (first.estimate, first.se) == pytest.approx((second.estimate, second.se), rel=1e-6)


def test_assignment_in_the_propensity_fails_clearly_when_everyone_has_their_test(draw, difference):
    table = draw(TwoArmTrial(), n=2000, test_compliance=ALWAYS)
    found = difference(table, SNMM(test_propensity="disease * assigned_test"))
    assert found.status == "failed" and "assigned_test: leave it out" in found.note
    assert difference(table).status == "ok"


def test_an_effect_that_the_data_cannot_show_is_not_guessed(draw, difference):
    table = draw(TwoArmTrial(), n=2000, treatment_compliance=Chances(healthy=(0.9, 0.9), diseased=(1, 0)))
    found = difference(table)
    assert found.status == "failed" and "treatment is not identified" in found.note
    table = table[(table.disease == 0) | (table.received_test == 0)]
    assert "No patient with the disease received test 1" in difference(table).note


def test_a_rare_disease_fails_some_resamples_unless_they_are_dirichlet(draw, difference):
    compliance = Chances(healthy=(0.85, 0.85), diseased=(0.8, 0.8))
    table = draw(TwoArmTrial(), n=2000, prevalence=0.012, treatment_compliance=compliance, outcome=EVENTS)
    drawn = difference(table, SNMM(intervals="bootstrap", resampling="multinomial"))
    assert drawn.status == "ok" and "of 1,000 draws gave no value" in drawn.note
    weighted = difference(table, SNMM(intervals="bootstrap"))
    assert weighted.status == "ok" and weighted.note == ""


def test_the_log_link_names_a_cell_without_events(draw):
    table = draw(TwoArmTrial(), n=3000, outcome=EVENTS)
    table.loc[table.eval("disease == 1 and received_test == 0 and received_treatment == 1"), "outcome"] = 0
    rows = estimate(table, SNMM(link="log", label="log"), "snmm", estimands=["ratio"]).estimates
    assert list(rows.status) == ["failed", "ok"]
    assert "disease = 1, received_test = 0, received_treatment = 1" in rows.note[0]


@pytest.mark.parametrize("estimator", ["snmm", "itt"])
@pytest.mark.parametrize("mean", [0, -1])
def test_a_mean_of_zero_or_less_has_no_ratio(draw, estimator, mean):
    table = draw(TwoArmTrial(), n=2000)
    before = estimate(table, estimator).estimates
    table["outcome"] += mean - before.estimate[:2].min()
    after = estimate(table, estimator).estimates.set_index("estimand")
    assert np.isnan(after.estimate["ratio"]) and "zero or negative" in after.note["ratio"]
    assert after.estimate["difference"] == pytest.approx(before.estimate[2])


def test_people_who_had_neither_test(draw, difference):
    table = draw(TwoArmTrial(), n=2000).astype(float)
    table.loc[:29, ["received_test", "test_result"]] = np.nan
    by_arm = table.groupby("assigned_test").outcome.mean()
    assert difference(table, "itt").estimate == pytest.approx(by_arm[1] - by_arm[0])
    assert difference(table[["assigned_test", "outcome"]], "itt").estimate == pytest.approx(
        by_arm[1] - by_arm[0]
    )
    compliers = table.query("received_test == assigned_test and received_treatment == test_result")
    result = estimate(table, "per_protocol", estimands=["difference"])
    assert result.estimates.estimate[0] == pytest.approx(
        compliers.groupby("assigned_test").outcome.mean().diff()[1]
    )
    assert f"leaves out {2000 - len(compliers):,} patients" in notes(result)
    with pytest.raises(dxeval.InputError, match="30 patients had neither test"):
        difference(table)


def test_no_direct_effect_is_a_choice_that_cuts_the_error(draw, difference):
    table = draw(TwoArmTrial())
    assert difference(table, SNMM(direct_effect=False)).se < difference(table).se / 4
    assert "only through treatment" in notes(estimate(table, SNMM(direct_effect=False)))


def test_prevalence_that_differs_between_arms_is_pointed_out(draw):
    table = draw(TwoArmTrial(), n=2000, seed=2)
    assert "prevalence differs" not in notes(estimate(table, "snmm"))
    table.loc[table.query("assigned_test == 0").index[:300], "disease"] = 0
    assert "prevalence differs between the arms" in notes(estimate(table, "snmm"))


def test_an_outcome_that_never_varies_has_no_test(draw):
    result = estimate(
        draw(TwoArmTrial(), n=2000).assign(outcome=3.3), "snmm", "itt", estimands=["difference"]
    )
    assert result.estimates.estimate.abs().max() < 1e-12
    assert result.tests.p_value.isna().all()


def test_one_replicate_that_fails_leaves_the_others_alone(scenario):
    design, rng = TwoArmTrial(), np.random.default_rng(1)
    data = design.simulate(scenario(n=250, outcome=EVENTS), 30, rng)
    context = dxeval.Context(design=design, rng=rng, detailed=False)
    for estimator in (SNMM(), SNMM(link="log")):
        batch = estimator.fit(data, context)
        alone = [estimator.fit(data.isel(replicate=[i]), context) for i in range(30)]
        assert 0 < (batch.failure != "").sum() < 30
        assert list(batch.failure) == [fit.failure[0] for fit in alone]
        expected = pd.Series([fit.parameters["difference"].value[0] for fit in alone])
        np.testing.assert_allclose(batch.parameters["difference"].value, expected, atol=1e-9)


def test_tiny_trials_fail_or_give_a_sane_answer(scenario):
    """Their equations are often singular, and rounding error must never be taken for information."""
    usual = Chances(healthy=(0.9, 0.7), diseased=(0.7, 0.9))
    for design in (TwoArmTrial(), DiscordantTrial()):
        rng = np.random.default_rng(1)
        data = design.simulate(scenario(n=60, test_compliance=usual, treatment_compliance=usual), 2500, rng)
        fit = SNMM().fit(data, dxeval.Context(design=design, rng=rng, detailed=False))
        assert np.abs(fit.parameters["difference"].value[fit.failure == ""]).max() < 1


def test_imputation_with_covariates_in_small_trials(scenario):
    """Compliance is often estimated as certain, which leaves rows of almost no weight on the wrong side."""
    nearly = Chances(healthy=(0.9, 0.7), diseased=(0.7, 0.9))
    confounder = Confounder(outcome=0.2, test=1, treatment=1)
    setting = scenario(n=400, test_compliance=nearly, treatment_compliance=nearly, confounder=confounder)
    design, rng = TwoArmTrial(disease=None), np.random.default_rng(1)
    estimator = SNMM(sensitivity=(0.86, 0.96), specificity=(0.89, 0.95), covariates=("confounder",))
    fit = estimator.fit(design.simulate(setting, 12, rng), dxeval.Context(design=design, rng=rng))
    assert (fit.failure == "").all()
    assert fit.parameters["difference"].value.mean() == pytest.approx(0.0192, abs=0.02)


@pytest.mark.parametrize("link", ["identity", "log"])
@pytest.mark.parametrize("faithful", ["healthy", "diseased"])
def test_a_covariate_when_one_disease_state_all_complied(draw, link, faithful):
    compliance = Chances(**{"healthy": (0.9, 0.7), "diseased": (0.7, 0.8)} | {faithful: (1, 1)})
    confounder = Confounder(outcome=0.2, test=1, treatment=1)
    table = draw(
        TwoArmTrial(), test_compliance=ALWAYS, treatment_compliance=compliance, confounder=confounder
    )
    result = estimate(table, SNMM(covariates=("confounder",), link=link), estimands=["difference"])
    found = result.estimates.iloc[0]
    assert found.status == "ok" and abs(found.estimate - 0.0192) < 3 * found.se < 0.015
    blips = result.parameters.set_index("effect").estimate
    assert np.isnan(blips["received_treatment:disease"])
    if faithful == "diseased" and link == "identity":
        assert blips["received_treatment"] == pytest.approx(-0.1, abs=0.04)


@pytest.mark.parametrize("covariates", [(), ("confounder",)])
def test_the_patients_whose_effect_is_unknown_are_named(draw, difference, covariates):
    table = draw(TwoArmTrial(), n=2000, confounder=Confounder(outcome=0.2))
    table.loc[table.eval("disease == 1 and received_test == 1"), "received_treatment"] = 1
    note = difference(table, SNMM(covariates=covariates)).note
    assert "not identified where disease = 1, received_test = 1" in note
    assert difference(table, SNMM(covariates=covariates, treatment_blip="disease")).status == "ok"


@pytest.mark.parametrize("intervals", ["sandwich", "bootstrap"])
def test_no_events_give_no_interval_of_no_width(draw, intervals):
    table = draw(TwoArmTrial(), n=600, test_compliance=ALWAYS)
    table["outcome"] = 1 * ((table.assigned_test == 1) & (table.index % 40 == 0))
    estimators = [{"type": name, "intervals": intervals} for name in ("snmm", "itt")]
    result = estimate(table, *estimators, estimands=["strategy_mean"])
    none, some = result.estimates[::2], result.estimates[1::2]
    assert (none.estimate == 0).all()
    assert (some.upper > some.estimate).all()
    assert f"occurred in {table.outcome.sum()} patients" in notes(result)
    rows = estimate(table.assign(outcome=0), *estimators, estimands=["difference"]).estimates
    assert (rows.estimate == 0).all()
    for flat in (none, rows):
        if intervals == "sandwich":
            assert (flat.upper > 2 / 300).all()
        else:
            assert flat.upper.isna().all() and flat.note.str.contains("not vary").all()


def test_the_mixture_is_reported_in_the_covariates_units(draw):
    """With every status known, its outcome model is least squares."""
    table = draw(TwoArmTrial(), n=1000, confounder=Confounder(outcome=0.2))
    table["age"] = 60 + 20 * table.pop("confounder")
    estimator = SNMM(sensitivity=(0.86, 0.96), specificity=(0.89, 0.95), covariates=("age",))
    rows = estimate(table, estimator).parameters.set_index("coefficient").estimate
    treated, d = table.received_treatment, table.disease
    fitted = np.linalg.lstsq(np.c_[np.ones(1000), treated, d, treated * d, table.age], table.outcome)[0]
    assert list(rows[["outcome: Intercept", "outcome: age"]]) == pytest.approx(fitted[[0, -1]], rel=1e-5)
