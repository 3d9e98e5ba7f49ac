"""The limits of comparisons between modalities, and between an algorithm and readers."""

import numpy as np
from attrs import frozen
from scipy.special import ndtr, stdtr, stdtrit

from dxeval import Array, Fit, Interval, Question, note_where
from dxeval.stats import Limits, bisect
from dxeval_markers.roc.rule import MarkerLimits, fieller_limits

#: A standard error under this is rounding error.
NO_ERROR = 1e-7


@frozen(kw_only=True)
class ReaderLimits(MarkerLimits):
    """A measure's detail `pairs` holds, for each two arms, their difference's SE and df, their correlation,
    and whether one is an algorithm."""

    name = "readers"

    def interval(self, question: Question, usual: Interval) -> Interval:
        name = question.estimand.name
        if not question.positions or f"{name}_pairs" not in question.fit.details or question.estimand.grid():
            return super().interval(question, usual)
        return self.compared(question.fit, name, question.positions, str(question.contrast), question.level)

    @np.errstate(all="ignore")
    def compared(self, fit: Fit, name: str, positions: tuple[int, int], kind: str, level: float) -> Interval:
        se, df, r, algorithm = fit.details[f"{name}_pairs"][..., positions[0], [positions[1]]]
        values, errors = (
            [np.asarray(each)[:, [position]] for position in positions]
            for each in (fit.parameters[name].value, fit.details[f"{name}_se"][0])
        )
        gap, tail = values[0] - values[1], (1 - level) / 2

        def by_mover(tail: Array | float, kind: str) -> Limits:
            own = self.limits(fit, name, tail)
            assert own
            first, second = (Limits(*(each[:, [at]] for each in own)) for at in positions)
            return first.compared(second, kind, r)

        def reached() -> Array:
            def passed(score: Array) -> Array:
                found = by_mover(ndtr(-score), "difference")
                return (found.lower <= 0) & (found.upper >= 0)

            return np.where(np.isnan(se), np.nan, 2 * ndtr(-bisect(passed, 0 * gap, 8, steps=30)))

        flat = se < NO_ERROR
        if algorithm.any() and self.kind == "score":
            found, p_value = by_mover(tail, kind), reached
        else:
            found = _by_t(values, errors, se, -stdtrit(df, tail), kind)
            found = Limits(*np.where(flat, by_mover(tail, kind), found)) if flat.any() else found
            p_value = np.where(flat, np.nan, 2 * stdtr(df, -np.abs(gap) / se))
        of_ratio = np.sqrt(np.maximum(_ratio_variance(values, errors, se), 0))
        return Interval(
            estimate=found.estimate,
            se=se if kind == "difference" else of_ratio,
            lower=found.lower,
            upper=found.upper,
            p_value=p_value,
            note=note_where(
                flat & (not callable(p_value)), "There is no test, as the difference shows no variation."
            ),
        )


def _covariance(errors: list[Array], se: Array) -> Array:
    """Of two values, from their standard errors and that of their difference."""
    return (errors[0] ** 2 + errors[1] ** 2 - se**2) / 2


def _ratio_variance(values: list[Array], errors: list[Array], se: Array) -> Array:
    ratio, covariance = values[0] / values[1], _covariance(errors, se)
    return (errors[0] ** 2 + (ratio * errors[1]) ** 2 - 2 * ratio * covariance) / values[1] ** 2


def _by_t(values: list[Array], errors: list[Array], se: Array, t: Array, kind: str) -> Limits:
    if kind == "difference":
        gap = values[0] - values[1]
        return Limits(gap, gap - t * se, gap + t * se)
    r = np.nan_to_num(_covariance(errors, se) / (errors[0] * errors[1]), posinf=0, neginf=0)
    return fieller_limits(values, [t * error for error in errors], r)
