"""Estimators whose scores come from a regression, which each resample fits again."""

from collections.abc import Collection

import numpy as np
import xarray as xr
from attrs import field, frozen
from scipy.special import expit

from dxeval import Array, Context, Design, Fit, FitError, Formula, unpack_covariates, validators
from dxeval.stats import RocWeights, gram, logistic_regression, sweep_inverse
from dxeval_markers.added_value import add_nested_tests
from dxeval_markers.assembly import Assembly, each_replicate
from dxeval_markers.design import Markers, markers
from dxeval_markers.estimator import MarkerEstimator, of_curves, wanted
from dxeval_markers.patients import Patients, roc_weights
from dxeval_markers.resampling import add_resampled, one
from dxeval_markers.rule import MarkerLimits
from dxeval_markers.summaries import CURVE
from dxeval_markers.verification import standardised

#: Keeps a fold's fit finite if its patients can be told apart without error.
_RIDGE = 1e-4


@frozen(kw_only=True)
class _Fitted(MarkerEstimator):
    """
    Parameters
    ----------
    resamples
        For the variances. Simulations use at most 100.
    """

    resamples: int = field(default=1000, validator=validators.between(50, 20_000))

    def supplies(self, design: Design) -> Collection[str]:
        return of_curves(markers(design))

    def _names(self, design: Markers, context: Context) -> list[str]:
        return [*wanted(design.summaries, context), *(CURVE if CURVE[0] in context.needs else ())]

    def _resamples(self, context: Context) -> int:
        return self.resamples if context.detailed else min(self.resamples, 100)


@frozen(kw_only=True)
class CovariateAdjusted(_Fitted):
    """The ROC curve of what is left of a marker, once covariates' effects in controls are taken away.

    Parameters
    ----------
    covariates
        The terms of that least-squares model (Janes and Pepe 2009), such as `age + sex`.
    """

    name = "covariate_adjusted"
    called = "adjusted for covariates"
    takes = ("clusters",)

    covariates: tuple[str, ...]

    def __attrs_post_init__(self) -> None:
        self.covariate_names(Markers())

    @property
    def formula(self) -> Formula:
        return Formula(self.covariates if isinstance(self.covariates, str) else " + ".join(self.covariates))

    def covariate_names(self, design: Design) -> Collection[str]:
        return self.formula.columns

    def check(self, data: xr.Dataset, design: Design) -> None:
        super().check(data, design)
        self._matrix(data, 0)

    def _matrix(self, data: xr.Dataset, at: int) -> Array:
        columns = {name: values[at] for name, values in unpack_covariates(data).items()}
        return standardised(self.formula.terms(columns, data.sizes["patient"]).matrix.T)

    def fit_checked(self, data: xr.Dataset, design: Markers, context: Context) -> Fit:
        whole = Patients.of(data)

        def fit_one(at: int) -> Fit:
            patients, matrix = one(whole, at), self._matrix(data, at)
            ill, score = patients.disease[0], patients.score[0]
            rank = np.linalg.matrix_rank(matrix[:, ill == 0])
            if rank < np.linalg.matrix_rank(matrix) or (ill == 0).sum() < rank + 2:
                raise FitError(
                    "The controls are too few, or lack a category that cases have, to fit the covariates."
                )

            def refit(rows: Array) -> list[tuple[RocWeights, Array]]:
                controls = rows * (1 - ill)
                slopes = sweep_inverse(gram(matrix, controls, matrix))[0] @ gram(matrix, controls, score)
                residuals, weights = (
                    score[:, None] - slopes.transpose(2, 0, 1) @ matrix,
                    roc_weights(rows * ill, controls),
                )
                return [(weights, own) for own in residuals]

            found = Assembly(design, patients.names)
            add_resampled(
                found, self._names(design, context), patients, refit, context, self._resamples(context)
            )
            return found.fit(MarkerLimits())

        return each_replicate(fit_one, len(whole.score))


@frozen(kw_only=True)
class CrossValidated(_Fitted):
    """The ROC curve of a logistic `model` on patients who were held out of its fit, and tests of added value.

    Parameters
    ----------
    folds
        The parts into which each group of patients is split.
    repeats
        How many random splits are averaged.
    """

    name = "cross_validated"
    called = "cross-validated"
    takes = ("models",)

    resamples: int = field(default=200, validator=validators.between(50, 20_000))
    folds: int = field(default=10, validator=validators.between(2, 100))
    repeats: int = field(default=20, validator=validators.between(1, 1000))

    def fit_checked(self, data: xr.Dataset, design: Markers, context: Context) -> Fit:
        whole = Patients.of(data)

        def fit_one(at: int) -> Fit:
            patients, found = one(whole, at), Assembly(design, whole.names)
            ill, models = patients.disease[0], [f"terms_{position}" for position in range(len(whole.names))]
            if np.min(patients.sizes) < 3:
                raise FitError(
                    "Cross-validation needs at least three patients with the disease, and three without."
                )
            matrices = [
                _centred(data[name].values[at] if name in data else np.stack([np.ones_like(score), score]))
                for name, score in zip(models, patients.score[0], strict=True)
            ]

            def refit(rows: Array) -> list[tuple[RocWeights, Array]]:
                fold, weights = (
                    self._folds(ill, len(rows), context.rng),
                    roc_weights(rows * ill, rows * (1 - ill)),
                )
                return [
                    (weights, self._held_out(matrix, ill, rows, fold) if name in data else score[None])
                    for name, matrix, score in zip(models, matrices, patients.score[0], strict=True)
                ]

            names, resamples = self._names(design, context), self._resamples(context)
            add_resampled(
                found, names, patients, refit, context, resamples, repeats=self.repeats, cost=self.folds
            )
            add_nested_tests(found, matrices, ill, whole.names)
            return found.fit(MarkerLimits())

        return each_replicate(fit_one, len(whole.score))

    def _folds(self, ill: Array, count: int, rng: np.random.Generator) -> Array:
        """For each resample, each row's fold. A patient who is drawn twice is in just one."""
        return (rng.random((count, len(ill))) + ill).argsort(axis=1).argsort(axis=1) % self.folds

    def _held_out(self, matrix: Array, ill: Array, rows: Array, fold: Array) -> Array:
        """Each row's risk, by the model that was fitted without its fold."""
        training = rows[:, None] * (fold[:, None] != np.arange(self.folds)[:, None])
        fits = logistic_regression(matrix, ill, training.reshape(-1, len(ill)), _RIDGE).coefficients
        log_odds = (fits @ matrix).reshape(training.shape)
        # Each fold's own level would otherwise count against its held-out patients.
        level = np.vecdot(training, log_odds) / training.sum(axis=-1)
        log_odds += (level.mean(axis=1, keepdims=True) - level)[..., None]
        return expit(np.take_along_axis(log_odds, fold[:, None], axis=1)[:, 0])


def _centred(matrix: Array) -> Array:
    """With an intercept, and the other terms about 0, so that the ridge does not depend on their units."""
    varying = matrix[np.ptp(matrix, axis=1) > 0]
    return standardised(np.vstack([np.ones(matrix.shape[1]), varying - varying.mean(axis=1, keepdims=True)]))
