import numpy as np
import pytest
from ruamel.yaml import YAML

import dxeval
from dxeval_trials import (
    SNMM,
    BinaryOutcome,
    Chances,
    Confounder,
    DiscordantTrial,
    NormalOutcome,
    TwoArmTrial,
)

ALWAYS = Chances(healthy=(1, 1), diseased=(1, 1))


def truth(design, scenario, estimand):
    return dxeval.evaluate(
        design=design, scenario=scenario, estimands=[estimand]
    ).estimates.estimate.to_numpy()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 0.0192),
        ({"sensitivity": (0.96, 0.96), "specificity": (0.95, 0.99)}, 0.0028),
        ({"direct_effect": 0.1}, 0.1192),
        ({"prognostic_result": 0.5}, 0.0132),
    ],
)
def test_exact_differences(scenario, changes, expected):
    assert truth(TwoArmTrial(), scenario(**changes), "difference") == pytest.approx(expected)


def test_exact_discordance(scenario):
    assert truth(DiscordantTrial(), scenario(), "discordance_rate") == pytest.approx(0.15494)
    assert truth(DiscordantTrial(), scenario(dependence=1), "discordance_rate") == pytest.approx(
        0.3 * 0.1 + 0.7 * 0.06
    )


@pytest.mark.parametrize("design", [TwoArmTrial(), DiscordantTrial()])
@pytest.mark.parametrize("outcome", [{}, {"outcome": BinaryOutcome(healthy=(0.1, 0.3), diseased=(0.6, 0.2))}])
def test_a_trial_in_which_everyone_complies_shows_the_truth(scenario, design, outcome):
    setting = scenario(
        n=300_000,
        test_compliance=ALWAYS,
        treatment_compliance=ALWAYS,
        direct_effect=0.1,
        prognostic_result=0.15,
        confounder=Confounder(outcome=0.05, result=2),
        dependence=0.5,
        **outcome,
    )
    rows = dxeval.simulate(
        design=design, scenario=setting, estimators=["itt"], estimands=["strategy_mean"], replicates=2, seed=1
    ).performance
    bias, error = (
        rows[(rows.target == "strategy_mean") & (rows.measure == m)].value.to_numpy()
        for m in ("bias", "model_se")
    )
    assert len(bias) == 2 and (np.abs(bias) < 2.5 * error).all()


def test_simulated_patients_follow_the_scenario(draw, scenario):
    gaps = Chances(healthy=(0, 0.1), diseased=(0.2, 0.3))
    table = draw(DiscordantTrial(), n=200_000, dependence=0.6, missing_outcome=gaps)
    rate = truth(DiscordantTrial(), scenario(dependence=0.6), "discordance_rate")
    assert (table.result_test0 != table.result_test1).mean() == pytest.approx(rate[0], abs=0.003)
    complied = (table.received_treatment == table.assigned_treatment).groupby(
        [table.disease, table.assigned_treatment]
    )
    assert list(complied.mean()) == pytest.approx([0.845535, 0.890903, 0.5, 0.109097], abs=0.02)
    missing = table.outcome.isna().groupby([table.disease, table.received_treatment])
    assert list(missing.mean()) == pytest.approx([0, 0.1, 0.2, 0.3], abs=0.02)


def test_risks_must_stay_risks(scenario):
    with pytest.raises(dxeval.InputError, match="from 0 to 1"):
        scenario(outcome=BinaryOutcome(healthy=(0.05, 0.3), diseased=(0.6, 0.2)), direct_effect=-0.1)


@pytest.mark.parametrize(
    ("design", "estimator", "changes", "message"),
    [
        (TwoArmTrial(disease=None), SNMM(), {}, "sensitivity and specificity"),
        (DiscordantTrial(), SNMM(direct_effect=False), {}, "does not apply"),
        (TwoArmTrial(), SNMM(), {"missing_outcome": Chances(healthy=(0.2, 0.2), diseased=(0, 0))}, "weight"),
    ],
)
def test_a_simulation_fails_on_what_real_data_would_be_refused_for(
    scenario, design, estimator, changes, message
):
    result = dxeval.simulate(
        design=design, scenario=scenario(n=500, **changes), estimators=[estimator], replicates=3, seed=1
    )
    failures = result.performance.query("measure == 'failure_rate'")
    assert (failures.value == 1).all() and message in str(result)


# The mean and coverage that Yue (2017) reports from 1,000 trials.
@pytest.mark.parametrize(
    ("analysis", "estimator", "mean", "coverage"),
    [
        ("table_3_2_scenario_1", "thesis", 0.0191, 0.954),
        ("table_3_2_scenario_1", "itt", 0.0048, 0.213),
        ("table_3_3_scenario_1", "thesis", 0.9410, 0.933),
        ("table_3_3_scenario_1", "itt", 0.9880, 0.111),
        ("table_3_5_scenario_2", "snmm", 0.0028, 0.945),
        ("table_3_5_scenario_2", "itt", 0.0021, 0.915),
        ("table_3_9_scenario_3", "thesis", 0.0273, 0.940),
    ],
)
def test_the_thesis_tables(examples, analysis, estimator, mean, coverage):
    spec = YAML(typ="safe").load(examples / "trial_tables_study.yaml")["analyses"][analysis]["simulate"]
    estimators = [e for e in spec["estimators"] if estimator == (e if isinstance(e, str) else e["label"])]
    rows = dxeval.simulate(**spec | {"estimators": estimators, "replicates": 400}, seed=1).performance
    rows = rows[rows.target != "no_difference"].set_index("measure")
    both_studies = np.sqrt(1 + 400 / 1000)
    assert abs(rows.value["mean"] - mean) < 3 * both_studies * rows.mcse["mean"] + 5e-5
    assert abs(rows.value["coverage"] - coverage) < 3 * both_studies * np.sqrt(
        coverage * (1 - coverage) / 400
    )


@pytest.mark.parametrize("design", [TwoArmTrial(), DiscordantTrial()])
def test_each_study_may_have_values_of_its_own(scenario, design):
    def at(x):
        return scenario(
            n=20_000,
            prevalence=x,
            sensitivity=(0.9, 1 - x),
            outcome=NormalOutcome(sd=x, healthy=(1, x), diseased=(0, 2)),
            test_compliance=Chances(healthy=(1 - x / 2, 0.9), diseased=(0.9, 0.8)),
            noncomplier_shift=0.1,
        )

    values, rng = np.array([0.1, 0.4, 0.7]), np.random.default_rng(1)
    truths, data = design.truth(at(values), ()).parameters, design.simulate(at(values), 3, rng)
    for study, x in enumerate(values.tolist()):
        for name, alone in design.truth(at(x), ()).parameters.items():
            assert truths[name].value[study] == pytest.approx(alone.value[0], nan_ok=True)
        for name, column in design.simulate(at(x), 1, rng).items():
            assert data[name].values[study].std() == pytest.approx(column.values.std(), abs=0.02)
            assert data[name].values[study].mean() == pytest.approx(column.values.mean(), abs=0.03)
