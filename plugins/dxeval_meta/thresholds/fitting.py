"""Maximum likelihood for one review: by Laplace's approximation first, and then with more nodes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen
from scipy.special import logit

from dxeval import Array, newton, solve
from dxeval.stats import damped
from dxeval_meta.quadrature import inverse_information
from dxeval_meta.thresholds.curve import TAILS, Transform
from dxeval_meta.thresholds.likelihood import Intervals, Likelihood
from dxeval_meta.thresholds.rows import ThresholdRows

#: Each of the `TAILS` has a normal penalty with this SD, so that one which the data cannot show stays finite.
_TAIL_SD = 1.0
#: Nodes in each dimension. They are increased until the estimates settle.
RULES, _NODES_FOR_INFORMATION = (5, 7, 11), 3
#: Newton's gain, the squared distance to the maximum in standard errors, at which a climb ends or will do.
_NEAR, _ROUGHLY, _ACCEPTABLE = 1e-4, 0.005, 0.02
#: The same distance between two rules' maxima.
_SETTLED = 0.06
_STEP = 1e-5


class Parts(NamedTuple):
    """L (..., 4, d); the means of the effects (..., row of covariates, 4); λ; and the `TAILS` (..., 4)."""

    loadings: Array
    means: Array
    power: Array
    tails: Array


class Model:
    """The coefficients are the locations' regressions, the log scales, λ and the tails if free, and then L.

    They are for g in units of its SD, and for standardised covariates, so that the marker's unit does not
    matter.
    """

    def __init__(
        self,
        rows: ThresholdRows,
        transform: Transform,
        matrix: Array,
        random_scale: bool,
        box_cox: bool,
        flexible: bool,
    ) -> None:
        """`matrix` has the intercept and covariates of each study."""
        self.rows, self.transform, self.box_cox, self.flexible = rows, transform, box_cox, flexible
        self.intervals, self.unit = Intervals.of(rows), float(np.std(transform(rows.threshold)))
        spread = matrix.std(axis=0)
        self.origin, self.spread = matrix.mean(axis=0) * (spread > 0), np.where(spread > 0, spread, 1)
        self.matrix, self.columns = (matrix - self.origin) / self.spread, matrix.shape[1]
        #: How many coefficients come before L.
        self.fixed = 2 * self.columns + 2 + box_cox + len(TAILS) * flexible
        varying = 4 if random_scale else 2
        self.free = np.tri(4, varying, dtype=bool) & (np.arange(4) < varying)[:, None]
        self._modes = np.zeros((1, len(matrix), varying))

    def parts(self, coefficients: Array, matrix: Array) -> Parts:
        """In the units of the fit."""
        lead, count = coefficients.shape[:-1], 2 * self.columns
        loadings = np.zeros((*lead, *self.free.shape))
        loadings[..., self.free] = coefficients[..., self.fixed :]
        locations = matrix @ coefficients[..., :count].reshape(*lead, 2, -1).mT
        scales = np.broadcast_to(coefficients[..., None, count : count + 2], locations.shape)
        power = coefficients[..., count + 2] if self.box_cox else np.zeros(lead)
        tails = coefficients[..., self.fixed - 4 : self.fixed] if self.flexible else np.zeros((*lead, 4))
        return Parts(loadings, np.concatenate([locations, scales], axis=-1), power, tails)

    def in_units_of_g(self, coefficients: Array, rows: Array) -> Parts:
        """At rows of the covariates as given."""
        loadings, means, power, tails = self.parts(coefficients, (rows - self.origin) / self.spread)
        stretch, shift = np.array([self.unit, self.unit, 1, 1]), np.log([1, 1, self.unit, self.unit])
        return Parts(loadings * stretch[:, None], means * stretch + shift, power, tails)

    def _likelihood(self, power: Array, tails: Array) -> Likelihood:
        def g(at: Array) -> Array:
            return (
                evolve(self.transform, power=at[:, None])(self.rows.threshold)[:, None, :, None] / self.unit
            )

        return Likelihood(
            self.intervals,
            g(power),
            (g(power + _STEP) - g(power - _STEP)) / (2 * _STEP) if self.box_cox else None,
            tails.reshape(-1, 2, 2, 1, 1).swapaxes(0, 1) if self.flexible else None,
        )

    def slopes(self, coefficients: Array, nodes: int) -> tuple[Array, Array]:
        """The penalised log likelihood and its gradient, for a batch of points close to the first."""
        loadings, means, power, tails = self.parts(coefficients, self.matrix)
        loadings = loadings[:, None]
        modes = self._likelihood(power[:1], tails[:1]).mode(loadings[:1], means[:1], self._modes)
        height, by_loadings, by_study = self._likelihood(power, tails).integrate(
            loadings, means, modes, nodes
        )
        if np.isfinite(height[0]):
            self._modes = modes
        totals = by_study.sum(axis=1)
        gradient = [(by_study[..., :2].mT @ self.matrix).reshape(len(means), -1), totals[:, 2:4]]
        if self.box_cox:
            gradient.append(totals[:, 4:6].sum(axis=1, keepdims=True))
        if self.flexible:
            gradient.append(totals[:, -4:] - tails / _TAIL_SD**2)
        penalty = (tails**2).sum(axis=1) / (2 * _TAIL_SD**2)
        return height - penalty, np.hstack([*gradient, by_loadings[:, self.free]])

    def curvature(self, coefficients: Array, nodes: int) -> tuple[Array, Array, Array]:
        """The log likelihood, its gradient, and the information from differences of that."""
        steps = _STEP * np.eye(len(coefficients) + 1, len(coefficients), -1)
        height, gradients = self.slopes(coefficients + steps, nodes)
        information = (gradients[0] - gradients[1:]) / _STEP
        return height[:1], gradients[:1], (information + information.T)[None] / 2

    def start(self) -> Array:
        """From the slope of each group's logits within studies, and where each study's line crosses zero."""
        rows, start = self.rows, np.zeros(self.fixed + self.free.sum())
        g = self.transform(rows.threshold) / self.unit
        of_study = np.eye(len(self.matrix))[rows.study] / rows.counts
        within, sds = g - (g @ of_study)[rows.study], np.full(4, 0.2)
        for group, logits in enumerate(logit((rows.positives + 0.5) / (rows.patients + 1))):
            scale = 1 / max(-(logits @ within) / (within @ within), 0.1)
            locations = ((g + scale * logits) @ of_study)[rows.patients[group, rows.firsts] > 0]
            start[group * self.columns], start[2 * self.columns + group] = locations.mean(), np.log(scale)
            sds[group] = max(locations.std(), 0.2 * scale)
        start[self.fixed :] = (sds[:, None] * np.eye(*self.free.shape))[self.free]
        return start


@frozen(eq=False)
class Maximum:
    coefficients: Array
    covariance: Array
    log_likelihood: float
    nodes: int
    converged: bool


@np.errstate(all="ignore")
def maximise(model: Model, start: Array, rules: Sequence[int]) -> Maximum:
    """With no `rules`, by Laplace's approximation alone."""
    (point, height, information, reached), nodes = _climb(model, start, 1), 1
    if rules:
        point = _climb(model, point, _NODES_FOR_INFORMATION, information).point
        information = model.curvature(point, _NODES_FOR_INFORMATION)[2]
    for nodes in rules:
        previous = point
        point, height, _, reached = _climb(model, previous, nodes, information)
        if (point - previous) @ information[0] @ (point - previous) < _SETTLED:
            break
    if not reached:
        gradient = model.slopes(point[None], nodes)[1]
        reached = gradient[0] @ solve(damped(information, gradient), gradient)[0] < _ACCEPTABLE
    # A location that the data push out for ever has no curvature.
    held = np.linalg.eigvalsh(np.nan_to_num(information[0, : model.fixed, : model.fixed]))[0] > 1e-3
    return Maximum(point, inverse_information(information)[0], height, nodes, bool(reached and held))


class _Summit(NamedTuple):
    point: Array
    height: float
    information: Array
    reached: bool


def _climb(model: Model, start: Array, nodes: int, information: Array | None = None) -> _Summit:
    """Closely, with a given information throughout; or else roughly, with its own at each step."""

    def evaluate(at: Array, _: Array) -> tuple[Array, Array, Array]:
        height, gradient, curvature = (
            model.curvature(at[0], nodes) if information is None else (*model.slopes(at, nodes), information)
        )
        return height, gradient, damped(curvature, gradient)

    tolerance, iterations = (_ROUGHLY, 40) if information is None else (_NEAR, 12)
    found = newton(evaluate, start[None], tolerance, iterations)
    return _Summit(found.coefficients[0], found.merit[0], found.information, found.converged[0])
