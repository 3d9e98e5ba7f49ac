"""Whether simulated studies achieve a target's aims, and whether any size could."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from dxeval.arrays import Array
from dxeval.core.targets import GOAL, Aim, Target
from dxeval.errors import InputError, suggestion
from dxeval.inference.performance import rejections
from dxeval.inference.rows import Rows
from dxeval.reporting.numbers import format_number
from dxeval.running.blocks import Experiment
from dxeval.running.outcomes import Outcome
from dxeval.running.seeding import stream
from dxeval.stats.binomial import wilson


class Claim(NamedTuple):
    """That one row of an estimand, which is `true` in the scenario, is on one side of a bound."""

    title: str
    picks: dict[str, Any]
    true: float
    bound: float
    above: bool
    #: As "CT against MRI", if it is a comparison.
    compared: str

    @property
    def side(self) -> str:
        return "above" if self.above else "below"

    def holds(self, values: Array | float) -> Array:
        # Rounding must not decide a tie.
        gap = np.round(np.subtract(values, self.bound), 12)
        return gap > 0 if self.above else gap < 0


def claim_of(aim: Aim, experiment: Experiment, scenario: Any) -> Claim | None:
    """What the aim would show. None for a width or a hypothesis, or where the scenario gives no truth."""
    estimand, picks = aim.claimed, dict(aim.at)
    if estimand is None or aim.width:
        return None
    if aim.excludes is not None:
        bound = aim.excludes
    elif aim.tested == GOAL and estimand.goal is not None:
        bound = estimand.goal
    else:
        kind, bound = estimand.tolerated()
        picks |= {} if estimand.compares else {"contrast": kind}
    rows = experiment.stated_values(scenario).get(estimand.title)
    with suppress(InputError):
        if rows and len(found := rows.matching(picks)) == 1:
            true = rows.values["estimate"][0, found[0]]
            above = true > bound if aim.excludes is not None else estimand.direction == "higher"
            keys = {name: labels[found[0]] for name, labels in rows.keys.items() if name != "contrast"}
            compared = f"{next(iter(keys.values()))} against {keys['versus']}" if keys.get("versus") else ""
            return (
                None if np.isnan(true) else Claim(estimand.title, picks, true, bound, bool(above), compared)
            )
    return None


def out_of_reach(target: Target, claims: list[Claim], experiment: Experiment, scenario: Any) -> str:
    """Why no size has the power, or "". A study can only show what is true in its population."""
    if not (doubt := experiment.doubt):
        return " ".join(
            f"No size reaches this target. In the scenario, {_subject(claim)} is "
            f"{format_number(claim.true)}, so no study can show that it is {claim.side} {claim.bound:g}."
            for claim in claims
            if not claim.holds(claim.true)
        )
    if not claims or target.power is None:
        return ""
    # A few draws settle most targets.
    for studies in (100, 200_000 if doubt.is_batched(scenario) else 2000):
        true = experiment.true_values(doubt.populations(scenario, studies, stream(0))).estimates
        values = [true[c.title].values["estimate"][:, true[c.title].matching(c.picks)[0]] for c in claims]
        ceiling = np.all([c.holds(each) for c, each in zip(claims, values, strict=True)], axis=0).mean()
        if wilson(np.asarray(ceiling * studies), np.asarray(studies), 0.99)[0] > target.power:
            return ""
    if ceiling > target.power:
        return ""
    shown = " and ".join(f"{_subject(claim)} is {claim.side} {claim.bound:g}" for claim in claims)
    return (
        f"No size reaches this target. The most that can be had is {ceiling:.1%}, which is the chance under "
        f"`uncertain` that {shown}."
    )


def _subject(claim: Claim) -> str:
    return f"the {claim.picks['contrast']} in {claim.title}" if "contrast" in claim.picks else claim.title


def achieved(aim: Aim, claim: Claim | None, outcome: Outcome, level: float) -> Array:
    """For each replicate. One that gave no result has not."""
    if aim.width:
        return widths(aim, outcome) <= aim.width
    if (outcome.failure != "").all():
        return np.zeros(len(outcome.failure), dtype=bool)
    rows = _row(aim, outcome)
    if aim.tested:
        return rejections(rows, level)[:, 0]
    above, below = rows.values["lower"][:, 0] > aim.excludes, rows.values["upper"][:, 0] < aim.excludes
    if claim is None:
        return above | below
    return above if claim.above else below


def widths(aim: Aim, outcome: Outcome) -> Array:
    """Of each replicate's interval; infinite if it has none."""
    if (outcome.failure != "").all():
        return np.full(len(outcome.failure), np.inf)
    lower, upper = (_row(aim, outcome).values[name][:, 0] for name in ("lower", "upper"))
    return np.where(np.isfinite(lower) & np.isfinite(upper), upper - lower, np.inf)


def _row(aim: Aim, outcome: Outcome) -> Rows:
    title = aim.estimand.title if aim.estimand else ""
    name, named = (aim.tested, outcome.tests) if aim.tested else (title, outcome.estimates)
    if name not in named:
        raise InputError(f"The estimator gives no {name!r}. {suggestion(name, named)}")
    rows = named[name].having({"estimand": title}) if aim.tested and title else named[name]
    if "" in rows.keys.get("alternative", ()):
        raise InputError("A margin needs two tests or markers to compare. For a fixed value, give a `goal`.")
    if len(found := rows.matching(aim.at)) != 1:
        keys = ", ".join(rows.varying(found) or rows.keys)
        raise InputError(f"The target fits {len(found)} rows. Pick one with `at`, by {keys}.")
    return rows.where(found)
