"""Censored outcomes, by augmented inverse probability of censoring weights (Robins and Rotnitzky 1992).

Each patient gets a pseudo-value: their weighted outcome, plus their influence through the censoring curve.
A stratum's pseudo-values have the Kaplan–Meier estimate as their mean, and Greenwood's variance. Every
estimating equation is linear in the outcome, so it takes them as they are, and its sandwich allows for the
curve.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from attrs import frozen

from dxeval import Array, FitError, counted
from dxeval.stats import product_limit, sums_from

_MOST_STRATA = 1000


@np.errstate(all="ignore")
def _pseudo_values(outcome: Array, censored: Array, mass: Array) -> Array:
    """For one stratum in order of time. `outcome` is 0 if censored, and `mass` is shaped (batch, patient)."""
    # A multinomial resample may leave nobody at risk.
    at_risk = np.maximum(sums_from(mass)[:, :-1], np.finfo(float).tiny)
    weight = 1 / np.cumulative_prod(1 - censored * mass / at_risk, axis=1, include_initial=True)
    before, after = weight[:, :-1], weight[:, 1:]
    expected = sums_from(mass * outcome * before)[:, :-1] / (at_risk * before)
    return np.where(censored, expected, outcome) * after - np.cumsum(expected * (after - before), axis=1)


@frozen(eq=False)
class Strata:
    """One trial's patients, each stratum of whom has its own censoring curve.

    Parameters
    ----------
    outcome
        0 for those censored, and NaN where it is missing.
    members
        For each stratum in which anyone was censored, its patients in order of time.
    failure
        Why the outcomes cannot be estimated, or "". There are then no members.
    """

    outcome: Array
    censored: Array
    members: list[Array]
    failure: str = ""

    @classmethod
    def of(
        cls,
        outcome: Array,
        censored: Array,
        time: Array,
        by: Mapping[str, Array],
        used: Array,
        horizon: float,
    ) -> Self:
        """Strata are the combinations of the columns `by`, among the patients `used`."""
        outcome = np.where(censored, 0, outcome)
        patients = np.flatnonzero(used & ~np.isnan(outcome))
        stratum = _numbered([values[patients] for values in by.values()], len(patients))
        # Events come before the censorings that they tie with.
        rank = np.where(time >= horizon, np.inf, np.where(censored, np.nextafter(time, np.inf), time))
        members = []
        for inside in np.split(patients[stratum.argsort(kind="stable")], np.bincount(stratum).cumsum()[:-1]):
            if not censored[inside].any():
                continue
            members.append(inside := inside[rank[inside].argsort()])
            if time[last := inside[-1]] < horizon:
                name = {name: values[last] for name, values in by.items()}
                return cls(outcome, censored, [], _unreached(name, len(inside), time[last], horizon))
        return cls(outcome, censored, members)

    def pseudo_values(self, mass: Array | None = None) -> Array:
        """Shaped (batch, patient), as is `mass`: how much each patient counts in a resample."""
        values = np.tile(self.outcome, (1 if mass is None else len(mass), 1))
        for inside in self.members:
            own = np.ones((1, len(inside))) if mass is None else mass[:, inside]
            values[:, inside] = _pseudo_values(self.outcome[inside], self.censored[inside], own)
        return values

    @cached_property
    def largest_weight(self) -> float:
        return max((1 / product_limit(self.censored[inside])[-1] for inside in self.members), default=1.0)


def _numbered(columns: list[Array], size: int) -> Array:
    """Each patient's combination of the columns, as a small number."""
    code, levels = np.zeros(size, np.int16), 1
    for values in columns:
        if ((ones := values == 1) | (values == 0)).all() and levels < _MOST_STRATA // 2:
            code, levels = 2 * code + ones, 2 * levels
            continue
        index, distinct = pd.factorize(values)
        index, distinct = pd.factorize(code.astype(np.intp) * len(distinct) + index)
        if (levels := len(distinct)) > _MOST_STRATA:
            raise FitError(f"censoring_model makes over {_MOST_STRATA:,} strata. Give it only categories.")
        code = index.astype(np.int16)
    return code


def _unreached(stratum: Mapping[str, str | float], size: int, longest: float, horizon: float) -> str:
    name = ", ".join(f"{k} = {v if isinstance(v, str) else format(v, 'g')}" for k, v in stratum.items())
    return (
        f"Nobody was followed to the horizon, {horizon:g}, among the {counted(size, 'patient')}"
        f"{f' with {name}' if name else ''}: their longest follow-up is {longest:g}. Choose an earlier "
        f"horizon{', or a censoring_model with fewer strata' if name else ''}."
    )
