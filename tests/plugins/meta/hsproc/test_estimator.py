import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

import dxeval
from dxeval.testing import check_estimator
from dxeval_meta import lomax

pytestmark = pytest.mark.slow

CELLS = ["TP", "FP", "FN", "TN"]
HALF_NORMAL = {"type": "half_normal", "sd": 1}
MODERATE = dict.fromkeys(["sigma_alpha", "sigma_theta", "sigma_prevalence"], HALF_NORMAL)


def fit_of(result):
    return result.analyses[0].runs[0].fit


def value(result, estimand):
    return result.estimates.query("estimand == @estimand").iloc[0]


@given(st.floats(0.01, 8), st.floats(0.01, 15), st.floats(0.01, 0.99))
def test_the_proc_curve_is_monotone(alpha, beta, prevalence):
    scenario = {"type": "lomax", "alpha": alpha, "beta": beta, "prevalence": prevalence}
    curve = dxeval.evaluate(design="meta_analysis", scenario=scenario, estimands=["proc_curve"]).estimates
    curve = curve.pivot(index="fpr", columns="output", values="estimate")
    assert (np.diff(curve.ppv) <= 1e-9).all() and (np.diff(curve.npv) >= -1e-9).all()


@given(st.floats(0.001, 0.999), st.floats(-3, 6), st.floats(0.05, 5))
def test_the_curve_is_that_of_appendix_1b(fpr, alpha, beta):
    expected = (1 + np.exp(-alpha) * (fpr**-beta - 1)) ** (-1 / beta)
    assert lomax.sensitivity_at(fpr, alpha, beta) == pytest.approx(expected, rel=1e-9)


def doubts(fit):
    return [caution for caution in fit.cautions if caution.severity != "minor"]


def test_the_fitted_curve_is_monotone_and_stops_at_the_observed_range(hsproc, copeptin):
    rows = hsproc(copeptin, {"estimands": [{"type": "proc_curve", "prevalence": 0.2}]}).estimates
    for column in ("estimate", "lower", "upper"):
        curve = rows.pivot(index="fpr", columns="output", values=column)
        assert (np.diff(curve.ppv) < 0).all() and (np.diff(curve.npv) > 0).all()
    observed = copeptin.FP / (copeptin.FP + copeptin.TN)
    assert [rows.fpr.min(), rows.fpr.max()] == pytest.approx([observed.min(), observed.max()], rel=1e-5)


@settings(max_examples=3)
@given(order=st.permutations(range(13)))
def test_the_order_of_studies_changes_no_number(hsproc, copeptin, order):
    asked = {"estimands": ["ppv", "beta", "study_sensitivity"]}
    first, second = (
        hsproc(data, asked).estimates.sort_values(["estimand", "study"]).reset_index(drop=True)
        for data in (copeptin, copeptin.iloc[list(order)])
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)


@settings(max_examples=2)
@given(seed=st.integers(0, 1000), chains=st.integers(2, 3))
def test_the_store_round_trips(hsproc, copeptin, tmp_path_factory, seed, chains):
    result = hsproc(copeptin, {"seed": seed}, chains=chains, draws=777)
    result.save(path := tmp_path_factory.mktemp("store") / "results.nc")
    loaded = dxeval.load(path)
    pd.testing.assert_frame_equal(loaded.estimates, result.estimates)
    pd.testing.assert_frame_equal(loaded.parameters, result.parameters)
    posterior = next(node for node in loaded.tree.subtree if node.name == "posterior")
    assert posterior["beta"].sizes == {"chain": chains, "draw": 777}


def test_studies_are_shrunk_towards_the_summary(hsproc, copeptin):
    result = hsproc(copeptin, {"estimands": ["sensitivity", "study_sensitivity", "study_prevalence"]})
    shrunken = result.estimates.query("estimand == 'study_sensitivity'").set_index("study").estimate
    observed = (copeptin.TP / (copeptin.TP + copeptin.FN)).set_axis(copeptin.study)
    assert list(shrunken.index) == list(copeptin.study)
    assert observed["Thelin"] - 0.01 > shrunken["Thelin"] > value(result, "sensitivity").estimate
    # Of two studies below the summary, the one with 13 cases moves much further than the one with 331.
    assert shrunken["Meune"] - observed["Meune"] > 2 * (shrunken["COPED"] - observed["COPED"]) > 0
    assert fit_of(result).details["shrunken_sensitivity"][0] == pytest.approx(shrunken.to_numpy())


def test_a_new_study_varies_by_the_between_study_sd(hsproc, copeptin):
    draws = {name: each.ravel() for name, each in fit_of(hsproc(copeptin)).spread.values.items()}
    theta = logit((1 - draws["predicted_specificity"]) ** draws["beta"])
    deviates = [
        (theta - draws["theta"]) / draws["sigma_theta"],
        (logit(draws["predicted_sensitivity"] ** draws["beta"]) - theta - draws["mu_alpha"])
        / draws["sigma_alpha"],
        (logit(draws["predicted_prevalence"]) - draws["logit_prevalence"]) / draws["sigma_prevalence"],
    ]
    assert np.cov(deviates) == pytest.approx(np.eye(3), abs=0.08)
    found = draws["predicted_sensitivity"] * draws["predicted_prevalence"]
    false = (1 - draws["predicted_specificity"]) * (1 - draws["predicted_prevalence"])
    assert draws["predicted_ppv"] == pytest.approx(found / (found + false))


def test_the_area_under_a_symmetric_curve_has_its_closed_form(hsproc, copeptin):
    symmetric = {"beta": {"type": "uniform", "lower": 0.99999, "upper": 1.00001}}
    draws = fit_of(hsproc(copeptin, {"estimands": ["auc"]}, priors=symmetric)).spread.values
    odds_ratio = np.exp(draws["mu_alpha"])
    assert draws["auc"] == pytest.approx(
        odds_ratio * (odds_ratio - 1 - draws["mu_alpha"]) / (odds_ratio - 1) ** 2, abs=1e-4
    )


def test_covariates_on_all_three_effects_recover_the_truth(hsproc):
    rng = np.random.default_rng(1)
    new, age = np.arange(16) % 2, rng.uniform(40, 80, 16)
    theta, alpha, prevalence = np.array([-2 + new, 2 + 1.5 * new, -4 + 0.05 * age]) + rng.normal(
        0, 0.1, (3, 16)
    )
    diseased = rng.binomial(3000, expit(prevalence))
    tp, fp = rng.binomial(diseased, expit(theta + alpha)), rng.binomial(3000 - diseased, expit(theta))
    cells = dict(zip(CELLS, [tp, fp, diseased - tp, 3000 - diseased - fp], strict=True))
    data = pd.DataFrame(cells | {"assay": np.where(new, "new", "early"), "age": age})
    result = hsproc(data, covariates="assay", prevalence="age", at={"age": 60})

    rows = result.estimates[result.estimates.contrast == ""].set_index(["estimand", "level"]).estimate
    assert rows["sensitivity"].to_numpy() == pytest.approx(expit([0, 2.5]), abs=0.04)
    assert rows["specificity"].to_numpy() == pytest.approx(expit([2, 1]), abs=0.03)
    assert rows["prevalence"].to_numpy() == pytest.approx(expit(-1), abs=0.02)
    parameters = result.parameters.set_index("estimand").estimate
    assert parameters["gamma_prevalence"] == pytest.approx(0.05, abs=0.01)
    assert parameters["logit_prevalence"] == pytest.approx(-4, abs=0.5)
    assert result.estimates.query("estimand == 'sensitivity' and contrast == 'difference'").upper.item() < 0


def test_the_units_and_origin_of_a_covariate_do_not_matter(hsproc, copeptin):
    data = copeptin.assign(rescaled=2000 + copeptin.cutpoint / 1000)
    first, second = (hsproc(data, accuracy=name) for name in ("cutpoint", "rescaled"))
    slopes = [each.parameters.query("estimand == 'gamma_alpha'").iloc[0] for each in (first, second)]
    assert slopes[1].estimate / 1000 == pytest.approx(slopes[0].estimate, abs=0.15 * slopes[0].se)
    assert value(second, "sensitivity").estimate == pytest.approx(
        value(first, "sensitivity").estimate, abs=0.005
    )


@pytest.mark.parametrize("studies", [3, 4])
def test_few_studies_get_a_caution_on_the_priors(hsproc, copeptin, studies):
    result = hsproc(copeptin[:studies])
    (caution,) = doubts(fit_of(result))
    note = caution.text
    assert caution.kind == "priors_matter" and not fit_of(result).notes
    own = value(result, "sensitivity")
    assert f"only {studies} studies" in note and "moderate priors" in note
    assert f"in place of {own.estimate:.3f} ({own.lower:.3f} to {own.upper:.3f})" in note


def test_five_studies_get_none(hsproc, copeptin):
    assert not doubts(fit_of(hsproc(copeptin[:5])))


def test_a_cell_that_is_nearly_always_zero_gets_one(hsproc, copeptin):
    data = copeptin.assign(TP=copeptin.TP // 10, FN=[1, 2] + [0] * 11)
    assert "only 2 studies have false negatives" in doubts(fit_of(hsproc(data)))[0].text


def test_two_studies_need_priors(hsproc, copeptin):
    with pytest.raises(dxeval.InputError, match=r"at least 3 studies.*only 2 studies.*priors"):
        hsproc(copeptin[:2])
    result = hsproc(copeptin[:2], priors=MODERATE)
    assert (result.estimates.status == "ok").all() and "vague default priors" in doubts(fit_of(result))[
        0
    ].text


def test_priors_that_move_the_summary_point_are_serious(hsproc, copeptin):
    opinionated = MODERATE | {"logit_prevalence": {"mean": 1, "sd": 0.1}}
    fits = [fit_of(hsproc(copeptin[:4], priors=priors)) for priors in (MODERATE, opinionated)]
    assert [doubts(fit)[0].severity for fit in fits] == ["moderate", "serious"]


def test_too_few_studies_fail_their_group_alone(hsproc, copeptin):
    result = hsproc(copeptin.assign(size=["few"] * 2 + ["many"] * 11), {"by": "size"})
    few, many = result.analyses[0].runs[:2]
    assert "only 2 studies" in few.failure and not many.failure


def test_a_test_coded_backwards_is_pointed_out(hsproc, copeptin):
    swapped = copeptin.rename(columns={"TP": "FN", "FN": "TP", "FP": "TN", "TN": "FP"})
    (caution,) = doubts(fit_of(hsproc(swapped)))
    assert (caution.kind, caution.severity, caution.rows) == ("coded_backwards", "serious", {})


def test_a_level_coded_backwards_marks_its_own_rows(hsproc, copeptin):
    swapped = copeptin.rename(columns={"TP": "FN", "FN": "TP", "FP": "TN", "TN": "FP"})
    data = pd.concat([copeptin[:7].assign(coding="right"), swapped[7:].assign(coding="swapped")])
    rows = hsproc(data, covariates="coding").estimates.query("estimand == 'sensitivity' and contrast == ''")
    assert list(rows.level[rows.caution.str.contains("coded backwards")]) == ["swapped"]


@pytest.mark.parametrize(("split", "severity"), [("alternately", "moderate"), ("by specificity", "serious")])
def test_an_assumed_specificity_is_serious_if_the_levels_differ_in_it(hsproc, copeptin, split, severity):
    rank = (copeptin.TN / (copeptin.TN + copeptin.FP)).rank()
    first = rank % 2 == 0 if split == "alternately" else rank > 6
    result = hsproc(copeptin.assign(kind=np.where(first, "a", "b")), accuracy="kind")
    (caution,) = doubts(fit_of(result))
    assert (caution.kind, caution.severity) == ("assumed_equal", severity)
    assert set(result.estimates.query("caution != ''").estimand) == {"specificity"}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda data: data.assign(TP=0, FN=0), {"priors": MODERATE}, "No study has diseased patients"),
        (lambda data: data[:3], {"accuracy": "cutpoint"}, "3 studies for 1 covariate term"),
        (lambda data: data.assign(study="Same"), {}, "more than one row"),
        (lambda data: data, {"accuracy": "cutpont"}, "cutpoint"),
        (lambda data: data, {"chains": 1}, "chains must be from 2"),
        (lambda data: data, {"chains": 64, "draws": 1_000_000}, "memory"),
        (lambda data: data, {"priors": {"beta": {"type": "uniform", "lower": 2, "upper": 1}}}, "below upper"),
        (lambda data: data, {"priors": {"sigma_alfa": HALF_NORMAL}}, "sigma_alpha"),
    ],
)
def test_refusals(hsproc, copeptin, change, options, message):
    with pytest.raises(dxeval.InputError, match=message):
        hsproc(change(copeptin), **options)


def test_a_fit_that_falls_short_is_rerun(hsproc, examples):
    fit = fit_of(hsproc(examples / "data/troponin_t_pe.csv", target_acceptance=0.3))
    assert fit.details["attempts"] > 1 and not fit.unconverged.item()


def test_a_fit_that_still_falls_short_is_marked(hsproc, copeptin, monkeypatch):
    monkeypatch.setattr("dxeval.mcmc.posterior._RERUNS", ((0.5, 100, 16),))
    result = hsproc(copeptin, draws=20)
    assert not result.analyses[0].ok
    assert (result.estimates.status == "not converged").all()
    assert result.estimates.note.str.contains("tail ESS").all()


def test_simulations_meet_their_truths_and_fail_small_reviews_alone():
    scenario = {"type": "hsproc", "theta": -1.5, "mu_alpha": 3, "studies": 12, "n": 300, "prevalence": 0.3}
    result = dxeval.simulate(
        design="meta_analysis",
        scenario=scenario,
        vary={"studies": [2, 12]},
        estimators=["hsproc"],
        estimands=["sensitivity", "specificity", "prevalence", "roc_curve"],
        replicates=5,
        seed=1,
    )
    rows = (
        result.performance.query("target == 'sensitivity'").set_index(["scenario.studies", "measure"]).value
    )
    assert rows[2, "failure_rate"] == 1 and rows[12, "failure_rate"] == 0
    biases = result.performance.query("`scenario.studies` == 12 and measure == 'bias'")
    assert list(biases.query("target != 'roc_curve'").value) == pytest.approx([0, 0, 0], abs=0.05)
    assert result.performance.query("target == 'roc_curve' and measure == 'bias'").value.notna().any()


def test_conformance(copeptin):
    # Studies that differ this much pin the shape down, so that no fit needs a rerun.
    spread = {"sigma_theta": 1, "sigma_alpha": 0.7}
    scenario = {"type": "hsproc", "theta": -1.5, "mu_alpha": 3, "n": [300, 1000], "studies": 16, **spread}
    estimator = {"type": "hsproc", "draws": 1000, "warmup": 500}
    # `truth` would take 52 fits. The test above checks bias, and the thesis's tables check the spread.
    checks = ("batch", "seeds", "row_order", "isolation", "store")
    ran = check_estimator(
        estimator, "meta_analysis", scenario, data=copeptin, examples=1, replicates=2, only=checks
    )
    assert ran == checks
