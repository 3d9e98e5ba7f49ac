"""The limits of each measure of accuracy or agreement, from the counts that a fit keeps in its details."""

from collections.abc import Callable

import numpy as np
from attrs import frozen
from scipy.special import ndtri

from dxeval.arrays import Array
from dxeval.core.fit import Fit
from dxeval.core.interfaces import Estimand
from dxeval.counting.scores import odds_ratio_limits
from dxeval.counting.shares import Method, Share
from dxeval.stats.mover import Limits

#: Gives the limits that each leave out this probability.
AtTail = Callable[[Array | float], Limits]
_FROM_BOTH = ("lr_positive", "lr_negative", "diagnostic_odds_ratio", "youden")
_AT_PREVALENCE = ("ppv", "npv", "accuracy")


@frozen(eq=False)
class Measure:
    """One estimand of one fit, for every test or for the one at `position`.

    Beside a `partner`, it counts only those for whom both results could be read.
    """

    fit: Fit
    estimand: Estimand
    method: Method
    position: int | None = None
    partner: int | None = None

    @property
    def is_counted(self) -> bool:
        """Whether it is one count over another."""
        return self.estimand.is_supplied(self.fit.parameters) and self.estimand.name in self.fit.details

    @property
    def is_known(self) -> bool:
        """Other estimands keep the framework's usual intervals."""
        name = self.estimand.name
        if self.estimand.is_supplied(self.fit.parameters):
            return self.is_counted or name == "kappa"
        listed = name in (_AT_PREVALENCE if "prevalence" in self.estimand.grid() else _FROM_BOTH)
        return listed and self.estimand.needs() == ("sensitivity", "specificity")

    @property
    def prevalence(self) -> Array:
        return np.asarray(self.estimand.grid()["prevalence"])

    def detail(self, name: str, column: int | None) -> Array:
        """Shaped to broadcast against the estimand's values, after a leading axis of parts."""
        found = self.fit.details[name] if column is None else self.fit.details[name][..., [column]]
        return found[..., None] if self.estimand.grid() else found

    def share(self, name: str = "") -> Share:
        name = name or self.estimand.name
        if self.position is None or self.partner is None or f"{name}_beside" not in self.fit.details:
            return Share(*self.detail(name, self.position))
        tests = len(self.fit.labels[self.fit.compare])
        return Share(*self.detail(f"{name}_beside", self.position * tests + self.partner))

    def limits(self, tail: Array | float) -> Limits:
        name = self.estimand.name
        if self.is_counted:
            return self.share().limits(tail, self.method)
        if name == "kappa":
            return kappa_limits(self.detail("table", self.position), tail)
        shares = self.share("sensitivity"), self.share("specificity")
        if name == "diagnostic_odds_ratio":
            return odds_ratio_limits(*shares, tail)
        sensitivity, specificity = (share.limits(tail, self.method) for share in shares)
        match name:
            case "youden":
                return sensitivity.minus(specificity.complement())
            case "lr_positive":
                return sensitivity.over(specificity.complement())
            case "lr_negative":
                return sensitivity.complement().over(specificity)
            case "ppv":
                return after_test(self.prevalence, sensitivity.over(specificity.complement()))
            case "npv":
                return after_test(self.prevalence, sensitivity.complement().over(specificity)).complement()
        return sensitivity.times(self.prevalence).minus(_negated(specificity.times(1 - self.prevalence)))

    def slopes(self, sensitivity: Array, specificity: Array) -> tuple[Array | float, Array | float]:
        """How it moves with each, up to a common factor."""
        match self.estimand.name:
            case "lr_positive" | "ppv":
                return 1 / sensitivity, 1 / (1 - specificity)
            case "lr_negative" | "npv":
                return 1 / (1 - sensitivity), 1 / specificity
            case "diagnostic_odds_ratio":
                return 1 / (sensitivity * (1 - sensitivity)), 1 / (specificity * (1 - specificity))
            case "accuracy":
                return self.prevalence, 1 - self.prevalence
        return 1, 1


def _negated(limits: Limits) -> Limits:
    return Limits(-limits.estimate, -limits.upper, -limits.lower)


@np.errstate(all="ignore")
def after_test(prevalence: Array, ratio: Limits) -> Limits:
    """The chance of disease after a result with this likelihood ratio. The prevalence is taken as known."""
    return Limits(*(1 / (1 + (1 - prevalence) / (prevalence * each)) for each in ratio))


@np.errstate(all="ignore")
def kappa(table: Array) -> tuple[Array, Array]:
    """Cohen's κ and its standard error, from both positive, first only, second only and neither."""
    a, b, c, d = table
    chance = (a + b) * (b + d) + (a + c) * (c + d)
    value = 2 * (a * d - b * c) / chance
    of_top = 2 * np.stack([d, -c, -b, a])
    of_bottom = np.stack([b + c + 2 * d, a + 2 * b + d, a + 2 * c + d, 2 * a + b + c])
    # κ does not change with the table's size, so the counts may be treated as Poisson.
    return value, np.sqrt((((of_top - value * of_bottom) / chance) ** 2 * table).sum(axis=0))


def kappa_limits(table: Array, tail: Array | float) -> Limits:
    """Wald limits after adding 1 to each cell. They are stretched, if need be, to hold the estimate."""
    value, (centre, se) = kappa(table)[0], kappa(table + 1)
    lower, upper = ((centre + sign * ndtri(tail) * se).clip(-1, 1) for sign in (1, -1))
    return Limits(value, np.minimum(lower, value), np.maximum(upper, value))
