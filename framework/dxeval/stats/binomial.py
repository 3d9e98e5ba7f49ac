"""Limits for a proportion."""

import numpy as np
from scipy.special import betaincinv, ndtri

from dxeval.arrays import Array


def clopper_pearson(successes: Array, trials: Array, level: float) -> tuple[Array, Array]:
    """Exact limits (Clopper and Pearson 1934). The counts need not be whole. NaN without trials."""
    tail, failures = (1 - level) / 2, trials - successes
    lower = np.where(successes == 0, 0, betaincinv(successes, failures + 1, tail))
    upper = np.where(failures == 0, 1, betaincinv(successes + 1, failures, 1 - tail))
    return np.where(trials > 0, lower, np.nan), np.where(trials > 0, upper, np.nan)


def korn_graubard(share: Array, se: Array, level: float) -> tuple[Array, Array]:
    """Exact limits for as many patients as would give this standard error (Korn and Graubard 1998)."""
    with np.errstate(all="ignore"):
        trials = share * (1 - share) / se**2
        lower, upper = clopper_pearson(share * trials, trials, level)
    return np.where(se == 0, share, lower), np.where(se == 0, share, upper)


def wilson(successes: Array, trials: Array, level: float) -> tuple[Array, Array]:
    """Score limits (Wilson 1927)."""
    z, share = ndtri((1 + level) / 2), successes / trials
    centre = (successes + z**2 / 2) / (trials + z**2)
    margin = z * np.sqrt(trials * share * (1 - share) + z**2 / 4) / (trials + z**2)
    return np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1)
