"""The estimands that every design shares."""

from collections.abc import Mapping, Sequence

from attrs import field, frozen

from dxeval.arrays import Array
from dxeval.core.hooks import hookimpl
from dxeval.core.interfaces import Estimand
from dxeval.core.risk_estimands import OF_RISKS
from dxeval.validators import inside


def _ppv(sensitivity: Array, specificity: Array, prevalence: Array) -> Array:
    true_positive = sensitivity * prevalence
    return true_positive / (true_positive + (1 - specificity) * (1 - prevalence))


def _npv(sensitivity: Array, specificity: Array, prevalence: Array) -> Array:
    return _ppv(specificity, sensitivity, 1 - prevalence)


@frozen(kw_only=True)
class Sensitivity(Estimand):
    """The chance of a positive result with the disease."""

    name = "sensitivity"
    scale = "logit"
    favourable = "higher"
    is_share = True


@frozen(kw_only=True)
class Specificity(Estimand):
    """The chance of a negative result without the disease."""

    name = "specificity"
    scale = "logit"
    favourable = "higher"
    is_share = True


@frozen(kw_only=True)
class Prevalence(Estimand):
    """The share of patients who have the disease."""

    name = "prevalence"
    scale = "logit"
    is_share = True


@frozen(kw_only=True)
class Auc(Estimand):
    """The area under the ROC curve."""

    name = "auc"
    scale = "logit"
    favourable = "higher"


@frozen(kw_only=True)
class SensitivityAtSpecificity(Estimand):
    """The height of the ROC curve at each of the design's or the estimator's `specificities`."""

    name = "sensitivity_at_specificity"
    gives_way = True
    scale = "logit"
    favourable = "higher"
    is_share = True


@frozen(kw_only=True)
class _AtPrevalence(Estimand):
    """
    Parameters
    ----------
    prevalence
        The prevalences at which it is wanted. By default, the one that the data gives.
    """

    shared = ("prevalence",)
    prevalence: tuple[float, ...] = field(default=(), validator=inside(0, 1))

    def grid(self) -> Mapping[str, Sequence[float]]:
        return {"prevalence": self.prevalence} if self.prevalence else {}


@frozen(kw_only=True)
class Ppv(_AtPrevalence):
    """Positive predictive value: the chance of disease after a positive result."""

    name = "ppv"
    scale = "logit"
    favourable = "higher"
    is_share = True
    compute = staticmethod(_ppv)


@frozen(kw_only=True)
class Npv(_AtPrevalence):
    """Negative predictive value: the chance of no disease after a negative result."""

    name = "npv"
    scale = "logit"
    favourable = "higher"
    is_share = True
    compute = staticmethod(_npv)


@frozen(kw_only=True)
class Accuracy(_AtPrevalence):
    """The chance of a right result."""

    name = "accuracy"
    gives_way = True
    scale = "logit"
    favourable = "higher"
    is_share = True

    def compute(self, sensitivity: Array, specificity: Array, prevalence: Array) -> Array:
        return sensitivity * prevalence + specificity * (1 - prevalence)


@frozen(kw_only=True)
class LrPositive(Estimand):
    """The factor by which a positive result multiplies the odds of disease."""

    name = "lr_positive"
    scale = "log"
    favourable = "higher"

    def compute(self, sensitivity: Array, specificity: Array) -> Array:
        return sensitivity / (1 - specificity)


@frozen(kw_only=True)
class LrNegative(Estimand):
    """The factor by which a negative result multiplies the odds of disease."""

    name = "lr_negative"
    scale = "log"
    favourable = "lower"

    def compute(self, sensitivity: Array, specificity: Array) -> Array:
        return (1 - sensitivity) / specificity


@frozen(kw_only=True)
class DiagnosticOddsRatio(Estimand):
    """The positive likelihood ratio over the negative one."""

    name = "diagnostic_odds_ratio"
    scale = "log"
    favourable = "higher"

    def compute(self, sensitivity: Array, specificity: Array) -> Array:
        return sensitivity * specificity / ((1 - sensitivity) * (1 - specificity))


@frozen(kw_only=True)
class Youden(Estimand):
    """Youden's index: sensitivity + specificity − 1."""

    name = "youden"
    scale = "logit"
    favourable = "higher"

    def limits(self, output: str, **grid: Array) -> tuple[float, float]:
        return -1, 1

    def compute(self, sensitivity: Array, specificity: Array) -> Array:
        return sensitivity + specificity - 1


@frozen(kw_only=True)
class RocCurve(Estimand):
    """Sensitivity and specificity as the threshold moves."""

    name = "roc_curve"
    scale = "logit"

    def compute(self, curve_sensitivity: Array, curve_specificity: Array) -> Mapping[str, Array]:
        return {"sensitivity": curve_sensitivity, "specificity": curve_specificity}


@frozen(kw_only=True)
class ProcCurve(_AtPrevalence):
    """The predictive ROC curve (Shiu and Gatsonis 2008): PPV and NPV as the threshold moves."""

    name = "proc_curve"
    scale = "logit"

    def compute(
        self, curve_sensitivity: Array, curve_specificity: Array, prevalence: Array
    ) -> Mapping[str, Array]:
        point = curve_sensitivity, curve_specificity, prevalence
        return {"ppv": _ppv(*point), "npv": _npv(*point)}


@hookimpl
def dxeval_components() -> list[type[Estimand]]:
    return [
        *(Sensitivity, Specificity, Prevalence, Ppv, Npv, Accuracy, LrPositive, LrNegative),
        *(DiagnosticOddsRatio, Youden, Auc, SensitivityAtSpecificity, RocCurve, ProcCurve),
        *OF_RISKS,
    ]
