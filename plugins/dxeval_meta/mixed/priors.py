"""The prior for few studies. It was chosen from the between-study SDs of 27 data sets from real reviews."""

from collections import defaultdict
from functools import cache

import numpy as np
from attrs import frozen
from scipy.special import erf, gammainccinv, ndtr

from dxeval import Array
from dxeval_meta import hsroc
from dxeval_meta.mixed.hierarchy import Hierarchy
from dxeval_meta.mixed.model import Model

MEAN_SD, SD_SHAPE, SD_RATE = 3.0, 2.0, 2.0
#: The SD of a covariate's effect on accuracy, threshold and shape. The first two are what `MEAN_SD` on each
#: logit implies for a symmetric curve, and the last what two draws of the between-study SDs imply.
_HIERARCHY_SDS = (MEAN_SD * 2**0.5, MEAN_SD / 2**0.5, 1.6)
#: Below this, an SD would give no curve.
_LEAST_SD = 0.0101


@frozen(eq=False)
class Prior:
    """For a model of one replicate.

    Parameters
    ----------
    centre
        The design, shaped (p,), at which each mean logit is normal about 0. Its loadings' entries are zero.
    precision
        Of the covariates' coefficients, shaped (p, p).
    """

    model: Model
    centre: Array
    precision: Array
    stretch: float = 1.0

    @property
    def is_linear(self) -> Array:
        """The coefficients in which the mean logits are linear, given the others."""
        return self.model.is_mean & (self.model.outcome < self.model.outcomes)

    def others(self, scores: Array) -> Array:
        """The other coefficients, from standard normal scores. Both are shaped (coefficient, point)."""
        model, others = self.model, ~self.is_linear
        if isinstance(model, Hierarchy):
            first, second = self._sd(scores[-2:]) ** 2
            slopes = np.linalg.inv(self.precision[np.ix_(model.is_shape, model.is_shape)][1:, 1:])
            sds = np.stack(hsroc.variances(first, second, _correlation(scores[0]))) ** 0.5
            return np.vstack([hsroc.shape(first, second), np.linalg.cholesky(slopes) @ scores[1:-2], sds])
        diagonal, loadings = model.is_diagonal[others], np.empty_like(scores)
        for row in _rows_of_loadings(model):
            own, links = row[diagonal[row]][0], row[~diagonal[row]]
            # A row of L is its SD, shared out by its partial correlations.
            loadings[own] = self._sd(scores[own])
            for link in links:
                correlation = _correlation(scores[link])
                loadings[link], loadings[own] = loadings[own] * [correlation, np.sqrt(1 - correlation**2)]
        return loadings

    def _sd(self, scores: Array) -> Array:
        return np.maximum(self.stretch * np.exp(np.interp(scores, *_log_sd_table())), _LEAST_SD)


def prior_of(model: Model, uncentred: Array, terms: list[tuple[str, ...]], stretch: float = 1.0) -> Prior:
    """`uncentred` and `terms` are the layout's. `stretch` multiplies the between-study SDs."""
    means = np.flatnonzero(model.is_mean)
    given = model.design[0][:, means] @ np.linalg.inv(uncentred[means]).T
    columns = defaultdict(list)
    for column in filter(terms.__getitem__, means):
        columns[model.outcome[column], terms[column]].append(column)
    centre, precision = np.ones(len(means)), np.zeros((len(means), len(means)))
    for (outcome, _), own in columns.items():
        sd = _HIERARCHY_SDS[outcome] if isinstance(model, Hierarchy) else MEAN_SD
        centre[own], covariance = _term(given[:, own])
        precision[np.ix_(own, own)] = np.linalg.inv(covariance) / sd**2
    return Prior(model, uncentred @ centre, uncentred @ precision @ uncentred.T, stretch)


def _term(columns: Array) -> tuple[Array, Array]:
    """Where a term is centred, and its coefficients' covariance if two levels differ with an SD of 1."""
    columns, count = columns.round(9), columns.shape[1]
    if np.isin(columns, (0, 1)).all() and columns.sum(axis=1).max() == 1:
        return np.full(count, 1 / (count + 1)), (np.eye(count) + 1) / 2
    if count == 1 and len(ends := np.unique(columns)) == 2:
        return ends.mean(keepdims=True), np.eye(1) / np.ptp(ends) ** 2
    return columns.mean(axis=0), np.diag(1 / (4 * columns.var(axis=0)))


def _rows_of_loadings(model: Model) -> list[Array]:
    """Positions among the loadings: for each outcome, and for each level if they have their own."""
    rows = defaultdict(list)
    for position, column in enumerate(np.flatnonzero(~model.is_mean)):
        rows[model.outcome[column], model.design[0, :, column].tobytes()].append(position)
    return [np.array(row) for row in rows.values()]


def _correlation(scores: Array) -> Array:
    """The quantiles of the density ∝ 1 − ρ²."""
    return 2 * np.sin(np.arcsin(erf(scores / 2**0.5)) / 3)


@cache
def _log_sd_table() -> tuple[Array, Array]:
    scores = np.linspace(-6, 12, 361)
    return scores, np.log(gammainccinv(SD_SHAPE, ndtr(-scores)) / SD_RATE)
