"""A review whose reference standard makes errors (Chu and others 2009; Dendukuri and others 2012)."""

from dxeval_meta.imperfect.estimator import ImperfectReference
from dxeval_meta.imperfect.priors import ReferencePriors

__all__ = ["ImperfectReference", "ReferencePriors"]
