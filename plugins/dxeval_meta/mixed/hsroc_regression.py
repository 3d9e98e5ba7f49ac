"""The estimator `hsroc`."""

from collections.abc import Collection, Sequence
from typing import ClassVar

import numpy as np
import xarray as xr
from attrs import field, frozen

from dxeval import Context, Design, Estimand, validators
from dxeval_meta.mixed.estimators import MixedModel
from dxeval_meta.mixed.summaries import HEIGHT, RELATIVE, RELATIVE_AT
from dxeval_meta.settings import joined_formula
from dxeval_meta.studies import observed

_USUAL_SPECIFICITY = 0.9


@frozen(kw_only=True)
class Hsroc(MixedModel):
    """The summary ROC regression of Rutter and Gatsonis (2001), for studies with mixed thresholds.

    Parameters
    ----------
    covariates
        A formula, or a list of columns, for both accuracy and threshold.
    accuracy
        A formula for the accuracy α alone, added to `covariates`.
    threshold
        A formula for the threshold θ alone, added to `covariates`.
    shape
        A formula for the shape β.
    specificities
        Where each curve's sensitivity is given. By default, at the studies' median; in simulations, at 0.9.
    """

    name: ClassVar[str] = "hsroc"
    called = "HSROC model"
    gives_way = True

    accuracy: str | None = None
    threshold: str | None = None
    shape: str | None = None
    specificities: tuple[float, ...] = field(default=(), validator=validators.inside(0, 1))

    def formulas(self) -> dict[str, str | None]:
        both = {
            name: joined_formula([*self.covariates, getattr(self, name)])
            for name in ("accuracy", "threshold")
        }
        return both | {"shape": joined_formula([self.shape])}

    def heights(self, data: xr.Dataset, context: Context) -> Sequence[float]:
        rates = observed(data, "specificity")
        if self.specificities or not context.detailed or np.isnan(rates).all():
            return tuple(dict.fromkeys(self.specificities)) or (_USUAL_SPECIFICITY,)
        return (float(np.nanmedian(rates).round(2).clip(0.01, 0.99)),)

    def supplies(self, design: Design) -> Collection[str]:
        return {
            *super().supplies(design),
            HEIGHT,
            *((RELATIVE, RELATIVE_AT) if any(self.formulas().values()) else ()),
        }


@frozen(kw_only=True)
class RelativeDiagnosticOddsRatio(Estimand):
    """For two HSROC curves of one shape, the exponential of their difference in accuracy."""

    name = RELATIVE
    scale = "log"
    favourable = "higher"
    gives_way = True
