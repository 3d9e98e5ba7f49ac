"""The estimators `itt` and `per_protocol`."""

from collections.abc import Iterator
from itertools import chain
from typing import ClassVar

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import Analysis, Array, Caution, Context, Fit, Section, counted
from dxeval_trials import cautions
from dxeval_trials.arms.comparison import arms_in, compare_arms, complied
from dxeval_trials.confounders import confounders, searched_rows
from dxeval_trials.equations.dual import Dual
from dxeval_trials.equations.gestimation import observation_weight
from dxeval_trials.equations.inference import Equations
from dxeval_trials.equations.models import Models
from dxeval_trials.equations.regressors import Columns
from dxeval_trials.equations.rows import Tabulation
from dxeval_trials.equations.stack import Stack
from dxeval_trials.estimator import TrialEstimator
from dxeval_trials.reading.gaps import header_of


@frozen(kw_only=True)
class ByArm(TrialEstimator):
    """What the estimators that compare the randomised arms share."""

    compliers_only: ClassVar[bool] = False

    def _cells(self, columns: Columns) -> Columns:
        if "assigned_test" in columns:
            return {"assigned_test": columns["assigned_test"]}
        return {"followed_test": np.select(arms_in(columns), ["0", "1"], "none (results agreed)")}

    def _compare(self, stack: Stack, weight: Dual, models: Models) -> None:
        compare_arms(stack, weight, self.compliers_only, models.covariates)

    def equations(self, sample: Tabulation) -> Equations:
        arm = "assigned_test" if "assigned_test" in sample.rows.columns else "assigned_treatment"
        models = self._models(sample.rows.columns)
        missing = self._missing_model(models, sample.rows, arm)

        def walk(stack: Stack) -> None:
            self._compare(stack, observation_weight(stack, missing), models)

        return Equations(sample, walk)

    @staticmethod
    def section(analysis: Analysis) -> Section:
        from dxeval_trials.arms.report import section

        return section(analysis, (IntentionToTreat, PerProtocol))


@frozen(kw_only=True)
class IntentionToTreat(ByArm):
    """Compares everyone as randomised: the effect of assigning a test, whatever patients then did.

    Parameters
    ----------
    covariates
        Baseline columns that predict the outcome, which narrow the interval. Text is taken as categories.
    covariate_terms
        More covariates as a formula, such as `C(site) + I(age ** 2)`.
    """

    name: ClassVar[str] = "itt"
    called = "intention to treat"
    question = "as randomised"

    covariates: tuple[str, ...] = ()
    covariate_terms: str | None = None

    def _needs(self, two_arm: bool) -> tuple[str, ...]:
        return ("assigned_test",) if two_arm else ("result_test0", "result_test1", "assigned_treatment")

    def _cautions(self, fit: Fit, data: xr.Dataset, context: Context) -> Iterator[Caution]:
        if context.table is not None and context.table.left_out:
            yield cautions.of_table(context.table)


@frozen(kw_only=True)
class PerProtocol(ByArm):
    """Compares the patients who complied. It is biased when compliance depends on prognosis."""

    name: ClassVar[str] = "per_protocol"
    compliers_only = True
    called = "per protocol"
    question = "among those who complied"

    def _needs(self, two_arm: bool) -> tuple[str, ...]:
        if two_arm:
            return ("assigned_test", "received_test", "test_result", "received_treatment")
        return ("result_test0", "result_test1", "assigned_treatment", "received_treatment")

    def _must_be_complete(self, data: xr.Dataset) -> dict[str, Array]:
        columns = super()._must_be_complete(data)
        if "received_test" in columns:
            # Those who had neither test did not comply, whatever else is known of them.
            untested = np.isnan(columns["received_test"])
            for name in columns.keys() - self._named_columns():
                columns[name] = np.where(untested, 0, columns[name])
        return columns

    def _compared(self, columns: Columns) -> Array:
        return complied(columns)

    def _notes(self, data: xr.Dataset) -> list[str]:
        kept = complied(self._first(data))
        left_out = counted((~kept).sum(), "patient")
        return [f"This estimator leaves out {left_out} of {len(kept):,}, who did not comply."]

    def _cautions(self, fit: Fit, data: xr.Dataset, context: Context) -> Iterator[Caution]:
        outcome = data["outcome"].values[0]
        patients = searched_rows(outcome)
        # Compliers are compared as they are, so even the disease is a confounder.
        columns = {role: data[role].values[0, patients] for role in self._needs("assigned_test" in data)}
        candidates = self._unused(context, patients)
        if "disease" in data:
            candidates = chain(
                [(header_of(data, "disease"), data["disease"].values[0, patients])], candidates
            )
        yield cautions.of_compliers(confounders(candidates, columns, outcome[patients]))
