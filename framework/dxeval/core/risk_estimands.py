"""What is asked of predicted risks, whether of a diagnosis or of an event by some time."""

from collections.abc import Mapping, Sequence

from attrs import field, frozen

from dxeval.arrays import Array
from dxeval.core.interfaces import Estimand
from dxeval.validators import inside


@frozen(kw_only=True)
class CalibrationIntercept(Estimand):
    """How far the true log odds lie above the predicted ones. It is 0 if risks are right on average."""

    name = "calibration_intercept"
    gives_way = True


@frozen(kw_only=True)
class CalibrationSlope(Estimand):
    """The slope of the true log odds on the predicted ones. Below 1, the risks are too extreme."""

    name = "calibration_slope"
    gives_way = True


@frozen(kw_only=True)
class CalibrationCurve(Estimand):
    """The observed risk at each predicted one, by a spline."""

    name = "calibration_curve"
    scale = "logit"
    gives_way = True

    def compute(self, observed_risk: Array) -> Mapping[str, Array]:
        return {"observed": observed_risk}


@frozen(kw_only=True)
class Brier(Estimand):
    """The mean squared gap between the predicted risk and the outcome."""

    name = "brier"
    favourable = "lower"
    gives_way = True


@frozen(kw_only=True)
class _Benefit(Estimand):
    """
    Parameters
    ----------
    prevalence
        The prevalences at which it is wanted. By default, the one that the data gives.
    """

    favourable = "higher"
    gives_way = True
    prevalence: tuple[float, ...] = field(default=(), validator=inside(0, 1))

    def grid(self) -> Mapping[str, Sequence[float]]:
        return {"prevalence": self.prevalence} if self.prevalence else {}


@frozen(kw_only=True)
class NetBenefit(_Benefit):
    """True less weighted false positives for each patient, at the design's `risk_thresholds`."""

    name = "net_benefit"

    def compute(self, cases_treated: Array, controls_treated: Array, harm: Array, prevalence: Array) -> Array:
        return prevalence * cases_treated - (1 - prevalence) * controls_treated * harm


@frozen(kw_only=True)
class DecisionCurve(NetBenefit):
    """The net benefit of predicted risks, under a name that is free where a plugin has `net_benefit`."""

    name = "decision_curve"


@frozen(kw_only=True)
class TreatAll(_Benefit):
    """The net benefit of treating everyone. That of treating nobody is 0."""

    name = "treat_all"

    def compute(self, harm: Array, prevalence: Array) -> Array:
        return prevalence - (1 - prevalence) * harm


@frozen(kw_only=True)
class ScaledBrier(Estimand):
    """One minus the Brier score's ratio to that of predicting the overall risk for everyone."""

    name = "scaled_brier"
    favourable = "higher"
    gives_way = True


@frozen(kw_only=True)
class ObservedExpectedRatio(Estimand):
    """The observed risk over the mean predicted one."""

    name = "observed_expected_ratio"
    scale = "log"
    gives_way = True


OF_RISKS = (
    *(CalibrationIntercept, CalibrationSlope, CalibrationCurve, Brier, ScaledBrier, ObservedExpectedRatio),
    *(NetBenefit, DecisionCurve, TreatAll),
)
