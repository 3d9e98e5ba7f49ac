"""A study's likelihood, integrated over its two locations and two log scales.

A study's thresholds cut each group into intervals, whose counts are multinomial. At each threshold the logit
η of a positive result is t = (μ − g)/σ, or h(t) in the flexible model. An interval's chance is then expit(η)
expit(−η′) (1 − exp(η′ − η)). So each threshold is a binomial of the intervals just above and below it, and
each inner interval adds a term for its width. No chance is subtracted from another.
"""

from typing import NamedTuple, Self

import numpy as np
from attrs import evolve, frozen
from scipy.special import gammaln

from dxeval import Array, newton, solve
from dxeval.stats import damped
from dxeval_meta.quadrature import cholesky, normalised, precision_adjoint, rule
from dxeval_meta.thresholds.link import Logits, bent
from dxeval_meta.thresholds.rows import ThresholdRows

#: A complex step this small gives a derivative with no error of rounding.
_TINY = 1e-30
_VALUES_AT_ONCE = 30_000
_FAR = 300
#: Which of the four effects belong to each group.
_OF_GROUP = np.tile(np.eye(2), 2)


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

    def summed(self, values: Array) -> Array:
        """From (batch, group, row, node) to (batch, study, group, node)."""
        return np.add.reduceat(values, self.firsts, axis=2).swapaxes(1, 2)


class Terms(NamedTuple):
    """Each study's log likelihood and gradient at each node, and two curvatures (batch, study, 4, 4).

    `curvature` is Gauss and Newton's, and `remainder` is what that leaves out.
    """

    height: Array
    gradient: Array
    curvature: Array = np.empty(0)
    remainder: Array = np.empty(0)


@frozen(eq=False)
class Likelihood:
    """For a batch of values of the parameters that all studies share.

    Effects are shaped (batch, study, 4, node), as μ₀, μ₁, log σ₀ and log σ₁. A gradient has those four, and
    then the two groups' parts for each of λ, log a and log b that is free.

    Parameters
    ----------
    g, g_by_power
        The transformed thresholds (batch, 1, row, 1), and if λ is free their slopes in it.
    tails
        If the shape is flexible, log a and log b: (2, batch, group, 1, 1).
    """

    intervals: Intervals
    g: Array
    g_by_power: Array | None
    tails: Array | None

    def terms(self, effects: Array, curved: bool = False) -> Terms:
        """The curvatures are given only if `curved`, for which there must be one node."""
        counts, by_group = self.intervals, effects.swapaxes(1, 2)
        inverse_scale = np.exp(-by_group[:, 2:])[:, :, counts.study]
        t = (by_group[:, :2, counts.study] - self.g) * inverse_scale
        logits = Logits(t) if self.tails is None else bent(t, self.tails)
        width = np.where(counts.inner > 0, _less_next(logits.value), 1)
        logit, width = (np.where(each.real > _FAR, _FAR, each) for each in (logits.value, width))

        odds, narrowness = np.exp(logit), 1 / np.expm1(width)
        rate, widening = odds / (1 + odds), counts.inner * narrowness
        height = counts.above * logit - counts.around * np.log1p(odds) - counts.inner * np.log1p(narrowness)
        by_logit = counts.above - counts.around * rate + widening - np.roll(widening, 1, axis=2)
        by_t = by_logit * logits.slope
        by_location = by_t * inverse_scale
        by_power = [] if self.g_by_power is None else [-by_location * self.g_by_power]
        slopes = [by_location, -by_t * t, *by_power, *(by_logit * each for each in logits.by_tails)]
        found = (
            counts.summed(height).sum(axis=2),
            np.concatenate([counts.summed(each) for each in slopes], axis=2),
        )
        if not curved:
            return Terms(*found)

        # The logit's slopes in μ and log σ enter through the binomials, and their steps through the widths.
        moves = np.concatenate([logits.slope * inverse_scale, -logits.slope * t], axis=-1)
        steps, left, right = _less_next(moves), [0, 0, 1], [0, 1, 1]
        curvature = counts.around * rate * (1 - rate) * moves[..., left] * moves[..., right]
        curvature += widening * (1 + narrowness) * steps[..., left] * steps[..., right]
        bending = by_logit * logits.bend
        remainder = [
            -bending * inverse_scale**2,
            (by_t + bending * t) * inverse_scale,
            -(by_t + bending * t) * t,
        ]
        return Terms(
            *found,
            *(_matrix(counts.summed(each)) for each in (curvature, np.concatenate(remainder, axis=-1))),
        )

    def at_mode(self, loadings: Array, means: Array, z: Array) -> tuple[Array, Array, Array]:
        """The log density of standardised effects (batch, study, d), its gradient and exact curvature."""
        terms = self.terms(means[..., None] + loadings @ z[..., None], curved=True)
        return (
            terms.height[..., 0] - (z * z).sum(axis=-1) / 2,
            (loadings.mT @ terms.gradient[:, :, :4])[..., 0] - z,
            np.eye(z.shape[-1]) + loadings.mT @ (terms.curvature + terms.remainder) @ loadings,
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
        """The log likelihood; its exact gradient in L; and each study's in the other parameters.

        The modes are so `near` that one of Newton's steps reaches them.
        """
        d = near.shape[-1]
        _, pull, exact = self.at_mode(loadings, means, near)
        mode = near + solve(exact.reshape(-1, d, d), pull.reshape(-1, d)).reshape(pull.shape)
        centre = means[..., None] + loadings @ mode[..., None]
        _, gradient, curvature, remainder = self.terms(centre, curved=True)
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
        by_curvature, mixed = self._curvature_slopes(centre, carried @ loadings.mT)
        hessian = curvature + remainder
        by_mode = np.linalg.solve(
            np.eye(d) + loadings.mT @ hessian @ loadings, tilt[..., d:] + loadings.mT @ by_curvature[:, :, :4]
        )
        by_centre = by_curvature[:, :, :4] - hessian @ loadings @ by_mode
        by_loadings = scores[:, :, :4] @ z.mT + by_centre * mode[:, :, None]
        by_loadings += 2 * curvature @ carried + gradient[:, :, :4] * by_mode.mT
        through_nodes = np.concatenate(
            [by_centre, by_curvature[:, :, 4:] + mixed @ loadings @ by_mode], axis=2
        )
        total = (height + np.log(np.einsum("...ii->...i", spread)).sum(axis=-1)).sum(axis=1)
        return (
            total + self.intervals.constant,
            by_loadings.sum(axis=1),
            scores.sum(axis=-1) + through_nodes[..., 0],
        )

    def _curvature_slopes(self, centre: Array, weights: Array) -> tuple[Array, Array]:
        """The gradient of Σ weights × curvature; and the log likelihood's mixed slopes (…, shared, effect).

        The two groups do not interact, so one complex step moves both.
        """
        step = 1j * _TINY
        moved = [(self, centre + step * pair[:, None]) for pair in np.eye(2).repeat(2, axis=1)]
        if self.g_by_power is not None:
            moved.append((evolve(self, g=self.g + step * self.g_by_power), centre))
        if self.tails is not None:
            moved += [
                (evolve(self, tails=self.tails + step * one.reshape(2, 1, 1, 1, 1)), centre)
                for one in np.eye(2)
            ]
        found = [likelihood.terms(effects, curved=True) for likelihood, effects in moved]
        slopes = np.concatenate(
            [(each.curvature.imag * weights).sum(axis=-1) @ _OF_GROUP.T for each in found], axis=2
        )
        mixed = np.concatenate([each.gradient[:, :, :4].imag.mT * _OF_GROUP for each in found], axis=2)
        return slopes[..., None] / _TINY, mixed[:, :, 4:] / _TINY


def _less_next(values: Array) -> Array:
    """Each row less the next, on the third axis."""
    return values - np.roll(values, -1, axis=2)


def _matrix(entries: Array) -> Array:
    """A matrix of the four effects, from each group's (μ, μ), (μ, log σ) and (log σ, log σ)."""
    matrix, location, scale = np.zeros((*entries.shape[:2], 4, 4), entries.dtype), [0, 1], [2, 3]
    matrix[..., location, location], matrix[..., scale, scale] = entries[..., 0], entries[..., 2]
    matrix[..., location, scale] = matrix[..., scale, location] = entries[..., 1]
    return matrix
