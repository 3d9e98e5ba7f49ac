"""The threshold that does best, and its interval."""

from collections.abc import Collection

import numpy as np
from attrs import evolve, field, frozen
from scipy.special import ndtri, stdtrit

from dxeval import Array, Estimand, Interval, IntervalRule, Question, note_where, validators
from dxeval.stats import bisect
from dxeval_meta.thresholds.curve import Transform, accuracy, between

EFFECTS = ("location_healthy", "location_diseased", "log_scale_healthy", "log_scale_diseased")
#: The parameters that hold a `Transform`, and the range of the thresholds.
TRANSFORM = ("centre", "sign", "logarithmic", "box_cox_power")
RANGE = ("lowest_threshold", "highest_threshold")
_STEPS, _NUDGE = 200, 1e-4
_AT_AN_END = "The best threshold is at an end of those that the studies reported, so it has no interval."


@frozen(kw_only=True)
class BestThreshold(Estimand):
    """Within the studies' range, where weight × sensitivity + (1 − weight) × specificity is greatest.

    Parameters
    ----------
    weight
        If a miss costs r times a false alarm, at a prevalence p, give rp / (rp + 1 − p).
    """

    name = "best_threshold"
    gives_way = True
    weight: float = field(default=0.5, validator=validators.inside(0, 1))

    def needs(self) -> tuple[str, ...]:
        return (*EFFECTS, *TRANSFORM, *RANGE)

    def is_supplied(self, parameters: Collection[str]) -> bool:
        """A scenario gives its own, for equal weights."""
        return self.weight == 0.5 and super().is_supplied(parameters)

    def contrasts(self) -> tuple[()]:
        return ()

    def compute(self, **given: Array) -> Array:
        arrays = dict(zip(given, np.broadcast_arrays(*given.values()), strict=True))
        transform, effects = (
            Transform(*(arrays[name] for name in TRANSFORM)),
            np.array([arrays[name] for name in EFFECTS]),
        )
        lowest, highest = (arrays[name] for name in RANGE)

        def threshold(share: Array) -> Array:
            return between(lowest, highest, share, transform.logarithmic)

        def worth(share: Array) -> Array:
            sensitivity, specificity = accuracy(transform(threshold(share)), effects)
            return self.weight * sensitivity + (1 - self.weight) * specificity

        # With unequal scales there can be two turning points, so a grid comes first.
        grid = np.linspace(0, 1, _STEPS + 1).reshape(-1, *[1] * lowest.ndim)
        rough = worth(grid).argmax(axis=0) / _STEPS
        turn = bisect(
            lambda at: worth(at + _NUDGE) < worth(at - _NUDGE), rough - 1 / _STEPS, rough + 1 / _STEPS, 40
        )
        return np.where(np.isnan(effects).any(axis=0), np.nan, threshold(turn.clip(0, 1)))


@frozen(kw_only=True)
class ThresholdLimits(IntervalRule):
    """The best threshold's interval is built on the model's own scale, and there is none at an end."""

    name = "thresholds"

    @np.errstate(all="ignore")
    def interval(self, question: Question, usual: Interval) -> Interval:
        if not isinstance(question.estimand, BestThreshold):
            return usual
        tail = (1 + question.level) / 2
        lowest, highest, logarithmic = (
            np.reshape(
                np.asarray(question.fit.parameters[name].value), (-1, *[1] * (usual.estimate.ndim - 1))
            )
            for name in (*RANGE, "logarithmic")
        )
        at_an_end = np.isclose(usual.estimate, lowest) | np.isclose(usual.estimate, highest)
        se = np.where(at_an_end, np.nan, usual.se)
        margin = se * (ndtri(tail) if usual.df is None else stdtrit(usual.df, tail))
        lower, upper = (
            np.where(logarithmic, usual.estimate * np.exp(side / usual.estimate), usual.estimate + side)
            for side in (-margin, margin)
        )
        return evolve(usual, se=se, lower=lower, upper=upper, note=note_where(at_an_end, _AT_AN_END))
