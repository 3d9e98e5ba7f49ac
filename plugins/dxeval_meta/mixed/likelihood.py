"""Maximum likelihood for a batch of binomial mixed models, with any number of correlated outcomes."""

from typing import Self

import numpy as np
from attrs import astuple, evolve, frozen
from scipy.special import gammaln

from dxeval import Array, newton
from dxeval.stats import damped
from dxeval_meta.mixed.quadrature import empirical_logits, integrate

#: Nodes a dimension, by number of outcomes. Cheap rules get near; finer ones follow until two agree.
_RULES = {2: (5, 11, 21, 41, 81), 3: (4, 7, 11, 19, 31)}
_NEAR_BOUNDARY = 0.1
# Newton's gain is the squared distance to the maximum in standard errors.
_ROUGH, _FINE, _ACCEPTABLE = 1e-4, 1e-9, 1e-5
_FLAT = 1e-7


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
    """

    successes: Array
    trials: Array
    design: Array
    outcome: Array
    factor: Array
    members: Array

    @property
    def is_mean(self) -> Array:
        return self.factor == self.trials.shape[-1]

    def take(self, replicates: Array) -> Self:
        return evolve(
            self,
            successes=self.successes[replicates],
            trials=self.trials[replicates],
            design=self.design[replicates],
        )

    def keeping(self, kept: Array) -> Self:
        """The model in which the other coefficients are zero."""
        return evolve(
            self, design=self.design[..., kept], outcome=self.outcome[kept], factor=self.factor[kept]
        )

    def effects(self, coefficients: Array, design: Array) -> Array:
        """[L μ], shaped (..., row, d, d + 1), from coefficients (..., p) and a design (..., row, p)."""
        d = self.trials.shape[-1]
        flat = (design * coefficients[..., None, :]) @ np.eye(d * (d + 1))[
            self.outcome * (d + 1) + self.factor
        ]
        return flat.reshape(*flat.shape[:-1], d, d + 1)

    def by_study(self, values: Array) -> Array:
        """Regroup (replicate, row, n) as (replicate, study, its rows, n), padded with zeros."""
        return values[:, self.members] * (self.members >= 0)[..., None]

    def by_row(self, values: Array) -> Array:
        """The inverse of `by_study`."""
        present = self.members >= 0
        return values[:, present][:, np.argsort(self.members[present])]

    def contributions(self, coefficients: Array, nodes: int) -> tuple[Array, Array, Array]:
        """The log likelihood less its constant, each row's score, and the information."""
        d, design = self.trials.shape[-1], self.by_study(self.design)
        replicates, studies, rows, p = design.shape
        free = np.zeros((rows, d, d + 1), dtype=bool)
        free[:, self.outcome, self.factor] = True
        entry = (free.cumsum() - 1).reshape(free.shape)[:, self.outcome, self.factor].ravel()
        log_likelihood, score, information = integrate(
            self.by_study(self.successes).reshape(-1, rows * d),
            self.by_study(self.trials).reshape(-1, rows * d),
            self.effects(coefficients[:, None], design).reshape(-1, rows * d, d + 1),
            free.reshape(-1, d + 1),
            nodes,
        )
        information = information[:, entry[:, None], entry].reshape(*design.shape, rows, p)
        return (
            log_likelihood.reshape(replicates, studies).sum(axis=1),
            self.by_row(score[:, entry].reshape(design.shape) * design),
            np.einsum("rsti,rstiuj,rsuj->rij", design, information, design),
        )


@frozen(eq=False)
class Maximum:
    """Where each replicate's likelihood peaks. `scores` holds each row's gradient there."""

    coefficients: Array
    log_likelihood: Array
    information: Array
    scores: Array
    converged: Array
    nodes: Array

    @property
    def covariance(self) -> Array:
        """The inverse information. A flat direction, as when two loadings trade off, is left out."""
        values, vectors = np.linalg.eigh(np.nan_to_num(self.information))
        return (vectors / np.where(values > _FLAT, values, np.inf)[:, None]) @ vectors.mT

    def take(self, replicates: Array) -> Self:
        return type(self)(*(part[replicates] for part in astuple(self, recurse=False)))

    def adopt(self, replicates: Array, other: Self) -> None:
        """Overwrite some replicates with those of another search."""
        for own, new in zip(astuple(self, recurse=False), astuple(other, recurse=False), strict=True):
            own[replicates] = new


def _starting_values(model: Model) -> Array:
    """Least squares on the empirical logits, with uncorrelated random effects."""
    logits, precisions = empirical_logits(model.successes, model.trials)
    start = np.zeros((len(logits), len(model.outcome)))
    for j in range(logits.shape[-1]):
        seen, means = model.trials[..., j, None] > 0, model.is_mean & (model.outcome == j)
        matrix = model.design[..., means] * seen
        start[:, means] = (np.linalg.pinv(matrix) @ logits[..., j, None])[..., 0]
        residuals = logits[..., j, None] * seen - matrix @ start[:, means, None]
        excess = (residuals**2 - seen / precisions[..., j, None].clip(0.1)).sum(axis=1) / seen.sum(
            axis=1
        ).clip(1)
        start[:, (model.outcome == j) & (model.factor == j)] = np.sqrt(excess.clip(0.15)) * seen.any(axis=1)
    return start


def maximise(model: Model, nodes: int | None = None) -> Maximum:
    """Find the maximum, with a given number of nodes or with as many as each replicate needs."""
    first, *rules = _RULES[model.trials.shape[-1]]
    best = _rough_maximum(model, first)
    if nodes:
        return _climb(model, best.coefficients, nodes, _FINE)
    rows = np.arange(len(best.coefficients))
    for rule in rules:
        coarse = best.take(rows)
        finer = _climb(model.take(rows), coarse.coefficients, rule, _FINE)
        best.adopt(rows, finer)
        if not len(rows := rows[~(finer.converged & _agree(coarse, finer, model.is_mean))]):
            break
    best.converged[rows] = False
    return best


def _agree(coarse: Maximum, finer: Maximum, means: Array) -> Array:
    """Whether two rules give much the same likelihood and variances. The finer is then far closer still."""
    rough, fine = (np.einsum("rii->ri", found.covariance)[:, means] for found in (coarse, finer))
    same_height = np.abs(finer.log_likelihood - coarse.log_likelihood) < 0.02
    return same_height & (np.abs(rough - fine) <= 0.1 * fine + 1e-12).all(axis=1)


def _rough_maximum(model: Model, nodes: int) -> Maximum:
    """A maximum near the boundary can have a rival with the opposite correlations, so that is tried too."""
    best = _climb(model, _starting_values(model), nodes, _ROUGH)
    own = (model.outcome == model.factor) & model.design.any(axis=1)
    if len(rows := np.flatnonzero((own & (np.abs(best.coefficients) < _NEAR_BOUNDARY)).any(axis=1))):
        found = best.coefficients[rows]
        inward = found + np.copysign(2 * _NEAR_BOUNDARY, found)
        start = np.where(model.is_mean, found, np.where(own[rows], inward, -found))
        rival = _climb(model.take(rows), start, nodes, _ROUGH)
        higher = rival.log_likelihood > best.log_likelihood[rows] + _ROUGH
        best.adopt(rows[higher], rival.take(higher))
    return best


def _climb(model: Model, start: Array, nodes: int, tolerance: float) -> Maximum:
    scores, information = np.zeros(model.design.shape), np.zeros((*start.shape, start.shape[1]))
    highest = np.full(len(start), -np.inf)

    def evaluate(coefficients: Array, members: Array) -> tuple[Array, Array, Array]:
        height, by_row, curvature = model.take(members).contributions(coefficients, nodes)
        higher = height >= highest[members] - 1e-9
        kept = members[higher]
        highest[kept], scores[kept], information[kept] = height[higher], by_row[higher], curvature[higher]
        gradient = by_row.sum(axis=1)
        return height, gradient, damped(curvature, gradient)

    found = newton(evaluate, start, tolerance, iterations=15 if tolerance == _ROUGH else 60)
    gradient = np.asarray(scores.sum(axis=1))
    gain = np.einsum("ri,rij,rj->r", gradient, np.linalg.inv(damped(information, gradient)), gradient)
    y, n = model.successes, model.trials
    constant = (gammaln(n + 1) - gammaln(y + 1) - gammaln(n - y + 1)).sum(axis=(1, 2))
    converged = (gain < _ACCEPTABLE) & np.isfinite(found.merit)
    return Maximum(
        found.coefficients, found.merit + constant, information, scores, converged, np.full(len(start), nodes)
    )
