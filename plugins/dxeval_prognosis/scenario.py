"""The true values of a cohort."""

from collections.abc import Mapping

import numpy as np
from attrs import field, frozen
from scipy.special import expit, logit

from dxeval import Array, InputError, validators
from dxeval_prognosis.hazards.conversion import HazardModel
from dxeval_prognosis.hazards.implied import first_events
from dxeval_prognosis.markers import BinaryMarker, MarkerDistribution, NormalMarker
from dxeval_prognosis.survival import Survival, finite
from dxeval_prognosis.timing import OverTime

_STEPS, _RISK_THRESHOLD = 200, 0.2
_LARGEST_PER_SD = 20


@frozen(kw_only=True)
class Competing:
    """An event that rules out the one of interest.

    Parameters
    ----------
    rate
        Its constant hazard at the marker's median, or for a binary marker in the negative.
    hazard_ratio
        For one unit of the marker.
    """

    rate: float = field(validator=[validators.positive, finite])
    hazard_ratio: float = field(default=1.0, validator=[validators.positive, finite])


@frozen(kw_only=True)
class PredictedRisk:
    """A model's risk, such that the true log odds are `intercept` + `slope` × its own."""

    intercept: float = 0.0
    slope: float = field(default=1.0, validator=validators.positive)


@frozen(kw_only=True)
class CohortScenario:
    """A cohort in which one marker acts by proportional hazards. Any others follow it, more or less closely.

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
    competing
        A competing event. `survival` is then what it would be without that event.
    others
        Further markers, by name, with each one's correlation with the first, which must be normal. 0 is
        useless.
    risk
        Adds a marker `risk`: the predicted risk by the design's one horizon.
    """

    hazard_ratio: float = field(validator=[validators.positive, finite])
    marker: MarkerDistribution
    survival: Survival
    n: int | None = field(default=None, validator=validators.between(2, 5_000_000))
    follow_up: float | None = field(default=None, validator=[validators.not_negative, finite])
    accrual: float = field(default=0.0, validator=[validators.not_negative, finite])
    dropout_rate: float = field(default=0.0, validator=[validators.not_negative, finite])
    competing: Competing | None = None
    others: Mapping[str, float] = field(factory=dict)
    risk: PredictedRisk | None = None

    def __attrs_post_init__(self) -> None:
        if isinstance(self.marker, BinaryMarker):
            if self.survival.at not in (None, 0):
                raise InputError("A binary marker's reference group is the negative one. Leave out `at`.")
        elif self.survival.of == "reference" and self.survival.at is None:
            raise InputError("Say, with `at` under `survival`, which marker value the reference group has.")
        if self.accrual and self.follow_up is None:
            raise InputError("accrual needs follow_up, the time from the last entry to the end of the study.")
        if self.others and not isinstance(self.marker, NormalMarker):
            raise InputError("`others` needs a first marker that is normal.")
        if self.others.keys() & {"marker", "risk"} or not all(-1 < each < 1 for each in self.others.values()):
            raise InputError("Each of `others` needs a name of its own, and a correlation between -1 and 1.")

    @property
    def threshold(self) -> float:
        given = self.marker.threshold
        return self.marker.distribution().middle_threshold if given is None else given

    def model(self) -> HazardModel:
        marker = self.marker.distribution()
        sd = self.marker.sd if isinstance(self.marker, NormalMarker) else 1
        # With a smaller SD, no usual hazard ratio comes to so much, so one that does is meant.
        if sd > 2 and sd * abs(np.log(self.hazard_ratio)) > np.log(_LARGEST_PER_SD):
            raise InputError(
                f"The hazard ratio is per unit, so with an SD of {sd:g}, {self.hazard_ratio:.3g} is over "
                f"{_LARGEST_PER_SD}-fold for one SD, which hardly any marker reaches. Give the hazard ratio "
                "per SD, and the marker `sd: 1`. One taken from a published continuous marker is per SD "
                "already."
            )
        positivity = marker.share_above(self.threshold)
        if not 1e-12 < positivity < 1 - 1e-12:
            raise InputError(f"The threshold {self.threshold:g} leaves every patient on one side of it.")
        return HazardModel(
            marker, np.log(self.hazard_ratio), self.survival, self.survival.at or 0, positivity
        )

    def censoring_times(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        end = (np.inf if self.follow_up is None else self.follow_up) + self.accrual * rng.random(shape)
        return np.minimum(end, rng.exponential(1 / self.dropout_rate, shape)) if self.dropout_rate else end

    def competing_hazard(self, values: Array) -> Array:
        if not self.competing:
            return np.zeros_like(values)
        centre = 0 if isinstance(self.marker, BinaryMarker) else self.marker.distribution().median
        return self.competing.rate * np.exp(
            (np.log(self.competing.hazard_ratio) * (values - centre)).clip(-200, 200)
        )

    def course(self, horizon: float, values: Array) -> tuple[Array, Array]:
        """The chances of the event and of a competing one, in short steps of time: (step, value)."""
        model, times = self.model(), horizon * np.linspace(0, 1, _STEPS + 1) ** 2
        baseline = model.baseline(np.full_like(times, model.log_hr), times)
        hazard = np.diff(np.exp((baseline[:, None] + model.log_hr * values).clip(max=50)), axis=0)
        return first_events(hazard, np.diff(times)[:, None] * self.competing_hazard(values))[:2]

    def predicted_risk(self, design: OverTime, values: Array) -> Array:
        assert self.risk
        if len(design.times) > 1:
            raise InputError("A scenario's `risk` is for one horizon.")
        knots = np.unique(np.quantile(values, np.linspace(0, 1, 201), method="nearest"))
        knots = np.union1d(knots, np.linspace(knots[0], knots[-1], 200))
        log_odds = logit(self.course(design.times[0], knots)[0].sum(axis=0).clip(1e-12, 1 - 1e-12))
        return expit((np.interp(values, knots, log_odds) - self.risk.intercept) / self.risk.slope)

    @property
    def thresholds(self) -> dict[str, float]:
        """Of each marker. The others are standard normal."""
        found = {"marker": self.threshold} | dict.fromkeys(self.others, 0.0)
        return found | ({"risk": _RISK_THRESHOLD} if self.risk else {})

    def draw(
        self, design: OverTime, shape: tuple[int, ...], rng: np.random.Generator
    ) -> tuple[Array, Array, dict[str, Array]]:
        """Each patient's time, its cause as 0, 1 or 2, and the markers by name."""
        values, event_time = self.model().draw(shape, rng)
        end = np.minimum(self.censoring_times(shape, rng), np.finfo(float).max)
        time, event, columns = np.minimum(event_time, end), 1 * (event_time <= end), {"marker": values}
        if self.competing:
            design.refuse_other_definitions()
            other = rng.standard_exponential(shape) / self.competing_hazard(values)
            time, event = np.minimum(time, other), np.where(other < time, 2, event)
        for name, correlation in self.others.items():
            assert isinstance(self.marker, NormalMarker)
            shared = (values - self.marker.mean) / self.marker.sd
            columns[name] = correlation * shared + np.sqrt(1 - correlation**2) * rng.standard_normal(shape)
        return time, event, columns | ({"risk": self.predicted_risk(design, values)} if self.risk else {})
