"""The interval rule for proportions that count patients."""

import numpy as np
from attrs import evolve, frozen
from scipy.special import ndtri, stdtrit

from dxeval.arrays import note_where
from dxeval.core.fit import Covariance, Fit
from dxeval.core.hooks import hookimpl
from dxeval.core.rules import Interval, IntervalRule, Question
from dxeval.stats.binomial import clopper_pearson, korn_graubard


@frozen(kw_only=True)
class BinomialLimits(IntervalRule):
    """Limits for what is made from parameters with an `effective_size`.

    A proportion of 0 or 1 gets the exact binomial interval, and bounds the estimands that it puts at an edge
    of their own. A curve's ends rest on a patient or two, too few for the logit scale, so all its points get
    Korn and Graubard's limits.

    Parameters
    ----------
    throughout
        Give the proportions themselves those limits at every value. For plain counts they are exact.
    """

    name = "binomial"
    throughout: bool = False

    def interval(self, question: Question, usual: Interval) -> Interval:
        fit, estimand = question.fit, question.estimand
        itself = estimand.is_supplied(fit.parameters)
        used = [estimand.name] if itself else estimand.needs()
        counted = [name for name in used if fit.parameters[name].effective_size is not None]
        if question.contrast or not counted or not isinstance(fit.spread, Covariance):
            return usual
        if question.output or (itself and self.throughout):
            usual = _korn_graubard(usual, question.level)
        at_edge = np.isnan(usual.lower) & ~np.isnan(usual.estimate)
        if not at_edge.any():
            return usual
        # From the edge to the exact limit, and on by as much as the other parameters leave uncertain.
        inside = question.usual_for(_off_the_edge(fit, counted, question.level))
        bounded = at_edge & ~np.isnan(inside.lower) & (inside.estimate != usual.estimate)
        exact = note_where(bounded, "At this edge, the interval rests on an exact binomial limit.")
        return evolve(
            usual,
            lower=np.where(bounded, np.minimum(usual.estimate, inside.lower), usual.lower),
            upper=np.where(bounded, np.maximum(usual.estimate, inside.upper), usual.upper),
            note=np.where(bounded, exact, usual.note),
        )


@np.errstate(all="ignore")
def _korn_graubard(usual: Interval, level: float) -> Interval:
    if usual.span is None:
        return usual
    least, width, tail = usual.span[0], usual.span[1] - usual.span[0], (1 + level) / 2
    widening = 1 if usual.df is None else stdtrit(usual.df, tail) / ndtri(tail)
    limits = korn_graubard((usual.estimate - least) / width, np.asarray(widening * usual.se / width), level)
    lower, upper = (np.where(np.isnan(usual.lower), np.nan, least + width * limit) for limit in limits)
    return evolve(usual, lower=lower, upper=upper)


def _off_the_edge(fit: Fit, names: list[str], level: float) -> Fit:
    """With each named proportion that is 0 or 1 held at its other exact limit, and no degrees of freedom."""
    assert isinstance(fit.spread, Covariance)
    parameters = {name: evolve(parameter, df=None) for name, parameter in fit.parameters.items()}
    roots = dict(fit.spread.values)
    for name in names:
        value, size = np.asarray(parameters[name].value), np.asarray(parameters[name].effective_size)
        limit = clopper_pearson(size, size, level)[0]
        parameters[name] = evolve(
            parameters[name], value=np.select([value == 1, value == 0], [limit, 1 - limit], value)
        )
        if name in roots:
            roots[name] = np.where((value == 0) | (value == 1), 0, roots[name])
    return evolve(fit, parameters=parameters, uncertainty=Covariance(roots))


@hookimpl
def dxeval_components() -> list[type[IntervalRule]]:
    return [BinomialLimits]
