"""True values for simulating a study with no reference standard."""

from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

import numpy as np
import xarray as xr
from attrs import field, frozen

from dxeval import Array, Fit, InputError, validators
from dxeval_paired.counts import dataset
from dxeval_paired.latent.model import LatentModel
from dxeval_paired.scenario import ByTest, accuracies, names_in


@frozen(kw_only=True)
class LatentScenario:
    """Populations in which every patient has every test, and nobody has a reference standard.

    Parameters
    ----------
    n
        Patients in each population: one number for all, or a list in the order of `prevalence`.
    prevalence
        One for each population: a number, a list, or a mapping from the populations' names.
    sensitivity, specificity
        One for each test: lists, or mappings from the tests' names.
    dependent
        Pairs of tests that tend to err together, such as `[[a, b]]`.
    dependence
        Each such pair's covariance, as a share of the largest possible. Two numbers are for the diseased and
        for the healthy.
    """

    name: ClassVar[str] = "latent_class"
    is_fully_verified: ClassVar[bool] = False
    block_size: ClassVar[int] = 20

    n: int | tuple[int, ...] = field(validator=validators.between(1, 10**9))
    prevalence: float | Mapping[str, float] | tuple[float, ...] = field(validator=validators.inside(0, 1))
    sensitivity: ByTest = field(validator=validators.between(0, 1))
    specificity: ByTest = field(validator=validators.between(0, 1))
    dependent: tuple[tuple[str, str], ...] = ()
    dependence: float | tuple[float, float] | None = field(default=None, validator=validators.between(0, 1))

    def __attrs_post_init__(self) -> None:
        accuracies(self.sensitivity, self.specificity)
        if not self.populations:
            raise InputError("prevalence needs at least one value.")
        if np.size(self.n) not in (1, len(self.populations)):
            raise InputError(f"n must have one value, or as many as prevalence has: {len(self.populations)}.")
        if bool(self.dependent) != (self.dependence is not None):
            raise InputError("Give both `dependent`, the pairs of tests, and `dependence`, its strength.")

    @property
    def names(self) -> list[str]:
        """The tests' names, if a mapping gives them."""
        return names_in(self.sensitivity, self.specificity)

    @property
    def tests(self) -> int:
        return accuracies(self.sensitivity, self.specificity).shape[1]

    @property
    def populations(self) -> dict[str, float]:
        """Each one's prevalence."""
        if isinstance(self.prevalence, Mapping):
            return dict(self.prevalence)
        return {f"Population {number}": each for number, each in enumerate(np.ravel(self.prevalence), 1)}

    def estimator(self, has_reference: bool) -> str:
        return "latent_class"

    def truth(self, tests: Sequence[str], needs: Collection[str]) -> Fit:
        model, values = self._model(tests)
        parameters = {name: model.parameter(name, value) for name, value in model.named(values).items()}
        return Fit(parameters, labels=model.labels, compare="test" if len(tests) > 1 else "")

    def draw(self, tests: Sequence[str], replicates: int, rng: np.random.Generator) -> xr.Dataset:
        unverified = self.counts(tests, replicates, rng)
        nobody = np.zeros_like(unverified)
        return dataset(np.stack([nobody, nobody, unverified], axis=1), tests, list(self.populations))

    def counts(self, tests: Sequence[str], replicates: int, rng: np.random.Generator) -> Array:
        """(replicate, population, pattern)"""
        model, values = self._model(tests)
        chances = model.chances(values)[..., 0]
        chances /= chances.sum(axis=1, keepdims=True)
        return rng.multinomial(self.n, chances, (replicates, len(chances)))

    def _model(self, tests: Sequence[str]) -> tuple[LatentModel, Array]:
        dependence = np.broadcast_to(self.dependence or 0.0, 2).repeat(len(self.dependent))
        right = accuracies(self.sensitivity, self.specificity)
        values = np.concatenate([list(self.populations.values()), *right, dependence])
        return LatentModel.of(tests, list(self.populations), self.dependent), values[:, None]
