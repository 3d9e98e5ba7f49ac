"""Populations of studies from the HSPROC model."""

from collections.abc import Mapping
from functools import partial
from typing import ClassVar

import numpy as np
import xarray as xr
from attrs import asdict, field, fields_dict, frozen
from scipy.special import expit, logit

from dxeval import Array, Fit, InputError, validators
from dxeval_meta import lomax
from dxeval_meta.scenarios.population import CORRELATION, Population, drawn_cells, review_of, truth_of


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
    correlation_theta: float = field(default=0.0, validator=CORRELATION)
    correlation_alpha: float = field(default=0.0, validator=CORRELATION)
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
        return truth_of(by_marker, constants | {"logit_prevalence": logit(self.prevalence)}, list(alone))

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
        patients = self.patients(rates[0][2], rng)
        tables = [
            drawn_cells(*patients, sensitivity, specificity, rng) for sensitivity, specificity, _ in rates
        ]
        marker = np.array(list(alone), dtype=object).repeat(self.studies)
        return review_of(np.concatenate(tables, axis=-1), np.tile(range(self.studies), 2), {"marker": marker})
