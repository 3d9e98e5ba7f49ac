"""The SNMM estimator: its options, and the equations that they choose."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import product
from typing import Any, ClassVar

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
    counted,
    listed,
    pack_covariates,
    unpack_covariates,
    validators,
)
from dxeval.stats import CERTAIN_LOG_ODDS
from dxeval_trials import cautions
from dxeval_trials.confounders import confounders, filled, searched_rows
from dxeval_trials.equations.dual import EVERYONE
from dxeval_trials.equations.gestimation import Link, Stage, observation_weight
from dxeval_trials.equations.inference import Equations, Listed
from dxeval_trials.equations.models import Models
from dxeval_trials.equations.regressors import INTERCEPT, Columns, absent, in_both_states
from dxeval_trials.equations.rows import Tabulation, WeightedRows, is_binary
from dxeval_trials.equations.shifts import Shifts
from dxeval_trials.equations.stack import Stack
from dxeval_trials.estimator import TrialEstimator
from dxeval_trials.reading.gaps import can_impute
from dxeval_trials.snmm.mixture import Mixture, mixture_for
from dxeval_trials.snmm.sweeps import swept

_TEST_STAGE = ("test_blip", "test_propensity", "test_outcome")
_MOST_REFITS = 3
_Z = 1.959963984540054


@frozen(kw_only=True)
class Uncertain:
    """A sensitivity or specificity that another study estimated.

    Parameters
    ----------
    estimate
        Its estimate.
    lower
        The lower limit of its 95% interval.
    upper
        The upper limit.
    """

    estimate: float = field(validator=validators.inside(0, 1))
    lower: float = field(validator=validators.inside(0, 1))
    upper: float = field(validator=validators.between(0, 1))

    def __attrs_post_init__(self) -> None:
        if not self.lower <= self.estimate <= self.upper:
            raise InputError("The estimate must lie between lower and upper.")

    @property
    def logit_variance(self) -> float:
        if self.upper == 1:
            return ((logit(self.estimate) - logit(self.lower)) / _Z) ** 2
        return ((logit(self.upper) - logit(self.lower)) / (2 * _Z)) ** 2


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

    def _default_strata(self, columns: Columns) -> Columns:
        arm = "received_test" if "received_test" in columns else "assigned_treatment"
        return {name: columns[name] for name in ("disease", arm, "received_treatment")}

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        fit = super().appraise(fit, data, context)
        if self.imputes:
            return fit
        rows = next(self._samples(self._selected(data)[0], context.design)).rows
        covariates = rows.matrix(self._models(rows.columns).covariates)
        return evolve(fit, details=fit.details.including(swept(self, fit, data, context, rows, covariates)))

    @staticmethod
    def section(analysis: Analysis) -> list[Section]:
        from dxeval_trials.snmm.report import section

        return section(analysis, SNMM)

    def _cautions(self, fit: Fit, data: xr.Dataset, context: Context) -> Iterator[Caution]:
        if self.imputes and (unknown := np.isnan(self._first(data)["disease"])).any():
            text = (
                f"Disease status was imputed for {counted(unknown.sum(), 'patient')}. The answer rests on "
                "the mixture model: wrong accuracies, a skewed outcome or a direct effect of the test all "
                "bias it."
            )
            yield cautions.by_share("imputed_disease", text, unknown.mean())
        if not self.direct_effect:
            text = (
                "This assumes that the test affects the outcome only through treatment, and that its result "
                "is not prognostic. The narrow interval comes from that assumption."
            )
            yield Caution("no_direct_effect", text, "minor")
        elif "assigned_test" in data and not self.treatment_blip and is_binary(data["outcome"].values):
            yield from cautions.of_uniform_cells(fit, self._first(data), data["outcome"].values[0])
        if "assigned_test" not in data and not self.treatment_propensity:
            yield from self._unused_randomisation(data, context)
        yield from self._omitted_covariates()
        yield from self._unlisted_confounders(fit, data, context)

    def _unused_randomisation(self, data: xr.Dataset, context: Context) -> Iterator[Caution]:
        names = [name if name.isidentifier() else f"`{name}`" for name in self.covariates]
        terms = ["disease * result_test0 * result_test1", *names, *filter(None, [self.covariate_terms])]
        plain = evolve(self, where=None, intervals="sandwich", resamples=1000, resampling="dirichlet")
        with suppress(FitError, InputError):
            other = evolve(plain, treatment_propensity=(propensity := " + ".join(terms))).fit(data, context)
            yield from cautions.of_unused_randomisation(plain.fit(data, context), other, propensity)

    def _omitted_covariates(self) -> Iterator[Caution]:
        """One of a stage's two models is enough to adjust for a covariate."""
        formulas = self.formulas()
        for stage, name in product(("test", "treatment"), self.covariates):
            models = [f"{stage}_propensity", f"{stage}_outcome"]
            if without := [m for m in models if m in formulas and name not in formulas[m].columns]:
                text = f"The covariate {name!r} is left out of {listed(without)}."
                yield Caution("omitted_covariate", text, "moderate" if without == models else "minor")

    def _unlisted_confounders(self, fit: Fit, data: xr.Dataset, context: Context) -> Iterator[Caution]:
        if context.table is None:
            return
        outcome = data["outcome"].values[0]
        patients = searched_rows(outcome)
        found = confounders(self._unused(context, patients), self._first(data, patients), outcome[patients])
        for name in found[:_MOST_REFITS]:
            context.progress(f"adjusting for {name}")
            try:
                values = context.table.values(name)
                adjusted = self._adjusted_for(filled(values), data, context)
            except FitError, InputError:
                yield cautions.of_unadjusted([name])
            else:
                yield from cautions.of_confounder(name, fit, adjusted, gaps=bool(absent(values).any()))
        if more := found[_MOST_REFITS:]:
            yield cautions.of_unadjusted(more)

    def _adjusted_for(self, values: Array, data: xr.Dataset, context: Context) -> Fit:
        """The fit with one more covariate, in every propensity and outcome model."""
        name = "unlisted_column"
        changes: dict[str, Any] = {
            model: f"{formula.text} + {name}"
            for model, formula in self.formulas().items()
            if model.endswith(("propensity", "outcome"))
        }
        changes |= {"where": None, "intervals": "sandwich", "resamples": 1000, "resampling": "dirichlet"}
        data = data.assign(pack_covariates(unpack_covariates(data) | {name: values[None]}, "patient"))
        return evolve(self, covariates=(*self.covariates, name), **changes).fit(data, context)


def _effects(stage: Stage) -> list[str]:
    return [stage.action if name == INTERCEPT else f"{stage.action}:{name}" for name in stage.blip.names]
