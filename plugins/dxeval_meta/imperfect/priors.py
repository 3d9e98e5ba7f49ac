"""Priors of the model. Those of the reference standard have no default, since the data cannot supply them."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import field, frozen
from scipy.special import betaincinv

from dxeval import Array, InputError, listed
from dxeval.mcmc import Beta, HalfNormal, PositivePrior
from dxeval_meta.agreement import REFERENCE_RATES

#: A beta prior, or 1 for a rate that is known to be perfect.
RatePrior = Beta | float
#: In a spec, a mapping without a `type` names references.
ReferencePrior = Mapping[str, RatePrior] | RatePrior | None

_UNIFORM, _CENTRAL, _LOW = Beta(a=1, b=1), Beta(a=2, b=2), Beta(a=1, b=3)
_WIDE, _NARROW = HalfNormal(sd=1), HalfNormal(sd=0.5)


def _each(given: ReferencePrior) -> list[RatePrior | None]:
    return list(given.values()) if isinstance(given, Mapping) else [given]


def _fixed_only_at_one(_: Any, attribute: Any, given: ReferencePrior) -> None:
    for prior in _each(given):
        if isinstance(prior, int | float) and prior != 1:
            raise InputError(
                f"{attribute.name} can be fixed only at 1, not at {prior:g}. For any other value, give a "
                "prior with its `type`, such as `{type: beta, between: [0.85, 0.95]}`."
            )


@frozen(kw_only=True)
class ReferencePriors:
    """The priors, under the names of their parameters.

    Parameters
    ----------
    reference_sensitivity, reference_specificity
        Of the reference's summary rates. Each is a beta prior, or 1, or either of those for each reference
        by name. Both must be given.
    sensitivity, specificity, prevalence
        Of the index test's summary rates, and of the true prevalence.
    sd_sensitivity, sd_specificity, sd_prevalence, sd_reference_sensitivity, sd_reference_specificity
        Of the SDs of the five logits between studies.
    correlation
        Of (ρ + 1) / 2, where ρ is the correlation of the index test's two logits between studies.
    dependence
        Of the two tests' dependence in the diseased, and separately in the healthy.
    """

    reference_sensitivity: ReferencePrior = field(default=None, validator=_fixed_only_at_one)
    reference_specificity: ReferencePrior = field(default=None, validator=_fixed_only_at_one)
    sensitivity: Beta = _UNIFORM
    specificity: Beta = _UNIFORM
    prevalence: Beta = _UNIFORM
    sd_sensitivity: PositivePrior = _WIDE
    sd_specificity: PositivePrior = _WIDE
    sd_prevalence: PositivePrior = _WIDE
    sd_reference_sensitivity: PositivePrior = _NARROW
    sd_reference_specificity: PositivePrior = _NARROW
    correlation: Beta = _CENTRAL
    dependence: Beta = _LOW

    def of_reference(self, rate: str, reference: str) -> Beta | None:
        """The prior of one reference's rate, or None if that is fixed at 1."""
        given = getattr(self, rate)
        prior = given[reference] if isinstance(given, Mapping) else given
        return prior if isinstance(prior, Beta) else None

    def is_fixed(self, rate: str) -> bool:
        """Whether every reference has this rate fixed at 1."""
        return not any(isinstance(prior, Beta) for prior in _each(getattr(self, rate)))

    def check(self, references: Sequence[str]) -> None:
        """Each reference needs its priors, and they must make it better than chance."""
        for rate in REFERENCE_RATES:
            given = getattr(self, rate)
            if isinstance(given, Mapping) and (lacking := [name for name in references if name not in given]):
                raise InputError(
                    f"`{rate}` has no prior for {listed(map(repr, lacking))}. "
                    f"It names {listed(map(repr, given))}."
                )
        for name in references:
            own = [self.of_reference(rate, name) for rate in REFERENCE_RATES]
            if sum(prior_interval(prior)[0] if prior else 1 for prior in own) <= 1 + 1e-9:
                raise InputError(
                    f"By these priors, {name or 'the reference standard'} is no better than chance: their "
                    "medians must sum to more than 1. Otherwise nothing says which patients are the diseased."
                )


def prior_interval(prior: Beta, level: float = 0.95) -> Array:
    """The median, and the lower and upper limit."""
    return betaincinv(*prior.shapes, [0.5, (1 - level) / 2, (1 + level) / 2])
