"""G-estimation of a structural nested mean model (Yue 2017, sections 3.4 and 3.7, and appendix 3.C).

The thesis writes Z for `assigned_test`, A0 for `received_test`, L for `test_result`, A1 for
`received_treatment` and D for `disease`. H is the outcome with the blips of the later stages taken off.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal

import numpy as np
from attrs import frozen

from dxeval import Array
from dxeval.stats import CERTAIN_LOG_ODDS, gram
from dxeval_trials.equations.dual import EVERYONE, Dual
from dxeval_trials.equations.regressors import ROLES, Regressors, factorial
from dxeval_trials.equations.shifts import Shifts
from dxeval_trials.equations.solvers import additive_blip, free_directions, multiplicative_blip
from dxeval_trials.equations.stack import Stack

Link = Literal["identity", "log"]

#: Where a solved stack keeps its largest weight for missing outcomes.
MOST_STOOD_FOR = "most_stood_for"
MEANS = ("mean_test0", "mean_test1")

#: Too weak to move a fit that exists, it picks one result model when covariates separate the results.
_RESULT_RIDGE = 1e-4


@frozen(eq=False)
class Stage:
    """One decision, `test` or `treatment`, and its three models."""

    name: str
    blip: Regressors
    propensity: Regressors
    outcome: Regressors

    @property
    def action(self) -> str:
        return f"received_{self.name}"

    @property
    def block(self) -> str:
        return f"{self.name}_blip"

    @property
    def modifiers(self) -> list[str]:
        return [name for name in ROLES if name in self.blip.columns]


def observation_weight(stack: Stack, terms: Regressors | None) -> Dual:
    """One over the chance of having an outcome, and 0 for those without."""
    if terms is None:
        return EVERYONE
    observed = stack.rows.observed
    log_odds = stack.log_odds("missing_model", terms, observed, EVERYONE)
    if stack.solving:
        stack.fail(
            (stack.rows.count * (log_odds.value <= -CERTAIN_LOG_ODDS)).max(axis=1) > 1e-6,
            "Every outcome is missing for some kind of patient, so nobody can stand in for them. "
            "Give a simpler missing_model.",
        )
    weight = observed + observed * (log_odds * -observed).exp()
    stack.choose(MOST_STOOD_FOR, lambda: np.where(stack.rows.count > 0, weight.value, 0).max(axis=1))
    return weight


def instrument_of(stack: Stack, stage: Stage, weight: Dual) -> Dual:
    """The action less its propensity."""
    action = stack.rows[stage.action]
    return -stack.log_odds(f"{stage.name}_propensity", stage.propensity, action, weight).expit() + action


def blip_down(
    stack: Stack, stage: Stage, link: Link, outcome: Dual, instrument: Dual, weight: Dual
) -> tuple[Dual, Array | None]:
    """Estimate one stage. Returns H and, while solving, the directions in which the blip is free."""
    rows, model = stack.rows, f"{stage.name}_outcome"
    action, baseline, blip = rows[stage.action], rows.matrix(stage.outcome), rows.matrix(stage.blip)
    unit = 1.0 if link == "identity" else stack.choose(model, lambda: _typical(stack, outcome))
    null = None
    if stack.solving:
        weights = rows.count * weight.value
        if link == "log":
            _need_events(stack, stage, weights, outcome.value)
            # Members that have no solution get a harmless problem, so that they do not hold up the rest.
            outcome = Dual(np.where((stack.failure != "")[:, None], unit, outcome.value))
        solver = additive_blip if link == "identity" else multiplicative_blip
        found, null, converged = solver(
            baseline, blip, action, instrument.value, outcome.value / unit, weights
        )
        stack.fail(~converged, f"The {stage.name} stage's equations have no solution with the log link.")
        stack.coefficients[model], stack.coefficients[stage.block] = np.split(found, [len(baseline)], axis=1)
        if null.any() and not stage.outcome.columns <= set(ROLES):
            null = free_directions(baseline, blip, action, instrument.value, weights)
        null = null[:, len(baseline) :] * _sizes(blip)[:, None]
        null = null / np.concatenate([_sizes(baseline), _sizes(blip)])
        stack.unidentified[stage.block] = (np.abs(null) > 1e-6).any(axis=2)
        null = null / _sizes(blip)[:, None]
    without = _add(link, outcome, stack.predictor(stage.block, blip) * -action)
    if not stack.solving:
        fitted = stack.predictor(model, baseline)
        residual = weight * (without - fitted if link == "identity" else without * (1 / unit) - fitted.exp())
        stack.equate(model, baseline, lambda: residual)
        stack.equate(stage.block, blip, lambda: instrument * residual)
    return without, null


def _add(link: Link, outcome: Dual, blip: Dual) -> Dual:
    return outcome + blip if link == "identity" else outcome * blip.exp()


def _sizes(matrix: Array) -> Array:
    largest = np.abs(matrix).max(axis=1)
    return np.where(largest > 0, largest, 1)


def _typical(stack: Stack, outcome: Dual) -> Array:
    count = stack.rows.count
    mean = (np.vecdot(count, outcome.value) / count.sum(axis=1))[:, None]
    return np.where(mean > 0, mean, 1)


def _cells(stack: Stack, names: Sequence[str]) -> Iterator[tuple[str, Array]]:
    """Each combination of some binary columns, in words, and its rows."""
    for values in product((0, 1), repeat=len(names)):
        inside = np.ones(len(stack.rows), bool)
        for name, value in zip(names, values, strict=True):
            inside &= stack.rows[name] == value
        yield ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True)), inside


def _need_events(stack: Stack, stage: Stage, weights: Array, outcome: Array) -> None:
    modifiers = stage.modifiers
    saturated = stage.blip.to_cells is not None
    margins = [modifiers] if saturated else [[], *([name] for name in modifiers)]
    for names in margins:
        for cell, inside in _cells(stack, [*names, stage.action]):
            stack.fail(
                (weights @ inside > 0) & ((weights * outcome) @ inside <= 0),
                f"The log link needs events in every cell, and there are none with {cell}. "
                "Use the identity link.",
            )


def _need_blip(stack: Stack, stage: Stage, null: Array | None, needed: Array, **fixed: float) -> None:
    """Fail where the blip of a row in `needed`, had it the `fixed` values, is not identified."""
    if null is None or not null.any():
        return
    matrix, present = stack.rows.matrix(stage.blip, **fixed), (stack.rows.count > 1e-6) & needed
    scale = _sizes(matrix) ** -2.0
    advice = f"A {stage.block} with fewer terms assumes that the effect is as in other patients."
    if not stage.propensity.columns <= set(ROLES):
        advice = f"Check whether the covariates determine {stage.action}. {advice}"
    if "assigned_test" in stage.propensity.columns and stage.name == "test":
        advice = "The test's propensity has assigned_test: leave it out."
    for cell, inside in _cells(stack, [name for name in stage.modifiers if name not in fixed]):
        moments = gram(matrix[:, inside], present[:, inside].astype(float), matrix[:, inside])
        size = np.diagonal(moments, axis1=1, axis2=2) @ scale
        where = f" where {cell}" if cell else ""
        stack.fail(
            (null * (moments @ null)).sum(axis=(1, 2)) > 1e-11 * size,
            f"The effect of the {stage.name} is not identified{where}: patients "
            f"who are alike all have the same {stage.action}, yet a strategy would change it. {advice}",
        )


@frozen(eq=False)
class TwoArm:
    """The two-arm design. Without a test stage, the test has no direct effect."""

    treatment: Stage
    test: Stage | None
    result: Regressors
    link: Link
    prognostic_result: bool
    shifts: Shifts

    def __call__(self, stack: Stack, weight: Dual) -> None:
        rows, link, treatment, test = stack.rows, self.link, self.treatment, self.test
        if stack.solving:
            _need_both_tests(stack, weight)
        instrument = instrument_of(stack, treatment, weight)
        outcome = self.shifts.applied(stack.outcome(), rows.columns, -1)
        untreated, free = blip_down(stack, treatment, link, outcome, instrument, weight)
        baseline, test_free = untreated, None
        if test:
            instrument = instrument_of(stack, test, weight)
            baseline, test_free = blip_down(stack, test, link, untreated, instrument, weight)
        tilt = weight
        if link == "log" and self.prognostic_result:
            # A multiplicative blip does most for those with the highest untreated outcome, so the chance of a
            # positive result is weighted by that outcome. If the result is not prognostic, this costs little.
            tilt = weight * untreated * (1 / stack.choices["treatment_outcome"])
        stack.log_odds("result_model", self.result, rows["test_result"], tilt, _RESULT_RIDGE)

        for strategy, block in enumerate(MEANS):
            positive = stack.predictor(
                "result_model", rows.matrix(self.result, received_test=strategy)
            ).expit()
            matrix = rows.matrix(treatment.blip, received_test=strategy, test_result=1)
            blip = stack.predictor(treatment.block, matrix)
            tested = baseline
            if test and strategy:
                tested = _add(link, baseline, stack.predictor(test.block, rows.matrix(test.blip)))
            expected = tested + positive * (_add(link, tested, blip) - tested)
            stack.mean(block, self.shifts.applied(expected, rows.columns, 1), weight)
            if not (test and treatment.blip.columns - {"received_test", "test_result"} <= test.blip.columns):
                changed = np.abs(positive.value - rows["received_treatment"]) > 1e-6
                _need_blip(stack, treatment, free, changed, received_test=strategy, test_result=1)

        # Where everyone complied, the test's blip takes up whatever the treatment's blip leaves open.
        deviated = rows["received_treatment"] != rows["test_result"]
        _need_blip(stack, treatment, free, deviated)
        if test and stack.solving:
            _need_blip(stack, test, test_free, np.array(True))
            stack.unidentified[test.block] |= stack.unidentified[treatment.block].any(axis=1, keepdims=True)


def _need_both_tests(stack: Stack, weight: Dual) -> None:
    rows = stack.rows
    for disease, kind in enumerate(("without", "with")):
        present = rows.count @ (rows["disease"] == disease) > 0
        for test in (0, 1):
            inside = (rows["disease"] == disease) & (rows["received_test"] == test)
            stack.fail(
                present & ((rows.count * weight.value) @ inside == 0),
                f"No patient {kind} the disease received test {test}, so its effect on them is unknown.",
            )


@frozen(eq=False)
class Discordant:
    """The discordant design: everyone has both tests, so there is one stage."""

    treatment: Stage
    link: Link
    shifts: Shifts
    test: None = None

    def __call__(self, stack: Stack, weight: Dual) -> None:
        rows, treatment = stack.rows, self.treatment
        action, discordant = rows["received_treatment"], rows["result_test0"] != rows["result_test1"]
        instrument = instrument_of(stack, treatment, weight)

        # Where everyone complied, the propensity leaves no contrast, but the randomisation does.
        states = np.stack([1 - rows["disease"], rows["disease"]])
        deviated = states * (action != rows["assigned_treatment"])
        faithful = stack.choose("faithful", lambda: (rows.count * weight.value) @ deviated.T == 0)
        if faithful.any():
            pattern = factorial("disease", "result_test1")
            chance = stack.log_odds("randomisation", pattern, action, weight * discordant).expit()
            instrument = instrument + (action - chance) * (faithful @ states * discordant)

        outcome = self.shifts.applied(stack.outcome(), rows.columns, -1)
        untreated, free = blip_down(stack, treatment, self.link, outcome, instrument, weight)
        untreated = self.shifts.applied(untreated, rows.columns, 1)
        blip = stack.predictor(treatment.block, rows.matrix(treatment.blip, assigned_treatment=1))
        for strategy, block in enumerate(MEANS):
            stack.mean(block, _add(self.link, untreated, blip * rows[f"result_test{strategy}"]), weight)
        needed = discordant | (action != rows["assigned_treatment"])
        _need_blip(stack, treatment, free, needed, assigned_treatment=1)
        stack.mean("discordance_rate", discordant.astype(float), EVERYONE)
