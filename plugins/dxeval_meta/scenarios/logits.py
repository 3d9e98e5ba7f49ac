"""Populations of studies whose logits are normal: of one test, or of several."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen
from scipy.special import expit, logit

from dxeval import Array, Fit, InputError, Parameter, covariance_root, validators
from dxeval_meta import hsroc
from dxeval_meta.scenarios.population import (
    CORRELATION,
    GROUPS,
    PROBABILITY,
    Population,
    drawn_cells,
    review_of,
)
from dxeval_meta.studies import FPR_GRID


@frozen(kw_only=True)
class BivariateScenario(Population):
    """Studies whose logits of sensitivity, specificity and prevalence are jointly normal.

    Parameters
    ----------
    sensitivity
        The median study's sensitivity.
    specificity
        The median study's specificity.
    variance_sensitivity
        Between-study variance of logit sensitivity.
    variance_specificity
        Between-study variance of logit specificity.
    variance_prevalence
        Between-study variance of logit prevalence.
    correlation
        Between the logits of sensitivity and specificity.
    correlation_prevalence_sensitivity
        Between the logits of prevalence and sensitivity.
    correlation_prevalence_specificity
        Between the logits of prevalence and specificity.
    """

    name: ClassVar[str] = "bivariate"

    sensitivity: float = field(validator=PROBABILITY)
    specificity: float = field(validator=PROBABILITY)
    variance_sensitivity: float = field(default=0.5, validator=validators.not_negative)
    variance_specificity: float = field(default=0.5, validator=validators.not_negative)
    variance_prevalence: float = field(default=0.25, validator=validators.not_negative)
    correlation: float = field(default=0.0, validator=CORRELATION)
    correlation_prevalence_sensitivity: float = field(default=0.0, validator=CORRELATION)
    correlation_prevalence_specificity: float = field(default=0.0, validator=CORRELATION)

    def __attrs_post_init__(self) -> None:
        if np.linalg.eigvalsh(self._correlations())[0] < -1e-9:
            raise InputError("No population has these three correlations at once.")

    def _correlations(self) -> Array:
        a, b, c = (
            self.correlation,
            self.correlation_prevalence_sensitivity,
            self.correlation_prevalence_specificity,
        )
        return np.array([[1, a, b], [a, 1, c], [b, c, 1]], dtype=float)

    def _means(self, effects: Array) -> Array:
        return logit([self.sensitivity, self.specificity, self.prevalence]) + np.pad(
            effects, [(0, 0), (0, 1)]
        )

    def rates(self, effects: Array, deviates: Array) -> tuple[Array, Array, Array]:
        sd = np.sqrt([self.variance_sensitivity, self.variance_specificity, self.variance_prevalence])
        rates = expit(self._means(effects) + sd * (deviates @ covariance_root(self._correlations())))
        return rates[..., 0], rates[..., 1], rates[..., 2]

    def curve(self, effects: Array, fpr: Array) -> Array:
        means = self._means(effects)
        beta = hsroc.shape(np.array(self.variance_sensitivity), np.array(self.variance_specificity))
        return hsroc.sensitivity_at(fpr, means[:, :1], means[:, 1:2], beta)

    def truth(self) -> Fit:
        """With the heights of the HSROC curves, and the ratio of their odds ratios."""
        fit = super().truth()
        curve, labels = fit.parameters["curve_sensitivity"], {"at_specificity": np.round(1 - FPR_GRID, 4)}
        parameters = {"sensitivity_at_specificity": evolve(curve, dims=(*curve.dims[:-1], "at_specificity"))}
        if self.group_effect:
            labels["pair"] = np.array([" vs ".join(GROUPS)])
            beta = hsroc.shape(np.array(self.variance_sensitivity), np.array(self.variance_specificity))
            accuracy, _ = hsroc.location(np.array(self.group_effect[0]), np.array(self.group_effect[1]), beta)
            parameters["relative_diagnostic_odds_ratio"] = Parameter(
                np.exp([[-accuracy]]), ("pair",), listed=False
            )
        return evolve(fit, parameters={**fit.parameters, **parameters}, labels={**fit.labels, **labels})

    def constants(self) -> dict[str, float]:
        names = ["variance_sensitivity", "variance_specificity", "variance_prevalence", "correlation"]
        names += ["correlation_prevalence_sensitivity", "correlation_prevalence_specificity"]
        return {name: getattr(self, name) for name in names}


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
        diseased, healthy = self.patients(np.full((replicates, self.studies), self.prevalence), rng)
        rates = expit(logits)
        cells = drawn_cells(diseased[:, study], healthy[:, study], rates[..., 0], rates[..., 1], rng)
        return review_of(cells, np.array(study), {"test": np.array(tests, dtype=object)})
