"""The regression of Rutter and Gatsonis (2001), as a map to the bivariate model's loadings and means.

logit Se = (α/2 + θ) exp(−β/2) and logit Sp = (α/2 − θ) exp(β/2). A coefficient's `outcome` is here 0 for the
accuracy α, 1 for the threshold θ and 2 for the shape β. The first two have independent random effects.
"""

import numpy as np
from attrs import frozen

from dxeval import Array
from dxeval_meta.mixed.model import Model
from dxeval_meta.mixed.quadrature import empirical_logits

_SYMMETRIC = np.array([[0.5, 1], [0.5, -1]])
_STRETCH = np.array([-0.5, 0.5])
_LEAST_CURVATURE = 1e-3


@frozen(eq=False)
class Hierarchy(Model):
    @property
    def free(self) -> Array:
        return np.ones((2, 3), dtype=bool)

    @property
    def is_shape(self) -> Array:
        return self.outcome == 2

    @property
    def rests_on(self) -> Array:
        return np.ones((len(self.outcome), 2), dtype=bool)

    def regressors(self, outcome: int) -> Array:
        """One rate can move alone only along a column that both accuracy and threshold have."""
        accuracy, threshold = super().regressors(0), super().regressors(1)
        same = self.design[..., None] == self.design[..., None, threshold]
        return accuracy & same.all(axis=(0, 1)).any(axis=1)

    def mixing(self, coefficients: Array, design: Array) -> Array:
        shape = design @ (coefficients * self.is_shape)[..., None]
        return np.exp(shape * _STRETCH)[..., None] * _SYMMETRIC

    def effects(self, coefficients: Array, design: Array) -> Array:
        return self.mixing(coefficients, design) @ self._summed(coefficients, design, 3, 3)[..., :2, :]

    def jacobian(self, coefficients: Array) -> Array:
        mixing = self.mixing(coefficients, self.design)[..., None, self.outcome.clip(max=1)]
        linear = mixing * (np.arange(3)[:, None] == self.factor)
        stretched = (self.effects(coefficients, self.design) * _STRETCH[:, None])[..., None]
        slopes = np.where(self.is_shape, stretched, linear)
        return slopes.reshape(*self.design.shape[:2], 6, -1) * self.design[:, :, None]

    def bend(self, jacobian: Array, gradient: Array) -> Array:
        pulled = ((gradient * _STRETCH.repeat(3))[:, :, None] @ jacobian)[:, :, 0]
        half = (pulled * np.where(self.is_shape, 0.5, 1)).mT @ (self.design * self.is_shape)
        return half + half.mT

    def is_settled(self, information: Array) -> Array:
        """Where the studies vary in only one rate, or in neither, the shape has no best value."""
        unused = ~self.design.any(axis=1)
        curvature = np.nan_to_num(information) + unused[:, None] * np.eye(len(self.outcome))
        return np.linalg.eigvalsh(curvature)[:, 0] > _LEAST_CURVATURE

    def start(self) -> Array:
        """A symmetric curve through the studies' own accuracies and thresholds."""
        logits, _ = empirical_logits(self.successes, self.trials)
        own = logits @ np.linalg.inv(_SYMMETRIC).T
        start = np.where(self.is_diagonal, 0.6, np.zeros((len(own), 1)))
        for j in range(2):
            means = self.is_mean & (self.outcome == j)
            start[:, means] = (np.linalg.pinv(self.design[..., means]) @ own[..., j, None])[..., 0]
        return start
