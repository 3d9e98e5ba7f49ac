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
    """A batch of cohorts in order of time. Where times tie: events, then competing events, then censorings.

    Parameters
    ----------
    event
        Whether follow-up ended in an event of any cause.
    competing
        Whether that cause was a competing one. None if there are no such events.
    """

    time: Array
    event: Array
    markers: list[Array]
    competing: Array | None = None

    @classmethod
    def of(cls, time: Array, event: Array, markers: Array, until: float) -> Self:
        """`event` is 0, 1, or 2 for a competing one, and `markers` is shaped (replicate, marker, patient).

        Those who outlast `until` come in any order.
        """
        keys = np.where(event == 1, time, np.nextafter(time, np.inf))
        if competes := (event == 2).any():
            keys = np.where(event == 0, np.nextafter(keys, np.inf), keys)
        order = np.where(time > until, np.inf, keys).argsort()
        event, ordered = pick(event, order), [pick(marker, order) for marker in markers.swapaxes(0, 1)]
        return cls(pick(time, order), event > 0, ordered, event == 2 if competes else None)

    @cached_property
    def of_interest(self) -> Array:
        return self.event if self.competing is None else self.event & ~self.competing

    def cases(self, horizon: float) -> Array:
        return self.of_interest & (self.time <= horizon)

    def controls(self, horizon: float, competing: bool = True) -> Array:
        """Those followed past the horizon; and if there are any, those with a `competing` event by then."""
        followed = self.time > horizon
        if self.competing is None or not competing:
            return followed
        return followed | self.competing & followed.any(axis=-1, keepdims=True)


def product_limit(ended: Array) -> Array:
    """The Kaplan–Meier curve just before each patient, and lastly after all. Ties need no special care."""
    return np.cumulative_prod(1 - ended / np.arange(ended.shape[-1], 0, -1.0), axis=-1, include_initial=True)


@frozen(eq=False)
class Censoring:
    """Weights a case by 1/G(T−), where G is the Kaplan–Meier curve of censoring.

    So is a patient with a competing event, who is a control unless they must be `event_free`. The other
    controls all have the weight 1/G(t).
    """

    patients: FollowUp
    event_free: bool = False

    @cached_property
    def _uncensored(self) -> Array:
        return product_limit(~self.patients.event)[:, :-1]

    def known(self, horizon: float) -> Array:
        """The weight of each patient whose status at the horizon is known. The weights average 1."""
        followed = self.patients.time > horizon
        first = followed.argmax(axis=-1)[:, None]
        return np.where(followed, 1 / pick(self._uncensored, first), self.patients.event / self._uncensored)

    def weights(self, horizon: float, control_horizon: float) -> RocWeights:
        cases = self.patients.cases(horizon) / self._uncensored
        controls = self.patients.controls(control_horizon, not self.event_free)
        unequal = self.patients.competing is not None and not self.event_free
        controls = controls * self.known(horizon) if unequal else controls

        def influence(by_case: Array, by_control: Array) -> Array:
            if unequal:
                return self.influence(by_case + by_control, horizon)
            # Equal weights cancel, and so does their error. A flat `by_case` stands for zeros.
            if by_case.ndim == 1:
                return by_control
            found = self._passed_on(by_case, self._heirs[1])
            found += by_control
            return found

        total = cases.sum(axis=-1, keepdims=True)
        risk = total[:, 0] / cases.shape[-1]
        return RocWeights(cases / total, controls / controls.sum(axis=-1, keepdims=True), risk, influence)

    def influence(self, by_weight: Array, horizon: float) -> Array:
        """From an estimate's derivatives in the logs of the `known` weights, each patient's influence."""
        return self._passed_on(by_weight, self._heirs[1] * (self.patients.time <= horizon))

    def effective_cases(self, horizons: Array) -> Array:
        """How many equally weighted cases would be as precise, shaped (replicate, 1, time)."""
        weights = (self.patients.cases(horizon) / self._uncensored for horizon in horizons)
        return np.stack([w.sum(axis=-1) ** 2 / np.vecdot(w, w) for w in weights], axis=-1)[:, None]

    @cached_property
    def _heirs(self) -> tuple[Array, Array]:
        """At each patient, 1 / those at risk; and, at a censoring, 1 / those who outlast it."""
        per_patient = 1 / np.arange(self.patients.event.shape[-1], 0, -1.0)
        return per_patient, ~self.patients.event * np.append(per_patient[1:], 0)

    def _passed_on(self, by_weight: Array, per_heir: Array) -> Array:
        """Each censoring passes its weight on to the patients who outlast it."""
        influence = sums_from(by_weight)[:, 1:] * per_heir
        # In place, as a large cohort spends its time on fresh memory.
        received = influence * self._heirs[0]
        influence -= received.cumsum(axis=-1, out=received)
        influence += by_weight
        return influence
