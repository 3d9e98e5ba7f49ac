"""What is asked of a marker or a risk score, besides the common estimands."""

from attrs import frozen

from dxeval import Estimand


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


ESTIMANDS = (PartialAuc, SpecificityAtSensitivity, IntervalLr, Cutoff)
