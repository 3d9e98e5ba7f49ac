"""A scenario's exact answers. Arrays end in axes for disease and for the confounder."""

from collections.abc import Callable
from itertools import product

import numpy as np

from dxeval import Array, Parameter
from dxeval_trials.scenario import TrialScenario

#: From the scenario's level of the outcome, which may be a hazard, to its mean.
MeanAt = Callable[[Array], Array]

_DISEASE = np.arange(2)[:, None]
_CONFOUNDER, _QUADRATURE = np.polynomial.legendre.leggauss(64)
_TESTS = np.arange(2)[:, None, None]


def _average(scenario: TrialScenario, values: Array) -> Array:
    weights = np.array([[1 - scenario.prevalence], [scenario.prevalence]]) * _QUADRATURE / 2
    return (weights * values).sum(axis=(-2, -1))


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


def _mean_shift(scenario: TrialScenario, both_tests: bool) -> float:
    """Noncompliers keep their own prognosis under either strategy."""
    # By the arm, and then by the test that is followed.
    arms = _TESTS[:, None]
    second = arms if both_tests else scenario.uptake("test", _DISEASE, arms, _CONFOUNDER)
    followed = np.where(_TESTS, second, 1 - second)
    positive = scenario.positivity(_DISEASE, _TESTS, _CONFOUNDER)
    treated = [scenario.uptake("treatment", _DISEASE, np.array(result), _CONFOUNDER) for result in (0, 1)]
    leaves = (1 - positive) * treated[0] + positive * (1 - treated[1])
    shift = scenario.noncomplier_shift * leaves + scenario.test_noncomplier_shift * (arms != _TESTS)
    return float(_average(scenario, followed * shift).sum() / 2)


def true_means(scenario: TrialScenario, both_tests: bool, mean_at: MeanAt) -> Array:
    """Each strategy's mean outcome, had everyone complied."""
    means = np.full(2, _mean_shift(scenario, both_tests))
    if not both_tests:
        return means + _average(scenario, _by_test(scenario, mean_at, np.array))
    for results, chance in _patterns(scenario).items():
        shift = scenario.direct_effect + scenario.prognostic_result * sum(results) / 2
        levels = np.stack([_level(scenario, result) + shift for result in results])
        means += _average(scenario, chance * mean_at(levels))
    return means


def true_discordance(scenario: TrialScenario) -> float:
    patterns = _patterns(scenario)
    return float(_average(scenario, patterns[0, 1] + patterns[1, 0]))


def true_complier_effect(scenario: TrialScenario, mean_at: MeanAt) -> dict[str, Parameter]:
    """The effect of the test received, with treatment as it happens, on those whom assignment sways."""
    swayed = np.diff(scenario.uptake("test", _DISEASE, _TESTS, _CONFOUNDER), axis=0)
    means = _by_test(
        scenario,
        mean_at,
        lambda result: scenario.uptake("treatment", _DISEASE, np.array(result), _CONFOUNDER),
    )
    share = _average(scenario, swayed)
    if scenario.noncomplier_shift or scenario.test_noncomplier_shift:
        effect = Parameter(np.array([np.nan]), note="Undefined when noncompliers are shifted.", listed=False)
    elif share < 1e-12 or _average(scenario, swayed < -1e-12) > 0:
        note = "Undefined: assignment sways nobody, or it turns some patients away from the test assigned."
        effect = Parameter(np.array([np.nan]), note=note, listed=False)
    else:
        effect = Parameter(_average(scenario, swayed * (means[1] - means[0])) / share, listed=False)
    return {"complier_difference": effect, "complier_share": Parameter(share, listed=False)}
