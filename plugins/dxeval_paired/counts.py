"""Patients counted by cell: one pattern of test results within one stratum."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import xarray as xr
from attrs import evolve, frozen

from dxeval import Array
from dxeval.counting import Cells

MAX_TESTS = 8
STATUSES = ("diseased", "healthy", "unverified")
UNVERIFIED = STATUSES.index("unverified")
BLIND = "Nobody was verified in a pattern of results that has patients."


@cache
def patterns(tests: int) -> Array:
    """Every pattern of results, (2^J, J), counting in binary from all negative to all positive."""
    return (np.arange(2**tests)[:, None] >> np.arange(tests)[::-1] & 1).astype(float)


@cache
def pairs(tests: int) -> tuple[Array, Array]:
    """The first and the second test of every pair."""
    first, second = np.triu_indices(tests, 1)
    return first, second


def pair_labels(tests: Sequence[str]) -> list[str]:
    return [f"{tests[i]} vs {tests[j]}" for i, j in zip(*pairs(len(tests)), strict=True)]


def share(part: Array, whole: Array) -> Array:
    """part / whole, and 0 where the whole is 0."""
    return part / np.where(whole > 0, whole, 1)


@frozen(eq=False)
class Counts:
    """Verified diseased (s), verified healthy (r) and unverified (u) patients, each shaped (..., cell).

    `results` (t) is shaped (cell, test), and is 1 where the test is positive. `odds_ratio` (ψ) is a cell's
    odds of disease among the unverified over that among the verified.
    """

    diseased: Array
    healthy: Array
    unverified: Array
    results: Array
    odds_ratio: float = 1.0

    @classmethod
    def of(cls, data: xr.Dataset, odds_ratio: float = 1.0) -> Self:
        diseased, healthy, unverified = (
            data.variables[status].values.reshape(data.sizes["replicate"], -1).astype(float)
            for status in STATUSES
        )
        results = np.tile(patterns(data.sizes["test"]), (data.sizes["stratum"], 1))
        return cls(diseased, healthy, unverified, results, odds_ratio)

    @property
    def tests(self) -> int:
        return self.results.shape[1]

    @cached_property
    def verified(self) -> Array:
        return self.diseased + self.healthy

    @cached_property
    def patients(self) -> Array:
        return self.verified + self.unverified

    @cached_property
    def blind(self) -> Array:
        """Cells that have patients, none of them verified."""
        return (self.verified == 0) & (self.unverified > 0)

    @property
    def discordant(self) -> Array:
        """Cells in which the tests do not all agree."""
        return np.ptp(self.results, axis=1) > 0

    @cached_property
    def groups(self) -> Array:
        """Which cells, (cell, 2J + 1), hold the positives of each test, the negatives of each, and all."""
        return np.column_stack([self.results, 1 - self.results, np.ones(len(self.results))])

    def corrected(self) -> tuple[Array, Array]:
        """Diseased (na) and healthy (nb) patients, with each cell's unverified shared out between them."""
        weighted = self.odds_ratio * self.diseased
        return (
            self.diseased + self.unverified * share(weighted, weighted + self.healthy),
            self.healthy + self.unverified * share(self.healthy, weighted + self.healthy),
        )

    def as_if_random(self) -> Counts:
        """Counts with an odds ratio of 1 that have the same estimates and the same covariance.

        Tests that take verification to be missing at random then apply as they are. Each cell keeps its
        patients and its corrected risk, and the number verified is set to match that risk's variance.
        """
        if self.odds_ratio == 1:
            return self
        seen = share(self.diseased, self.verified).clip(1e-9, 1 - 1e-9)
        unseen = self.odds_ratio * seen / (self.odds_ratio * seen + 1 - seen)
        risk = share(self.verified * seen + self.unverified * unseen, self.patients)
        binomial = self.unverified * unseen * (1 - unseen)
        added = binomial + share(binomial**2, self.verified * seen * (1 - seen))
        verified_share = np.where(self.blind, 0, 1 / (1 + share(added, self.patients * risk * (1 - risk))))
        diseased, healthy = (verified_share * part for part in self.corrected())
        return Counts(diseased, healthy, self.patients * (1 - verified_share), self.results)

    @property
    def prior(self) -> Array:
        """Each cell's prior count: 1/4 where all tests agree and 1/2^J elsewhere, shared among the strata."""
        strata = len(self.results) / 2**self.tests
        return np.where(self.discordant, 0.5**self.tests, 0.25) / strata

    def with_prior(self) -> Self:
        return evolve(self, diseased=self.diseased + self.prior, healthy=self.healthy + self.prior)

    def cell_labels(self, tests: Sequence[str], strata: Sequence[str]) -> list[str]:
        """Such as "echo +, ct − (sex = female)"."""
        shown = [
            ", ".join(f"{test} {'+' if result else '−'}" for test, result in zip(tests, row, strict=True))
            for row in self.results[: 2**self.tests]
        ]
        return [f"{pattern} ({stratum})" if stratum else pattern for stratum in strata for pattern in shown]


def dataset(counts: Array, tests: Sequence[str], strata: Sequence[str], **extra: Any) -> xr.Dataset:
    """From counts shaped (replicate, status, stratum, pattern)."""
    dims = ("replicate", "stratum", "pattern")
    return xr.Dataset(
        {status: (dims, counts[:, position]) for position, status in enumerate(STATUSES)}
        | {"test_label": ("test", np.array(tests)), "stratum_label": ("stratum", np.array(strata)), **extra}
    )


def cells_of(data: xr.Dataset) -> Cells:
    """Of either design's data. Patients who were not verified are left out."""
    if "cell_count" in data:
        return Cells.of(data)
    counts = Counts.of(data)
    return Cells(np.stack([counts.diseased, counts.healthy], axis=1), counts.results)
