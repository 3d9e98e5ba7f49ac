import numpy as np
import pytest

from dxeval import mcmc


@pytest.fixture(scope="session")
def sample():
    """Samples a density of one number, `x`, unless told otherwise."""

    def run(log_density, effort=None, progress=lambda _: None, threaded=True, **fields):
        given = {"keep": lambda x, _: {"x": x}, "start": 0.0} | fields
        density = mcmc.Density(log_density=log_density, **given)
        rng = np.random.default_rng(1)
        return mcmc.sample(density, effort or mcmc.Effort(), rng, progress=progress, threaded=threaded)

    return run
