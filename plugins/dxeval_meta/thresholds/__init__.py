"""Several thresholds from each study: the model of Jones and others (2019), by maximum likelihood."""

from dxeval_meta.thresholds.best import BestThreshold, ThresholdLimits
from dxeval_meta.thresholds.estimator import Thresholds

__all__ = ["BestThreshold", "ThresholdLimits", "Thresholds"]
