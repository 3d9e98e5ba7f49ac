"""A batch of binomial mixed models: how their coefficients give each row's logits, and their likelihood."""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from dxeval import Array
from dxeval_meta.mixed.nested import integrate_nested
from dxeval_meta.mixed.quadrature import empirical_logits, integrate

_FEW_ROWS = 250


@frozen(eq=False)
class Model:
    """Binomial outcomes, and the linear map from p coefficients to each row's loadings and means [L μ].

    Parameters
    ----------
    successes, trials
        Shaped (replicate, row, outcome).
    design
        Shaped (replicate, row, p): what each coefficient is multiplied by.
    outcome, factor
        Shaped (p,): the row and column of [L μ] to which each coefficient adds.
    members
        For each study, the rows that share its random effects, padded with -1. Usually a study is one row.
    nested
        Whether each row also has random effects of its own. L then has twice the columns, its own last.
    """

    successes: Array
    trials: Array
    design: Array
    outcome: Array
    factor: Array
    members: Array
    nested: bool = False

    @property
    def outcomes(self) -> int:
        return self.trials.shape[-1]

    @property
    def is_paired(self) -> bool:
        return self.members.shape[1] > 1

    @property
    def is_mean(self) -> Array:
        return self.factor == self.free.shape[1] - 1

    @property
    def is_diagonal(self) -> Array:
        """The loading of each outcome on a random effect of its own."""
        return ~self.is_mean & (self.factor % self.outcomes == self.outcome)

    @property
    def free(self) -> Array:
        """The entries of [L μ] that some coefficient moves."""
        free = np.zeros((self.outcomes, self.outcomes * (1 + self.nested) + 1), dtype=bool)
        free[self.outcome, self.factor] = True
        return free

    @property
    def rests_on(self) -> Array:
        """The outcomes without which each coefficient cannot be estimated, shaped (p, outcome)."""
        other = np.where(self.is_mean, self.outcome, self.factor % self.outcomes)
        return np.eye(self.outcomes, dtype=bool)[[self.outcome, other]].any(axis=0)

    def regressors(self, outcome: int) -> Array:
        """The coefficients whose columns span all the ways in which that outcome's means can move alone."""
        return self.is_mean & (self.outcome == outcome)

    def take(self, replicates: Array) -> Self:
        return evolve(
            self,
            successes=self.successes[replicates],
            trials=self.trials[replicates],
            design=self.design[replicates],
        )

    def keeping(self, kept: Array) -> Self:
        """The model in which the other coefficients are zero."""
        return evolve(self, design=self.design * kept)

    def counting(self, kept: Array) -> Self:
        """The model without the other patients. `kept` broadcasts against the trials."""
        return evolve(self, successes=self.successes * kept, trials=self.trials * kept)

    def effects(self, coefficients: Array, design: Array) -> Array:
        """[L μ], shaped (..., row, d, column), from coefficients (..., p) and a design (..., row, p)."""
        return self._summed(coefficients, design, *self.free.shape)

    def _summed(self, coefficients: Array, design: Array, rows: int, columns: int) -> Array:
        flat = (design * coefficients[..., None, :]) @ np.eye(rows * columns)[
            self.outcome * columns + self.factor
        ]
        return flat.reshape(*flat.shape[:-1], rows, columns)

    def mixing(self, coefficients: Array, design: Array) -> Array:
        """Takes the regressions' values to the outcomes' logits. It broadcasts to (..., row, d, d)."""
        return np.eye(self.outcomes)

    def jacobian(self, coefficients: Array) -> Array:
        """The slopes of the free entries of [L μ], shaped (replicate, row, entry, p)."""
        outcome, factor = np.nonzero(self.free)
        return self.design[:, :, None] * (
            (outcome[:, None] == self.outcome) & (factor[:, None] == self.factor)
        )

    def bend(self, jacobian: Array, gradient: Array) -> Array | float:
        """What the map's second derivatives add to the Hessian, given the gradient for each row's entries."""
        return 0.0

    def is_settled(self, information: Array) -> Array:
        """Whether a point where the search stopped is a maximum, and not far out on a ridge."""
        return np.ones(len(information), dtype=bool)

    def by_study(self, values: Array) -> Array:
        """Regroup (replicate, row, n) as (replicate, study, its rows, n), padded with zeros."""
        return values[:, self.members] * (self.members >= 0)[..., None]

    def contributions(self, coefficients: Array, nodes: int) -> tuple[Array, Array, Array]:
        """The log likelihood less its constant, each row's score, and the information."""
        effects, jacobian = self.effects(coefficients, self.design), self.jacobian(coefficients)
        replicates, p = coefficients.shape
        height, information = np.zeros(replicates), np.zeros((replicates, p, p))
        gradient, sizes = np.empty(jacobian.shape[:-1]), (self.members >= 0).sum(axis=1)
        if nodes == 1 and replicates * self.members.size < _FEW_ROWS:
            # So little work is quicker in one padded batch than in one for each size of study.
            sizes[:] = sizes.max()
        for size in np.unique(sizes):
            rows = self.members[sizes == size, :size]
            present = rows >= 0
            successes, trials = (
                (each[:, rows] * present[..., None]).reshape(-1, size, self.outcomes)
                for each in (self.successes, self.trials)
            )
            own = effects[:, rows].reshape(-1, size, *self.free.shape)
            heights, slopes, curvature = self._integrated(successes, trials, own, nodes)
            height += heights.reshape(replicates, -1).sum(axis=1)
            gradient[:, rows[present]] = slopes.reshape(replicates, *rows.shape, -1)[:, present]
            moved = jacobian[:, rows].reshape(len(heights), -1, p)
            information += moved.reshape(replicates, -1, p).mT @ (curvature @ moved).reshape(
                replicates, -1, p
            )
        return height, (gradient[:, :, None] @ jacobian)[:, :, 0], information - self.bend(jacobian, gradient)

    def _integrated(
        self, successes: Array, trials: Array, effects: Array, nodes: int
    ) -> tuple[Array, Array, Array]:
        """For studies of one size, shaped (study, its rows, ...)."""
        if self.nested:
            return integrate_nested(successes, trials, effects, self.free, nodes)
        studies, rows, _, columns = effects.shape
        successes, trials = successes.reshape(studies, -1), trials.reshape(studies, -1)
        return integrate(
            successes, trials, effects.reshape(studies, -1, columns), np.tile(self.free, (rows, 1)), nodes
        )

    def start(self) -> Array:
        """Least squares on the empirical logits, with uncorrelated random effects."""
        logits, precisions = empirical_logits(self.successes, self.trials)
        start = np.zeros((len(logits), len(self.outcome)))
        for j in range(self.outcomes):
            seen, means = self.trials[..., j, None] > 0, self.is_mean & (self.outcome == j)
            matrix = self.design[..., means] * seen
            start[:, means] = (np.linalg.pinv(matrix) @ logits[..., j, None])[..., 0]
            residuals = logits[..., j, None] * seen - matrix @ start[:, means, None]
            excess = (residuals**2 - seen / precisions[..., j, None].clip(0.1)).sum(axis=1)
            variance = (excess / seen.sum(axis=1).clip(1)).clip(0.15) / (1 + self.nested)
            start[:, self.is_diagonal & (self.outcome == j)] = np.sqrt(variance) * seen.any(axis=1)
        return start
