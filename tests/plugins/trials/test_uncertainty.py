"""The sandwich equals the infinitesimal jackknife, which needs nothing but point estimates."""

import numpy as np
import pytest
from attrs import evolve

import dxeval
from dxeval_trials import (
    SNMM,
    BinaryOutcome,
    Chances,
    Confounder,
    DiscordantTrial,
    IntentionToTreat,
    PerProtocol,
    TwoArmTrial,
    Uncertain,
)
from dxeval_trials.equations.rows import Tabulation, WeightedRows
from dxeval_trials.equations.stack import solve_all

KNOWN = {"sensitivity": (0.8, 0.85), "specificity": (0.8, 0.85)}
FAIR = Chances(healthy=(0.7, 0.7), diseased=(0.6, 0.7))
EVENTS = BinaryOutcome(healthy=(0.3, 0.4), diseased=(0.8, 0.4))
GAPS = Chances(healthy=(0.15, 0.2), diseased=(0.3, 0.2))
SETTING = {"test_compliance": FAIR, "treatment_compliance": FAIR, "prevalence": 0.45, **KNOWN}
X = {"covariates": ("confounder",)}


@pytest.mark.parametrize(
    ("design", "estimator", "changes"),
    [
        (TwoArmTrial(), SNMM(**X, missing_outcomes="weight"), {"missing_outcome": GAPS}),
        (TwoArmTrial(), SNMM(**X, link="log", treatment_blip="disease + test_result"), {"outcome": EVENTS}),
        (TwoArmTrial(), SNMM(**X, direct_effect=False), {}),
        (TwoArmTrial(disease=None), SNMM(**KNOWN, missing_outcomes="weight"), {"missing_outcome": GAPS}),
        (TwoArmTrial(), PerProtocol(missing_outcomes="weight"), {"missing_outcome": GAPS}),
        (DiscordantTrial(), SNMM(**X, link="log"), {"treatment_compliance": evolve(FAIR, healthy=(1, 1))}),
        (DiscordantTrial(disease=None), SNMM(**X, **KNOWN), {}),
        (DiscordantTrial(), IntentionToTreat(missing_outcomes="weight"), {"missing_outcome": GAPS}),
    ],
)
def test_the_sandwich_against_reweighted_refits(draw, difference, design, estimator, changes):
    n, step = 160, 1e-2
    table = draw(
        design, **SETTING | changes, n=n, confounder=Confounder(outcome=0.1, test=0.5, treatment=0.5)
    )
    columns = {"disease": np.full(n, np.nan)} | {name: table[name].to_numpy(float) for name in table}
    outcome = columns.pop("outcome")
    count = 1 + step * np.concatenate([np.eye(n), -np.eye(n)])
    outcomes = np.tile(np.nan_to_num(outcome), (2 * n, 1))
    rows = WeightedRows(columns, 1.0 - np.isnan(outcome), count, outcomes, 0 * count)
    refits = solve_all(estimator.equations(Tabulation(rows, None, None)).walk, rows).coefficients
    more, less = np.split(refits["mean_test1"] - refits["mean_test0"], 2)
    assert difference(table, estimator, design).se == pytest.approx(
        np.linalg.norm(more - less) / 2 / step, rel=1e-3
    )


def test_cells_and_pieces_give_the_patients_own_fit(draw, difference, monkeypatch):
    table = draw(TwoArmTrial(), n=1500).assign(noise=np.random.default_rng(1).random(1500))
    by_cell = difference(table)
    monkeypatch.setattr("dxeval_trials.equations.rows.PIECE", 512)
    by_patient = difference(table, SNMM(test_propensity="0 + I(1 + 0 * noise) + disease"))
    assert tuple(by_patient[["estimate", "se", "lower"]]) == pytest.approx(
        tuple(by_cell[["estimate", "se", "lower"]])
    )


@pytest.mark.parametrize("resampling", ["dirichlet", "multinomial"])
@pytest.mark.parametrize(
    ("options", "changes"),
    [({}, {}), ({"link": "log"}, {"outcome": EVENTS}), (X, {"confounder": Confounder(outcome=0.2, test=1)})],
)
def test_the_bootstrap_agrees_with_the_sandwich(draw, difference, resampling, options, changes):
    table = draw(TwoArmTrial(), **SETTING | changes, n=800)
    estimator = SNMM(**options, intervals="bootstrap", resamples=500, resampling=resampling)
    resampled, sandwich = difference(table, estimator), difference(table, SNMM(**options))
    assert resampled.estimate == sandwich.estimate
    # 500 resamples estimate a standard error to about 3%.
    assert resampled.se == pytest.approx(sandwich.se, rel=0.1)
    assert resampled.upper == pytest.approx(sandwich.upper, abs=0.4 * sandwich.se)
    assert difference(table, estimator).lower == resampled.lower


def test_an_uncertain_accuracy_adds_its_own_variance(draw, difference):
    from scipy.special import expit, logit

    design = TwoArmTrial(disease=None)
    table = draw(design, **SETTING, outcome=EVENTS)

    def fit(sensitivity, **options):
        return difference(table, SNMM(**KNOWN | {"sensitivity": (sensitivity, 0.85)}, **options), design)

    known = fit(0.8)
    slope = (fit(expit(logit(0.8) + 1e-3)).estimate - fit(expit(logit(0.8) - 1e-3)).estimate) / 2e-3
    uncertain = Uncertain(
        estimate=0.8, lower=expit(logit(0.8) - 1.959964 * 0.2), upper=expit(logit(0.8) + 1.959964 * 0.2)
    )
    assert fit(uncertain).estimate == known.estimate
    assert fit(uncertain).se ** 2 - known.se**2 == pytest.approx((0.2 * slope) ** 2, rel=1e-3)
    assert fit(uncertain, intervals="bootstrap", resamples=400).se == pytest.approx(
        fit(uncertain).se, rel=0.15
    )


def test_the_mixture_recovers_the_true_coefficients(draw):
    design = TwoArmTrial(disease=None)
    estimator = SNMM(sensitivity=(0.86, 0.96), specificity=(0.89, 0.95))
    rows = dxeval.estimate(design=design, data=draw(design), estimators=[estimator]).parameters
    rows = rows[rows.estimand.isin(["prevalence", "mixture"])]
    truth = [0.3, *[1.7, -1.7, 0.4, -2.5] * 2, np.log(5), -0.1, -0.4, 0.6, 0.2]
    assert (np.abs(rows.estimate - truth) < 3.3 * rows.se).all()


def test_known_disease_is_kept_when_the_rest_is_imputed(draw, difference):
    table, estimator = draw(TwoArmTrial(), **SETTING, n=1500), SNMM(**KNOWN)
    complete = difference(table)
    assert tuple(difference(table, estimator)[["estimate", "se"]]) == pytest.approx(
        (complete.estimate, complete.se)
    )
    nearly = difference(table.assign(disease=table.disease.where(table.index > 9)), estimator)
    assert 0 < abs(nearly.estimate - complete.estimate) < complete.se / 5


def test_the_test_of_no_difference_matches_the_interval(draw):
    table = draw(TwoArmTrial(), n=1000)
    arguments = {
        "design": "two_arm_trial",
        "data": table,
        "estimators": ["snmm"],
        "estimands": ["difference"],
    }
    test = dxeval.estimate(**arguments).tests.iloc[0]
    row = dxeval.estimate(**arguments, level=1 - test.p_value).estimates.iloc[0]
    assert test.hypothesis == "no_difference"
    assert min(abs(row.lower), abs(row.upper)) < 1e-8
