"""The estimator `covariate_adjusted`."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from attrs import field, frozen

from dxeval import Array, Context, Design, Fit, FitError, Formula, validators
from dxeval.reporting import Citation, formula_in_words
from dxeval.stats import RocWeights, gram, sweep_inverse
from dxeval_markers.design import Markers, as_markers
from dxeval_markers.estimator import MarkerEstimator, of_curves, resampled
from dxeval_markers.roc.assembly import Assembly, each_replicate
from dxeval_markers.roc.patients import Patients, roc_weights
from dxeval_markers.roc.regression import matrix_of
from dxeval_markers.roc.resampling import add_resampled
from dxeval_markers.roc.rule import MarkerLimits
from dxeval_markers.words import SCORE_INTERVAL, Sentence

if TYPE_CHECKING:
    from dxeval.reporting import Findings

JANES = Citation(
    "Janes H, Pepe MS",
    2009,
    "Adjusting for covariate effects on classification accuracy using the covariate-adjusted receiver "
    "operating characteristic curve. Biometrika 96:371–382.",
)


@frozen(kw_only=True)
class CovariateAdjusted(MarkerEstimator):
    """The ROC curve of what is left of a marker, once covariates' effects in controls are taken away.

    Parameters
    ----------
    covariates
        The terms of that least-squares model (Janes and Pepe 2009), such as `age + sex`.
    resamples
        For the variances. Simulations use at most 100.
    """

    name = "covariate_adjusted"
    called = "adjusted for covariates"
    takes = ("clusters",)
    assumes = "Covariates only shift the controls' values, and leave their spread alone."

    resamples: int = field(default=1000, validator=validators.between(50, 20_000))
    covariates: tuple[str, ...]

    def __attrs_post_init__(self) -> None:
        self.covariate_names(Markers())

    @property
    def formula(self) -> Formula:
        return Formula(self.covariates if isinstance(self.covariates, str) else " + ".join(self.covariates))

    def covariate_names(self, design: Design) -> Collection[str]:
        return self.formula.columns

    def supplies(self, design: Design) -> Collection[str]:
        return of_curves(as_markers(design))

    def check(self, data: xr.Dataset, design: Design) -> None:
        super().check(data, design)
        matrix_of(self.formula, data, 0)

    def fit_checked(self, data: xr.Dataset, design: Markers, context: Context) -> Fit:
        return each_replicate(lambda at: self._fit_one(data, at, design, context), data.sizes["replicate"])

    def _fit_one(self, data: xr.Dataset, at: int, design: Markers, context: Context) -> Fit:
        patients, matrix = Patients.of(data).replicate(at), matrix_of(self.formula, data, at)
        ill, score = patients.disease[0], patients.score[0]
        rank = np.linalg.matrix_rank(matrix[:, ill == 0])
        if rank < np.linalg.matrix_rank(matrix) or (ill == 0).sum() < rank + 2:
            raise FitError(
                "The controls are too few, or lack a category that cases have, to fit the covariates."
            )

        def refit(rows: Array) -> list[tuple[RocWeights, Array]]:
            controls = rows * (1 - ill)
            slopes = sweep_inverse(gram(matrix, controls, matrix))[0] @ gram(matrix, controls, score)
            weights = roc_weights(rows * ill, controls)
            return [(weights, own - slopes[..., marker] @ matrix) for marker, own in enumerate(score)]

        found = Assembly(design, patients.names)
        resamples = self.resamples if context.detailed else min(self.resamples, 100)
        add_resampled(found, resampled(design.summaries, context), patients, refit, context, resamples)
        return found.fit(MarkerLimits())

    def qualifier(self, data: xr.Dataset) -> str:
        return ", adjusted for covariates"

    def methods(self, found: Findings) -> Iterator[Sentence]:
        yield (
            f"Each marker was regressed on {formula_in_words(self.formula.text)} in controls, and the curve "
            f"is that of the residuals ({JANES}). The variance, from {self.resamples:,} resamples that refit "
            f"the model, goes into {SCORE_INTERVAL}.",
            [JANES],
        )
