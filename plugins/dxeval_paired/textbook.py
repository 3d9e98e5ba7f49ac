"""The sample-size formulas that protocols usually cite for a sensitivity or a specificity."""

import math

from scipy.special import ndtri

from dxeval import Target


def textbook_size(
    target: Target, level: float, prevalence: float, rates: dict[str, float]
) -> tuple[str, float] | None:
    """`rates` has the sensitivity and the specificity."""
    estimand = target.claimed
    if not estimand or estimand.name not in rates or target.at.keys() & {"versus", "contrast"}:
        return None
    rate, z = rates[estimand.name], ndtri((1 + level) / 2)
    share = prevalence if estimand.name == "sensitivity" else 1 - prevalence
    if target.width:
        return "Buderer's (1996) formula", z**2 * rate * (1 - rate) / (target.width / 2) ** 2 / share
    goal = estimand.goal if target.excludes is None else target.excludes
    if goal is None or target.power is None or goal == rate:
        return None
    reach = z * math.sqrt(goal * (1 - goal)) + ndtri(target.power) * math.sqrt(rate * (1 - rate))
    return "the formula for one proportion", (reach / (rate - goal)) ** 2 / share
