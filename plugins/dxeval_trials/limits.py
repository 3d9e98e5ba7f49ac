"""Limits for a binary outcome, which keep to the values that risks and their differences can take."""

import numpy as np
from attrs import evolve, frozen
from scipy.special import expit, logit

from dxeval import Array, Interval, IntervalRule, Question, join_notes, note_where

#: By estimand, and by how two groups' values of it are compared.
_POSSIBLE = {
    ("strategy_mean", None): (0, 1),
    ("strategy_mean", "difference"): (-1, 1),
    ("difference", None): (-1, 1),
    ("difference", "difference"): (-2, 2),
    ("complier_difference", None): (-1, 1),
}
#: In Wald margins. A single event needs about this much; the logit scale gives far more next to 0 or 1.
_WIDEST = 3


@frozen(kw_only=True)
class RiskLimits(IntervalRule):
    """A risk's t interval is built on the logit scale, and every interval ends at the last possible value."""

    name = "risk"

    def interval(self, question: Question, usual: Interval) -> Interval:
        if (question.estimand.name, question.contrast) == ("strategy_mean", None) and usual.df is not None:
            lower, upper = _on_logit_scale(usual.estimate, np.subtract(usual.upper, usual.lower) / 2)
            usual = evolve(usual, lower=lower, upper=upper)
        return within_possible(question, usual)


def within_possible(question: Question, interval: Interval) -> Interval:
    if (asked := (question.estimand.name, question.contrast)) not in _POSSIBLE:
        return interval
    lower, upper, (least, most) = np.asarray(interval.lower), np.asarray(interval.upper), _POSSIBLE[asked]
    beyond = (upper <= least) | (lower >= most)
    lower, upper = (np.where(beyond, np.nan, limit.clip(least, most)) for limit in (lower, upper))
    note = note_where(beyond, "There is no interval, because all of it would be impossible.")
    return evolve(interval, lower=lower, upper=upper, note=join_notes(interval.note, note))


@np.errstate(all="ignore")
def _on_logit_scale(risk: Array, margin: Array) -> tuple[Array, Array]:
    """An estimate outside 0 to 1 has no logit, and keeps its margin. One of 0 or 1 gets the widest."""
    risk = np.where(np.abs(risk - 1) < 1e-10, 1, risk)
    inside, step = (risk >= 0) & (risk <= 1), margin / (risk * (1 - risk))
    lower = np.fmax(expit(logit(risk) - step), risk - _WIDEST * margin)
    upper = np.fmin(expit(logit(risk) + step), risk + _WIDEST * margin)
    return np.where(inside, lower, risk - margin), np.where(inside, upper, risk + margin)
