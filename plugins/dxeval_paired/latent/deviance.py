"""The test that the model fits.

The deviance is not χ² when some patterns are rare, or a rate or a dependence is at its limit. So tables are
drawn from the fitted model and fitted again, and a χ² is scaled to their deviances' mean and variance.
"""

import numpy as np
from scipy.special import chdtrc

from dxeval import Array, Hypothesis
from dxeval.reporting import p_phrase
from dxeval_paired.latent.likelihood import Likelihood
from dxeval_paired.latent.model import LatentModel

#: Large tables are drawn fewer times, so that all have about this many cells.
_CELLS, _FEWEST_TABLES, _MOST_TABLES = 50_000, 100, 1000
_TOLERANCE = 1e-3
#: EM cannot leave a limit, so it starts this far inside.
_INSIDE = 0.01


def goodness_of_fit(
    model: LatentModel, counts: Array, best: Array, deviance: float, df: int, rng: np.random.Generator
) -> Hypothesis:
    """`counts` are (population, pattern), and `best` is the point at which they are most likely."""
    chances = model.chances(best)[..., 0]
    tables = int(np.clip(_CELLS // counts.size, _FEWEST_TABLES, _MOST_TABLES))
    drawn = rng.multinomial(
        counts.sum(axis=1), chances / chances.sum(axis=1, keepdims=True), (tables, len(counts))
    )
    starts = best.clip(_INSIDE, 1 - _INSIDE).repeat(tables, axis=1)
    with np.errstate(all="ignore"):
        _, deviances = Likelihood.of(model, np.moveaxis(drawn, 0, -1)).climb(starts, _TOLERANCE)
        mean = np.nanmean(deviances)
        scale = np.nanvar(deviances, ddof=1) / (2 * mean)
        p_value = chdtrc(mean / scale, deviance / scale)
    note = f"From {tables:,} simulated tables. The usual χ² test gives {p_phrase(chdtrc(df, deviance))}."
    return Hypothesis(np.array(deviance), p_value, df, note=note)
