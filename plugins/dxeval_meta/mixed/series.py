"""A mixed model's series, with its moments and regions."""

import numpy as np
from attrs import frozen
from scipy.special import expit, fdtri

from dxeval import Array, covariance_root
from dxeval_meta.mixed.summaries import ACCURACY
from dxeval_meta.report.series import Series


@frozen(eq=False)
class MixedSeries(Series):
    @property
    def between_studies(self) -> Array:
        return self.fit.details["between_studies"][0, self.position, :2, :2]

    @property
    def means(self) -> Array:
        return np.array([self.value(f"logit_{name}") for name in ACCURACY])

    @property
    def covariance_of_means(self) -> Array:
        assert self.fit.spread
        stored = [self.fit.spread.values[f"logit_{name}"][:, 0] for name in ACCURACY]
        roots = np.array([root[:, self.position] if root.ndim > 1 else root for root in stored])
        return roots @ roots.T

    def value(self, name: str) -> Array:
        parameter = self.fit.parameters[name]
        assert parameter.value is not None
        return parameter.value[0, self.position] if "level" in parameter.dims else parameter.value[0]

    def region(self, level: float, prediction: bool) -> tuple[Array, Array]:
        """Sensitivity and specificity around an ellipse in their logits (Harbord and others 2007)."""
        covariance = self.covariance_of_means + (self.between_studies if prediction else 0)
        df = min(self.fit.details["df"][0], 1e9)
        angles = np.linspace(0, 2 * np.pi, 181)
        circle = np.sqrt(2 * fdtri(2, df, level)) * np.column_stack([np.cos(angles), np.sin(angles)])
        sensitivity, specificity = expit(self.means + circle @ covariance_root(covariance)).T
        return sensitivity, specificity
