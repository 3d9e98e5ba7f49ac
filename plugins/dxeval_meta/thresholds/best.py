"""The threshold that does best."""

from collections.abc import Collection

import numpy as np
from attrs import field, frozen

from dxeval import Array, Estimand, validators
from dxeval.stats import bisect
from dxeval_meta.thresholds.curve import EFFECTS, RANGE, TAILS, TRANSFORM, accuracy, between

_STEPS, _NUDGE = 200, 1e-4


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
        return (*EFFECTS, *TAILS, *TRANSFORM, *RANGE)

    def is_supplied(self, parameters: Collection[str]) -> bool:
        """A scenario gives its own, for equal weights."""
        return self.weight == 0.5 and super().is_supplied(parameters)

    def contrasts(self) -> tuple[()]:
        return ()

    def compute(self, **given: Array) -> Array:
        arrays = dict(zip(given, np.broadcast_arrays(*given.values()), strict=True))
        lowest, highest = (arrays[name] for name in RANGE)

        def threshold(share: Array) -> Array:
            return between(lowest, highest, share, arrays["logarithmic"])

        def worth(share: Array) -> Array:
            sensitivity, specificity = accuracy(threshold(share), arrays)
            return self.weight * sensitivity + (1 - self.weight) * specificity

        # With unequal scales there can be two turning points, so a grid comes first.
        grid = np.linspace(0, 1, _STEPS + 1).reshape(-1, *[1] * lowest.ndim)
        rough = worth(grid).argmax(axis=0) / _STEPS
        turn = bisect(
            lambda at: worth(at + _NUDGE) < worth(at - _NUDGE), rough - 1 / _STEPS, rough + 1 / _STEPS, 40
        )
        return np.where(np.isnan(worth(turn)), np.nan, threshold(turn.clip(0, 1)))
