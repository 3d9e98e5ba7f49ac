"""Maximum likelihood for one review: by Laplace's approximation first, and then with more nodes."""

import numpy as np
from attrs import evolve, frozen
from scipy.special import logit

from dxeval import Array, newton
from dxeval.stats import damped
from dxeval_meta.quadrature import inverse_information
from dxeval_meta.thresholds.curve import Transform
from dxeval_meta.thresholds.likelihood import Intervals, Likelihood
from dxeval_meta.thresholds.rows import ThresholdRows

_RULES = (5, 7, 11)
#: More nodes are tried until the estimates move by less than this many standard errors.
_SETTLED = 0.05
# Newton's gain is the squared distance to the maximum in standard errors.
_NEAR, _ACCEPTABLE = 1e-4, 0.02
_STEP = 1e-5


class Model:
    """The coefficients are the two locations' regressions, the two log scales, λ if it is free, and then L.

    They are for g in units of its SD, and for standardised covariates, so that the marker's unit does not
    matter.
    """

    def __init__(
        self, rows: ThresholdRows, transform: Transform, matrix: Array, random_scale: bool, box_cox: bool
    ) -> None:
        """`matrix` has the intercept and covariates of each study."""
        self.rows, self.transform, self.box_cox, self.intervals = rows, transform, box_cox, Intervals.of(rows)
        self.unit = float(np.std(transform(rows.threshold)))
        spread = matrix.std(axis=0)
        self.origin, self.spread = matrix.mean(axis=0) * (spread > 0), np.where(spread > 0, spread, 1)
        self.matrix, self.columns = (matrix - self.origin) / self.spread, matrix.shape[1]
        self.means = 2 * self.columns + 2 + box_cox
        self.free = (
            np.tri(4, 4 if random_scale else 2, dtype=bool) & (random_scale | (np.arange(4) < 2))[:, None]
        )
        self._modes = np.zeros((1, len(matrix), self.free.shape[1]))

    def parts(self, coefficients: Array, matrix: Array) -> tuple[Array, Array, Array]:
        """L (..., 4, d), the means (..., row of `matrix`, 4) and λ, in the units of the fit."""
        lead, count = coefficients.shape[:-1], 2 * self.columns
        loadings = np.zeros((*lead, *self.free.shape))
        loadings[..., self.free] = coefficients[..., self.means :]
        locations = matrix @ coefficients[..., :count].reshape(*lead, 2, -1).mT
        scales = np.broadcast_to(coefficients[..., None, count : count + 2], locations.shape)
        power = coefficients[..., count + 2] if self.box_cox else np.zeros(lead)
        return loadings, np.concatenate([locations, scales], axis=-1), power

    def in_units_of_g(self, coefficients: Array, rows: Array) -> tuple[Array, Array, Array]:
        """As `parts`, at rows of the covariates as given."""
        loadings, means, power = self.parts(coefficients, (rows - self.origin) / self.spread)
        stretch = np.array([self.unit, self.unit, 1, 1])
        return loadings * stretch[:, None], means * stretch + np.log(stretch[::-1]), power

    def slopes(self, coefficients: Array, nodes: int) -> tuple[Array, Array]:
        """The log likelihood and its gradient, for a batch of points that are close to the first."""
        loadings, means, power = self.parts(coefficients, self.matrix)
        g, ahead, behind = (
            evolve(self.transform, power=power[:, None] + step * self.box_cox)(self.rows.threshold)[
                :, None, :, None
            ]
            / self.unit
            for step in (0, _STEP, -_STEP)
        )
        likelihood, loadings = (
            Likelihood(self.intervals, g, (ahead - behind) / (2 * _STEP)),
            loadings[:, None],
        )
        first = Likelihood(self.intervals, g[:1], likelihood.slope[:1])
        modes = first.mode(loadings[:1], means[:1], self._modes)
        height, by_effects, by_power = likelihood.integrate(
            loadings, means, modes.repeat(len(means), axis=0), nodes
        )
        if np.isfinite(height[0]):
            self._modes = modes
        by_means = by_effects[..., -1]
        gradient = [
            (by_means[..., :2].mT @ self.matrix).reshape(len(means), -1),
            by_means[..., 2:].sum(axis=1),
        ]
        gradient += [by_power[:, None]] if self.box_cox else []
        return height, np.hstack([*gradient, by_effects[..., :-1].sum(axis=1)[:, self.free]])

    def curvature(self, coefficients: Array, nodes: int) -> tuple[Array, Array, Array]:
        """The log likelihood, its gradient, and the information from differences of that."""
        height, gradients = self.slopes(
            coefficients + _STEP * np.eye(len(coefficients) + 1, len(coefficients), -1), nodes
        )
        information = (gradients[0] - gradients[1:]) / _STEP
        return height[:1], gradients[:1], (information + information.T)[None] / 2

    def start(self) -> Array:
        """From the slope of each group's logits within studies, and where each study's line crosses zero."""
        rows, start = self.rows, np.zeros(self.means + self.free.sum())
        g, of_study = (
            self.transform(rows.threshold) / self.unit,
            np.eye(len(self.matrix))[rows.study] / rows.counts,
        )
        within, sds = g - (g @ of_study)[rows.study], np.full(4, 0.2)
        for group, logits in enumerate(logit((rows.positives + 0.5) / (rows.patients + 1))):
            scale = 1 / max(-(logits @ within) / (within @ within), 0.1)
            locations = ((g + scale * logits) @ of_study)[rows.patients[group, rows.firsts] > 0]
            start[group * self.columns], start[2 * self.columns + group] = locations.mean(), np.log(scale)
            sds[group] = max(locations.std(), 0.2 * scale)
        start[self.means :] = (sds[:, None] * np.eye(*self.free.shape))[self.free]
        return start


@frozen(eq=False)
class Maximum:
    coefficients: Array
    covariance: Array
    log_likelihood: float
    nodes: int
    converged: bool


@np.errstate(all="ignore")
def maximise(model: Model, nodes: int | None) -> Maximum:
    point = _climb(model, model.start(), 1, None)
    information = model.curvature(point, 1)[2]
    for number, rule in enumerate([nodes] if nodes else _RULES):
        previous, point = point, _climb(model, point, rule, information)
        if not number:
            information = model.curvature(point, _RULES[0])[2]
            point = _climb(model, point, rule, information)
        covariance = inverse_information(information)[0]
        moved = (point - previous) ** 2 - _SETTLED**2 * np.diag(covariance)
        if (moved[: model.means] < 0).all():
            break
    height, gradient = model.slopes(point[None], rule)
    gain = gradient[0] @ np.linalg.solve(damped(information, gradient)[0], gradient[0])
    # A location that the data push out for ever has no curvature.
    held = np.linalg.eigvalsh(np.nan_to_num(information[0, : model.means, : model.means]))[0] > 1e-3
    return Maximum(point, covariance, height[0], rule, bool(gain < _ACCEPTABLE and held))


def _climb(model: Model, start: Array, nodes: int, information: Array | None) -> Array:
    """With a given information throughout, or else its own at each step."""

    def evaluate(at: Array, _: Array) -> tuple[Array, Array, Array]:
        height, gradient, curvature = (
            model.curvature(at[0], nodes) if information is None else (*model.slopes(at, nodes), information)
        )
        return height, gradient, damped(curvature, gradient)

    return newton(evaluate, start[None], _NEAR, iterations=40 if information is None else 12).coefficients[0]
