"""A population of studies that each evaluate some of several tests."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import xarray as xr
from attrs import field, frozen
from scipy.special import expit, logit

from dxeval import Array, Fit, InputError, Parameter, validators
from dxeval_meta.scenarios import Population, _cells, _review


@frozen(kw_only=True)
class NetworkScenario(Population):
    """Studies of several tests, whose logits share a study's case mix and have effects of their own.

    Parameters
    ----------
    sensitivity, specificity
        By test, the median study's.
    pattern
        The sets of tests that studies take in turn, such as `[[A, B], [A], [B, C]]`. By default, all.
    study_sd, study_correlation
        Of the effects on logit sensitivity and specificity that a study's tests share.
    test_sd, test_correlation
        Of each test's own effects. With an SD of 0, tests differ by the same amount in every study. Tests may
        have different SDs, by name.
    """

    name: ClassVar[str] = "network"

    sensitivity: Mapping[str, float]
    specificity: Mapping[str, float]
    pattern: tuple[tuple[str, ...], ...] = ()
    study_sd: float = field(default=0.6, validator=validators.not_negative)
    study_correlation: float = field(default=0.0, validator=validators.between(-1, 1))
    test_sd: float | Mapping[str, float] = 0.3
    test_correlation: float = field(default=0.0, validator=validators.between(-1, 1))

    def __attrs_post_init__(self) -> None:
        if (
            self.specificity.keys() != self.sensitivity.keys()
            or self._own_sds.keys() != self.sensitivity.keys()
        ):
            raise InputError("sensitivity, specificity and any test_sd by name must name the same tests.")
        if not all(0 < rate < 1 for rate in (*self.sensitivity.values(), *self.specificity.values())):
            raise InputError("Each sensitivity and specificity must be between 0 and 1.")
        if self.group_effect:
            raise InputError("A network scenario takes no group_effect.")
        if min(self._own_sds.values(), default=0) < 0:
            raise InputError("test_sd cannot be negative.")
        if len(self._tests) < 2 or {test for _, test in self._rows} != set(self._tests):
            raise InputError(
                "Give at least two tests. The studies' `pattern` must use each of them, and no other."
            )

    @property
    def _tests(self) -> list[str]:
        return sorted(self.sensitivity)

    @property
    def _own_sds(self) -> Mapping[str, float]:
        return self.test_sd if isinstance(self.test_sd, Mapping) else dict.fromkeys(self._tests, self.test_sd)

    @property
    def _rows(self) -> list[tuple[int, str]]:
        sets = self.pattern or (tuple(self._tests),)
        return [
            (study, test) for study in range(self.studies) for test in dict.fromkeys(sets[study % len(sets)])
        ]

    def truth(self) -> Fit:
        parameters = {"prevalence": Parameter(np.array([self.prevalence]))}
        for name, rates in {"sensitivity": self.sensitivity, "specificity": self.specificity}.items():
            parameters[name] = Parameter(np.array([[rates[test] for test in self._tests]]), ("level",))
        return Fit(parameters, labels={"level": self._tests}, compare="level")

    def draw(self, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        def effects(count: int, correlation: float) -> Array:
            return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], (replicates, count))

        study, tests = map(list, zip(*self._rows, strict=True))
        logits = logit([[self.sensitivity[test], self.specificity[test]] for test in tests])
        logits = logits + self.study_sd * effects(self.studies, self.study_correlation)[:, study]
        logits += np.array([[self._own_sds[test]] for test in tests]) * effects(
            len(tests), self.test_correlation
        )
        diseased, healthy = self._patients(np.full((replicates, self.studies), self.prevalence), rng)
        rates = expit(logits)
        cells = _cells(diseased[:, study], healthy[:, study], rates[..., 0], rates[..., 1], rng)
        return _review(cells, np.array(study), {"test": np.array(tests, dtype=object)})
