"""Inverse probability of censoring weights (Uno et al. 2007; Blanche, Dartigues and Jacqmin-Gadda 2013)."""

from functools import cached_property
from typing import Self

import numpy as np
from attrs import frozen

from dxeval.arrays import Array
from dxeval.stats.ordering import pick, sums_from
from dxeval.stats.weighted_roc import RocWeights


@frozen(eq=False)
class FollowUp:
    """A batch of cohorts in order of time, with events before the censorings that they tie with."""

    time: Array
    event: Array
    markers: list[Array]

    @classmethod
    def of(cls, time: Array, event: Array, markers: Array, until: float) -> Self:
        """`markers` is shaped (replicate, marker, patient). Those who outlast `until` come in any order."""
        event = event.astype(bool)
        order = np.where(time > until, np.inf, np.where(event, time, np.nextafter(time, np.inf))).argsort()
        return cls(pick(time, order), pick(event, order), [pick(m, order) for m in markers.swapaxes(0, 1)])

    def cases(self, horizon: float) -> Array:
        return self.event & (self.time <= horizon)

    def controls(self, horizon: float) -> Array:
        return self.time > horizon


def product_limit(ended: Array) -> Array:
    """The Kaplan–Meier curve just before each patient, and lastly after all. Ties need no special care."""
    return np.cumulative_prod(1 - ended / np.arange(ended.shape[-1], 0, -1.0), axis=-1, include_initial=True)


@frozen(eq=False)
class Censoring:
    """Weights a case by 1/G(T−), where G is the Kaplan–Meier curve of censoring.

    Controls all have the weight 1/G(t), which cancels.
    """

    patients: FollowUp

    @cached_property
    def _uncensored(self) -> Array:
        return product_limit(~self.patients.event)[:, :-1]

    def weights(self, horizon: float, control_horizon: float) -> RocWeights:
        cases = self.patients.cases(horizon) / self._uncensored
        controls = self.patients.controls(control_horizon)
        total = cases.sum(axis=-1, keepdims=True)
        risk = total[:, 0] / cases.shape[-1]
        return RocWeights(
            cases / total, controls / controls.sum(axis=-1, keepdims=True), risk, self._influence
        )

    def effective_cases(self, horizons: Array) -> Array:
        """How many equally weighted cases would be as precise, shaped (replicate, 1, time)."""
        weights = (self.patients.cases(horizon) / self._uncensored for horizon in horizons)
        return np.stack([w.sum(axis=-1) ** 2 / np.vecdot(w, w) for w in weights], axis=-1)[:, None]

    @cached_property
    def _heirs(self) -> tuple[Array, Array]:
        """At each patient, 1 / those at risk; and, at a censoring, 1 / those who outlast it."""
        per_patient = 1 / np.arange(self.patients.event.shape[-1], 0, -1.0)
        return per_patient, ~self.patients.event * np.append(per_patient[1:], 0)

    def _influence(self, by_case: Array, by_control: Array) -> Array:
        if by_case.ndim == 1:
            return by_control
        per_patient, per_heir = self._heirs
        # Each censoring passes its weight on to the patients who outlast it.
        influence = sums_from(by_case)[:, 1:] * per_heir
        # In place, as a large cohort spends its time on fresh memory.
        received = influence * per_patient
        influence -= received.cumsum(axis=-1, out=received)
        influence += by_case
        influence += by_control
        return influence
