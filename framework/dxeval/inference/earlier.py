"""An earlier estimate's whole distribution: the one whose quantiles are its limits at every level."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from dxeval.arrays import Array
from dxeval.errors import InputError
from dxeval.inference.subjects import Subject

_SCORES = np.linspace(-5, 5, 201)


# Not an attrs class, which a spec could write out and the store would hold whole.
@dataclass(frozen=True, eq=False, repr=False)
class Earlier:
    """
    Parameters
    ----------
    fit
        Names the fit. Estimates of different fits are independent.
    values
        At each of the normal scores.
    direction
        A vector whose product with that of another estimate of the same fit is their correlation.
    """

    source: str
    fit: str
    values: Array
    direction: Array

    @classmethod
    def of(cls, subject: Subject, position: int, source: str, fit: str) -> Self:
        """The value at this position among the subject's, counted through all its dimensions."""
        quantity = subject.quantity
        values = subject.ladder().values_at(_SCORES).reshape(len(_SCORES), -1)[:, position]
        if not np.isfinite(values).all():
            raise InputError(f"{source} has no interval, so it cannot give a distribution.")
        direction = np.zeros(1)
        if quantity.draws is not None:
            draws = quantity.draws.reshape(len(quantity.draws), -1)[:, position]
            ordered = np.sort(draws)
            ranks = (np.searchsorted(ordered, draws) + np.searchsorted(ordered, draws, "right")) / 2
            direction = ndtri(ranks / len(draws))
        elif quantity.roots is not None:
            direction = np.nan_to_num(quantity.roots.reshape(len(quantity.roots), -1)[:, position])
        return cls(source, fit, values, direction / (np.linalg.norm(direction) or 1))

    def correlation(self, other: Earlier) -> float:
        if (
            self.source == other.source
            and self.fit == other.fit
            and np.array_equal(self.values, other.values)
        ):
            return 1.0
        together = self.fit == other.fit and len(self.direction) == len(other.direction)
        return float(self.direction @ other.direction) if together else 0.0

    def at_score(self, score: Array) -> Array:
        return np.interp(score, _SCORES, self.values)

    def quantile(self, chance: Array) -> Array:
        return self.at_score(ndtri(chance))

    def __repr__(self) -> str:
        return f"from {self.source}: {summary(self.quantile)}"


def summary(quantile: Callable[[Array], Array]) -> str:
    """Of any distribution, in words."""
    lower, median, upper = quantile(np.array([0.025, 0.5, 0.975]))
    return f"median {median:.4g}, 95% between {lower:.4g} and {upper:.4g}"
