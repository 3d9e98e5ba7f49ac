"""True values for simulating paired tests."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from attrs import field, frozen

from dxeval import Array, InputError, validators
from dxeval_paired.accuracy import accuracy
from dxeval_paired.counts import MAX_TESTS, Counts, pairs, patterns

ByTest = Mapping[str, float] | tuple[float, ...]


def names_in(sensitivity: ByTest, specificity: ByTest) -> list[str]:
    return list(next((values for values in (sensitivity, specificity) if isinstance(values, Mapping)), ()))


def accuracies(sensitivity: ByTest, specificity: ByTest) -> Array:
    """Checked, and shaped (sensitivity or specificity, test)."""
    names = names_in(sensitivity, specificity)
    if isinstance(specificity, Mapping) and set(specificity) != set(names):
        raise InputError(
            f"sensitivity names {', '.join(names)}, but specificity names {', '.join(specificity)}."
        )
    first, second = (
        np.atleast_1d([values[name] for name in names] if isinstance(values, Mapping) else values)
        for values in (sensitivity, specificity)
    )
    tests = len(first)
    if not 1 <= tests <= MAX_TESTS:
        raise InputError(f"sensitivity must have from 1 to {MAX_TESTS} values, one a test, not {tests}.")
    if len(second) != tests:
        raise InputError(f"sensitivity has {tests} values, so specificity must have {tests} too.")
    return np.array([first, second], dtype=float)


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
    """

    n: int = field(validator=validators.between(1, 10**9))
    prevalence: float = field(validator=validators.inside(0, 1))
    sensitivity: ByTest = field(validator=validators.between(0, 1))
    specificity: ByTest = field(validator=validators.between(0, 1))
    correlation: float = field(default=0.0, validator=validators.between(-1, 1))
    verification: tuple[float, ...] | Mapping[str, float] = field(
        default=(1.0,), validator=validators.between(0, 1)
    )

    def __attrs_post_init__(self) -> None:
        self._verification()
        independent, dependence = self._expansion()
        if (independent + self.correlation * dependence).min() < -1e-12:
            limits = -independent[dependence != 0] / dependence[dependence != 0]
            rising = dependence[dependence != 0] > 0
            low, high = np.trunc(1000 * np.array([limits[rising].max(), limits[~rising].min()])) / 1000
            raise InputError(
                f"correlation {self.correlation:g} makes a pattern's probability negative. "
                f"With these sensitivities and specificities it must be from {low:g} to {high:g}."
            )

    @property
    def names(self) -> list[str]:
        """The tests' names, if a mapping gives them."""
        return names_in(self.sensitivity, self.specificity)

    @property
    def tests(self) -> int:
        return accuracies(self.sensitivity, self.specificity).shape[1]

    def population(self) -> Counts:
        """The share of patients in each cell, as a fully verified batch of one."""
        independent, dependence = self._expansion()
        diseased, healthy = (independent + self.correlation * dependence).clip(0)[:, None]
        return Counts(
            self.prevalence * diseased,
            (1 - self.prevalence) * healthy,
            np.zeros_like(diseased),
            patterns(self.tests),
        )

    @cached_property
    def chances(self) -> Array:
        """Of being verified diseased, verified healthy and unverified, shaped (3, pattern)."""
        population, verified = self.population(), self._verification()
        return np.concatenate(
            [
                population.diseased * verified,
                population.healthy * verified,
                population.patients * (1 - verified),
            ]
        )

    @cached_property
    def equal_ratios(self) -> Array:
        """For every pair's LR+, and then for every pair's LR−, whether the two are equal."""
        ratios = accuracy(self.population(), ("relative_lr_positive", "relative_lr_negative"))
        return np.abs(np.concatenate(list(ratios.values()), axis=None) - 1) < 1e-6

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

    def _expansion(self) -> tuple[Array, Array]:
        """Π P(t) and Π P(t) × Σ zᵢzⱼ (Bahadur 1961), each (diseased or healthy, pattern)."""
        results = patterns(self.tests)
        sensitivity, specificity = accuracies(self.sensitivity, self.specificity)
        positive = np.stack([sensitivity, 1 - specificity])[:, None]
        independent = np.where(results, positive, 1 - positive).prod(axis=-1)
        # A result that never varies is correlated with nothing.
        sd = np.sqrt(positive * (1 - positive))
        z = (results - positive) / np.where(sd > 0, sd, np.inf)
        first, second = pairs(self.tests)
        return independent, independent * (z[..., first] * z[..., second]).sum(axis=-1)
