"""A marker, its cut-offs, and the part of the curve that matters."""

from itertools import pairwise

import numpy as np
from attrs import field, frozen

from dxeval import Array, Formula, InputError, Measurement, validators


@frozen(kw_only=True)
class Marker(Measurement):
    """A measurement, rating or predicted risk.

    Parameters
    ----------
    threshold
        Values strictly beyond this, on the risky side, are positive.
    positive_from
        As `threshold`, but the value itself is positive too.
    bands
        Cuts for `interval_lr`. Each band includes its lower end.
    model
        Instead of `column`: the terms of a logistic model to be fitted here, such as `age + log(bili)`.
    """

    threshold: float | None = None
    positive_from: float | None = None
    bands: tuple[float, ...] = ()
    model: str | None = None

    def __attrs_post_init__(self) -> None:
        if self.model is None:
            super().__attrs_post_init__()
        elif self.column or self.expression or self.risk == "low" or self.cut is not None or self.bands:
            raise InputError("A `model` takes only a `label`. It is fitted here, and gives a risk.")
        elif not self.columns:
            raise InputError(f"The model {self.model!r} uses no column.")
        if self.threshold is not None and self.positive_from is not None:
            raise InputError("Give `threshold` or `positive_from`, not both.")
        if any(low >= high for low, high in pairwise(self.bands)):
            raise InputError("Give the cuts of `bands` in ascending order, each once.")

    @property
    def title(self) -> str:
        return super().title or self.model or ""

    @property
    def columns(self) -> list[str]:
        return sorted(Formula(self.model).columns) if self.model else super().columns

    @property
    def cut(self) -> float | None:
        return self.positive_from if self.threshold is None else self.threshold

    def is_positive(self, score: Array) -> Array:
        """A score is the marker times its sign, so that high is risky."""
        assert self.cut is not None
        return score >= self.sign * self.cut if self.threshold is None else score > self.sign * self.cut

    def rule(self, cut: float, inclusive: bool) -> str:
        side = "above" if self.risk == "high" else "below"
        return f"Positive {'at or ' if inclusive else ''}{side} {cut:.10g}."

    @property
    def band_ends(self) -> list[tuple[float, float]]:
        return list(pairwise([-np.inf, *self.bands, np.inf])) if self.bands else []


def band_name(low: float, high: float) -> str:
    if np.isinf(low) or np.isinf(high):
        return f"below {high:.10g}" if np.isinf(low) else f"{low:.10g} or more"
    return f"{low:.10g} to below {high:.10g}"


@frozen(kw_only=True)
class Partial:
    """The part of the ROC curve for `partial_auc`.

    Parameters
    ----------
    specificity_above
        Gives the mean sensitivity over these specificities.
    sensitivity_above
        Gives the mean specificity over these sensitivities.
    """

    specificity_above: float | None = field(default=None, validator=validators.inside(0, 1))
    sensitivity_above: float | None = field(default=None, validator=validators.inside(0, 1))

    def __attrs_post_init__(self) -> None:
        if (self.specificity_above is None) == (self.sensitivity_above is None):
            raise InputError("Give either `specificity_above` or `sensitivity_above`.")

    @property
    def swapped(self) -> bool:
        return self.specificity_above is None

    @property
    def width(self) -> float:
        return 1 - (self.specificity_above or self.sensitivity_above or 0)
