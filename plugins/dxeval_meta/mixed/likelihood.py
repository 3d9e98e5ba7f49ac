"""Maximum likelihood for a batch of binomial mixed models, with any number of correlated outcomes."""

from typing import Self

import numpy as np
from attrs import astuple, frozen
from scipy.special import gammaln

from dxeval import Array, newton
from dxeval.stats import damped
from dxeval_meta.mixed.model import Model
from dxeval_meta.quadrature import inverse_information

#: Nodes a dimension, by number of outcomes. Cheap rules get near; finer ones follow until two agree.
_RULES = {2: (5, 11, 21, 41, 81), 3: (4, 7, 11, 19, 31)}
_NESTED_RULES = (1, 5, 7, 11)
_NEAR_BOUNDARY = 0.1
# Newton's gain is the squared distance to the maximum in standard errors.
_ROUGH, _FINE, _ACCEPTABLE = 1e-4, 1e-9, 1e-5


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
        return inverse_information(self.information)

    def take(self, replicates: Array) -> Self:
        return type(self)(*(part[replicates] for part in astuple(self, recurse=False)))

    def adopt(self, replicates: Array, other: Self) -> None:
        """Overwrite some replicates with those of another search."""
        for own, new in zip(astuple(self, recurse=False), astuple(other, recurse=False), strict=True):
            own[replicates] = new


def maximise(model: Model, nodes: int | None = None, near: Array | None = None) -> Maximum:
    """Find the maximum, with a given number of nodes or with as many as each replicate needs.

    Given coefficients that it is `near`, it is found only well enough to draw.
    """
    first, *rules = _NESTED_RULES if model.nested else _RULES[model.outcomes]
    if near is not None:
        return climb(model, near, first, _ACCEPTABLE / 2)
    tolerance = _ACCEPTABLE if model.nested else _FINE
    best = _rough_maximum(model, first)
    if nodes:
        return climb(model, best.coefficients, nodes, tolerance)
    rows = np.arange(len(best.coefficients))
    for rule in rules:
        coarse = best.take(rows)
        finer = climb(model.take(rows), coarse.coefficients, rule, tolerance)
        best.adopt(rows, finer)
        if not len(rows := rows[~(finer.converged & _agree(coarse, finer, model))]):
            break
    best.converged[rows] = False
    return best


def _agree(coarse: Maximum, finer: Maximum, model: Model) -> Array:
    """Whether two rules give much the same fit. The finer is then far closer still."""
    rough, fine = (np.einsum("rii->ri", found.covariance)[:, model.is_mean] for found in (coarse, finer))
    if model.nested:
        # Laplace's likelihood is always some way off, and each finer rule costs four times the last.
        moved = (finer.coefficients - coarse.coefficients)[:, model.is_mean]
        return (moved**2 <= 0.1**2 * fine + 1e-12).all(axis=1)
    # A rule's error adds up over the studies, and the finer rule's is about a hundredth of the coarse one's.
    allowed = max(0.02, 0.001 * len(model.members))
    same_height = np.abs(finer.log_likelihood - coarse.log_likelihood) < allowed
    return same_height & (np.abs(rough - fine) <= 0.1 * fine + 1e-12).all(axis=1)


def _rough_maximum(model: Model, nodes: int) -> Maximum:
    """A maximum near the boundary can have a rival with the opposite correlations, so that is tried too."""
    best = climb(model, model.start(), nodes)
    own = model.is_diagonal & model.design.any(axis=1)
    if len(rows := np.flatnonzero((own & (np.abs(best.coefficients) < _NEAR_BOUNDARY)).any(axis=1))):
        found = best.coefficients[rows]
        inward = found + np.copysign(2 * _NEAR_BOUNDARY, found)
        start = np.where(model.is_mean, found, np.where(own[rows], inward, -found))
        rival = climb(model.take(rows), start, nodes)
        higher = rival.log_likelihood > best.log_likelihood[rows] + _ROUGH
        best.adopt(rows[higher], rival.take(higher))
    return best


def climb(model: Model, start: Array, nodes: int, tolerance: float = _ROUGH) -> Maximum:
    """Newton's method from `start`, with one rule."""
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
    converged = (gain < _ACCEPTABLE) & np.isfinite(found.merit) & model.is_settled(information)
    return Maximum(
        found.coefficients, found.merit + constant, information, scores, converged, np.full(len(start), nodes)
    )
