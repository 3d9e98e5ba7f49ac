"""Limits for a proportion."""

import numpy as np
from scipy.special import betainc, betaincinv, betaln, ndtri

from dxeval.arrays import Array


def clopper_pearson(successes: Array, trials: Array, level: float) -> tuple[Array, Array]:
    """Exact limits (Clopper and Pearson 1934). The counts need not be whole. NaN without trials."""
    tail = (1 - level) / 2
    return clopper_pearson_lower(successes, trials, tail), 1 - clopper_pearson_lower(
        trials - successes, trials, tail
    )


def clopper_pearson_lower(successes: Array, trials: Array, tail: Array | float) -> Array:
    """The exact limit with this probability below it. The upper one is 1 less that of the failures."""
    lower = np.where(successes == 0, 0, betaincinv(successes, trials - successes + 1, tail))
    return np.where(trials > 0, lower, np.nan)


def mid_p_lower(successes: Array, trials: Array, tail: Array | float) -> Array:
    """As `clopper_pearson_lower`, counting half the chance of what was seen. With no failure it is exact."""
    if np.ndim(tail) == 0 and np.size(successes) > 200:
        # A simulation draws the same table many times.
        distinct, index = np.unique(successes + 1j * trials, return_inverse=True)
        return _mid_p_lower(distinct.real, distinct.imag, tail)[index]
    return _mid_p_lower(successes, trials, tail)


@np.errstate(all="ignore")
def _mid_p_lower(successes: Array, trials: Array, tail: Array | float) -> Array:
    """Newton's method on log probability against log limit, from the exact limit, which is lower."""
    exact, failures = clopper_pearson_lower(successes, trials, tail), trials - successes
    limit, scale = exact, betaln(successes, failures + 1)
    for _ in range(30):
        below = (betainc(successes, failures + 1, limit) + betainc(successes + 1, failures, limit)) / 2
        slope = np.exp(successes * np.log(limit) + failures * np.log1p(-limit) - scale) / (2 * below)
        step = np.log(tail / below) / (slope * (1 + failures * limit / (successes * (1 - limit))))
        limit = np.minimum(limit * np.exp(step), (1 + limit) / 2)
        if not (np.abs(step) > 1e-11)[(successes > 0) & (failures > 0) & np.isfinite(step)].any():
            break
    return np.where((successes > 0) & (failures > 0), limit, exact)


def korn_graubard(share: Array, se: Array, level: float) -> tuple[Array, Array]:
    """Exact limits for as many patients as would give this standard error (Korn and Graubard 1998)."""
    with np.errstate(all="ignore"):
        trials = share * (1 - share) / se**2
        lower, upper = clopper_pearson(share * trials, trials, level)
    return np.where(se == 0, share, lower), np.where(se == 0, share, upper)


def wilson(successes: Array, trials: Array, level: float) -> tuple[Array, Array]:
    """Score limits (Wilson 1927)."""
    return wilson_at(successes, trials, ndtri((1 + level) / 2))


def wilson_at(successes: Array, trials: Array, z: Array | float) -> tuple[Array, Array]:
    """Wilson's limits for a normal or t score."""
    share = successes / trials
    centre = (successes + z**2 / 2) / (trials + z**2)
    margin = z * np.sqrt(trials * share * (1 - share) + z**2 / 4) / (trials + z**2)
    lower, upper = np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1)
    return np.where(share == 0, 0 * z, lower), np.where(share == 1, 1 + 0 * z, upper)
