"""The estimator `cross_validated`."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from attrs import field, frozen
from scipy.special import expit

from dxeval import Array, Context, Design, Fit, FitError, validators
from dxeval.stats import RocWeights, logistic_regression
from dxeval_markers.cross_validated.added_value import add_nested_tests
from dxeval_markers.design import Markers, as_markers
from dxeval_markers.estimator import MarkerEstimator, of_curves, resampled
from dxeval_markers.roc.assembly import Assembly, each_replicate
from dxeval_markers.roc.patients import Patients, roc_weights
from dxeval_markers.roc.regression import refitted, standardised
from dxeval_markers.roc.resampling import add_resampled
from dxeval_markers.roc.rule import MarkerLimits
from dxeval_markers.words import SCORE_INTERVAL, Sentence

if TYPE_CHECKING:
    from dxeval.reporting import Findings

#: Keeps a fold's fit finite if its patients can be told apart without error.
_RIDGE = 1e-4


@frozen(kw_only=True)
class CrossValidated(MarkerEstimator):
    """The ROC curve of a logistic `model` on patients who were held out of its fit, and tests of added value.

    Parameters
    ----------
    resamples
        For the variances. Simulations use at most 100.
    folds
        The parts into which each group of patients is split.
    repeats
        How many random splits are averaged.
    """

    name = "cross_validated"
    called = "cross-validated"
    takes = ("models",)
    assumes = (
        "The models' terms were chosen without looking at these outcomes. Each fold's model is a little "
        "worse than one from all the patients."
    )

    resamples: int = field(default=200, validator=validators.between(50, 20_000))
    folds: int = field(default=10, validator=validators.between(2, 100))
    repeats: int = field(default=20, validator=validators.between(1, 1000))

    def supplies(self, design: Design) -> Collection[str]:
        return of_curves(as_markers(design))

    def fit_checked(self, data: xr.Dataset, design: Markers, context: Context) -> Fit:
        return each_replicate(lambda at: self._fit_one(data, at, design, context), data.sizes["replicate"])

    def _fit_one(self, data: xr.Dataset, at: int, design: Markers, context: Context) -> Fit:
        patients = Patients.of(data).replicate(at)
        if np.min(patients.sizes) < 3:
            raise FitError(
                "Cross-validation needs at least three patients with the disease, and three without."
            )
        ill, scores = patients.disease[0], patients.score[0]
        is_model = [bool(marker.model) for marker in design.named(patients.names)]
        # A plain marker is not fitted, but a model may be tested against it.
        matrices = [
            _centred(data[f"terms_{marker}"].values[at] if is_model[marker] else score[None])
            for marker, score in enumerate(scores)
        ]
        fitted = [
            logistic_regression(each, ill, np.ones((1, len(ill))), _RIDGE).coefficients[0]
            for each in matrices
        ]

        def refit(rows: Array) -> list[tuple[RocWeights, Array]]:
            fold, weights = (
                self._split(ill, len(rows), context.rng),
                roc_weights(rows * ill, rows * (1 - ill)),
            )
            training = rows[:, None] * (fold[:, None] != np.arange(self.folds)[:, None])
            return [
                (weights, _held_out(matrix, ill, training, fold, start) if model else score[None])
                for model, matrix, start, score in zip(is_model, matrices, fitted, scores, strict=True)
            ]

        found, names = Assembly(design, patients.names), resampled(design.summaries, context)
        resamples = self.resamples if context.detailed else min(self.resamples, 100)
        add_resampled(
            found, names, patients, refit, context, resamples, repeats=self.repeats, cost=self.folds
        )
        add_nested_tests(found, matrices, ill, patients.names)
        return found.fit(MarkerLimits())

    def _split(self, ill: Array, count: int, rng: np.random.Generator) -> Array:
        """For each resample, each row's fold. A patient who is drawn twice is in just one."""
        shuffled = (rng.random((count, len(ill))) + ill).argsort(axis=1)
        fold = np.empty_like(shuffled)
        np.put_along_axis(fold, shuffled, np.arange(len(ill)) % self.folds, axis=1)
        return fold

    def qualifier(self, data: xr.Dataset) -> str:
        return ", in held-out patients"

    def methods(self, found: Findings) -> Iterator[Sentence]:
        yield (
            f"Logistic models were judged on held-out patients, by {self.repeats} repeats of "
            f"{self.folds}-fold cross-validation. The variance, from {self.resamples:,} resamples that "
            f"repeat the cross-validation, goes into {SCORE_INTERVAL}. Added value was tested by likelihood "
            "ratio.",
            [],
        )


def _held_out(matrix: Array, ill: Array, training: Array, fold: Array, fitted: Array) -> Array:
    """Each row's risk, by the model that was fitted without its fold. `training` is (resample, fold, row)."""
    log_odds = refitted(matrix, ill, training.reshape(-1, len(ill)), fitted, _RIDGE).reshape(training.shape)
    # Each fold's own level would otherwise count against its held-out patients.
    level = np.vecdot(training, log_odds) / training.sum(axis=-1)
    shift = np.take_along_axis(level.mean(axis=1, keepdims=True) - level, fold, axis=1)
    return expit(np.take_along_axis(log_odds, fold[:, None], axis=1)[:, 0] + shift)


def _centred(matrix: Array) -> Array:
    """With an intercept, and the other terms about 0, so that the ridge does not depend on their units."""
    varying = matrix[np.ptp(matrix, axis=1) > 0]
    return standardised(np.vstack([np.ones(matrix.shape[1]), varying - varying.mean(axis=1, keepdims=True)]))
