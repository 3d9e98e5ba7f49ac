"""The search of unused columns."""

import numpy as np
import pandas as pd
import pytest

import dxeval
from dxeval_trials import SNMM, BinaryOutcome, Chances, Confounder, DiscordantTrial, TwoArmTrial

FAIR = Chances(healthy=(0.8, 0.8), diseased=(0.8, 0.8))
CONFOUNDED = {
    "n": 3000,
    "test_compliance": FAIR,
    "treatment_compliance": FAIR,
    "confounder": Confounder(outcome=0.2, test=1.5, treatment=1.5),
}


def found(table, estimator="snmm", design="two_arm_trial", kind="unlisted_confounder", **options):
    result = dxeval.estimate(design=design, data=table, estimators=[estimator], seed=1, **options)
    return [caution for caution in result.analyses[0].all_cautions if caution.kind == kind]


@pytest.fixture(scope="module")
def table(draw):
    return draw(TwoArmTrial(), **CONFOUNDED)


def test_every_output_gives_the_adjusted_difference(shared, tmp_path):
    result = dxeval.estimate(
        design={"type": "two_arm_trial", "outcome": "log_survival"},
        data=shared / "data/trials/two_arm_confounder.csv",
        estimators=["snmm"],
        estimands=["difference"],
    )
    result.save(tmp_path / "trial.nc")
    loaded = dxeval.load(tmp_path / "trial.nc")
    [caution] = loaded.analyses[0].all_cautions
    assert caution.severity == "serious" and "'frailty'" in caution.text
    assert "the difference is 0.0224, not −0.0230" in caution.text
    assert loaded.estimates.caution[0] == caution.text and "frailty" in str(loaded)
    assert not dxeval.unpack_covariates(loaded.analyses[0].data[0])


@pytest.mark.parametrize(
    ("design", "options", "listing"),
    [
        (TwoArmTrial(), {"intervals": "bootstrap", "resamples": 20}, {}),
        (TwoArmTrial(), {"where": "row > 500"}, {}),
        (TwoArmTrial(), {"test_outcome": "disease"}, {"test_outcome": "disease + confounder"}),
        (DiscordantTrial(), {}, {}),
    ],
)
def test_the_difference_is_what_listing_the_column_gives(draw, difference, design, options, listing):
    table = draw(design, **CONFOUNDED | {"n": 6000}).assign(row=np.arange(6000))
    listed = SNMM(**options | listing, covariates=("confounder",))
    expected = dxeval.format_number(difference(table, listed, design).estimate)
    [caution] = found(table, SNMM(**options), design)
    assert f"the difference is {expected}," in caution.text
    assert not found(table, listed, design)


@pytest.mark.parametrize(
    "disguise",
    [
        lambda t: t.assign(confounder=np.where(t.confounder > 0, "frail", "fit")),
        lambda t: t.assign(confounder=pd.cut(t.confounder, 4, labels=list("badc")).astype(str)),
        lambda t: t.assign(confounder=t.confounder.where(t.index % 3 > 0)),
        lambda t: t.assign(confounder=t.confounder.round(5).astype(str).where(t.index > 5, "n/a")),
        lambda t: t.sort_values("confounder"),
    ],
)
def test_text_gaps_and_sorting_hide_no_confounder(table, disguise):
    assert [caution.severity for caution in found(disguise(table))] == ["serious"]


def test_a_large_trial_is_searched_in_part_and_refitted_whole(table, monkeypatch):
    whole = found(table)
    monkeypatch.setattr("dxeval_trials.confounders._MOST_ROWS", 1000)
    assert found(table) == whole != []


def test_columns_that_are_no_confounders(draw):
    table = draw(TwoArmTrial(), **CONFOUNDED | {"confounder": Confounder(outcome=0.2)})
    table = table.sort_values(["received_treatment", "outcome"], ignore_index=True)
    rng, n = np.random.default_rng(1), len(table)
    others = {
        "serial": np.arange(n),
        "name": [f"patient {i}" for i in range(n)],
        "ward": rng.integers(300, size=n).astype(str).astype(object) + "A",
        "constant": 1.5,
        "empty": np.nan,
        "one_value": np.where(table.index == 7, 3, np.nan),
        "coded": np.where(table.index < 30, 999, rng.random(n)),
        "infinite": np.where(table.index < 3, np.inf, rng.random(n)),
        "lists": [[1, i % 3] for i in range(n)],
        "ill": table.disease,
        "died": table.outcome < 1.5,
        "survival": np.exp(table.outcome),
        "moved_by_the_arm": table.outcome + table.received_treatment + table.assigned_test,
    }
    noise = pd.DataFrame(rng.normal(size=(n, 50))).add_prefix("x")
    assert not found(table.assign(**others).join(noise))


def test_the_design_can_say_that_a_column_came_later(table):
    assert not found(
        table.rename(columns={"confounder": "Pain"}), design=TwoArmTrial(post_baseline=("pain",))
    )


def test_many_confounders_are_all_named(table):
    rng = np.random.default_rng(1)
    proxies = {f"proxy{i}": table.confounder + rng.normal(0, 0.3, len(table)) for i in range(5)}
    cautions = found(table.assign(**proxies))
    assert len(cautions) == 4
    assert all(any(name in caution.text for caution in cautions) for name in ["confounder", *proxies])


def test_per_protocol_is_doubted_as_much_as_the_data_shows(draw, table):
    def caution(table):
        return found(table, "per_protocol", kind="compliers_differ")[0]

    assert caution(table).severity == "serious" and "'confounder'" in caution(table).text
    assert caution(table.drop(columns="confounder")).severity == "minor"
    by_disease = draw(TwoArmTrial(), n=3000, outcome=BinaryOutcome(healthy=(0.1, 0.1), diseased=(0.6, 0.4)))
    assert "predicted by 'disease'" in caution(by_disease).text


def test_a_stored_fit_is_appraised_without_its_table(draw, tmp_path):
    table = draw(
        TwoArmTrial(), n=150, outcome=BinaryOutcome(healthy=(0.05, 0.05), diseased=(0.2, 0.1)), seed=3
    )
    estimators = [SNMM(direct_effect=False, intervals="bootstrap", resamples=20), "itt", "per_protocol"]
    dxeval.estimate(design="two_arm_trial", data=table, estimators=estimators).save(tmp_path / "trial.nc")
    analysis = dxeval.load(tmp_path / "trial.nc").analyses[0]
    context = dxeval.Context(design=analysis.design, rng=np.random.default_rng(1))
    for run in analysis.runs:
        again = analysis.estimators[run.estimator].appraise(run.fit, run.data, context)
        assert again.cautions == run.fit.cautions != [] and again.notes == run.fit.notes
