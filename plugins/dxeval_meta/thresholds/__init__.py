"""Several thresholds from each study: the model of Jones and others (2019), by maximum likelihood."""

from dxeval_meta.thresholds.best import BestThreshold
from dxeval_meta.thresholds.estimator import Thresholds
from dxeval_meta.thresholds.limits import ThresholdLimits

__all__ = ["BestThreshold", "ThresholdLimits", "Thresholds"]
