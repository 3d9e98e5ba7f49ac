"""Changes to a trial that must leave each estimator's answers alone, or move them as known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

fewer_examples = settings(max_examples=settings().max_examples // 8)

ESTIMANDS = ("strategy_mean", "difference", "ratio")
ANSWERS = (*ESTIMANDS, "no_difference")
SNMM = {"type": "snmm", "covariates": ["age", "site"]}
ESTIMATORS = {
    "itt": {"type": "itt"},
    "per_protocol": {"type": "per_protocol"},
    "identity": SNMM,
    "log": SNMM | {"link": "log"},
}

each_design = pytest.mark.parametrize("design", ["two_arm_trial", "discordant_trial"])
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)
units = st.sampled_from([1000, 1e-5, 1 / 2.54, 1e7])


def trials(binary=(False, True)):
    seeds, sizes = st.integers(0, 2**32), st.integers(600, 1000)
    return st.builds(simulated, seeds, sizes, st.sampled_from(binary), st.sampled_from([0, 0.05, 0.2]))


def simulated(seed, n, binary, prognostic_result):
    """The same patients in a trial of each design. Age affects both compliance and the outcome."""
    rng = np.random.default_rng(seed)

    def chance(probability):
        return (rng.random(n) < probability).astype(int)

    def obeyed(assigned):
        return np.where(chance(expit(1 + (age - 55) / 15)), assigned, 1 - assigned)

    def after(result, treated):
        mean = 0.3 + 0.2 * disease + treated * (0.1 - 0.25 * disease) + prognostic_result * result
        mean = mean + (age - 55) / 300
        outcome = chance(mean) if binary else rng.gamma(8, mean / 8)
        return pd.DataFrame(baseline | {"received_treatment": treated, "outcome": outcome})

    disease, age, arm = chance(0.45), rng.uniform(40, 70, n), chance(0.5)
    baseline = {"disease": disease, "age": age, "site": rng.choice(["north", "south", "west"], n)}
    results = chance(np.where(disease, 0.7, 0.3)), chance(np.where(disease, 0.8, 0.25))
    received = obeyed(arm)
    result, followed = np.choose(received, results), np.choose(arm, results)
    two_arm = after(result, obeyed(result))
    discordant = after(results[0], obeyed(followed))
    return {
        "two_arm_trial": two_arm.assign(assigned_test=arm, received_test=received, test_result=result),
        "discordant_trial": discordant.assign(
            result_test0=results[0], result_test1=results[1], followed_test=arm
        ),
    }


@pytest.fixture(scope="module")
def analysed(answers):
    def fit(design, estimator, trial, **options):
        options = ESTIMATORS[estimator] | options
        if options["type"] == "snmm" and design == "two_arm_trial":
            # With covariates the result model has a small ridge, which moves the fifth digit.
            options["result_model"] = "disease * received_test"
        return answers({"type": design, "independent": True}, trial, options, list(ESTIMANDS))

    return fit


@each_design
@each_estimator
@fewer_examples
@given(trials(), st.integers(0, 2**32))
def test_the_order_of_patients_does_not_matter(analysed, design, estimator, trials, seed):
    trial = trials[design]
    shuffled = trial.sample(frac=1, random_state=np.random.default_rng(seed))
    analysed(design, estimator, shuffled).assert_same(analysed(design, estimator, trial))


@each_design
@each_estimator
@fewer_examples
@given(trials())
def test_swapping_the_tests_reverses_their_comparison(analysed, design, estimator, trials):
    trial = trials[design]
    arms = [name for name in ("assigned_test", "received_test", "followed_test") if name in trial]
    swapped = trial.assign(**{name: 1 - trial[name] for name in arms})
    swapped = swapped.rename(columns={"result_test0": "result_test1", "result_test1": "result_test0"})
    # With the log link, covariates are fitted to the outcome under test 0, so they make the tests unequal.
    options = {"covariates": []} if (design, estimator) == ("two_arm_trial", "log") else {}
    found, swapped = (analysed(design, estimator, table, **options) for table in (trial, swapped))
    swapped.only("difference").through(np.negative).assert_same(found.only("difference"))
    swapped.only("ratio").through(np.reciprocal).assert_same(found.only("ratio"))
    swapped.only("no_difference").changed(statistic=np.negative).assert_same(found.only("no_difference"))


@each_design
@each_estimator
@fewer_examples
@given(trials())
def test_it_does_not_matter_which_state_is_called_the_disease(analysed, design, estimator, trials):
    trial = trials[design]
    swapped = analysed(design, estimator, trial.assign(disease=1 - trial["disease"]))
    swapped.only(*ANSWERS).assert_same(analysed(design, estimator, trial).only(*ANSWERS))


@each_design
@each_estimator
@fewer_examples
@given(trials())
def test_every_patient_twice_gives_the_same_estimates_with_half_the_variance(
    analysed, design, estimator, trials
):
    trial = trials[design]
    options = {}
    if (design, estimator) == ("two_arm_trial", "log"):
        # With the result in this model there is no pretest. The next test is of the default.
        options["treatment_outcome"] = "disease * received_test + test_result + age + site"
    once = analysed(design, estimator, trial, **options).only(*ESTIMANDS)
    twice = analysed(design, estimator, pd.concat([trial, trial]), **options).only(*ESTIMANDS)
    twice.changed(se=lambda se: se * np.sqrt(2)).assert_same(once, ["estimate", "se"])


def test_with_the_log_link_repeating_every_patient_gives_the_same_estimates(answers):
    columns = ["disease", "received_test", "test_result", "received_treatment"]
    cells = pd.DataFrame(product([0, 1], repeat=4), columns=columns)
    # A positive result raises the outcome a little, and test 1 is more often positive in the diseased.
    outcome = 3 + 0.4 * cells["test_result"] + cells["received_treatment"]
    copies = 1 + 2 * cells[["disease", "received_test", "test_result"]].all(axis=1)
    cells = cells.assign(assigned_test=cells["received_test"], outcome=outcome).loc[
        cells.index.repeat(copies)
    ]
    trial = pd.concat([cells.assign(outcome=cells["outcome"] + noise) for noise in (-0.8, 0.8)])
    design, snmm = {"type": "two_arm_trial", "independent": True}, {"type": "snmm", "link": "log"}
    once, repeated = (answers(design, pd.concat([trial] * k), snmm, ["ratio"]).only("ratio") for k in (1, 8))
    assert repeated.table["estimate"].item() == pytest.approx(once.table["estimate"].item())


@each_design
@each_estimator
@fewer_examples
@given(trials(binary=[False]), units)
def test_the_outcomes_unit_scales_the_means_and_leaves_the_ratio(analysed, design, estimator, trials, unit):
    trial = trials[design]
    found = analysed(design, estimator, trial)
    scaled = analysed(design, estimator, trial.assign(outcome=unit * trial["outcome"]))
    scaled.only("ratio", "no_difference").assert_same(found.only("ratio", "no_difference"))
    scaled.only("difference").through(lambda value: value / unit).assert_same(found.only("difference"))
    means = scaled.only("strategy_mean").changed(estimate=lambda mean: mean / unit, se=lambda se: se / unit)
    means.assert_same(found.only("strategy_mean"), ["estimate", "se"])


@each_design
@pytest.mark.parametrize("estimator", ["itt", "per_protocol", "identity"])
@fewer_examples
@given(trials(), st.sampled_from([1, -20, 5000]))
def test_counting_the_outcome_downwards_negates_the_difference(analysed, design, estimator, trials, origin):
    trial = trials[design]
    origin = 1 if trial["outcome"].isin([0, 1]).all() else origin
    reverse = analysed(design, estimator, trial.assign(outcome=origin - trial["outcome"]))
    found = analysed(design, estimator, trial)
    reverse.only("difference").through(np.negative).assert_same(found.only("difference"))


@each_design
@pytest.mark.parametrize("estimator", ["identity", "log"])
@fewer_examples
@given(trials(), units, st.floats(-2000, 2000))
def test_the_units_and_labels_of_covariates_do_not_matter(analysed, design, estimator, trials, unit, origin):
    trial = trials[design]
    # Another site now sorts first, and so becomes the reference.
    recoded = trial.assign(age=unit * (trial["age"] + origin)).replace({"site": {"north": "upper"}})
    analysed(design, estimator, recoded).assert_same(analysed(design, estimator, trial))
