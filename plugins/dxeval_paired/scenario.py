"""True values for simulating paired tests."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from attrs import asdict, evolve, field, frozen

from dxeval import Array, Fit, InputError, validators
from dxeval_paired.accuracy import accuracy, available, describe, labels_of
from dxeval_paired.counts import MAX_TESTS, UNVERIFIED, Counts, dataset, pairs, patterns, share
from dxeval_paired.estimands import AGREEMENTS, agreement_parameters, cross_tables

ByTest = Mapping[str, float] | tuple[float, ...]
Verification = tuple[float, ...] | Mapping[str, float]


def names_in(sensitivity: ByTest, specificity: ByTest) -> list[str]:
    return list(next((values for values in (sensitivity, specificity) if isinstance(values, Mapping)), ()))


def accuracies(sensitivity: ByTest, specificity: ByTest) -> Array:
    """Checked, and shaped (sensitivity or specificity, ..., test)."""
    names = names_in(sensitivity, specificity)
    if isinstance(specificity, Mapping) and set(specificity) != set(names):
        raise InputError(
            f"sensitivity names {', '.join(names)}, but specificity names {', '.join(specificity)}."
        )
    first, second = (
        [values[name] for name in names] if isinstance(values, Mapping) else _as_list(values)
        for values in (sensitivity, specificity)
    )
    tests = len(first)
    if not 1 <= tests <= MAX_TESTS:
        raise InputError(f"sensitivity must have from 1 to {MAX_TESTS} values, one a test, not {tests}.")
    if len(second) != tests:
        raise InputError(f"sensitivity has {tests} values, so specificity must have {tests} too.")
    both = np.stack(np.broadcast_arrays(*first, *second), axis=-1).astype(float)
    return np.stack([both[..., :tests], both[..., tests:]])


def _as_list(values: Any) -> list[Any]:
    return list(values) if np.iterable(values) else [values]


@frozen(kw_only=True)
class Stratum:
    """A part of the population. What it leaves out is as in the scenario.

    Parameters
    ----------
    share
        Of the patients. The strata's shares add up to 1.
    prevalence, sensitivity, specificity, verification
        Its own values.
    """

    share: float = field(validator=validators.between(1e-6, 1))
    prevalence: float | None = field(default=None, validator=validators.inside(0, 1))
    sensitivity: ByTest | None = field(default=None, validator=validators.between(0, 1))
    specificity: ByTest | None = field(default=None, validator=validators.between(0, 1))
    verification: Verification | None = field(default=None, validator=validators.between(0, 1))


@frozen(kw_only=True)
class PairedScenario:
    """A population in which every patient has every test, and verification depends on the results.

    Parameters
    ----------
    n
        Patients, verified or not.
    prevalence
        The share of patients with the disease.
    sensitivity
        One for each test: a list, or a mapping from the tests' names.
    specificity
        One for each test, likewise. Two mappings are matched by name.
    correlation
        Of any two tests' results, among the diseased and among the healthy.
    verification
        The chance of being verified with 0, 1, 2, ... positive tests, or one chance for everyone, or a
        mapping with a chance for each pattern of results: `{"++": 1, "+-": 1, "-+": 0.2, "--": 0.2}`.
    unverified_odds_ratio
        The odds of disease among the unverified over that among the verified with the same results.
    strata
        By name, parts of the population that differ in prevalence, accuracy or verification.
    strata_recorded
        False simulates a study that did not record the strata, and so cannot allow for them.
    """

    array_fields: ClassVar[tuple[str, ...]] = ("prevalence", "sensitivity", "specificity")

    n: int = field(validator=validators.between(1, 10**9))
    prevalence: float = field(validator=validators.inside(0, 1))
    sensitivity: ByTest = field(validator=validators.between(0, 1))
    specificity: ByTest = field(validator=validators.between(0, 1))
    correlation: float = field(default=0.0, validator=validators.between(-1, 1))
    verification: Verification = field(default=(1.0,), validator=validators.between(0, 1))
    unverified_odds_ratio: float = field(default=1.0, validator=validators.between(0.001, 1000))
    strata: Mapping[str, Stratum] = field(factory=dict)
    strata_recorded: bool = True

    def __attrs_post_init__(self) -> None:
        self._verification()
        independent, dependence = self._expansion
        if (independent + self.correlation * dependence).min() < -1e-12:
            limits = -independent[dependence != 0] / dependence[dependence != 0]
            rising = dependence[dependence != 0] > 0
            low, high = np.trunc(1000 * np.array([limits[rising].max(), limits[~rising].min()])) / 1000
            raise InputError(
                f"correlation {self.correlation:g} makes a pattern's probability negative. "
                f"With these sensitivities and specificities it must be from {low:g} to {high:g}."
            )
        if not np.isclose(total := sum(weight for weight, _ in self._parts), 1, atol=0.011):
            raise InputError(f"The strata's shares add up to {total:g}, not 1.")

    @property
    def names(self) -> list[str]:
        """The tests' names, if a mapping gives them."""
        return names_in(self.sensitivity, self.specificity)

    @cached_property
    def tests(self) -> int:
        return accuracies(self.sensitivity, self.specificity).shape[-1]

    @property
    def stratum_labels(self) -> list[str]:
        return list(self.strata) if self.strata and self.strata_recorded else [""]

    @cached_property
    def _parts(self) -> list[tuple[float, Any]]:
        """Each stratum's share, and a scenario of its own."""
        parts = []
        for name, stratum in self.strata.items():
            own = {key: value for key, value in asdict(stratum, recurse=False).items() if value is not None}
            for key in own.keys() & {"sensitivity", "specificity"}:
                if isinstance(own[key], Mapping) and set(own[key]) == set(self.names):
                    own[key] = {test: own[key][test] for test in self.names}
                elif isinstance(own[key], Mapping) or len(own[key]) != self.tests:
                    raise InputError(f"The {key} of the stratum {name} must be for the scenario's own tests.")
                elif self.names:
                    own[key] = dict(zip(self.names, own[key], strict=True))
            parts.append((own.pop("share"), evolve(self, strata={}, **own)))
        return parts or [(1.0, self)]

    @property
    def is_fully_verified(self) -> bool:
        return not self.chances[:, UNVERIFIED].any()

    @property
    def block_size(self) -> int:
        return min(1000, 9000 // self.tests**2)

    def estimator(self, has_reference: bool) -> str:
        if not has_reference:
            return "agreement"
        return "proportions" if self.is_fully_verified else "lr_test"

    def truth(self, tests: Sequence[str], needs: Collection[str]) -> Fit:
        values = accuracy(self.population(), available(self.tests))
        parameters = {name: describe(name, value) for name, value in values.items()}
        if self.tests > 1 and set(needs) & set(AGREEMENTS):
            parameters |= agreement_parameters(cross_tables(self.population(), *pairs(self.tests)))
        return Fit(parameters, labels=labels_of(tests), compare="test" if self.tests > 1 else "")

    def draw(self, tests: Sequence[str], replicates: int, rng: np.random.Generator) -> xr.Dataset:
        batch, *shape = self.chances.shape
        counts = rng.multinomial(self.n, self.chances.reshape(batch, -1), replicates)
        # Only for scoring: it lets a simulation tell a false rejection from a true one.
        extra = {"truly_equal": ("comparison", self.equal_ratios.astype(np.int8))} if self.tests > 1 else {}
        return dataset(counts.reshape(replicates, *shape), tests, self.stratum_labels, **extra)

    def population(self) -> Counts:
        """The share of patients with each pattern, fully verified. Uncertain values make it a batch."""
        parts = np.broadcast_arrays(*(weight * part._shares() for weight, part in self._parts))
        diseased, healthy = np.stack(parts).sum(axis=0) / sum(weight for weight, _ in self._parts)
        return Counts(diseased, healthy, np.zeros_like(diseased), patterns(self.tests))

    @cached_property
    def chances(self) -> Array:
        """Shaped (batch, status, stratum, pattern). A status is one of `STATUSES`."""
        by_stratum = np.broadcast_arrays(*(weight * part._as_observed() for weight, part in self._parts))
        chances = np.stack(by_stratum, axis=2)
        chances /= chances.sum(axis=(1, 2, 3), keepdims=True)
        return chances if self.strata_recorded else chances.sum(axis=2, keepdims=True)

    @cached_property
    def equal_ratios(self) -> Array:
        """For every pair's LR+, and then for every pair's LR−, whether the two are equal."""
        ratios = accuracy(self.population(), ("relative_lr_positive", "relative_lr_negative"))
        return (np.abs(np.concatenate(list(ratios.values()), axis=-1) - 1) < 1e-6).all(axis=0)

    def _shares(self) -> Array:
        """Of the diseased and the healthy, shaped (2, batch, pattern)."""
        independent, dependence = self._expansion
        prevalence = np.reshape(self.prevalence, (-1, 1))
        return np.stack([prevalence, 1 - prevalence]) * (independent + self.correlation * dependence).clip(0)

    def _as_observed(self) -> Array:
        """Shaped (batch, status, pattern)."""
        (diseased, healthy), verified = self._shares(), self._verification()
        patients, psi = diseased + healthy, self.unverified_odds_ratio
        risk = share(diseased, patients)
        # The risk among the verified solves a quadratic: with the unverified's, it makes up the whole.
        linear = verified + (1 - verified) * psi - risk * (psi - 1)
        seen = 2 * risk / (linear + np.sqrt(linear**2 + 4 * verified * (psi - 1) * risk))
        parts = [verified * seen, verified * (1 - seen).clip(0), 1 - verified]
        return np.stack([patients * part for part in parts], axis=1)

    def _verification(self) -> Array:
        """The chance of being verified with each pattern of results."""
        tests, results = self.tests, patterns(self.tests).astype(int)
        if isinstance(self.verification, Mapping):
            signs = ["".join("-+"[result] for result in pattern) for pattern in results]
            if set(self.verification) != set(signs):
                raise InputError(
                    f"verification must have a chance for each of the {len(signs)} patterns, "
                    f"from {signs[0]!r} to {signs[-1]!r}, and nothing else."
                )
            return np.array([self.verification[pattern] for pattern in signs])
        if np.size(self.verification) not in (1, tests + 1):
            raise InputError(
                f"verification must have one value, or {tests + 1}: for 0 to {tests} positive tests."
            )
        return np.broadcast_to(self.verification, tests + 1)[results.sum(axis=1)]

    @cached_property
    def _expansion(self) -> tuple[Array, Array]:
        """Π P(t) and Π P(t) × Σ zᵢzⱼ (Bahadur 1961), each (diseased or healthy, batch, pattern)."""
        results = patterns(self.tests)
        sensitivity, specificity = accuracies(self.sensitivity, self.specificity)
        positive = np.stack([sensitivity, 1 - specificity]).reshape(2, -1, 1, self.tests)
        independent = np.where(results, positive, 1 - positive).prod(axis=-1)
        # A result that never varies is correlated with nothing.
        sd = np.sqrt(positive * (1 - positive))
        z = (results - positive) / np.where(sd > 0, sd, np.inf)
        first, second = pairs(self.tests)
        return independent, independent * (z[..., first] * z[..., second]).sum(axis=-1)
