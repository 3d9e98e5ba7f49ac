import numpy as np
import pytest
from scipy import stats
from scipy.special import logit

import dxeval
from dxeval import InputError
from dxeval.verbs.search import smallest_size

STUDY = {"n": 300, "prevalence": 0.3, "sensitivity": 0.9, "specificity": 0.85}
GOAL = {"estimand": "sensitivity", "goal": 0.8}
DOUBT = {"sensitivity": {"type": "beta", "a": 45, "b": 5}, "prevalence": {"type": "beta", "a": 6, "b": 14}}
TRIAL = {
    "n": 200,
    "prevalence": 0.3,
    "sensitivity": [0.7, 0.9],
    "specificity": [0.85, 0.9],
    "outcome": {"type": "normal", "sd": 1, "healthy": [5, 5], "diseased": [3, 4]},
}


def plan(target, scenario=STUDY, design="two_by_two", **more):
    return dxeval.plan(design=design, scenario=scenario, target=target, seed=1, **more)


def sizes(result):
    return result.estimates.query("estimand == 'sample_size'")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "more", "enumerated"),
    [
        ({"power": 0.8, **GOAL}, {}, 371),
        ({"power": 0.8, "all": [GOAL, {"estimand": "specificity", "goal": 0.78}]}, {}, 469),
        ({"power": 0.8, **GOAL}, {"uncertain": DOUBT}, 629),
        ({"width": 0.1, "estimand": "sensitivity"}, {"scenario": STUDY | {"prevalence": 0.2}}, 696),
        (
            {"power": 0.8, "width": 0.1, "estimand": "sensitivity"},
            {"scenario": STUDY | {"prevalence": 0.2}},
            826,
        ),
    ],
)
def test_sizes_match_those_by_enumeration(target, more, enumerated):
    (found,) = sizes(plan(target, replicates=10_000, **more)).itertuples()
    assert abs(found.estimate - enumerated) < 3 * found.se < 0.05 * enumerated


def test_buderers_size_stands_beside_the_simulated_one(page_of):
    result = plan({"width": 0.1, "estimand": "sensitivity"}, STUDY | {"prevalence": 0.2})
    assert page_of(result).tables[0].rows["By Buderer's (1996) formula"].item() == "692"


def test_assurance_beyond_the_chance_of_beating_the_goal_is_refused():
    with pytest.raises(InputError, match=f"most that can be had is {stats.beta.sf(0.8, 45, 5):.1%}"):
        plan({"power": 0.99, **GOAL}, uncertain=DOUBT)


def test_assurance_just_under_that_chance_is_searched_for():
    # The chance is too near the target for the draws to be sure of it.
    ceiling = stats.beta.sf(0.8, 45, 5)
    result = plan({"power": ceiling - 0.0002, **GOAL}, uncertain=DOUBT, limits=[10, 100])
    assert "upper limit" in result.analyses[0].error


def test_a_goal_that_the_scenario_does_not_beat_is_refused():
    with pytest.raises(InputError, match=r"no study can show that it is above 0\.9"):
        plan({"power": 0.8, "estimand": "sensitivity", "goal": 0.9})


def test_a_margin_that_the_scenario_exceeds_is_refused():
    scenario = STUDY | {"sensitivity": [0.7, 0.9], "specificity": [0.8, 0.8]}
    with pytest.raises(InputError, match="the difference in sensitivity"):
        plan({"power": 0.8, "estimand": "sensitivity", "margin": 0.1}, scenario, "paired_tests")


def test_each_cell_of_vary_gets_its_size_and_one_out_of_reach_spares_the_rest(page_of):
    result = plan({"power": 0.8, **GOAL}, vary={"sensitivity": [0.75, 0.9, 0.95]})
    none, usual, few = sizes(result).estimate
    assert result.ok and np.isnan(none) and few < usual == pytest.approx(371, rel=0.05)
    assert "no size was found (sensitivity 0.75)" in page_of(result).answer


def test_the_upper_limit_says_what_it_gives():
    result = plan({"power": 0.8, **GOAL}, limits=[10, 100])
    assert not result.ok and "There the power is 2" in result.analyses[0].error


def test_one_estimand_may_have_a_goal_for_each_test():
    scenario = STUDY | {"sensitivity": {"a": 0.9, "b": 0.9}, "specificity": [0.8, 0.8]}
    both = [GOAL | {"at": {"test": test}} for test in "ab"]
    together = sizes(plan({"power": 0.64, "all": both}, scenario, "paired_tests")).estimate.item()
    # The tests are independent given the disease, so each needs about 80%.
    assert together == pytest.approx(371, rel=0.05)


def test_an_interval_on_the_wrong_side_is_no_success():
    target = {"power": 0.7, "estimand": "sensitivity", "excludes": 0.8}
    with pytest.raises(InputError, match="most that can be had is 6"):
        plan(target, uncertain={"sensitivity": {"type": "beta", "a": 9, "b": 2}})


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"uncertain": {"sensitivity": {"type": "normal", "mean": 0.9, "sd": 0.1}}}, "impossible"),
        ({"uncertain": {"sensitvity": DOUBT["sensitivity"]}}, "uncertain.sensitvity.*Did you mean"),
        ({"uncertain": DOUBT, "vary": {"prevalence": [0.1]}}, "both varied and uncertain"),
        ({"uncertain": {**DOUBT, "sensitivity.0": DOUBT["sensitivity"]}}, "a part of it"),
        ({"vary": {"n": [100, 200]}}, "cannot set it"),
        ({"target": {"power": 0.8, "all": [GOAL], "goal": 0.8}}, "only `power`"),
        ({"target": {"all": [GOAL]}}, "Give the `power`"),
    ],
)
def test_mistakes_are_named(more, message):
    with pytest.raises(InputError, match=message):
        plan(**{"target": {"power": 0.8, **GOAL}} | more)


def test_each_study_is_judged_against_its_own_truth():
    result = dxeval.simulate(
        design="two_by_two",
        scenario=STUDY,
        uncertain=DOUBT,
        estimands=["sensitivity"],
        replicates=4000,
        seed=1,
    )
    assert stats.kstest(result.replicates["truth"], stats.beta(45, 5).cdf).pvalue > 0.01
    measured = result.performance.set_index("measure").value
    assert 0.94 < measured["coverage"] < 0.975 and abs(measured["bias"]) < 0.002
    assert measured["empirical_se"] == pytest.approx(np.sqrt(0.9 * 0.1 * 50 / 51 / 79), rel=0.1)


def test_any_design_takes_uncertain_values_and_impossible_ones_are_drawn_again(tmp_path):
    uncertain = {
        "outcome.diseased.1": {"type": "normal", "mean": 4, "sd": 2},
        "outcome.sd": {"type": "normal", "mean": 0.2, "sd": 0.1},
    }
    arguments = {"scenario": TRIAL, "uncertain": uncertain, "estimands": ["difference"], "seed": 1}
    result = dxeval.simulate(design="two_arm_trial", replicates=150, **arguments)
    rows = result.replicates.query("target == 'difference'")
    # Test 1 treats 0.3 × 0.2 more of the patients who gain.
    assert rows["truth"].std() == pytest.approx(0.06 * 2, rel=0.2)
    assert np.corrcoef(rows["truth"], rows["estimate"])[0, 1] > 0.4
    assert "drawn again" in result.analyses[0].notes[0]
    result.save(tmp_path / "stored.nc")
    assert dxeval.load(tmp_path / "stored.nc").replicates.equals(result.replicates)


def test_an_earlier_fit_gives_its_whole_joint_distribution(tmp_path, examples):
    (tmp_path / "spec.yaml").write_text(f"""
        seed: 1
        analyses:
          review:
            estimate:
              design: meta_analysis
              data: {examples / "data" / "copeptin.csv"}
              estimands: [predicted_sensitivity, predicted_specificity]
          next:
            simulate:
              design: two_by_two
              scenario: {{n: 100, prevalence: 0.3}}
              uncertain:
                sensitivity: {{from: review.predicted_sensitivity}}
                specificity: {{from: review.predicted_specificity}}
              estimands: [sensitivity, specificity]
              replicates: 20000
    """)
    review, drawn = dxeval.run(tmp_path / "spec.yaml").analyses
    truths = drawn.replicates.pivot(index="replicate", columns="target", values="truth")
    printed = review.estimates[["lower", "estimate", "upper"]].to_numpy()
    assert pytest.approx(printed, abs=0.01) == np.quantile(truths, [0.025, 0.5, 0.975], axis=0).T
    between = review.parameters.set_index("estimand").estimate["correlation"]
    assert np.corrcoef(logit(truths).T)[0, 1] == pytest.approx(between, abs=0.08)


def test_a_margin_can_be_turned_round():
    scenario = STUDY | {"sensitivity": {"old": 0.8, "new": 0.85}, "specificity": [0.8, 0.8]}
    target = {"power": 0.8, "estimand": "sensitivity", "margin": 0.1}
    first, turned = (plan(target | at, scenario, "paired_tests") for at in ({}, {"at": {"versus": "old"}}))
    assert "of old against new" in first.analyses[0].runs[0].fit.notes[0]
    # The distances to the margin are 5 and 15 points.
    assert sizes(first).estimate.item() == pytest.approx(9 * sizes(turned).estimate.item(), rel=0.2)


def test_a_trial_is_sized_on_a_goal_and_its_direction():
    target = {"power": 0.8, "estimand": "difference", "goal": 0.0, "better": "higher"}
    scenario = TRIAL | {"outcome": TRIAL["outcome"] | {"diseased": [0, 5]}}
    one_sided = sizes(plan(target, scenario, "two_arm_trial", replicates=300)).estimate.item()
    excluded = {"power": 0.8, "estimand": "difference", "excludes": 0.0}
    assert one_sided == sizes(plan(excluded, scenario, "two_arm_trial", replicates=300)).estimate.item()


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_flat_curve_gets_more_replicates(seed):
    arguments = {
        "scenario": STUDY,
        "uncertain": {"sensitivity": {"type": "beta", "a": 12, "b": 2}},
        "seed": seed,
    }
    found = sizes(
        dxeval.plan(design="two_by_two", target={"power": 0.68, **GOAL}, replicates=300, **arguments)
    )
    # By enumeration, 2,610 patients. Their assurance is 0.68, and that of 2,200 is 0.67.
    assert found.lower.item() < 2610 < found.upper.item() < 1.5 * found.lower.item()


def test_on_a_curve_that_levels_off_the_interval_holds_the_exact_size():
    def search(seed):
        def succeeds(size, replicates):
            return np.random.default_rng([seed, size]).random(replicates) < 0.8 - 4 / np.sqrt(size)

        return smallest_size(succeeds, 0.75, 300, (3, 1_000_000), 300)

    assert sum(found.lower <= 6400 <= found.upper for found in map(search, range(60))) >= 52


def test_a_misspelt_versus_is_refused_in_a_simulation():
    scenario = STUDY | {"sensitivity": {"old": 0.8, "new": 0.85}, "specificity": [0.8, 0.8]}
    with pytest.raises(InputError, match="Did you mean 'old'"):
        dxeval.simulate(design="paired_tests", scenario=scenario, versus="olf", replicates=1)
