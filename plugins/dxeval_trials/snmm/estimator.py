"""The SNMM estimator: its options, and the equations that they choose."""

from collections.abc import Collection, Iterator
from typing import ClassVar

import numpy as np
import xarray as xr
from attrs import evolve, field, frozen
from scipy.special import logit

from dxeval import (
    Analysis,
    Array,
    Caution,
    Context,
    Design,
    Fit,
    FitError,
    InputError,
    Section,
    validators,
)
from dxeval.stats import CERTAIN_LOG_ODDS
from dxeval_trials.confounders import confounders, searched_rows
from dxeval_trials.equations.dual import EVERYONE
from dxeval_trials.equations.gestimation import Link, Stage, observation_weight
from dxeval_trials.equations.inference import Equations, Listed
from dxeval_trials.equations.models import Models
from dxeval_trials.equations.regressors import INTERCEPT, Columns, in_both_states
from dxeval_trials.equations.rows import Tabulation, WeightedRows, is_binary
from dxeval_trials.equations.shifts import Shifts
from dxeval_trials.equations.stack import Stack
from dxeval_trials.estimator import TrialEstimator
from dxeval_trials.follow_up.selection import Selection
from dxeval_trials.reading.gaps import can_impute
from dxeval_trials.snmm import doubts
from dxeval_trials.snmm.mixture import Mixture, Uncertain, mixture_for
from dxeval_trials.snmm.sweeps import swept

_TEST_STAGE = ("test_blip", "test_propensity", "test_outcome")


Accuracies = tuple[float | Uncertain, float | Uncertain]


@frozen(kw_only=True)
class SNMM(TrialEstimator):
    """The effect of a testing strategy had everyone complied, from a structural nested mean model (Yue 2017).

    A formula replaces its whole default, in which X stands for the covariates. Formulas call the design's
    columns by their default names.

    Parameters
    ----------
    link
        Whether a blip adds to the mean outcome (`identity`) or multiplies it (`log`).
    covariates
        Baseline columns that affect both compliance and the outcome. Text is taken as categories.
    covariate_terms
        More covariates as a formula, such as `C(site) + I(age ** 2)`.
    direct_effect
        False assumes that the test acts only through treatment, and that its result is not prognostic.
        That is far more precise, and biased if untrue.
    prognostic_result
        With the log link, false assumes that the result is not prognostic, as the thesis does. That is
        slightly more precise, and biased if untrue.
    treatment_blip
        What modifies the treatment's effect. Default: `disease * received_test`; in the discordant design,
        `disease`.
    treatment_propensity
        Who is treated. Default: `disease * test_result + X`; in the discordant design,
        `disease * assigned_treatment + X`.
    treatment_outcome
        The untreated outcome. Default: the blip's terms and X.
    test_blip
        What modifies test 1's direct effect. Default: `disease`.
    test_propensity
        Who receives test 1. Default: `disease + X`.
    test_outcome
        The untreated outcome under test 0. Default: the blip's terms and X.
    result_model
        Who tests positive. Default: `disease * received_test * X`.
    sensitivity
        Of test 0, then of test 1, to impute disease where it was not ascertained. Each is a number, or
        `{estimate, lower, upper}` to carry its uncertainty.
    specificity
        Likewise.
    noncomplier_shift
        How much higher the outcome of those who left their treatment would have been than that of compliers
        with the same history, under the same treatment. With the log link it is a ratio.
    test_noncomplier_shift
        The same, for those who left their test.
    """

    name: ClassVar[str] = "snmm"
    called = "full compliance"
    question = "had everyone complied"
    adjusts_for_disease = True

    link: Link = "identity"
    covariates: tuple[str, ...] = ()
    covariate_terms: str | None = None
    direct_effect: bool = True
    prognostic_result: bool = True
    treatment_blip: str | None = None
    treatment_propensity: str | None = None
    treatment_outcome: str | None = None
    test_blip: str | None = None
    test_propensity: str | None = None
    test_outcome: str | None = None
    result_model: str | None = None
    sensitivity: Accuracies | None = field(default=None, validator=validators.between(0, 1))
    specificity: Accuracies | None = field(default=None, validator=validators.between(0, 1))
    noncomplier_shift: float | None = None
    test_noncomplier_shift: float | None = None

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.link == "log" and min(self.shifts.by_stage.values(), default=1) <= 0:
            raise InputError("With the log link a shift is a ratio, such as 1.2, and 1 is no shift.")
        if self.imputes and self.shifts.by_stage:
            raise InputError("Noncompliers cannot be shifted when disease is imputed from the same outcomes.")
        if not self.direct_effect and (unused := sorted(self.formulas().keys() & set(_TEST_STAGE))):
            raise InputError(f"{unused[0]} has no effect with `direct_effect: false`.")
        if not self.prognostic_result and self.link != "log":
            raise InputError("prognostic_result has no effect without `link: log`.")
        if (self.sensitivity is None) != (self.specificity is None):
            raise InputError("Give both sensitivity and specificity, or neither.")
        if self.imputes and (np.add(*self._accuracies()[0].reshape(2, 2)) <= 1).any():
            raise InputError("Each test's sensitivity and specificity must add up to more than 1.")
        if self.imputes and self.missing_model and "disease" in self.formulas()["missing_model"].columns:
            raise InputError("missing_model cannot use disease when that is imputed.")

    @property
    def imputes(self) -> bool:
        return self.sensitivity is not None

    @property
    def shifts(self) -> Shifts:
        given = {"treatment": self.noncomplier_shift, "test": self.test_noncomplier_shift}
        return Shifts(
            {stage: shift for stage, shift in given.items() if shift is not None}, self.link == "log"
        )

    def _accuracies(self) -> Array:
        """The sensitivities and specificities, and in a second row the variances of their logits."""
        given = (*(self.sensitivity or ()), *(self.specificity or ()))
        pairs = [(a.estimate, a.logit_variance) if isinstance(a, Uncertain) else (a, 0.0) for a in given]
        return np.transpose(pairs)

    def supplies(self, design: Design) -> Collection[str]:
        return (*super().supplies(design), "prevalence", "blip", *(["mixture"] if self.imputes else []))

    def _needs(self, two_arm: bool) -> tuple[str, ...]:
        if two_arm:
            return ("assigned_test", "received_test", "test_result", "received_treatment", "disease")
        return ("result_test0", "result_test1", "assigned_treatment", "received_treatment", "disease")

    def _columns(self, data: xr.Dataset) -> dict[str, Array]:
        unknown = {"disease": np.broadcast_to(np.nan, data["outcome"].shape)}
        return unknown | super()._columns(data)

    def _must_be_complete(self, data: xr.Dataset) -> dict[str, Array]:
        columns = super()._must_be_complete(data)
        return {name: values for name, values in columns.items() if name != "disease" or not self.imputes}

    def _check_options(self, data: xr.Dataset) -> None:
        unused = sorted(self.formulas().keys() & {*_TEST_STAGE, "result_model"})
        unused += [option for option in ("direct_effect", "prognostic_result") if not getattr(self, option)]
        unused += ["test_noncomplier_shift"] if self.test_noncomplier_shift is not None else []
        if unused and "assigned_test" not in data:
            raise InputError(f"{unused[0]} does not apply to a discordant trial: everyone has both tests.")
        largest = max(map(abs, self.shifts.by_stage.values()), default=0)
        if self.link == "identity" and largest >= 1 and is_binary(data["outcome"].values):
            raise InputError(f"A risk cannot be shifted by {largest:g}. For 5 points, write 0.05.")
        if self.imputes and not can_impute(data):
            raise FitError(
                "Disease cannot be imputed when outcomes are censored, or when only the discordant patients "
                "were followed up: the mixture has no model for either."
            )
        super()._check_options(data)

    def _unusable_outcomes(self, outcome: Array, header: str) -> Iterator[str]:
        yield from super()._unusable_outcomes(outcome, header)
        if self.link == "log" and (outcome < 0).any():
            yield f"The log link needs {header!r} to be 0 or more. Use the identity link."

    def _models(self, columns: Columns) -> Models:
        # Terms are learnt from rows in which each state occurs.
        return Models(in_both_states(columns) if self.imputes else columns, self.formulas(), self.covariates)

    @property
    def _allows_prognostic_result(self) -> bool:
        outcome = self.formulas().get("treatment_outcome")
        declared = outcome is not None and "test_result" in outcome.columns
        return self.prognostic_result and (self.direct_effect or declared)

    def equations(self, sample: Tabulation) -> Equations:
        rows, models = sample.rows, self._models(sample.rows.columns)
        two_arm = "assigned_test" in rows.columns
        equations = (
            models.two_arm(self.link, self.direct_effect, self._allows_prognostic_result, self.shifts)
            if two_arm
            else models.discordant(self.link, self.shifts)
        )
        missing = self._missing_model(models, rows, "received_test" if two_arm else "assigned_treatment")
        mixture = self._mixture(models, rows) if self.imputes else None

        def walk(stack: Stack) -> None:
            if mixture:
                mixture.impute(stack)
            equations(stack, observation_weight(stack, missing))
            stack.mean("prevalence", stack.rows["disease"], EVERYONE)

        stages = [stage for stage in (equations.treatment, equations.test) if stage]
        why = "Not identified: too few patients left the protocol. The strategies' means do not need it."
        reported = {"blip": Listed("effect", {stage.block: _effects(stage) for stage in stages}, why)}
        if mixture:
            why = "At the edge of its range: a probability in this model is estimated as 0 or 1."
            reported["mixture"] = Listed("coefficient", mixture.labels(), why, mixture.in_given_units)
        return Equations(sample, walk, reported)

    def _mixture(self, models: Models, rows: WeightedRows) -> Mixture:
        accuracy, variance = self._accuracies()
        log_odds = logit(accuracy).clip(-2 * CERTAIN_LOG_ODDS, 2 * CERTAIN_LOG_ODDS)
        return mixture_for(rows, models, log_odds, variance)

    def _is_linear(self, data: xr.Dataset) -> bool:
        return not self.imputes or is_binary(data["outcome"].values)

    def _cells(self, columns: Columns) -> Columns:
        arm = "received_test" if "received_test" in columns else "assigned_treatment"
        return {name: columns[name] for name in ("disease", arm, "received_treatment")}

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        fit = super().appraise(fit, data, context)
        if self.imputes:
            return fit
        rows = next(self._samples(Selection(data, self.where).parts()[0], context.design)).rows
        covariates = rows.matrix(self._models(rows.columns).covariates)
        return evolve(fit, details=fit.details.including(swept(self, fit, data, context, rows, covariates)))

    @staticmethod
    def section(analysis: Analysis) -> list[Section]:
        from dxeval_trials.snmm.report import section

        return section(analysis, SNMM)

    def _cautions(self, fit: Fit, data: xr.Dataset, context: Context) -> Iterator[Caution]:
        columns, outcome = self._first(data), data["outcome"].values[0]
        yield from doubts.of_options(self, columns)
        by_cell = "assigned_test" in data and self.direct_effect and not self.treatment_blip
        if self.intervals == "bootstrap" and by_cell and is_binary(outcome):
            yield from doubts.of_uniform_cells(fit, columns, outcome)
        if "assigned_test" not in data and not self.treatment_propensity:
            yield from doubts.of_unused_randomisation(self, data, context)
        if context.table is not None:
            rows = searched_rows(outcome)
            found = confounders(self._unused(context, rows), self._first(data, rows), outcome[rows])
            yield from doubts.of_confounders(self, found, fit, data, context)


def _effects(stage: Stage) -> list[str]:
    return [stage.action if name == INTERCEPT else f"{stage.action}:{name}" for name in stage.blip.names]
