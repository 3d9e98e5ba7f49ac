"""The draws behind the intervals."""

from collections.abc import Collection

import numpy as np

from dxeval import Array
from dxeval_paired.accuracy import accuracy, measures
from dxeval_paired.counts import Counts

# A count's chance of one more patient, as a multiple of its prior count: 0.4 where all tests agree.
_PRIOR_CHANCE = 1.6
# Gamma variates held at once.
_CHUNK = 250_000


def posterior(
    counts: Counts, names: Collection[str], draws: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Draws of the named measures, (draw, replicate, ...). What has no estimate has no draws.

    With each count replaced by a gamma variate of that shape, the cells' shares (w) are Dirichlet and their
    risks (ρ) independently beta. The prior adds a whole patient to some draws, as a mid-p interval does,
    not a fraction to all: a fraction large enough to cover at a zero count would bias every other count.
    """
    groups = counts.groups
    shapes = np.stack([counts.diseased, counts.healthy, counts.unverified])
    log_chance = np.log(_PRIOR_CHANCE * counts.prior)
    estimates = accuracy(counts, names)
    drawn = {name: np.empty((draws, *value.shape)) for name, value in estimates.items()}
    step = max(1, _CHUNK // shapes.size)
    for start in range(0, draws, step):
        size = (3, min(step, draws - start), *counts.diseased.shape)
        variates = rng.standard_gamma(shapes[:, None], size)
        # An exponential passes −log p with chance p, and what is left is again one patient's Gamma(1).
        variates[:2] += (rng.standard_exponential((2, *size[1:])) + log_chance).clip(0)
        diseased, healthy = Counts(
            variates[0], variates[1], variates[2], counts.results, counts.odds_ratio
        ).corrected()
        for name, values in measures(diseased @ groups, healthy @ groups, names).items():
            drawn[name][start : start + step] = values
    for name, value in estimates.items():
        drawn[name][:, np.isnan(value)] = np.nan
    return drawn
