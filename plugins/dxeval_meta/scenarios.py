"""True values: populations of studies to simulate, and single tests whose curves can be evaluated."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
import xarray as xr
from attrs import asdict, evolve, field, fields_dict, frozen
from scipy.special import expit, logit, ndtr, ndtri

from dxeval import Array, Fit, InputError, Parameter, covariance_root, pack_covariates, validators
from dxeval_meta import hsroc, lomax
from dxeval_meta.studies import CELLS, FPR_GRID

_PROBABILITY = validators.inside(0, 1)
_CORRELATION = validators.between(-1, 1)
_GROUPS = ("A", "B")


@frozen(kw_only=True)
class Population:
    """What every simulated review has.

    Parameters
    ----------
    studies
        The number of studies in a review.
    n
        Patients in each study, or the least and the most, between which sizes are log-uniform.
    prevalence
        The median study's prevalence.
    group_effect
        Gives the studies a covariate `group`, A and B in turn, and adds these two numbers to B's means: logit
        sensitivity and logit specificity, or for HSPROC accuracy and threshold. [0, 0] is a true null.
    """

    studies: int = field(default=10, validator=validators.between(1, 10_000))
    n: int | tuple[int, int] = field(default=(50, 500), validator=validators.between(1, 10**9))
    prevalence: float = field(default=0.3, validator=_PROBABILITY)
    group_effect: tuple[float, float] | None = None

    def rates(self, effects: Array, deviates: Array) -> tuple[Array, Array, Array]:
        """Sensitivity, specificity and prevalence, from effects (..., 2) and standard normals (..., 3)."""
        raise NotImplementedError

    def curve(self, effects: Array, fpr: Array) -> Array:
        """The summary curve's sensitivity, shaped (group, fpr), from effects (group, 2)."""
        raise NotImplementedError

    def constants(self) -> dict[str, float]:
        """The model's own parameters, under the names that its estimator gives them."""
        raise NotImplementedError

    def truth(self) -> Fit:
        effects = np.array([(0, 0), self.group_effect] if self.group_effect else [(0, 0)], dtype=float)
        sensitivity, specificity, _ = self.rates(effects, np.zeros((len(effects), 3)))
        by_group = {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "curve_sensitivity": self.curve(effects, FPR_GRID),
            "auc": hsroc.area(lambda fpr: self.curve(effects, fpr)),
        }
        return _truth(by_group, self.constants() | {"prevalence": self.prevalence})

    def draw(self, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        shape = (replicates, self.studies)
        group = np.arange(self.studies) % 2
        effects = group[:, None] * np.array(self.group_effect or (0, 0))
        sensitivity, specificity, prevalence = self.rates(effects, rng.standard_normal((*shape, 3)))
        cells = _cells(*self._patients(prevalence, rng), sensitivity, specificity, rng)
        groups = {"group": np.array(_GROUPS, dtype=object)[group]} if self.group_effect else {}
        return _review(cells, np.arange(self.studies), groups)

    def _patients(self, prevalence: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """The diseased and the healthy in each study."""
        log_sizes = rng.uniform(np.log(np.min(self.n)), np.log(np.max(self.n)), prevalence.shape)
        patients = np.exp(log_sizes).round().astype(int)
        diseased = rng.binomial(patients, prevalence)
        return diseased, patients - diseased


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

    sensitivity: float = field(validator=_PROBABILITY)
    specificity: float = field(validator=_PROBABILITY)
    variance_sensitivity: float = field(default=0.5, validator=validators.not_negative)
    variance_specificity: float = field(default=0.5, validator=validators.not_negative)
    variance_prevalence: float = field(default=0.25, validator=validators.not_negative)
    correlation: float = field(default=0.0, validator=_CORRELATION)
    correlation_prevalence_sensitivity: float = field(default=0.0, validator=_CORRELATION)
    correlation_prevalence_specificity: float = field(default=0.0, validator=_CORRELATION)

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
            labels["pair"] = np.array([" vs ".join(_GROUPS)])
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


@frozen(kw_only=True, slots=False)
class HSPROCMarker:
    """One marker in the HSPROC model: logit(Se^β) = θ + α and logit(FPR^β) = θ.

    Parameters
    ----------
    theta
        Θ, the mean threshold.
    mu_alpha
        The mean accuracy.
    beta
        The curve's shape. At 1 it is symmetric.
    sigma_theta
        Between-study SD of the threshold.
    sigma_alpha
        Between-study SD of the accuracy.
    """

    theta: float
    mu_alpha: float
    beta: float = field(default=1.0, validator=validators.positive)
    sigma_theta: float = field(default=0.5, validator=validators.not_negative)
    sigma_alpha: float = field(default=0.5, validator=validators.not_negative)


@frozen(kw_only=True)
class HSPROCScenario(Population, HSPROCMarker):
    """Studies from the HSPROC model: logit(Se^β) = θ + α and logit(FPR^β) = θ.

    Parameters
    ----------
    sigma_prevalence
        Between-study SD of logit prevalence.
    """

    name: ClassVar[str] = "hsproc"

    sigma_prevalence: float = field(default=0.5, validator=validators.not_negative)

    def rates(self, effects: Array, deviates: Array) -> tuple[Array, Array, Array]:
        alpha = self.mu_alpha + effects[:, 0] + self.sigma_alpha * deviates[..., 0]
        theta = self.theta + effects[:, 1] + self.sigma_theta * deviates[..., 1]
        return (
            np.exp(lomax.log_rate(theta + alpha, self.beta)),
            -np.expm1(lomax.log_rate(theta, self.beta)),
            expit(logit(self.prevalence) + self.sigma_prevalence * deviates[..., 2]),
        )

    def curve(self, effects: Array, fpr: Array) -> Array:
        return lomax.sensitivity_at(fpr, self.mu_alpha + effects[:, :1], self.beta)

    def constants(self) -> dict[str, float]:
        names = ["theta", "mu_alpha", "beta", "sigma_theta", "sigma_alpha", "sigma_prevalence"]
        return {name: getattr(self, name) for name in names} | {"logit_prevalence": logit(self.prevalence)}


@frozen(kw_only=True)
class HSPROCPairScenario(Population):
    """Studies that each give two markers to the same patients. A covariate `marker` names them.

    Parameters
    ----------
    markers
        By name, each one's `theta`, `mu_alpha`, `beta`, `sigma_theta` and `sigma_alpha`.
    correlation_theta
        Between the two markers' thresholds in a study.
    correlation_alpha
        Between their accuracies.
    sigma_prevalence
        Between-study SD of logit prevalence.
    """

    name: ClassVar[str] = "hsproc_pair"

    markers: Mapping[str, HSPROCMarker]
    correlation_theta: float = field(default=0.0, validator=_CORRELATION)
    correlation_alpha: float = field(default=0.0, validator=_CORRELATION)
    sigma_prevalence: float = field(default=0.5, validator=validators.not_negative)

    def __attrs_post_init__(self) -> None:
        if len(self.markers) != 2 or self.group_effect:
            raise InputError("An hsproc_pair scenario takes two markers, and no group_effect.")

    def _alone(self) -> dict[str, HSPROCScenario]:
        """In the order of their names, which is that of a fit's levels."""
        marker_at = partial(
            HSPROCScenario, prevalence=self.prevalence, sigma_prevalence=self.sigma_prevalence
        )
        return {name: marker_at(**asdict(self.markers[name])) for name in sorted(self.markers)}

    def truth(self) -> Fit:
        alone = self._alone()
        truths = [each.truth().parameters for each in alone.values()]
        own = ["sensitivity", "specificity", "curve_sensitivity", "auc", *fields_dict(HSPROCMarker)]
        by_marker = {name: np.concatenate([np.asarray(each[name].value) for each in truths]) for name in own}
        shared = ["prevalence", "sigma_prevalence", "correlation_theta", "correlation_alpha"]
        constants = {name: getattr(self, name) for name in shared}
        return _truth(by_marker, constants | {"logit_prevalence": logit(self.prevalence)}, list(alone))

    def draw(self, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        alone = self._alone()
        first, noise = rng.standard_normal((2, replicates, self.studies, 3))
        # At a correlation of 1, the two markers share the study's prevalence.
        correlations = np.array([self.correlation_alpha, self.correlation_theta, 1])
        second = correlations * first + np.sqrt(1 - correlations**2) * noise
        rates = [
            each.rates(np.zeros((1, 2)), deviates)
            for each, deviates in zip(alone.values(), (first, second), strict=True)
        ]
        patients = self._patients(rates[0][2], rng)
        tables = [_cells(*patients, sensitivity, specificity, rng) for sensitivity, specificity, _ in rates]
        marker = np.array(list(alone), dtype=object).repeat(self.studies)
        return _review(np.concatenate(tables, axis=-1), np.tile(range(self.studies), 2), {"marker": marker})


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


@frozen(kw_only=True)
class SingleTest:
    """One test with a known ROC curve.

    Parameters
    ----------
    prevalence
        Where predictive values are evaluated.
    specificity
        Fixes the threshold for estimands of one point, such as sensitivity. Curves do not depend on it.
    """

    prevalence: float = field(default=0.3, validator=_PROBABILITY)
    specificity: float = field(default=0.8, validator=_PROBABILITY)

    def curve(self, fpr: Array) -> Array:
        """Sensitivity at each false positive rate."""
        raise NotImplementedError

    def truth(self) -> Fit:
        values = {
            "sensitivity": self.curve(np.array([1 - self.specificity])),
            "curve_sensitivity": self.curve(FPR_GRID[None]),
            "auc": hsroc.area(self.curve)[None],
        }
        return _truth(values, {"specificity": self.specificity, "prevalence": self.prevalence})


@frozen(kw_only=True)
class BinormalTest(SingleTest):
    """A test with Se = Φ(a + b Φ⁻¹(FPR)). Its PROC curve is monotone only if b is 1.

    Parameters
    ----------
    a
        The difference between the groups' means, in SDs of the diseased.
    b
        The SD of the healthy over that of the diseased.
    """

    name: ClassVar[str] = "binormal"

    a: float
    b: float = field(default=1.0, validator=validators.positive)

    def curve(self, fpr: Array) -> Array:
        return ndtr(self.a + self.b * ndtri(fpr))


@frozen(kw_only=True)
class LomaxTest(SingleTest):
    """A test with logit(Se^β) = α + logit(FPR^β). Its PROC curve is always monotone.

    Parameters
    ----------
    alpha
        The accuracy. At 0 the test is useless.
    beta
        The curve's shape. At 1 it is symmetric.
    """

    name: ClassVar[str] = "lomax"

    alpha: float
    beta: float = field(default=1.0, validator=validators.positive)

    def curve(self, fpr: Array) -> Array:
        return lomax.sensitivity_at(fpr, self.alpha, self.beta)


Scenario = (
    BivariateScenario | HSPROCScenario | HSPROCPairScenario | NetworkScenario | BinormalTest | LomaxTest
)


def _cells(
    diseased: Array, healthy: Array, sensitivity: Array, specificity: Array, rng: np.random.Generator
) -> Array:
    tp, tn = rng.binomial(diseased, sensitivity), rng.binomial(healthy, specificity)
    return np.array([tp, healthy - tn, diseased - tp, tn], dtype=float)


def _review(cells: Array, studies: Array, covariates: Mapping[str, Array]) -> xr.Dataset:
    """From counts (cell, replicate, row), and each row's study number and covariates."""
    labels = np.array([f"Study {number + 1}" for number in studies], dtype=object)
    repeated = {name: np.tile(values, (cells.shape[1], 1)) for name, values in covariates.items()}
    return xr.Dataset(
        {name: xr.Variable(("replicate", "study"), each) for name, each in zip(CELLS, cells, strict=True)}
        | {"study_label": xr.Variable("study", labels)}
        | pack_covariates(repeated, "study")
    )


def _truth(
    by_group: Mapping[str, Array], constants: Mapping[str, float], levels: Sequence[str] = _GROUPS
) -> Fit:
    """A batch of one, from values with a leading axis of one or two groups, and values common to all."""
    grouped = len(by_group["sensitivity"]) > 1
    parameters = {name: Parameter(np.array([value], dtype=float)) for name, value in constants.items()}
    for name, values in by_group.items():
        dims = (("level",) if grouped else ()) + ("fpr",) * (values.ndim - 1)
        parameters[name] = Parameter(values[None] if grouped else values, dims, listed=values.ndim == 1)
    parameters["curve_specificity"] = Parameter(1 - FPR_GRID[None], ("fpr",), listed=False)
    labels: dict[str, Array] = {"fpr": FPR_GRID} | ({"level": np.array(levels)} if grouped else {})
    return Fit(parameters, labels=labels, compare="level" if grouped else "")
