"""An answer over the values of an assumption that the data cannot check, and where its conclusion turns."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xarray as xr
from attrs import evolve, frozen
from scipy.special import ndtri

from dxeval.arrays import Array
from dxeval.core.fit import Fit
from dxeval.core.interfaces import Context, Estimand, Estimator, fit_or_fail, needs_of
from dxeval.core.structuring import structure
from dxeval.core.targets import GOAL, NON_INFERIORITY
from dxeval.inference.rows import Rows
from dxeval.inference.tabulation import tests_of, value_rows
from dxeval.reporting.frames import GUIDE
from dxeval.reporting.numbers import format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PARTS = ("values", "used", "limits", "tested", "claims")


@frozen(eq=False)
class Sweep:
    """What the fits at ascending `values` of an assumption gave.

    Parameters
    ----------
    used
        Marks the value that the analysis itself assumed.
    limits
        The estimate, the lower and the upper limit, shaped (3, value, the estimands' rows).
    tested, claims
        Shaped (value, test), and above 0 where a test rejects: the fit's first hypothesis, and the analysis's
        goals and margins.
    ratio
        Whether the values are ratios, and so spaced by their logarithms.
    """

    values: Array
    used: Array
    limits: Array
    tested: Array
    claims: Array
    ratio: bool

    @staticmethod
    def details(
        name: str,
        fit: Fit,
        data: xr.Dataset,
        context: Context,
        used: float,
        estimators: Mapping[float, Estimator],
        estimands: Sequence[Any],
    ) -> dict[str, Callable[[], Array]]:
        """For `appraise`: details that refit, with an estimator for each value, when first wanted."""
        found = cache(partial(_refitted, fit, data, context, used, estimators, estimands))
        return {f"{name}_{part}": partial(lambda part: found()[part], part) for part in _PARTS}

    @classmethod
    def of(cls, fit: Fit, name: str, ratio: bool) -> Self | None:
        """None if the fit has no such details."""
        if f"{name}_values" not in fit.details:
            return None
        values, used, limits, tested, claims = (fit.details[f"{name}_{part}"] for part in _PARTS)
        return cls(values, used > 0, limits, tested, claims, ratio)

    def on_claims(self, what: str, unit: str = "", factor: float = 1) -> str:
        """As `turning`, for the goals and margins together; or "" if there are none."""
        evidence = self.claims.min(axis=1)
        met = "met" if evidence[self.used] > 0 else "not met"
        aims = "the goal or margin is" if self.claims.shape[1] == 1 else "the goals and margins are"
        return self.turning(f"The conclusion that {aims} {met}", evidence, what, unit, factor)

    def turning(self, conclusion: str, evidence: Array, what: str, unit: str = "", factor: float = 1) -> str:
        """Where `evidence` changes its sign, as "`conclusion` would change if `what` were above 2 `unit`"."""
        known = ~np.isnan(evidence)
        if not known[self.used].all() or known.sum() < 2:
            return ""
        values, evidence = self.values[known], evidence[known]
        scale = np.log(values) if self.ratio else values
        at = np.flatnonzero((evidence[:-1] > 0) != (evidence[1:] > 0))
        turns = scale[at] + (scale[at + 1] - scale[at]) * evidence[at] / (evidence[at] - evidence[at + 1])
        turns, before = np.exp(turns) if self.ratio else turns, values[at] < self.values[self.used]
        sides = [f"below {format_number(factor * each, 2)}" for each in turns[before][-1:]]
        sides += [f"above {format_number(factor * each, 2)}" for each in turns[~before][:1]]
        least, most = (format_number(factor * each, 2) for each in values[[0, -1]])
        where = f"would change if {what} were {' or '.join(sides)}"
        where = where if sides else f"would stand if {what} were anywhere from {least} to {most}"
        return f"{conclusion} {where} {unit}".strip() + "."

    def plot(self, axes: Axes, row: int, factor: float = 1, **style: Any) -> None:
        """One row with its interval as a band, and a point where the analysis stands."""
        estimate, lower, upper = factor * self.limits[..., row]
        (line,) = axes.plot(self.values, estimate, markevery=self.used.tolist(), **{"marker": "o", **style})
        axes.fill_between(self.values, lower, upper, color=line.get_color(), alpha=0.15, linewidth=0)
        axes.axvline(self.values[self.used].item(), **GUIDE)
        if self.ratio:
            axes.set_xscale("log", base=2)
            axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")


def _refitted(
    fit: Fit,
    data: xr.Dataset,
    context: Context,
    used: float,
    estimators: Mapping[float, Estimator],
    estimands: Sequence[Any],
) -> dict[str, Array]:
    shown, claimed = (
        structure(list(estimands), tuple[Estimand, ...]),
        [e for e in context.estimands if e.claims],
    )
    values, level = sorted({used, *estimators}), context.level
    summaries = {}
    for value in values:
        # One seed for all, so that Monte Carlo error does not roughen the curve.
        again = evolve(context, rng=np.random.default_rng(0), needs=needs_of([*shown, *claimed]))
        own = fit if value == used else fit_or_fail(estimators[value], data, again)
        if not np.any(own.failure != ""):
            rows = Rows.stack(list(value_rows(own, shown, level).values()))
            tests = tests_of(own, claimed, level, context.versus)
            summaries[value] = (
                np.concatenate([rows.values[name] for name in ("estimate", "lower", "upper")]),
                _evidence([tests[name] for name in list(own.hypotheses)[:1]], 1 - level),
                _evidence(
                    [tests[name] for name in (GOAL, NON_INFERIORITY) if name in tests], (1 - level) / 2
                ),
            )
    limits, tested, claims = map(np.array, zip(*summaries.values(), strict=True))
    fitted = np.array(list(summaries))
    return dict(
        zip(_PARTS, (fitted, 1 * (fitted == used), limits.swapaxes(0, 1), tested, claims), strict=True)
    )


def _evidence(tests: Sequence[Rows], size: float) -> Array:
    """On the normal scale, where it is nearly linear in the assumption. With no test, one NaN."""
    p_values = np.concatenate([rows.values["p_value"][0] for rows in tests] or [[np.nan]])
    return ndtri(size) - ndtri(p_values.clip(1e-15, 1 - 1e-15))
