"""A mixed model's series, with its moments and regions."""

import numpy as np
from attrs import frozen
from scipy.special import expit, fdtri, logit

from dxeval import Array, Draws, covariance_root
from dxeval_meta.mixed.layout import ACCURACY
from dxeval_meta.report.series import Series


@frozen(eq=False)
class MixedSeries(Series):
    @property
    def is_posterior(self) -> bool:
        return isinstance(self.fit.spread, Draws)

    @property
    def is_nested(self) -> bool:
        """Whether the differences between a study's tests vary."""
        return "study_correlation" in self.fit.parameters

    @property
    def between_studies(self) -> Array:
        return self.fit.details["between_studies"][0, self.position, :2, :2]

    @property
    def df(self) -> float:
        """One for all the levels, unless they have separate covariances."""
        by_level = self.fit.details["df"].ravel()
        return by_level[self.position if len(by_level) > 1 else 0]

    @property
    def means(self) -> Array:
        return np.array([self.value(f"logit_{name}") for name in ACCURACY])

    @property
    def covariance_of_means(self) -> Array:
        spread = self._spread("logit_")
        return np.cov(spread) if self.is_posterior else spread @ spread.T

    def _spread(self, prefix: str) -> Array:
        """The roots or draws of a pair of parameters, shaped (2, k)."""
        return np.array([self._own_spread(prefix + name) for name in ACCURACY])

    def _own_spread(self, name: str) -> Array:
        assert self.fit.spread
        values = self.fit.spread.values[name][:, 0]
        return values[:, self.position] if "level" in self.fit.parameters[name].dims else values

    def value(self, name: str) -> Array:
        """NaN if the fit has no such parameter."""
        if not (parameter := self.fit.parameters.get(name)):
            return np.array(np.nan)
        if parameter.value is None:
            return np.median(self._own_spread(name), axis=0)
        return parameter.value[0, self.position] if "level" in parameter.dims else parameter.value[0]

    def region(self, level: float, prediction: bool) -> tuple[Array, Array]:
        """Sensitivity and specificity around an ellipse in their logits (Harbord and others 2007).

        A posterior's ellipse holds that share of the draws.
        """
        if self.is_posterior:
            draws = logit(self._spread("predicted_")).clip(-40, 40) if prediction else self._spread("logit_")
            covariance, gaps = np.cov(draws), draws - self.means[:, None]
            squared = np.quantile(
                (np.linalg.pinv(np.nan_to_num(covariance)) @ gaps * gaps).sum(axis=0), level
            )
        else:
            covariance = self.covariance_of_means + (self.between_studies if prediction else 0)
            squared = 2 * fdtri(2, min(self.df, 1e9), level)
        angles = np.linspace(0, 2 * np.pi, 181)
        circle = np.sqrt(squared) * np.column_stack([np.cos(angles), np.sin(angles)])
        sensitivity, specificity = expit(self.means + circle @ covariance_root(covariance)).T
        return sensitivity, specificity
