"""On a whole population there is no sampling error, so a consistent estimator gives the truth exactly."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit

from dxeval_trials import SNMM, IntentionToTreat, PerProtocol
from dxeval_trials.equations.rows import Tabulation, WeightedRows

Z_AND_D = "disease * assigned_test"


def numbers(shape, low, high):
    return arrays(float, shape, elements=st.floats(low, high), fill=st.nothing())


def chance(value, probability):
    return np.where(value == 1, probability, 1 - probability)


def solve(estimator, columns, weight, outcome, observed=None):
    observed = np.ones(len(weight)) if observed is None else observed
    columns = {name: values.astype(float) for name, values in columns.items()}
    rows = WeightedRows(
        columns, observed, 1e7 * weight[None], (outcome * observed)[None], np.zeros((1, len(weight)))
    )
    found = estimator.equations(Tabulation(rows, None, None)).estimated
    assert found["state"]["failure"][0] == ""
    return {name: values[0] for name, values in found["values"].items()}


class TwoArm:
    """Every kind of patient, with its share and mean outcome. The covariate x takes three values."""

    def __init__(
        self,
        mean,
        prevalence=0.3,
        positive=((0.11, 0.05), (0.86, 0.96)),
        test=None,
        treatment=None,
        slopes=(0, 0, 0),
        shape=lambda x: x,
    ):
        thesis = np.array([[1.7, 2.1], [0, -2.1]]) * [-1, 1]
        test, treatment = (thesis if odds is None else odds for odds in (test, treatment))
        x, d, z, a0, result, a1 = np.array(list(product((-1, 0, 1), *[(0, 1)] * 5))).T
        positive = np.array(positive)
        seen = chance(result, expit(np.log(positive / (1 - positive))[d, a0] + slopes[2] * x))
        baseline = chance(d, prevalence) / 3
        tested = chance(a0, expit(test[d, z] + slopes[0] * shape(x)))
        treated = chance(a1, expit(treatment[d, result] + slopes[1] * shape(x)))
        self.weight = baseline / 2 * tested * seen * treated
        self.outcome = mean(x, d, a0, result, a1)
        self.columns = {
            "x": x,
            "disease": d,
            "assigned_test": z,
            "received_test": a0,
            "test_result": result,
            "received_treatment": a1,
        }
        following = baseline * seen * (z == 0) * (a1 == result) * self.outcome
        self.truth = np.array([following[a0 == strategy].sum() for strategy in (0, 1)])

    def means(self, estimator):
        return solve(estimator, self.columns, self.weight, self.outcome)["strategy_mean"]

    def difference(self, estimator):
        return np.diff(self.means(estimator))[0]


def thesis_mean(x, d, a0, result, a1):
    return np.log(5) - 0.4 * d - 0.1 * a1 + 0.6 * d * a1


designs = st.fixed_dictionaries(
    {
        "prevalence": st.floats(0.05, 0.9),
        "positive": numbers((2, 2), 0.05, 0.95),
        "test": numbers((2, 2), -2.5, 2.5),
        "treatment": numbers((2, 2), -2.5, 2.5),
    }
)


@given(designs, numbers((2, 2, 2), -1, 1), numbers(2, -1, 1), st.sampled_from([None, Z_AND_D]))
def test_a_direct_effect_and_a_prognostic_result(design, means, prognosis, propensity):
    population = TwoArm(lambda x, d, a0, result, a1: means[d, a0, a1] + prognosis[d] * result, **design)
    assert population.means(SNMM(test_propensity=propensity)) == pytest.approx(population.truth, abs=1e-9)


@given(designs, numbers((2, 2, 2), 0.02, 0.5))
def test_the_log_link_with_a_direct_effect(design, risks):
    population = TwoArm(lambda x, d, a0, result, a1: risks[d, a0, a1], **design)
    for prognostic in (True, False):
        found = population.means(SNMM(link="log", prognostic_result=prognostic))
        assert found == pytest.approx(population.truth, abs=1e-8)


@given(designs, numbers((2, 2, 2), 0.02, 0.5), numbers(2, 0.5, 2))
def test_the_log_link_with_a_prognostic_result(design, risks, prognosis):
    population = TwoArm(lambda x, d, a0, result, a1: risks[d, a0, a1] * prognosis[d] ** result, **design)
    for outcome in (None, "disease * received_test + test_result"):
        found = population.means(SNMM(link="log", treatment_outcome=outcome))
        assert found == pytest.approx(population.truth, abs=1e-8)


def test_the_log_link_allows_for_a_result_too_weakly_prognostic_to_detect():
    population = TwoArm(lambda x, d, a0, result, a1: (0.1 + 0.5 * d) * 0.6 ** (d * a1) * 1.2**result)
    population.weight *= 1e-5  # A hundred patients.
    assert population.means(SNMM(link="log")) == pytest.approx(population.truth, abs=1e-8)
    assuming = population.means(SNMM(link="log", prognostic_result=False))
    assert np.abs(assuming - population.truth).max() > 1e-3


@given(designs, numbers(2, -1, 1), st.floats(-1, 1))
def test_either_nuisance_model_suffices(design, slopes, effect):
    def mean(x, d, a0, result, a1):
        return thesis_mean(x, d, a0, result, a1) + 0.1 * a0 + effect * x

    population = TwoArm(mean, **design, slopes=(*slopes, 0))
    outcomes_only = SNMM(covariates=("x",), test_propensity="disease", treatment_propensity="disease")
    propensities_only = SNMM(
        covariates=("x",), test_propensity=f"{Z_AND_D} + x", test_outcome="1", treatment_outcome="disease"
    )
    for estimator in (outcomes_only, propensities_only):
        assert population.means(estimator) == pytest.approx(population.truth, abs=1e-7)


def test_ignoring_a_confounder_is_biased():
    population = TwoArm(lambda x, *rest: thesis_mean(x, *rest) + 0.3 * x, slopes=(1, 1, 0))
    assert abs(population.difference(SNMM()) - 0.0192) > 0.05


def test_a_covariate_that_changes_accuracy_belongs_in_the_result_model():
    population = TwoArm(thesis_mean, slopes=(1, 0, 1))
    truth = np.diff(population.truth)[0]
    assert population.difference(SNMM(covariates=("x",))) == pytest.approx(truth, abs=1e-7)
    without = SNMM(covariates=("x",), result_model="disease * received_test")
    assert abs(population.difference(without) - truth) > 0.003


def test_a_result_that_modifies_the_effect_needs_a_place_in_the_blip():
    population = TwoArm(
        lambda x, d, a0, result, a1: thesis_mean(x, d, a0, result, a1) + 0.2 * d * result * a1
    )
    assert np.diff(population.truth)[0] == pytest.approx(0.0252)
    assert population.difference(SNMM()) == pytest.approx(0.0357, abs=5e-5)
    assert population.difference(
        SNMM(treatment_blip="disease * received_test * test_result")
    ) == pytest.approx(0.0252)


@pytest.mark.parametrize(
    ("positive", "expected", "ratios"),
    [
        (((0.11, 0.05), (0.86, 0.96)), (0.0192, 0.00456991, 0.01121328), (0.94210263, 0.98848354)),
        (((0.05, 0.01), (0.96, 0.96)), (0.0028, 0.00151855, 0.00345981), (0.98827662, 0.99547955)),
    ],
)
def test_the_thesis_scenarios(positive, expected, ratios):
    from scipy.special import ndtr

    survival = TwoArm(thesis_mean, positive=positive)
    found = [survival.difference(estimator) for estimator in (SNMM(), IntentionToTreat(), PerProtocol())]
    assert found == pytest.approx(expected, abs=1e-8)
    death = TwoArm(lambda *patient: ndtr((np.log(5) - thesis_mean(*patient)) / 0.2), positive=positive)
    means = np.array([death.means(e) for e in (SNMM(), SNMM(link="log"), IntentionToTreat())])
    assert means[:, 1] / means[:, 0] == pytest.approx([ratios[0], *ratios], abs=1e-8)


@given(designs, numbers((2, 2), 0.3, 1))
def test_weights_undo_outcomes_missing_at_random(design, seen):
    population = TwoArm(thesis_mean, **design)
    columns = {name: np.tile(values, 2) for name, values in population.columns.items()}
    observed = np.repeat([0.0, 1.0], len(population.weight))
    weight = np.tile(population.weight, 2) * chance(
        observed, seen[columns["disease"], columns["received_treatment"]]
    )
    for kind in (SNMM, IntentionToTreat, PerProtocol):
        found = solve(
            kind(missing_outcomes="weight"), columns, weight, np.tile(population.outcome, 2), observed
        )
        assert found["strategy_mean"] == pytest.approx(population.means(kind()), abs=1e-7)


@given(st.floats(0.15, 0.6), numbers((2, 2), -2, 2), numbers((2, 2), -2, 2))
def test_imputation_recovers_a_binary_outcome_under_each_stages_own_compliance(prevalence, test, treatment):
    risks = np.array([[0.1, 0.2], [0.8, 0.4]])
    population = TwoArm(lambda x, d, a0, result, a1: risks[d, a1], prevalence, test=test, treatment=treatment)
    columns = {name: np.tile(values, 2) for name, values in population.columns.items()}
    event = np.repeat([0.0, 1.0], len(population.weight))
    weight = np.tile(population.weight, 2) * chance(event, np.tile(population.outcome, 2))
    estimator = SNMM(sensitivity=(0.86, 0.96), specificity=(0.89, 0.95))
    found = solve(estimator, columns | {"disease": np.full(len(event), np.nan)}, weight, event)
    assert found["strategy_mean"] == pytest.approx(population.truth, abs=1e-6)
    assert found["prevalence"] == pytest.approx(prevalence, abs=1e-6)


@given(
    numbers((2, 2, 2), 0.02, 1),
    numbers((2, 2), 0.1, 0.9),
    numbers((2, 2, 2), 0.1, 0.5),
    numbers(2, 0.5, 2),
    st.sampled_from(["identity", "log"]),
    st.sampled_from([(), (0,), (1,), (0, 1)]),
)
def test_the_discordant_design(shares, uptake, untreated, effect, link, faithful):
    """The tests are dependent, their results prognostic, and in the `faithful` states everyone complies."""
    d, first, second, arm, a1 = np.array(list(product(*[(0, 1)] * 5))).T
    assigned = np.where(arm, second, first)
    uptake = np.where(np.isin(d, faithful), assigned, uptake[d, assigned])
    share = shares[d, first, second] / shares.sum()

    def mean(treated):
        baseline = untreated[d, first, second]
        return baseline + effect[d] * treated if link == "identity" else baseline * effect[d] ** treated

    columns = {
        "disease": d,
        "result_test0": first,
        "result_test1": second,
        "assigned_treatment": assigned,
        "received_treatment": a1,
    }
    found = solve(SNMM(link=link), columns, share / 2 * chance(a1, uptake), mean(a1))
    truth = [share @ mean(result) / 4 for result in (first, second)]
    assert found["strategy_mean"] == pytest.approx(truth, abs=1e-8)
