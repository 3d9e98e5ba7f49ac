"""The hierarchical summary predictive ROC model of Yue (2017), chapter 1."""

from dxeval.mcmc import Exponential, Gamma, HalfCauchy, HalfNormal, LogNormal, Normal, Uniform
from dxeval_meta.hsproc.estimator import HSPROC
from dxeval_meta.hsproc.priors import Priors

__all__ = [
    "HSPROC",
    "Exponential",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "LogNormal",
    "Normal",
    "Priors",
    "Uniform",
]
