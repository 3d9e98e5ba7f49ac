"""Intervals that do not rest on the marker's being logistic, and those of the best threshold.

A marker of another shape biases the rates in the tails by several standard errors. So beside its own
parameters a fit may hold those of the flexible model, and each interval then reaches as far as either
model's. It covers at least as often as the flexible one, with no test to choose between them.
"""

from collections.abc import Mapping

import numpy as np
from attrs import evolve, frozen
from scipy.special import ndtri, stdtrit

from dxeval import Covariance, Fit, Interval, IntervalRule, Question, note_where
from dxeval.stats import Limits
from dxeval_meta.thresholds.best import BestThreshold
from dxeval_meta.thresholds.curve import CURVE, EFFECTS, RANGE, RATES, TAILS

_MODELS_OWN = (*EFFECTS, *TAILS, "box_cox_power")
#: The name under which a fit holds each of the flexible model's parameters.
FLEXIBLE = {name: f"flexible_{name}" for name in (*RATES, *CURVE, *_MODELS_OWN)}
_AT_AN_END = "The best threshold is at an end of those that the studies reported, so it has no interval."


def holding(fit: Fit, flexible: Fit) -> Fit:
    """With the flexible model's parameters beside its own."""
    assert isinstance(fit.spread, Covariance) and flexible.spread
    parameters = {held: evolve(flexible.parameters[name], listed=False) for name, held in FLEXIBLE.items()}
    roots = {held: flexible.spread.values[name] for name, held in FLEXIBLE.items()}
    return evolve(
        fit,
        parameters={**fit.parameters, **parameters},
        uncertainty=evolve(fit.spread, values={**fit.spread.values, **roots}).padded(),
        unconverged=fit.unconverged or flexible.unconverged,
    )


def _as_flexible(fit: Fit) -> Fit:
    """With the flexible model's parameters in place of its own."""

    def swapped[Value](values: Mapping[str, Value]) -> dict[str, Value]:
        return {**values, **{name: values[held] for name, held in FLEXIBLE.items()}}

    assert fit.spread
    spread = evolve(fit.spread, values=swapped(fit.spread.values))
    return evolve(fit, parameters=swapped(fit.parameters), uncertainty=spread)


@frozen(kw_only=True)
class ThresholdLimits(IntervalRule):
    """The best threshold's interval is built on the model's own scale, and there is none at an end.

    Parameters
    ----------
    widened
        Whether each interval takes in that of the flexible model.
    """

    name = "thresholds"
    widened: bool = False

    @np.errstate(all="ignore")
    def interval(self, question: Question, usual: Interval) -> Interval:
        own = _on_own_scale(question, usual)
        # A parameter of one model has another meaning in the other.
        if not self.widened or question.estimand.name in _MODELS_OWN:
            return own
        wider = _flexible_limits(question, question.fit)
        if question.versus:
            wider = wider.compared(_flexible_limits(question, question.versus), question.contrast)
        lower = np.where(wider.lower < own.lower, wider.lower, own.lower)
        upper = np.where(wider.upper > own.upper, wider.upper, own.upper)
        return evolve(own, lower=lower, upper=upper)


def _flexible_limits(question: Question, fit: Fit) -> Limits:
    found = _on_own_scale(question, question.usual_for(_as_flexible(fit)))
    # At the edge of the possible values there are no limits, and the estimate stands for them.
    return Limits(found.estimate, np.fmin(found.lower, found.estimate), np.fmax(found.upper, found.estimate))


def _on_own_scale(question: Question, usual: Interval) -> Interval:
    if not isinstance(question.estimand, BestThreshold):
        return usual
    tail, shape = (1 + question.level) / 2, (-1, *[1] * (usual.estimate.ndim - 1))
    lowest, highest, logarithmic = (
        np.asarray(question.fit.parameters[name].value).reshape(shape) for name in (*RANGE, "logarithmic")
    )
    at_an_end = np.isclose(usual.estimate, lowest, atol=0) | np.isclose(usual.estimate, highest, atol=0)
    se = np.where(at_an_end, np.nan, usual.se)
    margin = se * (ndtri(tail) if usual.df is None else stdtrit(usual.df, tail))
    lower, upper = (
        np.where(logarithmic, usual.estimate * np.exp(side / usual.estimate), usual.estimate + side)
        for side in (-margin, margin)
    )
    return evolve(usual, se=se, lower=lower, upper=upper, note=note_where(at_an_end, _AT_AN_END))
