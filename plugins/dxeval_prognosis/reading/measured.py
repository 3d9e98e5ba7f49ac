"""A marker in a cohort's rows."""

import numpy as np
from attrs import field, frozen

from dxeval import Array, FitError, Formula, InputError, Measurement
from dxeval_prognosis.survival import finite


@frozen(kw_only=True)
class Marker(Measurement):
    """A marker in patient rows.

    Parameters
    ----------
    threshold
        For sensitivity and the like, values beyond this, on the risky side, are positive. By default it
        is the median. The AUC and the Cox model still use the whole marker.
    horizon
        For a predicted risk, the one of the design's several horizons that it is for.
    model
        Instead of `column`: the terms of a Cox model to be fitted here, such as `age + log(bili)`. If those
        with a competing event are controls, it is Fine and Gray's model.
    """

    threshold: float | None = field(default=None, validator=finite)
    horizon: float | None = None
    model: str | None = None

    def __attrs_post_init__(self) -> None:
        if self.model is None:
            super().__attrs_post_init__()
        elif (
            self.column
            or self.expression
            or self.risk == "low"
            or (self.threshold, self.horizon) != (None, None)
        ):
            raise InputError("A `model` takes only a `label`. It is fitted here.")
        elif not self.columns:
            raise InputError(f"The model {self.model!r} uses no column.")

    @property
    def title(self) -> str:
        return super().title or self.model or ""

    @property
    def columns(self) -> list[str]:
        return sorted(Formula(self.model).columns) if self.model else super().columns

    def cut(self, score: Array) -> tuple[float, str]:
        """The score above which a patient is positive, and a note that says so."""
        lowest, highest, sign = score.min(), score.max(), self.sign
        runner_up = score.max(where=score < highest, initial=lowest)
        if lowest == highest:
            raise FitError(f"The marker {self.title!r} has the same value in every patient.")
        if self.threshold is not None:
            threshold, source = sign * self.threshold, ""
            if not lowest <= threshold < highest:
                raise FitError(
                    f"The threshold {self.threshold:g} leaves every patient on one side of {self.title!r}."
                )
        elif runner_up == lowest:
            return lowest, ""
        else:
            middle = (len(score) - 1) // 2
            threshold, source = min(np.partition(score, middle)[middle], runner_up), " (the median)"
        return threshold, f"Positive {'above' if sign > 0 else 'below'} {sign * threshold:g}{source}."
