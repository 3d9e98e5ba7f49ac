"""A study's likelihood, integrated over its two locations and two log scales.

A study's thresholds cut each group into intervals, whose counts are multinomial. With t = (μ − g)/σ at each
threshold, an interval's chance is expit(t) expit(−t′) (1 − exp(t′ − t)). So each threshold is a binomial of
the intervals just above and below it, and each inner interval adds a term for its width. Nothing is
subtracted.
"""

from typing import Self

import numpy as np
from attrs import evolve, frozen
from scipy.special import gammaln

from dxeval import Array, newton, solve
from dxeval.stats import damped
from dxeval_meta.quadrature import cholesky, normalised, precision_adjoint, rule
from dxeval_meta.thresholds.rows import ThresholdRows

#: A complex step this small gives a derivative with no error of rounding.
_TINY = 1e-30
_VALUES_AT_ONCE = 30_000
_FAR = 300


@frozen(eq=False)
class Intervals:
    """Counts shaped (group, row, 1): `above` each threshold, `around` it, and `inner` if another follows."""

    above: Array
    around: Array
    inner: Array
    study: Array
    firsts: Array
    constant: float

    @classmethod
    def of(cls, rows: ThresholdRows) -> Self:
        is_first, is_last = np.diff(rows.study, prepend=-1) != 0, np.diff(rows.study, append=-1) != 0
        above = rows.positives - np.where(is_last, 0, np.roll(rows.positives, -1, axis=1))
        below = np.where(is_first, rows.patients, np.roll(rows.positives, 1, axis=1)) - rows.positives
        constant = (gammaln(rows.patients + 1) - gammaln(below + 1))[:, is_first].sum() - gammaln(
            above + 1
        ).sum()
        above, around, inner = np.array([above, above + below, above * ~is_last])[..., None]
        return cls(above, around, inner, rows.study, rows.firsts, constant)


@frozen(eq=False)
class Likelihood:
    """For a batch of values of the transformed thresholds g, and of their slopes in λ: (batch, 1, row, 1).

    Effects are shaped (batch, study, 4, node), as μ₀, μ₁, log σ₀ and log σ₁.
    """

    intervals: Intervals
    g: Array
    slope: Array

    def terms(self, effects: Array, curved: bool = False) -> tuple[Array, Array, Array]:
        """The log likelihood; its gradient in the effects and then λ; and if `curved`, their curvature.

        That is Gauss and Newton's, shaped (batch, study, 4, 4), for the first node.
        """
        counts, by_group = self.intervals, effects.swapaxes(1, 2)
        inverse_scale = np.exp(-by_group[:, 2:])[:, :, counts.study]
        t = (by_group[:, :2, counts.study] - self.g) * inverse_scale
        gap, gap_slope = (np.roll(each, -1, axis=2) - each for each in (self.g, self.slope))
        gap = np.where(counts.inner.any(axis=0), gap, 1)
        t, width = (np.where(each.real > _FAR, _FAR, each) for each in (t, gap * inverse_scale))

        odds, grown = np.exp(t), np.expm1(width)
        rate, share = odds / (1 + odds), width / grown
        residual, narrowing = counts.above - counts.around * rate, counts.inner * share

        def summed(values: Array) -> Array:
            return np.add.reduceat(values, counts.firsts, axis=2).swapaxes(1, 2)

        height = summed(
            counts.above * t - counts.around * np.log1p(odds) - counts.inner * np.log1p(1 / grown)
        )
        by_location = residual * inverse_scale
        by_power = summed(narrowing * (gap_slope / gap) - by_location * self.slope).sum(axis=2, keepdims=True)
        gradient = np.concatenate([summed(by_location), -summed(residual * t + narrowing), by_power], axis=2)
        curvature = np.zeros((*gradient.shape[:2], 4, 4), dtype=gradient.dtype)
        if curved:
            weight, location, scale = counts.around * rate * (1 - rate), [0, 1], [2, 3]
            curvature[..., location, location] = summed(weight * inverse_scale**2)[..., 0]
            curvature[..., location, scale] = -summed(weight * inverse_scale * t)[..., 0]
            curvature[..., scale, location] = curvature[..., location, scale]
            curvature[..., scale, scale] = summed(weight * t * t + narrowing * (share + width))[..., 0]
        return height.sum(axis=2), gradient, curvature

    def at_mode(self, loadings: Array, means: Array, z: Array) -> tuple[Array, Array, Array]:
        """The log density of standardised effects (batch, study, d), its gradient and exact curvature."""
        height, gradient, curvature = self.terms(means[..., None] + loadings @ z[..., None], curved=True)
        exact = np.eye(z.shape[-1]) + loadings.mT @ (curvature + _residual_terms(gradient)) @ loadings
        return (
            height[..., 0] - (z * z).sum(axis=-1) / 2,
            (loadings.mT @ gradient[:, :, :4])[..., 0] - z,
            exact,
        )

    def mode(self, loadings: Array, means: Array, start: Array) -> Array:
        """For a batch of one."""
        z = start.copy()

        def evaluate(moved: Array, studies: Array) -> tuple[Array, Array, Array]:
            z[0, studies] = moved
            height, gradient, curvature = (each[0, studies] for each in self.at_mode(loadings, means, z))
            return height, gradient, damped(curvature, gradient)

        return newton(evaluate, start[0], tolerance=1e-9, iterations=40).coefficients[None]

    def integrate(self, loadings: Array, means: Array, near: Array, nodes: int) -> tuple[Array, Array, Array]:
        """The log likelihood, and its exact gradient for each study's [L m] and λ. The modes are `near`."""
        mode, d = near, near.shape[-1]
        for _ in range(2):
            _, pull, exact = self.at_mode(loadings, means, mode)
            mode = mode + solve(exact.reshape(-1, d, d), pull.reshape(-1, d)).reshape(mode.shape)
        centre = means[..., None] + loadings @ mode[..., None]
        _, gradient, curvature = self.terms(centre, curved=True)
        # With the exact curvature, a study of one threshold can be nearly singular, and its nodes fly apart.
        spread = np.linalg.inv(cholesky(np.eye(d) + loadings.mT @ curvature @ loadings)).mT

        points, log_weights = rule(nodes, d)
        z = spread @ points[:-1] + mode[..., None]
        parts = np.array_split(
            means[..., None] + loadings @ z,
            1 + self.g.size * len(log_weights) // _VALUES_AT_ONCE if nodes > 1 else 1,
            axis=-1,
        )
        heights, scores = (
            np.concatenate(each, axis=-1)
            for each in zip(*(self.terms(part)[:2] for part in parts), strict=True)
        )
        height, posterior = normalised(heights + log_weights - (z * z).sum(axis=2) / 2)
        scores = scores * posterior[:, :, None]
        tilt = (loadings.mT @ scores[:, :, :4] - z * posterior[:, :, None]) @ points.T

        # The nodes follow the mode and its curvature. This is the reverse-mode derivative through both.
        carried = loadings @ precision_adjoint(spread, tilt)
        by_curvature, gradient_by_power = self._curvature_slopes(centre, carried @ loadings.mT)
        hessian = curvature + _residual_terms(gradient)
        by_mode = np.linalg.solve(
            np.eye(d) + loadings.mT @ hessian @ loadings, tilt[..., d:] + loadings.mT @ by_curvature[:, :, :4]
        )
        by_centre = by_curvature[:, :, :4] - hessian @ loadings @ by_mode
        by_loadings = scores[:, :, :4] @ z.mT + by_centre * mode[:, :, None]
        by_loadings += 2 * curvature @ carried + gradient[:, :, :4] * by_mode.mT
        by_means = scores[:, :, :4].sum(axis=-1, keepdims=True) + by_centre
        by_power = (
            scores[:, :, 4].sum(axis=-1)
            + by_curvature[:, :, 4, 0]
            + (gradient_by_power.mT @ loadings @ by_mode)[..., 0, 0]
        )
        total = (height + np.log(np.einsum("...ii->...i", spread)).sum(axis=-1)).sum(axis=1)
        return (
            total + self.intervals.constant,
            np.concatenate([by_loadings, by_means], axis=-1),
            by_power.sum(axis=1),
        )

    def _curvature_slopes(self, centre: Array, weights: Array) -> tuple[Array, Array]:
        """The slopes of Σ weights × curvature in the effects and λ, and those of the gradient in λ."""
        slopes, by_power = np.zeros((*centre.shape[:2], 5, 1)), np.zeros(centre.shape)
        # The two groups do not interact, so both their locations are moved at once, and then both scales.
        for moved in ([0, 1], [2, 3]):
            step = 1j * _TINY * np.isin(np.arange(4), moved)[:, None]
            by_effect = (self.terms(centre + step, curved=True)[2].imag / _TINY * weights).sum(axis=-1)
            slopes[:, :, moved, 0] = by_effect[..., :2] + by_effect[..., 2:]
        if self.slope.any():
            _, gradient, curvature = evolve(self, g=self.g + 1j * _TINY * self.slope).terms(
                centre, curved=True
            )
            slopes[:, :, 4, 0] = (curvature.imag / _TINY * weights).sum(axis=(-2, -1))
            by_power = gradient[:, :, :4].imag / _TINY
        return slopes, by_power


def _residual_terms(gradient: Array) -> Array:
    """What Gauss and Newton's curvature leaves out."""
    terms = np.zeros((*gradient.shape[:2], 4, 4))
    terms[..., [0, 1], [2, 3]] = terms[..., [2, 3], [0, 1]] = gradient[:, :, :2, 0]
    terms[..., [2, 3], [2, 3]] = gradient[:, :, 2:4, 0]
    return terms
