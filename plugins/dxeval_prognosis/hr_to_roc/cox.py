"""The Cox model for one marker, in a batch of cohorts, and the weights that it implies."""

from functools import cached_property
from typing import Self

import numpy as np
from attrs import frozen
from scipy.special import exprel

from dxeval import Array, newton
from dxeval.stats import FollowUp, RocWeights, pick, product_limit, sums_before, sums_from, ties
from dxeval_prognosis.hazards.distributions import reweighted
from dxeval_prognosis.hazards.implied import log_case_weight, log_survival


@frozen(eq=False)
class RiskSets:
    """Who is at risk at each event.

    Parameters
    ----------
    start, stop
        The run of tied events, or of tied censorings, that each patient belongs to.
    gone
        The share of its tied events that an event takes as already over (Efron), or None (Breslow).
    """

    event: Array
    start: Array
    stop: Array
    gone: Array | None

    @classmethod
    def of(cls, patients: FollowUp, efron: bool) -> Self:
        """For the event of interest."""
        event = patients.of_interest
        start, stop = ties(np.where(event, patients.time, -1))
        gone = event * (np.arange(start.shape[-1]) - start) / (stop - start) if efron else None
        return cls(event, start, stop, gone)

    @classmethod
    def of_competing(cls, patients: FollowUp) -> Self:
        """A patient whose event of interest came at the same time was at risk too."""
        assert patients.competing is not None
        return cls(patients.competing, *ties(np.where(patients.event, patients.time, -1)), None)

    def only(self, members: Array) -> Self:
        if len(members) == len(self.event):
            return self
        gone = None if self.gone is None else self.gone[members]
        return type(self)(self.event[members], self.start[members], self.stop[members], gone)

    def totals(self, values: Array) -> Array:
        """For each event, the sum of `values` over its risk set."""
        tails = sums_from(values)
        whole = pick(tails, self.start)
        return whole if self.gone is None else whole - self.gone * (whole - pick(tails, self.stop))

    def exposures(self, values: Array) -> Array:
        """For each patient, the sum of `values` over the events at which the patient is at risk."""
        whole = pick(sums_before(values), self.stop)
        if self.gone is None:
            return whole
        missed = sums_before(values * self.gone)
        return whole - (pick(missed, self.stop) - pick(missed, self.start))


@frozen(eq=False)
class _Moments:
    """Each event's jump in the baseline hazard, and the marker's mean and variance in its risk set."""

    predictor: Array
    relative_risk: Array
    jump: Array
    mean: Array
    variance: Array

    @classmethod
    def of(cls, sets: RiskSets, marker: Array, log_hr: Array) -> Self:
        predictor = log_hr * marker
        predictor -= predictor.max(axis=-1, keepdims=True)
        relative_risk = np.exp(predictor)
        jump = np.where(sets.event, 1 / sets.totals(relative_risk), 0)
        mean = sets.totals(relative_risk * marker) * jump
        return cls(
            predictor, relative_risk, jump, mean, sets.totals(relative_risk * marker**2) * jump - mean**2
        )

    def log_likelihood(self, event: Array) -> Array:
        total = np.where(event, self.predictor + np.log(np.where(event, self.jump, 1)), 0).sum(axis=-1)
        return np.where(np.isfinite(total), total, -np.inf)


def _separated(sets: RiskSets, marker: Array) -> Array:
    """Whether every event has the highest marker of its risk set, so that the likelihood has no maximum."""
    highest = np.maximum.accumulate(marker[:, ::-1], axis=-1)[:, ::-1]
    return np.all(~sets.event | (marker == pick(highest, sets.start)), axis=-1)


@frozen(eq=False)
class Cox:
    """A fitted model. `marker` is standardised, and `log_hr` is per SD; it is NaN where there is none."""

    patients: FollowUp
    sets: RiskSets
    marker: Array
    sd: Array
    log_hr: Array
    likelihood_ratio: Array
    moments: _Moments

    @classmethod
    def fit(cls, patients: FollowUp, sets: RiskSets, values: Array) -> Self:
        sd = values.std(axis=-1, ddof=1)
        marker = (values - values.mean(axis=-1, keepdims=True)) / sd[:, None]
        finite = np.flatnonzero(~_separated(sets, values) & ~_separated(sets, -values))

        def evaluate(log_hr: Array, members: Array) -> tuple[Array, Array, Array]:
            chosen, x = sets.only(finite[members]), marker[finite[members]]
            moments = _Moments.of(chosen, x, log_hr)
            score = (chosen.event * x - moments.mean).sum(axis=-1)
            information = moments.variance.sum(axis=-1)
            return moments.log_likelihood(chosen.event), score[:, None], information[:, None, None]

        log_hr, likelihood_ratio = np.full((2, len(marker)), np.nan)
        if len(finite):
            start = np.zeros((len(finite), 1))
            solution = newton(evaluate, start, tolerance=1e-16)
            log_hr[finite] = np.where(solution.converged, solution.coefficients[:, 0], np.nan)
            gain = solution.merit - evaluate(start, np.arange(len(finite)))[0]
            likelihood_ratio[finite] = np.where(solution.converged, 2 * gain.clip(0), np.nan)
        return cls(
            patients, sets, marker, sd, log_hr, likelihood_ratio, _Moments.of(sets, marker, log_hr[:, None])
        )

    @cached_property
    def information(self) -> Array:
        return self.moments.variance.sum(axis=-1)

    @cached_property
    def schoenfeld_residuals(self) -> Array:
        return self.sets.event * self.marker - self.moments.mean

    @cached_property
    def influence(self) -> Array:
        """Each patient's influence on the log hazard ratio (Lin and Wei 1989)."""
        at = self.moments
        expected = self.marker * self.sets.exposures(at.jump) - self.sets.exposures(at.jump * at.mean)
        return (self.schoenfeld_residuals - at.relative_risk * expected) / self.information[:, None]

    def proportionality(self) -> Array:
        """The score statistic for a log hazard ratio linear in 1 − S(t) (Grambsch and Therneau 1994)."""
        clock = 1 - pick(product_limit(self.sets.event), self.sets.start)
        variance = self.moments.variance
        clock -= (np.vecdot(clock, variance) / self.information)[:, None]
        information = np.vecdot(clock**2, variance)
        informative = information > 1e-12 * self.information
        return np.where(informative, np.vecdot(clock, self.schoenfeld_residuals) ** 2 / information, np.nan)

    def _baseline(self, horizon: float) -> tuple[Array, Array]:
        """log H₀(t), and each patient's influence on it."""
        jumps = self.moments.jump * (self.patients.time <= horizon)
        hazard = jumps.sum(axis=-1, keepdims=True)
        return np.log(hazard), self.through_jumps(jumps / np.where(hazard > 0, hazard, 1))

    def through_jumps(self, slopes: Array) -> Array:
        """Each patient's influence on an estimate with these slopes in the logs of the baseline's jumps."""
        at = self.moments
        direct = slopes - at.relative_risk * self.sets.exposures(slopes * at.jump)
        return direct - np.vecdot(slopes, at.mean)[:, None] * self.influence

    def weights(self, horizon: float, control_horizon: float, incident: bool) -> RocWeights:
        """Each patient counts as a case, and as a control, by the model's probability of being one."""
        predictor, size = self.moments.predictor, self.marker.shape[-1]
        baseline, baseline_influence = at_horizon = self._baseline(horizon)
        control_baseline, control_influence = (
            at_horizon if control_horizon == horizon else self._baseline(control_horizon)
        )
        log_share = np.array(-np.log(size))
        cases, log_cases = reweighted(log_share, log_case_weight(predictor, baseline, incident))
        control_slope = log_survival(predictor, control_baseline)
        controls, _ = reweighted(log_share, control_slope)
        hazard = -log_survival(predictor, baseline)
        case_slope = 1 - hazard if incident else 1 / exprel(hazard)

        def influence(by_case: Array, by_control: Array) -> Array:
            through_cases, through_controls = by_case * case_slope, by_control * control_slope
            return (
                by_case
                + by_control
                + through_cases.sum(axis=-1, keepdims=True) * baseline_influence
                + through_controls.sum(axis=-1, keepdims=True) * control_influence
                + np.vecdot(through_cases + through_controls, self.marker)[:, None] * self.influence
            )

        return RocWeights(cases, controls, np.exp(log_cases + baseline[:, 0]), influence)
