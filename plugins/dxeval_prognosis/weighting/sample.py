"""Patient rows, prepared once for either estimator."""

from functools import cached_property

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import Array
from dxeval.stats import Censoring, FollowUp, Ranking
from dxeval_prognosis.timing import CURVE_POSITIVITY, OverTime, evenly

#: With fewer cases or controls than this, a nonparametric estimate is rough.
FEW = 10


@frozen(eq=False)
class Sample:
    """A batch of cohorts. What happens after `until` may be left unsorted, which saves much of the time."""

    data: xr.Dataset
    design: OverTime
    until: float = np.inf
    is_real: bool = False

    @cached_property
    def patients(self) -> FollowUp:
        time, event, score = (self.data[name].values for name in ("follow_up", "event", "score"))
        return FollowUp.of(time, event, score, self.until)

    @cached_property
    def censoring(self) -> Censoring:
        return Censoring(self.patients, self.design.event_free)

    def controls_at(self, time: float) -> Array:
        return self.patients.controls(time, competing=not self.design.event_free)

    @cached_property
    def rankings(self) -> list[Ranking]:
        return [Ranking.of(marker) for marker in self.patients.markers]

    @cached_property
    def binary(self) -> Array:
        """Whether each marker has only two values, shaped (replicate, marker)."""
        size = self.data.sizes["patient"]
        return np.stack(
            [((r.lower == 0) | (r.not_higher == size)).all(axis=-1) for r in self.rankings], axis=-1
        )

    @cached_property
    def curve_points(self) -> tuple[Array, Array]:
        """The share positive at each point of a curve, and the score of its cut-off: each (marker, point).

        For real data, a point moves to the nearest cut-off within half a step. With none so near it splits
        tied values, and its cut-off is NaN.
        """
        size = self.data.sizes["patient"]
        whole = (CURVE_POSITIVITY * size).round() / size if size > len(CURVE_POSITIVITY) else CURVE_POSITIVITY
        shares = np.tile(whole, (len(self.markers), 1))
        cuts, reach = np.full_like(shares, np.nan), np.diff(CURVE_POSITIVITY).min() / 2
        for position, scores in enumerate(self.data["score"].values[0] if self.is_real else ()):
            values, counts = np.unique(scores, return_counts=True)
            above = (len(scores) - counts.cumsum()[-2::-1]) / len(scores)
            if len(above):
                nearest = np.interp(CURVE_POSITIVITY, above, np.arange(len(above))).round().astype(int)
                near = np.abs(above[nearest] - CURVE_POSITIVITY) < reach - 1e-9
                shares[position, near] = above[nearest[near]]
                cuts[position, near] = values[-2::-1][nearest[near]]
        return shares, cuts

    @cached_property
    def fitted(self) -> Array:
        """Whether each marker is a model that is fitted here."""
        return np.array([f"terms_{position}" in self.data for position in range(len(self.markers))])

    @cached_property
    def markers(self) -> list[str]:
        return list(self.data["marker_label"].values)

    @cached_property
    def cases(self) -> Array:
        """How many there are, shaped (replicate, 1, time)."""
        return np.stack([self.patients.cases(t).sum(axis=-1) for t in self.design.times], axis=-1)[:, None]

    @cached_property
    def controls(self) -> Array:
        times = self.design.control_times
        return np.stack([self.controls_at(t).sum(axis=-1) for t in times], axis=-1)[:, None]

    @property
    def fewest(self) -> Array:
        return np.minimum(self.cases, self.controls)

    @property
    def horizons(self) -> list[tuple[float, float]]:
        return list(zip(self.design.times, self.design.control_times, strict=True))

    @cached_property
    def drawn_horizons(self) -> list[tuple[float, float]]:
        """The few, with both cases and controls, at which a report shows the ROC curve."""
        alone = len(self.markers) == 1 and "group" not in self.data.attrs
        times = evenly(self.design.times[self.fewest[0, 0] > 0], 4 if alone else 2)
        return [(time, self.design.static_time or time) for time in times]
