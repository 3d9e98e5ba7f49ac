"""What a trial of testing strategies is asked."""

from typing import ClassVar

import numpy as np
from attrs import frozen

from dxeval import Array, Estimand, Parameter

LABELS = {"test": (0, 1)}


@frozen(kw_only=True)
class StrategyMean(Estimand):
    """The mean outcome, or the risk, if every patient followed one test."""

    name: ClassVar[str] = "strategy_mean"


@frozen(kw_only=True)
class Difference(Estimand):
    """The mean outcome when test 1 is followed, less that when test 0 is."""

    name: ClassVar[str] = "difference"
    compares = "difference"


@frozen(kw_only=True)
class Ratio(Estimand):
    """The mean outcome when test 1 is followed, over that when test 0 is: for an event, the risk ratio."""

    name: ClassVar[str] = "ratio"
    compares = "ratio"
    scale = "log"


@frozen(kw_only=True)
class ComplierDifference(Estimand):
    """The effect of having test 1, among patients who would have whichever test they were assigned."""

    name: ClassVar[str] = "complier_difference"
    compares = "difference"


def contrasts(means: Array, rounding: Array | float) -> dict[str, Array]:
    """The three answers, from the strategies' means on the last axis. Means up to `rounding` count as 0."""
    first, second = np.moveaxis(means, -1, 0)
    positive = np.minimum(first, second) > rounding
    ratio = np.divide(second, first, out=np.full(first.shape, np.nan), where=positive)
    return {"strategy_mean": means, "difference": second - first, "ratio": ratio}


def answers(values: dict[str, Array]) -> dict[str, Parameter]:
    no_ratio = "There is no ratio, because a strategy's mean is zero or negative."
    return {
        "strategy_mean": Parameter(values["strategy_mean"], ("test",), listed=False),
        "difference": Parameter(values["difference"], listed=False),
        "ratio": Parameter(
            values["ratio"], scale="log", note=np.where(np.isnan(values["ratio"]), no_ratio, ""), listed=False
        ),
    }
