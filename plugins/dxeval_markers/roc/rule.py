"""The limits of what is made from a marker's ranks. They are this project's own."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from attrs import evolve, frozen
from scipy.special import betainc, ndtr, ndtri, stdtr, stdtrit

from dxeval import Array, Fit, Hypothesis, Interval, IntervalRule, Question, note_where
from dxeval.counting import CountLimits, Method, Share, after_test
from dxeval.stats import NULLS, Limits, bisect, wilson_at

Kind = Literal["score", "wald", "probit"]
#: The normal scores at which a fit keeps the limits of its cut-off.
CUTOFF_SCORES = np.arange(121) / 20


@frozen(kw_only=True)
class MarkerLimits(IntervalRule):
    """`kind` is that of areas, and `counts` that of proportions at a threshold."""

    name = "markers"
    gives_way = True
    compares_as_observed = True
    kind: Kind = "score"
    counts: Method = "mid_p"

    def interval(self, question: Question, usual: Interval) -> Interval:
        fit, name, tail = question.fit, question.estimand.name, (1 - question.level) / 2
        if question.output:
            found = self._of_curve(question, usual, tail)
        elif not question.estimand.is_supplied(fit.parameters) or name in fit.details:
            return self._of_counts(question, usual)
        elif question.contrast:
            return self._compared(question, usual, tail)
        else:
            found = self.limits(fit, name, tail)
        return usual if found is None else _interval(found, usual)

    def one_sided(self, question: Question, bound: float, above: bool) -> Hypothesis | None:
        counted = "sensitivity" in question.fit.details and "apparent_youden" not in question.fit.parameters
        return CountLimits(limits=self.counts).one_sided(question, bound, above) if counted else None

    def _of_counts(self, question: Question, usual: Interval) -> Interval:
        if not {"sensitivity", question.estimand.name} & question.fit.details.keys():
            return usual
        found = CountLimits(limits=self.counts).interval(question, usual)
        # Corrected for optimism, a proportion is no longer one count over another.
        corrected = "apparent_youden" in question.fit.parameters
        return evolve(found, numerator=None, denominator=None) if corrected else found

    @np.errstate(all="ignore")
    def limits(self, fit: Fit, name: str, tail: Array | float) -> Limits | None:
        """Of a parameter, for every marker. None if it takes the usual ones."""
        details, value, q = fit.details, np.asarray(fit.parameters[name].value), -ndtri(tail)
        if f"{name}_line" in details and (mean := self.limits(fit, "partial_auc", tail)):
            start, slope = details[f"{name}_line"]
            return Limits(*(start + slope * each for each in mean))
        if f"{name}_mixture" in details:
            return mixture_limits(value, details[f"{name}_mixture"], tail)
        if f"{name}_shares" in details:
            among = (
                Share(*each).limits(tail, self.counts) for each in np.split(details[f"{name}_shares"], 2)
            )
            return next(among).over(next(among))
        if f"{name}_share" in details:
            return Share(*details[f"{name}_share"]).limits(tail, self.counts)
        if f"{name}_ladder" in details:
            scores, lower, upper = details[f"{name}_ladder"]
            rung = np.argmax(scores >= np.minimum(q, CUTOFF_SCORES[-1]) - 1e-9, axis=-1)[..., None]
            return Limits(
                value, *(np.take_along_axis(each, rung, axis=-1)[..., 0] for each in (lower, upper))
            )
        if f"{name}_size" not in details:
            return None
        size, se = details[f"{name}_size"][0], np.linalg.norm(_roots(fit, name), axis=0)
        if f"{name}_df" in details:
            q = -stdtrit(details[f"{name}_df"][0], tail)
        if self.kind == "score":
            return score_limits(value, se**2, size, q)
        if self.kind == "wald":
            ends = [(value + sign * q * se).clip(0, 1) for sign in (-1, 1)]
        else:
            step = q * se * np.sqrt(2 * np.pi) * np.exp(ndtri(value) ** 2 / 2)
            ends = [ndtr(ndtri(value) + sign * step) for sign in (-1, 1)]
        return Limits(value, *(np.where(size > 0, end, np.nan) for end in ends))

    @np.errstate(all="ignore")
    def _compared(self, question: Question, usual: Interval, tail: float) -> Interval:
        """By MOVER, from the limits of each side."""
        fit, name, kind = question.fit, question.estimand.name, str(question.contrast)
        if question.positions and f"{name}_mixture" in fit.details:
            return usual if kind == "difference" else _ratio_of_heights(question, usual, tail)
        own = self.limits(fit, name, tail)
        if own is None or (self.kind == "wald" and f"{name}_size" in fit.details):
            return usual
        if question.versus:
            return _interval(own.compared(self.limits(question.versus, name, tail) or own, kind), usual)
        assert question.positions
        first, second = (Limits(*(each[:, [position]] for each in own)) for position in question.positions)
        _, r, se = _pair(fit, name, question.positions)
        found = first.compared(second, kind, r)
        if f"{name}_pair_df" not in fit.details:
            return _interval(found, usual)
        df = fit.details[f"{name}_pair_df"][0][:, question.positions[0], [question.positions[1]]]
        p_value = np.where(se > 1e-9, 2 * stdtr(df, -np.abs(first.estimate - second.estimate) / se), np.nan)
        at_odds = (p_value < 2 * tail) != ((found.lower > NULLS[kind]) | (found.upper < NULLS[kind]))
        note = np.where(
            np.isnan(p_value),
            "There is no test, as the difference shows no variation.",
            note_where(at_odds, "The test and the interval are by different methods, and disagree here."),
        )
        return evolve(_interval(found, usual), p_value=p_value, note=note)

    def _of_curve(self, question: Question, usual: Interval, tail: float) -> Limits | None:
        """Each point is a binary test at its threshold."""
        details, output, grid = question.fit.details, question.output, question.estimand.grid()
        if question.estimand.name == "roc_curve" and f"curve_{output}_size" in details:
            return self.limits(question.fit, f"curve_{output}", tail)
        if question.estimand.name not in ("roc_curve", "proc_curve") or "curve_counts" not in details:
            return None
        tp, fp, fn, tn = details["curve_counts"][..., None] if grid else details["curve_counts"]

        def share(hits: Array, misses: Array) -> Limits:
            return Share.independent(hits, hits + misses).limits(tail, self.counts)

        if not grid:
            return share(
                *{"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}[output]
            )
        prevalence = np.asarray(grid["prevalence"])
        if output == "ppv":
            return after_test(prevalence, share(tp, fn).over(share(fp, tn)))
        return after_test(prevalence, share(fn, tp).over(share(tn, fp))).complement()


def _interval(found: Limits, usual: Interval) -> Interval:
    return Interval(estimate=usual.estimate, se=usual.se, lower=found.lower, upper=found.upper)


def _pair(fit: Fit, name: str, positions: tuple[int, int]) -> tuple[list[Array], Array, Array]:
    """Two markers' standard errors, their correlation, and the standard error of their difference."""
    one, other = (_roots(fit, name)[:, :, [position]] for position in positions)
    first, second, of_gap = (np.linalg.norm(root, axis=0) for root in (one, other, one - other))
    return [first, second], np.nan_to_num((one * other).sum(axis=0) / (first * second)), of_gap


def _ratio_of_heights(question: Question, usual: Interval, tail: float) -> Interval:
    """Fieller's limits, with the t test of the difference."""
    assert question.positions
    parameter, at = question.fit.parameters[question.estimand.name], list(question.positions)
    errors, r, se = _pair(question.fit, question.estimand.name, question.positions)
    first, second = (np.asarray(parameter.value)[:, [position]] for position in at)
    df = np.asarray(parameter.df)[:, at].min(axis=1, keepdims=True)
    found = fieller_limits([first, second], [-stdtrit(df, tail) * error for error in errors], r)
    distance = np.where(first == second, 0, np.abs(first - second) / se)
    return evolve(_interval(found, usual), p_value=2 * stdtr(df, -distance))


def _roots(fit: Fit, name: str) -> Array:
    assert fit.spread
    return fit.spread.values[name]


def score_limits(value: Array, variance: Array, size: Array, q: Array | float) -> Limits:
    """The outermost of Wilson's limits, and of those that allow for atypical patients not yet seen."""
    g = q**2 / (2 * size)
    b = g * (1 - 2 * value)
    spread = np.sqrt(b**2 + 4 * (1 + g) * q**2 * variance)
    lower, upper = (value + (b + sign * spread) / (2 * (1 + g)) for sign in (-1, 1))
    trials = value * (1 - value) / variance
    least, most = wilson_at(value * trials, trials, q)
    usable = np.isfinite(trials) & (trials > 0)
    lower, upper = (
        np.where(usable, np.minimum(lower, least), lower),
        np.where(usable, np.maximum(upper, most), upper),
    )
    return Limits(value, lower.clip(0, 1), upper.clip(0, 1))


def fieller_limits(values: Sequence[Array], margins: Sequence[Array], r: Array) -> Limits:
    """Of a ratio, from each side's margin of error. They leave out 1 when the difference's leave out 0."""
    first, second = (
        Limits(value, value - margin, value + margin) for value, margin in zip(values, margins, strict=True)
    )
    found = first.over(second, r)
    lower, upper = np.where(first.lower > 0, found.lower, 0), np.where(second.lower > 0, found.upper, np.inf)
    return Limits(
        found.estimate,
        *(np.where(np.isnan(found.estimate + sum(margins)), np.nan, end) for end in (lower, upper)),
    )


def mixture_limits(value: Array, mixture: Array, tail: Array | float) -> Limits:
    """Central quantiles of a mixture of betas along the last axis, widened to reach the value."""
    hits, misses, weights = mixture
    chances = np.array([tail, 1 - tail]).reshape(2, *[1] * value.ndim)

    def passed(limit: Array) -> Array:
        return np.vecdot(weights, betainc(hits + 0.5, misses + 0.5, limit[..., None])) > chances

    lower, upper = bisect(passed, np.zeros((2, *value.shape)), 1, steps=26)
    known = ~np.isnan(weights).any(axis=-1)
    return Limits(
        value, *(np.where(known, end, np.nan) for end in (np.minimum(lower, value), np.maximum(upper, value)))
    )
