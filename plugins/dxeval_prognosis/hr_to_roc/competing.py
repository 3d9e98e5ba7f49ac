"""A Cox model for each of two causes, and the weights that their cumulative incidence implies."""

import numpy as np
from attrs import asdict, frozen
from scipy.special import exprel

from dxeval import Array
from dxeval.stats import RocWeights, pick
from dxeval_prognosis.hazards.implied import first_events
from dxeval_prognosis.hr_to_roc.cox import Cox, RiskSets

#: Time is cut into steps with equally many events, so that work does not grow with the patients squared.
_STEPS = 32


@frozen(eq=False)
class CauseSpecific(Cox):
    """The model of the event of interest, beside that of its `rival`."""

    rival: Cox
    event_free: bool

    @classmethod
    def beside(cls, model: Cox, event_free: bool) -> CauseSpecific:
        rival = Cox.fit(model.patients, RiskSets.of_competing(model.patients), model.marker)
        return cls(**asdict(model, recurse=False), rival=rival, event_free=event_free)

    def weights(self, horizon: float, control_horizon: float, incident: bool) -> RocWeights:
        patients, models = self.patients, (self, self.rival)
        counted = patients.event & (patients.time <= horizon)
        # Events at one time share a step.
        before = pick(counted.cumsum(axis=-1) - counted, self.rival.sets.start)
        step = (_STEPS * before // counted.sum(axis=-1, keepdims=True).clip(1)).clip(max=_STEPS - 1)
        jumps = [model.moments.jump * counted for model in models]
        totals = [
            np.array([np.bincount(at, own, _STEPS) for at, own in zip(step, each, strict=True)])
            for each in jumps
        ]
        own, other = (
            total.T[..., None] * model.moments.relative_risk
            for total, model in zip(totals, models, strict=True)
        )
        events, _, reached = first_events(own, other)
        risk, both = events.sum(axis=0), own + other
        free = np.exp(-both.sum(axis=0)) if self.event_free else 1 - risk

        # The slope of each patient's risk in each step's total hazard: within it, and by later steps.
        within = np.where(both > 1e-6, (np.exp(-both) - exprel(-both)) / both.clip(1e-6), -0.5)
        shared = own * reached * within - (risk - events.cumsum(axis=0))
        slopes = events + own * shared, other * shared

        def influence(by_case: Array, by_control: Array) -> Array:
            by_risk = by_case / risk.clip(1e-300) - (not self.event_free) * by_control / free.clip(1e-300)
            found = by_case + by_control
            for model, jump, total, slope, hazard in zip(
                models, jumps, totals, slopes, (own, other), strict=True
            ):
                moved = by_risk * slope - by_control * hazard if self.event_free else by_risk * slope
                found = found + model.through_jumps(
                    jump * pick(moved.sum(axis=-1).T / total.clip(1e-300), step)
                )
                found += np.vecdot(moved.sum(axis=0), model.marker)[:, None] * model.influence
            return found

        cases, controls = (each / each.sum(axis=-1, keepdims=True) for each in (risk, free))
        return RocWeights(cases, controls, risk.mean(axis=-1), influence)
