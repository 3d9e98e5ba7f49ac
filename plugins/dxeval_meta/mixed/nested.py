"""The likelihood of a study whose tests share some random effects, and each have some of their own.

With m tests there are 2m + 2 effects. Given the shared two the tests are independent, so the sum over the
nodes nests, and costs m n⁴. The shared effects come last, so that a test's nodes follow only its own and
those.
"""

from functools import cache

import numpy as np

from dxeval import Array
from dxeval_meta.mixed.quadrature import Nodes, Sums, in_chunks, integrate
from dxeval_meta.quadrature import normalised, rule

#: A test's columns are [shared, own, μ] in a model, and [own, shared, μ] here.
_OWN_FIRST = [2, 3, 0, 1, 4]


def integrate_nested(
    successes: Array, trials: Array, effects: Array, free: Array, nodes: int
) -> tuple[Array, Array, Array]:
    """As `integrate`, from effects (study, test, 2, 5). Derivatives are for each test's `free` entries."""
    studies, tests, _ = trials.shape
    places = _places(tests)
    whole = (effects[..., _OWN_FIRST] @ places).reshape(studies, 2 * tests, -1)
    whole_free = (free[:, _OWN_FIRST] @ places).reshape(2 * tests, -1) > 0
    height, gradient, information = integrate(
        successes.reshape(studies, -1), trials.reshape(studies, -1), whole, whole_free, nodes, _nested_sums
    )
    own_first = (free[:, _OWN_FIRST].cumsum() - 1).reshape(free.shape)[:, _OWN_FIRST][free]
    order = (own_first + len(own_first) * np.arange(tests)[:, None]).ravel()
    return height, gradient[:, order], information[:, order[:, None], order]


@cache
def _places(tests: int) -> Array:
    """Picks each test's five columns from the study's, shaped (test, 5, 2 tests + 3)."""
    columns = [[2 * test, 2 * test + 1, -3, -2, -1] for test in range(tests)]
    return np.eye(2 * tests + 3)[columns]


def _nested_sums(
    successes: Array, trials: Array, effects: Array, placement: Array, free: Array, nodes: int
) -> Sums:
    studies, tests = len(trials), trials.shape[1] // 2
    places, (points, _), (_, log_weights) = _places(tests), rule(nodes, 4), rule(nodes, 2)
    own_free, grid = free[:2] @ places[0].T > 0, (nodes**2, nodes**2)

    def sums(successes: Array, trials: Array, effects: Array, placement: Array) -> Sums:
        found = Nodes.at(placement @ points, successes, trials, effects)
        # Each test bears its share of the density of the shared effects.
        z, shares = found.z[:, :, :-1], np.array([1, 1, 1 / tests, 1 / tests])
        terms = (found.log_likelihood - shares @ (z * z) / 2).reshape(-1, tests, *grid)
        given_shared, inner = normalised(terms + log_weights[:, None], axis=2)
        height, outer = normalised(given_shared.sum(axis=1) + log_weights)
        posterior = (inner * outer[:, None, None]).reshape(-1, tests, 1, nodes**4)

        weighted, within = found.scores(posterior, own_free)
        by_shared = weighted.reshape(len(height), -1, *grid).sum(axis=2)
        gradient = by_shared.sum(axis=2)
        across = (by_shared / outer[:, None].clip(1e-300)) @ by_shared.mT
        information = gradient[:, :, None] * gradient[:, None] - across
        blocks = np.einsum(
            "stitj->stij", information.reshape(-1, tests, own_free.sum(), tests, own_free.sum())
        )
        by_test = gradient.reshape(*within.shape[:-1], 1)
        blocks[:] = within + by_test * by_test.mT

        tilt = ((effects[..., :-1].mT @ found.residuals - shares[:, None] * z) * posterior) @ points.T
        return height, gradient, information, (places.mT[:, :-1, :-1] @ tilt @ places).sum(axis=1)

    by_test = (each.reshape(studies, tests, 2) for each in (successes, trials))
    own_effects = effects.reshape(studies, tests, 2, -1) @ places.mT
    return in_chunks(sums, tests * nodes**4, *by_test, own_effects, places @ placement[:, None] @ places.mT)
