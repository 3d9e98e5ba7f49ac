"""A marker's distribution, cut into ordered cells over which sums stand in for integrals."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from attrs import frozen
from scipy.special import ndtr, ndtri

from dxeval import Array

Tilt = Callable[[Array], Array]
"""From marker values (batch, node) to the log of a factor that reweights their distribution."""

_NODES = 8
_PANELS = np.linspace(0, 1, 15)
_FARTHEST = 1e5
_FIRST_LOOK = 4 * np.sinh(np.linspace(-1, 1, 41) * np.arcsinh(_FARTHEST / 4))
_CLOSER_LOOK = np.linspace(0, 1, 25)
_NEGLIGIBLE = -34


@frozen(eq=False)
class Quadrature:
    """Ordered cells of equally many nodes, for a batch.

    Parameters
    ----------
    values, log_shares
        The marker at each node, and the log of the share of the cohort that the node stands for.
    outranks
        Within one cell, how far the mass at node i counts as above that at node j.
    cuts
        For each cut-off, the number of cells below it. A fraction splits a tie.
    """

    values: Array
    log_shares: Array
    outranks: Array
    cuts: Array


def reweighted(log_shares: Array, tilt: Array) -> tuple[Array, Array]:
    """Shares multiplied by exp(tilt) and scaled to sum to one, and the log of what they summed to."""
    # The tilt can be so large that adding the shares to it would lose them.
    largest = tilt.max(axis=-1, keepdims=True)
    logs = tilt - largest + log_shares
    peak = logs.max(axis=-1, keepdims=True)
    # The floor avoids subnormal numbers, which are slow.
    shares = np.exp(np.maximum(logs - peak, -300))
    total = shares.sum(axis=-1, keepdims=True)
    return shares / total, (largest + peak + np.log(total))[..., 0]


@frozen(eq=False)
class Discrete:
    """A marker that takes the ascending `values` in these `shares` of the cohort."""

    values: Array
    shares: Array

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def spread(self) -> float:
        return float(np.sqrt(self.shares @ (self.values - self.shares @ self.values) ** 2))

    @property
    def median(self) -> float:
        return float(self.values[np.searchsorted(self.shares.cumsum(), 0.5 - 1e-12)])

    @property
    def middle_threshold(self) -> float:
        """The median; if no value exceeds it, the next value down."""
        return min(self.median, float(self.values[-2]))

    def share_above(self, threshold: float) -> float:
        return float(self.shares[self.values > threshold].sum())

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.choice(self.values, shape, p=self.shares)

    def cells(self, tilts: Sequence[Tilt], landmarks: Array, positivity: Array) -> Quadrature:
        """One cell for each value. Ties count one half."""
        above = np.append(0, self.shares[::-1].cumsum())
        cuts = np.interp(positivity, above, np.arange(self.size, -1, -1))
        return Quadrature(self.values[None], np.log(self.shares)[None], np.array([[0.5]]), cuts[None])


@cache
def _gauss_legendre() -> tuple[Array, Array, Array]:
    """Nodes and log weights on (0, 1), and the share of node j's weight that lies below node i."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    interpolants = np.linalg.inv(np.polynomial.legendre.legvander(nodes, _NODES - 1))
    integrals = np.polynomial.legendre.legval(nodes, np.polynomial.legendre.legint(interpolants, lbnd=-1))
    return (nodes + 1) / 2, np.log(weights / 2), integrals.T / weights


@frozen
class Gaussian:
    """A marker that is normal, or whose logarithm is."""

    mean: float
    sd: float
    logarithmic: bool = False

    size = 400

    @property
    def spread(self) -> float:
        return float(self.value(np.array(0.5)) - self.value(np.array(-0.5)))

    @property
    def median(self) -> float:
        return float(self.value(np.array(0)))

    middle_threshold = median

    def value(self, score: Array) -> Array:
        """The marker at a standard normal score."""
        linear = self.mean + self.sd * score
        return np.exp(np.minimum(linear, 600)) if self.logarithmic else linear

    def score(self, value: Array) -> Array:
        with np.errstate(all="ignore"):
            return ((np.log(value) if self.logarithmic else value) - self.mean) / self.sd

    def share_above(self, threshold: float) -> float:
        return float(ndtr(-self.score(np.array(threshold))))

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self.value(rng.standard_normal(shape))

    def cells(self, tilts: Sequence[Tilt], landmarks: Array, positivity: Array) -> Quadrature:
        """Gauss–Legendre panels that cover each tilted density, and end at each landmark and cut-off.

        Late survivors can lie hundreds of standard deviations out, so no fixed grid would do.
        """
        batch = len(landmarks)
        turns = self.score(landmarks)
        unsorted = np.hstack(
            [
                np.broadcast_to(-ndtri(positivity).clip(-40, 40), (batch, len(positivity))),
                np.where(np.abs(turns) < _FARTHEST, turns, 0),
                *(self._cover(tilt, batch) for tilt in tilts),
            ]
        )
        edges = np.sort(unsorted)
        cuts = unsorted.argsort().argsort()[:, : len(positivity)]
        nodes, log_weights, outranks = _gauss_legendre()
        widths = np.diff(edges)[..., None]
        scores = edges[:, :-1, None] + widths * nodes
        with np.errstate(divide="ignore"):
            log_shares = np.log(widths / np.sqrt(2 * np.pi)) + log_weights - scores**2 / 2
        return Quadrature(
            self.value(scores).reshape(batch, -1), log_shares.reshape(batch, -1), outranks, cuts
        )

    def _cover(self, tilt: Tilt, batch: int) -> Array:
        """Evenly spaced scores over the range where a tilted density is not negligible."""
        scores = np.broadcast_to(_FIRST_LOOK, (batch, len(_FIRST_LOOK)))
        rows = np.arange(batch)
        low, width = np.zeros(batch), np.full(batch, np.inf)
        zooming = np.ones(batch, dtype=bool)
        for _ in range(8):
            logs = tilt(self.value(scores))
            logs = logs - logs.max(axis=-1, keepdims=True) - scores**2 / 2
            counts = logs - logs.max(axis=-1, keepdims=True) > _NEGLIGIBLE
            start = scores[rows, np.maximum(counts.argmax(axis=-1) - 1, 0)]
            end = scores[rows, -1 - np.maximum(counts[:, ::-1].argmax(axis=-1) - 1, 0)]
            narrowed = end - start < width / 2
            low, width = np.where(zooming, start, low), np.where(zooming, end - start, width)
            zooming &= narrowed
            if not zooming.any():
                break
            scores = low[:, None] + width[:, None] * _CLOSER_LOOK
        return low[:, None] + width[:, None] * _PANELS


Distribution = Discrete | Gaussian
