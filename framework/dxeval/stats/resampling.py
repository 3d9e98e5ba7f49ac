"""The bootstrap, as weights on the rows."""

from typing import Literal

import numpy as np

from dxeval.arrays import Array

Resampling = Literal["dirichlet", "multinomial"]


def bootstrap_weights(
    patients: int | Array, resamples: int, method: Resampling, rng: np.random.Generator
) -> Array:
    """Weights shaped (resamples, rows), which average 1 for each patient.

    Parameters
    ----------
    patients
        How many there are, with a row each; or for each row, how many identical patients it stands for.
    method
        `multinomial` draws patients with replacement. `dirichlet` (Rubin 1981) leaves nobody out, and its
        weights have no fixed total.
    """
    if isinstance(patients, np.ndarray):
        if method == "dirichlet":
            return rng.standard_gamma(patients, (resamples, len(patients)))
        return rng.multinomial(round(patients.sum()), patients / patients.sum(), resamples).astype(float)
    if method == "dirichlet":
        return rng.standard_exponential((resamples, patients))
    drawn = rng.integers(patients, size=(resamples, patients))
    return np.array([np.bincount(each, minlength=patients) for each in drawn], float)
