"""How many studies inform a fit, and the degrees of freedom that they leave."""

import numpy as np
from attrs import evolve, frozen
from scipy.special import stdtridf, stdtrit

from dxeval import Array, Interval, IntervalRule, Question
from dxeval_meta.mixed.hierarchy import Hierarchy
from dxeval_meta.mixed.layout import Layout
from dxeval_meta.mixed.model import Model

FEW_STUDIES, _FEW_DF = 8, 4


@frozen(eq=False)
class Freedom:
    """
    Parameters
    ----------
    by_level
        K, shaped (replicate, level): the studies with patients for the outcome that has the fewest.
    covariates
        c, the model columns that each cost a degree of freedom.
    within
        D, the degrees of freedom for how a study's tests differ. None unless tests have their own effects.
    tests
        T, the number of tests.
    shaped
        Whether the coefficients are HSROC's, whose meaning rests on an estimated shape.
    """

    by_level: Array
    covariates: int
    within: Array | None
    tests: int
    shaped: bool

    @property
    def studies(self) -> Array:
        return self.by_level.min(axis=1)

    @property
    def df(self) -> Array:
        return (self.studies - 2 - self.covariates).clip(1)

    @property
    def is_scant(self) -> Array:
        """Whether maximum likelihood knows too little of the variances to give a useful interval."""
        return (self.studies < FEW_STUDIES) | (self.df < _FEW_DF)

    @property
    def inflation(self) -> Array:
        """Of the means' covariance, since each further test biases the variances downward."""
        if self.within is None or self.tests <= 2:
            return np.ones(len(self.by_level))
        return (self.within + self.tests) / (self.within + 2)

    def of_values(self, level: float) -> Array:
        """For each level. With covariates, the t quantile also makes up for the variances' downward bias."""
        df = (self.by_level - 2 - self.covariates).clip(1)
        if not self.covariates:
            return df
        tail, residual = (1 + level) / 2, df + 1
        quantile = stdtrit(residual, tail) * np.sqrt(1 + (self.covariates + 1) / residual)
        return np.where(np.isinf(residual), np.inf, stdtridf(tail, quantile).clip(1, df))

    def of_comparisons(self, level: float) -> Array:
        df = self.of_values(level).min(axis=1)
        return df if self.within is None else np.minimum(df, self.within + 2)

    def of_coefficients(self, level: float) -> Array:
        """And of their tests. In a network, those rejected up to 9% of true nulls on a comparison's df.

        The fitted shape is the one that leaves accuracy and threshold the least variance between studies. So
        it takes up a degree of freedom, as the slope of a covariate does.
        """
        df = evolve(self, covariates=self.covariates + self.shaped).of_values(level).min(axis=1)
        return df if self.within is None else np.minimum(df, self.within - 1).clip(1)


def freedom_of(layout: Layout, model: Model) -> Freedom:
    """`model` is the layout's, less any patients that were set aside."""
    diagonal = model.is_diagonal
    informs = (model.design[..., diagonal] != 0) & (model.trials[..., model.outcome[diagonal]] > 0)
    counts = np.count_nonzero(model.by_study(informs).sum(axis=2), axis=1)[:, None]
    by_level = np.where((counts > 0) & (layout.rows[..., diagonal] != 0), counts, np.inf)
    columns, tests = np.bincount(model.outcome[model.is_mean]).max(), layout.tests.max() + 1
    if model.nested:
        covariates = max(columns - tests, 0)
    else:
        # Through its correlations, prevalence acts as one more covariate when the others are compared.
        covariates = 0 if layout.separate or columns == 1 else columns + model.outcomes - 3
    within = np.min([_within(model, j) for j in range(2)], axis=0) if model.nested else None
    shaped = isinstance(model, Hierarchy)
    return Freedom(by_level.min(axis=2, initial=np.inf), int(covariates), within, int(tests), shaped)


def _within(model: Model, j: int) -> Array:
    """Rows, less studies, less the contrasts within studies that the means take up."""
    seen = model.by_study(model.trials[..., j, None] > 0)
    columns = model.by_study(model.design[..., model.regressors(j)]) * seen
    centred = columns - seen * columns.sum(axis=2, keepdims=True) / seen.sum(axis=2, keepdims=True).clip(1)
    rank = np.linalg.matrix_rank(centred.reshape(len(seen), -1, columns.shape[-1]), tol=1e-8)
    rows = seen.sum(axis=(1, 2, 3))
    # An outcome that was set aside must not limit the other.
    return np.where(rows > 0, rows - seen.any(axis=2).sum(axis=(1, 2)) - rank, model.members.size)


@frozen(kw_only=True)
class WithinStudies(IntervalRule):
    """Tests are compared on the degrees of freedom of the studies that compared them."""

    name = "within_studies"

    def interval(self, question: Question, usual: Interval) -> Interval:
        fit = question.fit
        if question.positions is None or usual.df is None:
            return usual
        df = fit.details["comparison_df"]
        parameters = {
            name: evolve(each, df=df.reshape(-1, *[1] * len(each.dims)))
            for name, each in fit.parameters.items()
            if name in (question.estimand.name, *question.estimand.needs())
        }
        return question.usual_for(evolve(fit, parameters=parameters))
