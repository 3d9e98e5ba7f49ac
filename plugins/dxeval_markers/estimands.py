"""What is asked of a marker or a risk score, besides the common estimands."""

from collections.abc import Mapping, Sequence

from attrs import field, frozen

from dxeval import Array, Estimand, validators


@frozen(kw_only=True)
class _Share(Estimand):
    scale = "logit"
    favourable = "higher"
    is_share = True
    gives_way = True


@frozen(kw_only=True)
class PartialAuc(_Share):
    """The area under the design's `partial` part of the ROC curve, over its width."""

    name = "partial_auc"
    is_share = False


@frozen(kw_only=True)
class SpecificityAtSensitivity(_Share):
    """The specificity of the ROC curve at each of the design's `sensitivities`."""

    name = "specificity_at_sensitivity"


@frozen(kw_only=True)
class IntervalLr(Estimand):
    """The likelihood ratio of a result within each of a marker's `bands`."""

    name = "interval_lr"
    scale = "log"
    gives_way = True


@frozen(kw_only=True)
class Cutoff(Estimand):
    """The cut-off that the data favour, in the marker's own unit."""

    name = "cutoff"
    gives_way = True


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
    prevalence: tuple[float, ...] = field(default=(), validator=validators.inside(0, 1))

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


ESTIMANDS = (
    *(PartialAuc, SpecificityAtSensitivity, IntervalLr, Cutoff),
    *(CalibrationIntercept, CalibrationSlope, CalibrationCurve, Brier, NetBenefit, DecisionCurve, TreatAll),
)
