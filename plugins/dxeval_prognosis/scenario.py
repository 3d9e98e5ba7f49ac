"""The true values of a cohort."""

import numpy as np
from attrs import field, frozen

from dxeval import Array, InputError, validators
from dxeval_prognosis.conversion import HazardModel
from dxeval_prognosis.markers import BinaryMarker, MarkerDistribution
from dxeval_prognosis.survival import Survival, finite


@frozen(kw_only=True)
class CohortScenario:
    """A cohort in which one marker acts by proportional hazards.

    Parameters
    ----------
    hazard_ratio
        For one unit of the marker. It is taken as it is, so a value below 1 gives an AUC below one half.
    marker
        The marker's distribution: `binary`, `normal`, `lognormal` or `observed`.
    survival
        The survival curve: `generalized_weibull`, `median`, `landmark` or `points`.
    n
        Patients in each simulated cohort.
    follow_up
        In simulations, how long the study goes on after the last patient enters. By default, without end.
    accrual
        In simulations, the period over which patients enter evenly.
    dropout_rate
        In simulations, the constant hazard of being lost to follow-up.
    """

    hazard_ratio: float = field(validator=[validators.positive, finite])
    marker: MarkerDistribution
    survival: Survival
    n: int | None = field(default=None, validator=validators.between(2, 5_000_000))
    follow_up: float | None = field(default=None, validator=[validators.not_negative, finite])
    accrual: float = field(default=0.0, validator=[validators.not_negative, finite])
    dropout_rate: float = field(default=0.0, validator=[validators.not_negative, finite])

    def __attrs_post_init__(self) -> None:
        if isinstance(self.marker, BinaryMarker):
            if self.survival.at not in (None, 0):
                raise InputError("A binary marker's reference group is the negative one. Leave out `at`.")
        elif self.survival.of == "reference" and self.survival.at is None:
            raise InputError("Say, with `at` under `survival`, which marker value the reference group has.")
        if self.accrual and self.follow_up is None:
            raise InputError("accrual needs follow_up, the time from the last entry to the end of the study.")

    @property
    def threshold(self) -> float:
        given = self.marker.threshold
        return self.marker.distribution().middle_threshold if given is None else given

    def model(self) -> HazardModel:
        marker = self.marker.distribution()
        positivity = marker.share_above(self.threshold)
        if not 1e-12 < positivity < 1 - 1e-12:
            raise InputError(f"The threshold {self.threshold:g} leaves every patient on one side of it.")
        return HazardModel(
            marker, np.log(self.hazard_ratio), self.survival, self.survival.at or 0, positivity
        )

    def censoring_times(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        end = (np.inf if self.follow_up is None else self.follow_up) + self.accrual * rng.random(shape)
        return np.minimum(end, rng.exponential(1 / self.dropout_rate, shape)) if self.dropout_rate else end
