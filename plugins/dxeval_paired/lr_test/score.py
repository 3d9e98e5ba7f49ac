"""Score and likelihood-ratio tests that all tests share one sensitivity and one specificity."""

import numpy as np
from scipy.special import xlogy

from dxeval import Array, solve
from dxeval_paired.counts import Counts, share

_ITERATIONS = 100
# The barrier's last weight, for each patient. Less would be lost to rounding.
_BARRIER = 1e-12


def score_statistic(counts: Counts) -> Array:
    """Rao's X². An empty cell adds its expected size, and a blind one has no second term."""
    counts = _discordant(counts)
    diseased, healthy = restricted_fit(counts)
    expected, patients, verified = diseased + healthy, counts.patients, counts.verified
    residual = (counts.diseased * healthy - counts.healthy * diseased) / expected
    variance = share(verified, patients) * diseased * healthy / expected
    return ((patients - expected) ** 2 / expected + share(residual**2, variance)).sum(axis=1)


def likelihood_ratio_statistic(counts: Counts) -> Array:
    """Twice the log-likelihood that the null gives up."""
    counts = _discordant(counts)

    def log_likelihood(diseased: Array, healthy: Array, patients: Array) -> Array:
        terms = xlogy(counts.diseased, diseased) + xlogy(counts.healthy, healthy)
        return (terms + xlogy(counts.unverified, patients) - patients).sum(axis=1)

    diseased, healthy = restricted_fit(counts)
    free = log_likelihood(*counts.corrected(), counts.patients)
    return 2 * (free - log_likelihood(diseased, healthy, diseased + healthy)).clip(0)


def _discordant(counts: Counts) -> Counts:
    kept = counts.discordant
    return Counts(
        counts.diseased[:, kept], counts.healthy[:, kept], counts.unverified[:, kept], counts.results[kept]
    )


def restricted_fit(counts: Counts) -> tuple[Array, Array]:
    """Expected diseased (α) and healthy (β) in each cell under the null; NaN if the fit does not converge.

    Maximises Σ [s log α + r log β + u log(α + β) − α − β], with Σ t α and Σ t β equal for all tests. Zero
    counts put the maximum on a boundary or a ridge, where plain Newton steps stall, so this is a primal-dual
    interior-point method. The conditions are fitted × slack = count + barrier, for α, β and α + β alike.
    """
    contrasts = counts.results[:, 1:] - counts.results[:, :1]
    observed = np.stack([counts.diseased.T, counts.healthy.T, counts.unverified.T])
    total = observed.sum(axis=(0, 1)) + 1
    barrier, last = np.full(len(total), 0.3), _BARRIER * total

    # Start from the unrestricted maximum.
    target = observed + barrier
    unverified = target[2] / target.sum(axis=0)
    slack = np.stack([1 - unverified, 1 - unverified, unverified])
    fitted = target / slack

    found = np.full((2, *observed.shape[1:]), np.nan)
    members = np.arange(len(total))
    for _ in range(_ITERATIONS):
        move, slack_move = _newton_step(fitted, slack, observed + barrier, contrasts)
        shrinkage = -np.minimum(move / fitted, slack_move / slack).min(axis=(0, 1))
        length = 0.995 / shrinkage.clip(0.995)
        fitted, slack = fitted + length * move, slack + length * slack_move
        done = (barrier <= last) & ((move**2 * slack / fitted).sum(axis=(0, 1)) < 10 * last)
        barrier = np.maximum(barrier * (1 - 0.98 * length), last)
        if done.any():
            found[..., members[done]] = fitted[:2, :, done]
            members, barrier, last, observed, fitted, slack = (
                values[..., ~done] for values in (members, barrier, last, observed, fitted, slack)
            )
            if not len(members):
                break
    return found[0].T, found[1].T


def _newton_step(fitted: Array, slack: Array, target: Array, contrasts: Array) -> tuple[Array, Array]:
    """Moves of (α, β, α + β) and of their slacks, each (3, cell, replicate), that end on the null."""
    curvature, residual = slack / fitted, target / fitted - slack
    of_diseased, of_healthy, of_both = curvature
    determinant = of_diseased * of_healthy + of_both * (of_diseased + of_healthy)
    inverse = np.array([[of_healthy + of_both, -of_both], [-of_both, of_diseased + of_both]]) / determinant
    gradient = residual[:2] + residual[2]
    free = (inverse * gradient).sum(axis=1)

    size = 2 * contrasts.shape[1]
    system = np.einsum("ki,kj->ijk", contrasts, contrasts) @ inverse[:, :, None]
    system = system.swapaxes(1, 2).reshape(size, size, -1)
    # On a ridge the curvatures span more digits than a float has.
    system[np.diag_indices(size)] *= 1 + 1e-14
    violation = (contrasts.T @ (fitted[:2] + free)).reshape(size, -1)
    multipliers = solve(system.T, violation.T).T.reshape(2, size // 2, -1)

    move = free - (inverse * (contrasts @ multipliers)).sum(axis=1)
    move = np.concatenate([move, move.sum(axis=0, keepdims=True)])
    return move, residual - curvature * move
