"""The effect among compliers (Angrist, Imbens and Rubin 1996), with Fieller's interval."""

from collections.abc import Collection, Iterator
from typing import ClassVar

import numpy as np
import xarray as xr
from attrs import evolve, frozen
from scipy.special import stdtrit

from dxeval import (
    Analysis,
    Array,
    Caution,
    Context,
    Covariance,
    Design,
    Draws,
    Fit,
    Interval,
    IntervalRule,
    Question,
    Section,
    counted,
    join_notes,
    note_where,
)
from dxeval_trials import cautions
from dxeval_trials.arms.estimators import ByArm
from dxeval_trials.designs import TwoArmTrial
from dxeval_trials.equations.dual import EVERYONE, Dual
from dxeval_trials.equations.gestimation import MEANS
from dxeval_trials.equations.inference import Equations, wald_test
from dxeval_trials.equations.models import Models
from dxeval_trials.equations.rows import is_binary
from dxeval_trials.equations.stack import Stack
from dxeval_trials.limits import within_possible
from dxeval_trials.reading.plausibility import defiance

#: The usual rule for a weak instrument: a first-stage F statistic under 10.
_WEAK = np.sqrt(10)


@frozen(kw_only=True)
class FiellerLimits(IntervalRule):
    """Fieller's (1954) interval for a value that is divided by the share of compliers.

    Parameters
    ----------
    risks
        Whether the outcome is binary, so that intervals end at the last possible value.
    """

    name = "fieller"

    risks: bool = False

    def interval(self, question: Question, usual: Interval) -> Interval:
        name, spread = question.estimand.name, question.fit.spread
        divided = name in ("strategy_mean", "difference", "complier_difference")
        if divided and question.contrast is None and isinstance(spread, Covariance):
            share, of_share = question.fit.parameters["complier_share"].value, spread.values["complier_share"]
            t = stdtrit(spread.df, (1 + question.level) / 2)
            if name == "strategy_mean":
                share, of_share, t = (np.expand_dims(each, -1) for each in (share, of_share, t))
            usual = _fieller(usual, t * spread.values[name], t * of_share / share)
        return within_possible(question, usual) if self.risks else usual


@np.errstate(all="ignore")
def _fieller(usual: Interval, own: Array, relative: Array) -> Interval:
    """`own` is t times the value's covariance root. `relative` is the same for the log of its denominator."""
    firmness, skew = 1 - np.square(relative).sum(axis=0), (own * relative).sum(axis=0)
    reach = np.sqrt(skew**2 + firmness * np.square(own).sum(axis=0))
    unbounded = (firmness <= 0) & ~np.isnan(skew)
    lower, upper = (
        np.where(unbounded, side * np.inf, usual.estimate + (side * reach - skew) / firmness)
        for side in (-1, 1)
    )
    why = "The data do not bound this: the arms barely differ in the test received."
    return evolve(
        usual, lower=lower, upper=upper, df=None, note=join_notes(usual.note, note_where(unbounded, why))
    )


@frozen(kw_only=True)
class ComplierEffect(ByArm):
    """The effect of having test 1, among patients who would have whichever test they were assigned.

    It needs no disease status. Treatment is as it happened, and not as the protocol gave it.
    """

    name: ClassVar[str] = "complier_effect"
    designs: ClassVar[tuple[str, ...]] = (TwoArmTrial.name,)
    called = "effect among compliers"
    question = "among those who would have either test as assigned"

    def supplies(self, design: Design) -> Collection[str]:
        return (*super().supplies(design), "complier_difference", "complier_share")

    def _needs(self, two_arm: bool) -> tuple[str, ...]:
        return ("assigned_test", "received_test")

    def _must_be_complete(self, data: xr.Dataset) -> dict[str, Array]:
        # Those who had neither test did not have test 1.
        needed = {"assigned_test", *self._named_columns()}
        return {name: values for name, values in super()._must_be_complete(data).items() if name in needed}

    def _compare(self, stack: Stack, weight: Dual, models: Models) -> None:
        arm, tested = stack.rows["assigned_test"], 1.0 * (stack.rows["received_test"] == 1)
        uptake = [stack.mean(f"uptake{test}", tested, weight * (arm == test)) for test in (0, 1)]
        share = stack.mean("complier_share", uptake[1] - uptake[0], EVERYONE)
        instrument = weight * (arm - stack.mean("allocation", arm, weight))
        if stack.solving:
            single = (stack.rows.count * np.abs(instrument.value)).sum(axis=1) == 0
            stack.fail(single, "All the patients who have an outcome are in a single arm.")
            alike = np.abs(share.value[:, 0]) < 1e-12
            stack.fail(alike, "The same share of each arm had test 1, so there are no compliers.")
        for test, block in enumerate(MEANS):
            stack.mean(block, stack.outcome(), instrument * (tested == test))

    def _inferred(self, systems: list[Equations], context: Context) -> Fit:
        fit = super()._inferred(systems, context)
        difference, share = (fit.parameters[name] for name in ("difference", "complier_share"))
        roots = [system.estimated["roots"] for system in systems]
        of_difference, of_share = (
            np.concatenate([part[name] for part in roots]).T for name in ("difference", "complier_share")
        )
        # The test that agrees with Fieller's interval is that of intention to treat.
        error = np.linalg.norm(of_difference + difference.value * of_share / share.value, axis=0)

        def uncertainty() -> Covariance | Draws:
            assert fit.spread is not None
            values = fit.spread.values
            return evolve(fit.spread, values={**values, "complier_difference": values["difference"]})

        return evolve(
            fit,
            parameters={**fit.parameters, "complier_difference": difference},
            uncertainty=uncertainty,
            hypotheses={
                "no_difference": wald_test(difference.value / error, fit.hypotheses["no_difference"].df)
            },
            details={"share_error": np.linalg.norm(of_share, axis=0)},
        )

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        return evolve(
            super().fit(data, context), intervals=FiellerLimits(risks=is_binary(data["outcome"].values))
        )

    def _cautions(self, fit: Fit, data: xr.Dataset, context: Context) -> Iterator[Caution]:
        share = np.asarray(fit.parameters["complier_share"].value).item()
        if share < _WEAK * fit.details["share_error"].item():
            text = (
                f"Assignment changed the share who had test 1 by only {100 * share:.1f} points, so the "
                "effect among compliers is poorly determined. Only Fieller's interval allows for that."
            )
            yield Caution("few_compliers", text, "serious")
        if "disease" in data:
            yield from defiance(
                *(data[role].values[0] for role in ("assigned_test", "received_test", "disease"))
            )
        if (untested := np.isnan(data["received_test"].values[0])).any():
            text = (
                f"{counted(untested.sum(), 'patient')} had neither test, and count with those who had test "
                "0. If assignment decided who went untested, the effect is partly of test 1 against no "
                "test."
            )
            yield cautions.by_share("neither_test", text, untested.mean())

    @staticmethod
    def section(analysis: Analysis) -> Section:
        from dxeval_trials.arms.report import complier_section

        return complier_section(analysis, ComplierEffect)
