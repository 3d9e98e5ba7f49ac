import numpy as np
import pandas as pd
import pytest

import dxeval
from dxeval import InputError
from dxeval_trials import Confounder, DiscordantTrial, ExponentialOutcome, Hazards, TwoArmTrial
from dxeval_trials.equations.censoring import Strata
from dxeval_trials.report.survival import kaplan_meier

DESIGN = {"type": "two_arm_trial", "outcome": "died", "time": "years", "horizon": 5}
TIMED = {
    "outcome": ExponentialOutcome(healthy=(0.05, 0.06), diseased=(0.25, 0.08)),
    "dropout": Hazards(healthy=(0.03, 0.1), diseased=(0.25, 0.06)),
    "follow_up": (4, 9),
}


@pytest.fixture(scope="module")
def trial(examples):
    return pd.read_csv(examples / "data" / "simulated_survival.csv")


def estimates(table, estimator, estimands=("strategy_mean", "difference"), **design):
    return dxeval.estimate(
        design=DESIGN | design, data=table, estimators=[estimator], estimands=list(estimands), seed=1
    ).estimates


def risk_in(table):
    """One minus the Kaplan–Meier estimate at 5, the slow way."""
    times = np.unique(table.years[(table.died == 1) & (table.years <= 5)])
    years, died = table.years.values, table.died.values
    return 1 - np.prod([1 - died[years == t].sum() / (years >= t).sum() for t in times])


# From survfit in the R package survival. Whole years tie events, censorings and the horizon.
@pytest.mark.parametrize(
    ("rounded", "measure", "means", "errors"),
    [
        (False, "risk", [0.204068360852, 0.200146620032], [0.00942309577137, 0.00977830227057]),
        (False, "restricted_mean", [4.43907155825, 4.48159343708], [0.0287636918549, 0.0286782951370]),
        (True, "risk", [0.197472629425, 0.192577898787], [0.00911121233093, 0.00939187973898]),
        (True, "restricted_mean", [4.55362992000, 4.59233606949], [0.0241511074764, 0.0240631930985]),
    ],
)
def test_itt_is_kaplan_meier_with_greenwoods_error(trial, rounded, measure, means, errors):
    found = estimates(trial.assign(years=np.ceil(trial.years)) if rounded else trial, "itt", measure=measure)
    assert list(found.estimate) == pytest.approx([*means, means[1] - means[0]], abs=1e-10)
    assert list(found.se) == pytest.approx([*errors, np.hypot(*errors)], rel=1e-6)


def test_the_reports_curve_agrees_with_survfit(trial):
    arm = trial[trial.assigned_test == 0]
    free, at_risk = kaplan_meier(arm.years.values, arm.died.values, np.array([0, 1, 3, 5, 20]))
    assert list(at_risk) == [2075, 1886, 1591, 1076, 0]
    assert free[3] == pytest.approx(1 - 0.204068360852) and np.isnan(free[4])


def test_per_protocol_is_kaplan_meier_among_compliers(trial):
    kept = trial.query("assigned_test == received_test and test_result == received_treatment")
    expected = [risk_in(arm) for _, arm in kept.groupby("assigned_test")]
    assert list(estimates(trial, "per_protocol").estimate[:2]) == pytest.approx(expected)


def test_snmm_standardises_each_cells_kaplan_meier_risk(trial):
    # With saturated propensities that match the strata, g-estimation is the g-formula.
    estimator = {"type": "snmm", "treatment_propensity": "disease * received_test"}
    expected = np.zeros(2)
    for (disease, test, treated), cell in trial.groupby(["disease", "received_test", "received_treatment"]):
        tested = trial[(trial.disease == disease) & (trial.received_test == test)]
        share = (trial.disease == disease).mean() * (tested.test_result == treated).mean()
        expected[test] += share * risk_in(cell)
    assert list(estimates(trial, estimator).estimate[:2]) == pytest.approx(expected)


def test_the_shared_trial(shared):
    table = pd.read_csv(shared / "data/trials/two_arm_survival.csv")
    itt, snmm = (estimates(table, name, ["difference"]).iloc[0] for name in ("itt", "snmm"))
    assert itt.estimate == pytest.approx(0.003899, abs=1e-6)
    assert snmm.lower < -0.0378 < snmm.upper < 0


@pytest.mark.parametrize("measure", ["risk", "restricted_mean"])
@pytest.mark.parametrize(
    "estimator",
    ["itt", "per_protocol", "complier_effect", {"type": "snmm", "intervals": "bootstrap", "resamples": 20}],
)
def test_without_censoring_nothing_changes(trial, estimator, measure):
    complete = trial[(trial.died == 1) | (trial.years > 5)]
    outcome = (complete.years <= 5) * complete.died if measure == "risk" else complete.years.clip(upper=5)
    plain = estimates(complete.assign(died=outcome).drop(columns="years"), estimator, time=None, horizon=None)
    numbers = ["estimate", "se", "lower", "upper"]
    pd.testing.assert_frame_equal(estimates(complete, estimator, measure=measure)[numbers], plain[numbers])


def test_a_resample_has_its_own_censoring_curve(trial):
    few = trial[:200]
    mass = np.random.default_rng(1).integers(0, 4, len(few))
    years, died = few.years.values, few.died.values
    strata = Strata.of(1.0 * died * (years <= 5), (died == 0) & (years < 5), years, {}, np.array(True), 5)
    mean = np.average(strata.pseudo_values(1.0 * mass[None])[0], weights=mass)
    assert mean == pytest.approx(risk_in(few.loc[few.index.repeat(mass)]))


@pytest.mark.parametrize("resampling", ["dirichlet", "multinomial"])
def test_the_bootstrap_agrees_with_the_sandwich(trial, resampling):
    resampled = {"type": "snmm", "intervals": "bootstrap", "resamples": 600, "resampling": resampling}
    assert list(estimates(trial, resampled).se) == pytest.approx(list(estimates(trial, "snmm").se), rel=0.1)


@pytest.mark.parametrize(
    ("design", "estimator", "changes"),
    [
        (TwoArmTrial(horizon=5), "snmm", {"direct_effect": 0.02}),
        (TwoArmTrial(horizon=5, measure="restricted_mean"), "snmm", {}),
        (DiscordantTrial(horizon=5), "snmm", {"dependence": 0.3}),
        (
            TwoArmTrial(horizon=5),
            {"type": "snmm", "link": "log", "covariates": "confounder"},
            {"confounder": Confounder(outcome=0.02, treatment=1), "n": 5000},
        ),
    ],
)
def test_snmm_finds_the_truth_when_dropout_depends_on_disease(scenario, design, estimator, changes):
    found = dxeval.simulate(
        design=design,
        scenario=scenario(**TIMED | {"n": 20_000} | changes),
        estimators=[estimator],
        estimands=["strategy_mean"],
        replicates=20,
        seed=1,
    ).performance.query("measure == 'bias'")
    assert (found.n_used == 20).all() and (found.value.abs() < 3.5 * found.mcse).all()


def test_missing_times_are_missing_outcomes(trial):
    gappy = trial.assign(years=trial.years.where(trial.index % 10 > 0))
    with pytest.raises(InputError, match="missing for 400 patients"):
        estimates(gappy, "itt")
    weighted = estimates(gappy, {"type": "itt", "missing_outcomes": "weight", "missing_model": "1"})
    assert list(weighted.estimate) == pytest.approx(list(estimates(gappy.dropna(), "itt").estimate))


def test_a_stratum_that_nobody_outlasts_is_named(trial):
    short = trial[(trial.years < 4.5) | (trial.disease == 0) | (trial.received_treatment == 1)]
    refused = estimates(short, "snmm")
    assert refused.estimate.isna().all()
    assert "disease = 1, received_test = 0, received_treatment = 0" in refused.note[0]
    assert estimates(short, {"type": "snmm", "censoring_model": "received_test"}).estimate.notna().all()
    sites = trial.assign(site=np.where(trial.years < 1, "late", "early"))
    assert "with site = late" in estimates(sites, {"type": "itt", "censoring_model": "site"}).note[0]


@pytest.mark.parametrize(
    ("design", "options", "damage", "message"),
    [
        ({"horizon": None}, {}, {}, "needs a `horizon`"),
        ({"horizon": None, "time": None}, {"censoring_model": "disease"}, {}, "has no effect"),
        ({}, {"censoring_model": "I(age > 60)"}, {}, "takes no functions"),
        ({}, {"covariates": "years"}, {}, "is the trial's time"),
        ({}, {}, {"years": lambda t: t.years - 1}, "is negative"),
        ({}, {}, {"died": lambda t: t.died + t.disease}, "died"),
    ],
)
def test_bad_input(trial, design, options, damage, message):
    with pytest.raises(InputError, match=message):
        estimates(trial.assign(**damage), {"type": "snmm", **options}, **design)


def test_disease_is_not_imputed(trial):
    with pytest.raises(InputError, match="cannot be imputed"):
        estimates(trial, {"type": "snmm", "sensitivity": [0.7, 0.95], "specificity": [0.85, 0.9]})


def test_a_scenario_and_its_design_agree_on_censoring(scenario):
    for design, changes in ((TwoArmTrial(), TIMED), (TwoArmTrial(horizon=5), {})):
        with pytest.raises(InputError, match="need each other"):
            dxeval.evaluate(design=design, scenario=scenario(**changes))


def test_the_report_from_a_store(trial, page_of, tmp_path):
    dxeval.estimate(design=DESIGN | {"horizon": 8.8}, data=trial).save(tmp_path / "results.nc")
    loaded = dxeval.load(tmp_path / "results.nc")
    assert "heavy_censoring" in set(loaded.cautions.kind)
    assert not any("not censored" in text for text in page_of(loaded).assumptions)
    loaded.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Kaplan–Meier curves of died" in page and "largest weight" in page
    assert "could not be drawn" not in page


def test_the_headline_says_which_events_and_what_unit(trial, page_of):
    risk, mean = (
        page_of(dxeval.estimate(design=DESIGN | {"time_unit": "years", "measure": measure}, data=trial))
        for measure in ("risk", "restricted_mean")
    )
    assert "events by the horizon" in risk.answer
    assert ") years as randomised" in mean.answer
