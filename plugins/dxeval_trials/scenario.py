"""A trial's true values, and patients simulated from them."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from attrs import field, frozen
from scipy.special import expit, logit

from dxeval import Array, InputError, validators

Pair = tuple[float, float]

_PROBABILITY = validators.between(0, 1)
_RATE = validators.between(0, 1e6)
_LOG_ODDS = validators.between(-20, 20)


def by_study(value: Array | float) -> Array:
    """A field, which `uncertain` may have given a value for each study, shaped (study, 1)."""
    return np.reshape(value, (-1, 1))


def _chosen(values: Sequence[float], position: Array) -> Array:
    """Among some fields, for positions that broadcast with (study, patient)."""
    table = np.hstack(np.broadcast_arrays(*map(by_study, values)))
    return table.take(position + len(values) * np.c_[: len(table)] if len(table) > 1 else position)


@frozen(kw_only=True)
class _ByDisease:
    healthy: Pair
    diseased: Pair

    def at(self, disease: Array, position: Array) -> Array:
        return _chosen([*self.healthy, *self.diseased], 2 * disease + position)


@frozen(kw_only=True)
class Chances(_ByDisease):
    """Two probabilities for each disease state.

    Parameters
    ----------
    healthy
        For a patient without the disease.
    diseased
        For a patient with the disease.
    """

    healthy: Pair = field(validator=_PROBABILITY)
    diseased: Pair = field(validator=_PROBABILITY)


@frozen(kw_only=True)
class NormalOutcome(_ByDisease):
    """A continuous outcome.

    Parameters
    ----------
    healthy
        The mean without the disease: untreated, then treated.
    diseased
        The mean with the disease: untreated, then treated.
    sd
        The standard deviation about the mean.
    """

    name: ClassVar[str] = "normal"
    sd: float = field(validator=validators.positive)


@frozen(kw_only=True)
class BinaryOutcome(Chances):
    """An event that happens or does not.

    Parameters
    ----------
    healthy
        The risk without the disease: untreated, then treated.
    diseased
        The risk with the disease: untreated, then treated.
    """

    name: ClassVar[str] = "binary"


@frozen(kw_only=True)
class Hazards(_ByDisease):
    """Constant rates per unit of time.

    Parameters
    ----------
    healthy
        Without the disease: untreated, then treated.
    diseased
        With the disease: untreated, then treated.
    """

    healthy: Pair = field(validator=_RATE)
    diseased: Pair = field(validator=_RATE)


@frozen(kw_only=True)
class ExponentialOutcome(Hazards):
    """A time to an event, for a design with a `horizon`. A scenario's other effects add to its hazard.

    Parameters
    ----------
    healthy
        The hazard without the disease: untreated, then treated.
    diseased
        The hazard with the disease: untreated, then treated.
    """

    name: ClassVar[str] = "exponential"


@frozen(kw_only=True)
class Confounder:
    """A baseline covariate, uniform from -1 to 1, that simulated data holds in the column `confounder`.

    Parameters
    ----------
    outcome
        Its effect on the outcome's mean.
    test
        Its effect on the log odds of receiving test 1.
    treatment
        Its effect on the log odds of being treated.
    result
        Its effect on the log odds of a positive result.
    """

    outcome: float = 0.0
    test: float = field(default=0.0, validator=_LOG_ODDS)
    treatment: float = field(default=0.0, validator=_LOG_ODDS)
    result: float = field(default=0.0, validator=_LOG_ODDS)


_ALWAYS = Chances(healthy=(1.0, 1.0), diseased=(1.0, 1.0))


@frozen(kw_only=True)
class TrialScenario:
    """True values for either design, so that one scenario can compare the two.

    Parameters
    ----------
    n
        Patients in the whole trial. Each is randomised by a fair coin.
    prevalence
        The chance of having the disease.
    sensitivity
        Of test 0, then of test 1.
    specificity
        Of test 0, then of test 1.
    outcome
        `{type: normal, sd, healthy, diseased}` or `{type: binary, healthy, diseased}`, with the mean or risk
        of untreated and of treated patients; or `{type: exponential, healthy, diseased}`, with their hazards.
    test_compliance
        The chance of having the assigned test, when that is test 0 and when it is test 1. In the discordant
        design, everyone has both.
    treatment_compliance
        The chance of complying, when assigned no treatment and when assigned treatment.
    direct_effect
        What having test 1 adds to the outcome's mean, whatever the treatment. It cancels in the discordant
        design.
    prognostic_result
        What a positive result adds to the outcome's mean, whatever the treatment. In the discordant design,
        each test's result adds half.
    noncomplier_shift, test_noncomplier_shift
        What is added to the outcome's mean, whatever the treatment, for those who leave their treatment, and
        for those who leave their test.
    confounder
        A covariate that affects the outcome, compliance and the results.
    dependence
        Between one patient's two results, given disease: from 0 for none to 1 for the most possible.
        Only the discordant design sees both.
    missing_outcome
        The chance that the outcome is missing, for untreated and for treated patients.
    dropout
        With an exponential outcome, the hazard of being lost to follow-up.
    follow_up
        With an exponential outcome, the least and the most time from a patient's entry to the trial's end.
        Entry is uniform. By default the trial outlasts the horizon.
    concordant_followed_up
        False if the discordant design records no outcome, treatment or disease where the results agree.
    """

    array_fields: ClassVar[tuple[str, ...]] = (
        "prevalence",
        "sensitivity",
        "specificity",
        "outcome",
        "test_compliance",
        "treatment_compliance",
    )

    n: int = field(default=1000, validator=validators.between(4, 10_000_000))
    prevalence: float = field(validator=_PROBABILITY)
    sensitivity: Pair = field(validator=_PROBABILITY)
    specificity: Pair = field(validator=_PROBABILITY)
    outcome: NormalOutcome | BinaryOutcome | ExponentialOutcome
    test_compliance: Chances = _ALWAYS
    treatment_compliance: Chances = _ALWAYS
    direct_effect: float = 0.0
    prognostic_result: float = 0.0
    noncomplier_shift: float = 0.0
    test_noncomplier_shift: float = 0.0
    confounder: Confounder | None = None
    dependence: float = field(default=0.0, validator=_PROBABILITY)
    missing_outcome: Chances | None = None
    dropout: Hazards | None = None
    follow_up: Pair | None = field(default=None, validator=validators.between(0, 1e9))
    concordant_followed_up: bool = True

    def __attrs_post_init__(self) -> None:
        timed = isinstance(self.outcome, ExponentialOutcome)
        if not timed and (self.dropout or self.follow_up):
            raise InputError("dropout and follow_up need an outcome of type `exponential`.")
        if self.follow_up and self.follow_up[0] > self.follow_up[1]:
            raise InputError("follow_up is the least time, and then the most.")
        if timed and (self.noncomplier_shift or self.test_noncomplier_shift):
            raise InputError("A noncomplier's shift needs an outcome of type `normal` or `binary`.")
        levels = np.hstack([*self.outcome.healthy, *self.outcome.diseased])
        shifts = np.array(
            [self.direct_effect, self.prognostic_result, self.noncomplier_shift, self.test_noncomplier_shift]
        )
        spread = abs(self.confounder.outcome) if self.confounder else 0
        lowest = levels.min() + shifts.clip(max=0).sum() - spread
        highest = levels.max() + shifts.clip(min=0).sum() + spread
        added = "With direct_effect, prognostic_result, any shift and the confounder added, the outcome's"
        if isinstance(self.outcome, BinaryOutcome) and (lowest < -1e-12 or highest > 1 + 1e-12):
            raise InputError(
                f"{added} risks run from {lowest:.3g} to {highest:.3g}. They must stay from 0 to 1."
            )
        if timed and lowest < -1e-12:
            raise InputError(f"{added} hazard falls to {lowest:.3g}. It cannot be negative.")

    @property
    def studies(self) -> int:
        """How many values each uncertain field has, or 1."""
        pairs = (self.outcome, self.test_compliance, self.treatment_compliance)
        values = [self.prevalence, *self.sensitivity, *self.specificity, getattr(self.outcome, "sd", 0)]
        values += [value for pair in pairs for value in (*pair.healthy, *pair.diseased)]
        return max(map(np.size, values))

    def _shifted(self, chance: Array, effect: str, confounder: Array) -> Array:
        slope = getattr(self.confounder, effect, 0)
        return expit(logit(chance) + slope * confounder) if slope else chance

    def positivity(self, disease: Array, test: Array, confounder: Array) -> Array:
        chances = [1 - self.specificity[0], 1 - self.specificity[1], *self.sensitivity]
        return self._shifted(_chosen(chances, 2 * disease + test), "result", confounder)

    def uptake(self, stage: str, disease: Array, assigned: Array, confounder: Array) -> Array:
        """The chance of receiving test 1, or the treatment."""
        complies = getattr(self, f"{stage}_compliance").at(disease, assigned)
        return self._shifted(np.where(assigned, complies, 1 - complies), stage, confounder)


def draw_patients(
    scenario: TrialScenario, both_tests: bool, replicates: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Columns shaped (replicates, n), with `outcome` and any `time` and `confounder`."""
    shape = (replicates, scenario.n)

    def coin(chance: Array | float) -> Array:
        return (rng.random(shape) < chance).view(np.int8)

    confounder = rng.uniform(-1, 1, shape) if scenario.confounder else np.zeros(1)
    disease, arm = coin(by_study(scenario.prevalence)), coin(0.5)
    if both_tests:
        first = rng.random(shape)
        second = np.where(coin(scenario.dependence), first, rng.random(shape))
        results = [
            (uniform < scenario.positivity(disease, np.array(test), confounder)).view(np.int8)
            for test, uniform in enumerate((first, second))
        ]
        assigned = np.where(arm, results[1], results[0])
        columns = {"result_test0": results[0], "result_test1": results[1], "assigned_treatment": assigned}
        shift = scenario.direct_effect + scenario.prognostic_result / 2 * (results[0] + results[1])
    else:
        test = coin(scenario.uptake("test", disease, arm, confounder))
        assigned = coin(scenario.positivity(disease, test, confounder))
        columns = {"assigned_test": arm, "received_test": test, "test_result": assigned}
        shift = scenario.direct_effect * test + scenario.prognostic_result * assigned
        if scenario.test_noncomplier_shift:
            shift += scenario.test_noncomplier_shift * (test != arm)
    treated = coin(scenario.uptake("treatment", disease, assigned, confounder))

    outcome = scenario.outcome.at(disease, treated) + shift
    if scenario.noncomplier_shift:
        outcome += scenario.noncomplier_shift * (treated != assigned)
    if scenario.confounder:
        outcome += scenario.confounder.outcome * confounder
        columns = {**columns, "confounder": np.asarray(confounder)}
    if isinstance(scenario.outcome, NormalOutcome):
        outcome += by_study(scenario.outcome.sd) * rng.standard_normal(shape)
    elif isinstance(scenario.outcome, BinaryOutcome):
        outcome = coin(outcome).astype(float)
    else:
        dropout = scenario.dropout.at(disease, treated) if scenario.dropout else np.zeros(shape)
        with np.errstate(divide="ignore"):
            event, lost = (rng.standard_exponential(shape) / np.abs(rate) for rate in (outcome, dropout))
        end = np.minimum(lost, rng.uniform(*scenario.follow_up, shape)) if scenario.follow_up else lost
        columns, outcome = {**columns, "time": np.minimum(event, end)}, (event < end).astype(float)
    if scenario.missing_outcome:
        outcome[coin(scenario.missing_outcome.at(disease, treated)) == 1] = np.nan
    later = {"received_treatment": treated, "disease": disease, "outcome": outcome}
    if both_tests and not scenario.concordant_followed_up:
        later = {name: np.where(results[0] == results[1], np.nan, values) for name, values in later.items()}
    return columns | later
