"""Single tests, whose true curves can be evaluated."""

from typing import ClassVar

import numpy as np
from attrs import field, frozen
from scipy.special import ndtr, ndtri

from dxeval import Array, Fit, validators
from dxeval_meta import hsroc, lomax
from dxeval_meta.scenarios.population import PROBABILITY, truth_of
from dxeval_meta.studies import FPR_GRID


@frozen(kw_only=True)
class SingleTest:
    """One test with a known ROC curve.

    Parameters
    ----------
    prevalence
        Where predictive values are evaluated.
    specificity
        Fixes the threshold for estimands of one point, such as sensitivity. Curves do not depend on it.
    """

    prevalence: float = field(default=0.3, validator=PROBABILITY)
    specificity: float = field(default=0.8, validator=PROBABILITY)

    def curve(self, fpr: Array) -> Array:
        """Sensitivity at each false positive rate."""
        raise NotImplementedError

    def truth(self) -> Fit:
        values = {
            "sensitivity": self.curve(np.array([1 - self.specificity])),
            "curve_sensitivity": self.curve(FPR_GRID[None]),
            "auc": hsroc.area(self.curve)[None],
        }
        return truth_of(values, {"specificity": self.specificity, "prevalence": self.prevalence})


@frozen(kw_only=True)
class BinormalTest(SingleTest):
    """A test with Se = Φ(a + b Φ⁻¹(FPR)). Its PROC curve is monotone only if b is 1.

    Parameters
    ----------
    a
        The difference between the groups' means, in SDs of the diseased.
    b
        The SD of the healthy over that of the diseased.
    """

    name: ClassVar[str] = "binormal"

    a: float
    b: float = field(default=1.0, validator=validators.positive)

    def curve(self, fpr: Array) -> Array:
        return ndtr(self.a + self.b * ndtri(fpr))


@frozen(kw_only=True)
class LomaxTest(SingleTest):
    """A test with logit(Se^β) = α + logit(FPR^β). Its PROC curve is always monotone.

    Parameters
    ----------
    alpha
        The accuracy. At 0 the test is useless.
    beta
        The curve's shape. At 1 it is symmetric.
    """

    name: ClassVar[str] = "lomax"

    alpha: float
    beta: float = field(default=1.0, validator=validators.positive)

    def curve(self, fpr: Array) -> Array:
        return lomax.sensitivity_at(fpr, self.alpha, self.beta)
