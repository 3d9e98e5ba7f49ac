"""A scenario's exact answers. Arrays end in axes for the study and for the kind of patient."""

from collections.abc import Callable
from itertools import product

import numpy as np

from dxeval import Array, Fit, Parameter, first_reason
from dxeval_trials.estimands import LABELS, answers, contrasts
from dxeval_trials.scenario import TrialScenario, by_study

#: From the scenario's level of the outcome, which may be a hazard, to its mean.
MeanAt = Callable[[Array], Array]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)
#: The kinds of patient: each disease state with each node of the confounder.
_DISEASE, _CONFOUNDER = np.arange(2).repeat(len(_NODES)), np.tile(_NODES, 2)
_TESTS = np.arange(2)[:, None, None]


def true_fit(scenario: TrialScenario, both_tests: bool, mean_at: MeanAt) -> Fit:
    means = _means(scenario, both_tests, mean_at).T
    parameters = answers(contrasts(means, 1e-12 * np.abs(means).max(axis=1)))
    parameters["prevalence"] = Parameter(np.full(scenario.studies, scenario.prevalence), scale="logit")
    if both_tests:
        patterns = _patterns(scenario)
        rate = _average(scenario, patterns[0, 1] + patterns[1, 0])
        parameters["discordance_rate"] = Parameter(rate, scale="logit")
    else:
        parameters |= _complier_effect(scenario, mean_at)
    return Fit(parameters, labels=LABELS)


def _average(scenario: TrialScenario, values: Array) -> Array:
    prevalence = by_study(np.full(scenario.studies, scenario.prevalence))
    return (np.where(_DISEASE, prevalence, 1 - prevalence) * np.tile(_WEIGHTS, 2) / 2 * values).sum(axis=-1)


def _level(scenario: TrialScenario, treated: int) -> Array:
    slope = scenario.confounder.outcome if scenario.confounder else 0
    return scenario.outcome.at(_DISEASE, np.array(treated)) + slope * _CONFOUNDER


def _chance(of_one: Array, value: int) -> Array:
    return of_one if value else 1 - of_one


def _patterns(scenario: TrialScenario) -> dict[tuple[int, int], Array]:
    """The chance of each pair of results, had a patient both tests."""
    first, second = scenario.positivity(_DISEASE, _TESTS, _CONFOUNDER)
    shared = scenario.dependence * (np.minimum(first, second) - first * second)
    return {
        (a, b): _chance(first, a) * _chance(second, b) + (shared if a == b else -shared)
        for a, b in product((0, 1), repeat=2)
    }


def _by_test(scenario: TrialScenario, mean_at: MeanAt, treatment: Callable[[int], Array]) -> Array:
    """The mean outcome after each test alone. `treatment` gives the chance of it after each result."""
    positive, total = scenario.positivity(_DISEASE, _TESTS, _CONFOUNDER), np.zeros(())
    for result, treated in product((0, 1), repeat=2):
        level = (
            _level(scenario, treated) + scenario.direct_effect * _TESTS + scenario.prognostic_result * result
        )
        total = total + _chance(positive, result) * _chance(treatment(result), treated) * mean_at(level)
    return total


def _mean_shift(scenario: TrialScenario, both_tests: bool) -> Array:
    """Noncompliers keep their own prognosis under either strategy."""
    # By the arm, and then by the test that is followed.
    arms = _TESTS[:, None]
    second = arms if both_tests else scenario.uptake("test", _DISEASE, arms, _CONFOUNDER)
    followed = np.where(_TESTS, second, 1 - second)
    positive = scenario.positivity(_DISEASE, _TESTS, _CONFOUNDER)
    treated = [scenario.uptake("treatment", _DISEASE, np.array(result), _CONFOUNDER) for result in (0, 1)]
    leaves = (1 - positive) * treated[0] + positive * (1 - treated[1])
    shift = scenario.noncomplier_shift * leaves + scenario.test_noncomplier_shift * (arms != _TESTS)
    return _average(scenario, followed * shift).sum(axis=(0, 1)) / 2


def _means(scenario: TrialScenario, both_tests: bool, mean_at: MeanAt) -> Array:
    """Each strategy's mean outcome, had everyone complied, shaped (test, study)."""
    means = np.tile(_mean_shift(scenario, both_tests), (2, 1))
    if not both_tests:
        return means + _average(scenario, _by_test(scenario, mean_at, np.array))
    for results, chance in _patterns(scenario).items():
        shift = scenario.direct_effect + scenario.prognostic_result * sum(results) / 2
        levels = np.stack([np.atleast_2d(_level(scenario, result) + shift) for result in results])
        means += _average(scenario, chance * mean_at(levels))
    return means


@np.errstate(all="ignore")
def _complier_effect(scenario: TrialScenario, mean_at: MeanAt) -> dict[str, Parameter]:
    """The effect of the test received, with treatment as it happens, on those whom assignment sways."""
    swayed = np.diff(scenario.uptake("test", _DISEASE, _TESTS, _CONFOUNDER), axis=0)[0]
    means = _by_test(
        scenario,
        mean_at,
        lambda result: scenario.uptake("treatment", _DISEASE, np.array(result), _CONFOUNDER),
    )
    share = _average(scenario, swayed)
    shifted = bool(scenario.noncomplier_shift or scenario.test_noncomplier_shift)
    note = first_reason(
        {
            "Undefined when noncompliers are shifted.": np.full(scenario.studies, shifted),
            "Undefined: assignment sways nobody, or it turns some patients away from the test assigned.": (
                (share < 1e-12) | (_average(scenario, swayed < -1e-12) > 0)
            ),
        }
    )
    value = np.where(note == "", _average(scenario, swayed * (means[1] - means[0])) / share, np.nan)
    effect = Parameter(value, note=note, listed=False)
    return {"complier_difference": effect, "complier_share": Parameter(share, listed=False)}
