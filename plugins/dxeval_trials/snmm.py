"""The SNMM estimator: its options, and the equations that they choose."""

from collections.abc import Collection, Iterator
from typing import ClassVar

import numpy as np
import xarray as xr
from attrs import field, frozen
from scipy.special import logit

from dxeval import Array, Design, Fit, InputError, validators
from dxeval.stats import CERTAIN_LOG_ODDS
from dxeval_trials.dual import EVERYONE
from dxeval_trials.estimators import TrialEstimator, patients
from dxeval_trials.gestimation import Link, Stage, observation_weight
from dxeval_trials.inference import Equations, Listed
from dxeval_trials.mixture import Mixture, mixture_for
from dxeval_trials.models import Models
from dxeval_trials.regressors import INTERCEPT, ROLES, Columns
from dxeval_trials.rows import Tabulation, WeightedRows, is_binary
from dxeval_trials.stack import Stack

_TEST_STAGE = ("test_blip", "test_propensity", "test_outcome")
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
    """

    name: ClassVar[str] = "snmm"

    link: Link = "identity"
    covariates: tuple[str, ...] = ()
    covariate_terms: str | None = None
    direct_effect: bool = True
    treatment_blip: str | None = None
    treatment_propensity: str | None = None
    treatment_outcome: str | None = None
    test_blip: str | None = None
    test_propensity: str | None = None
    test_outcome: str | None = None
    result_model: str | None = None
    sensitivity: Accuracies | None = field(default=None, validator=validators.between(0, 1))
    specificity: Accuracies | None = field(default=None, validator=validators.between(0, 1))

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if roles := sorted(set(self.covariates) & set(ROLES)):
            raise InputError(f"{roles[0]} is a column of the design, so it cannot be a covariate.")
        if not self.direct_effect and (unused := sorted(self.formulas().keys() & set(_TEST_STAGE))):
            raise InputError(f"{unused[0]} has no effect with `direct_effect: false`.")
        if (self.sensitivity is None) != (self.specificity is None):
            raise InputError("Give both sensitivity and specificity, or neither.")
        if self.imputes and (np.add(*self._accuracies().reshape(2, 2)) <= 1).any():
            raise InputError("Each test's sensitivity and specificity must add up to more than 1.")
        if self.imputes and self.missing_model and "disease" in self.formulas()["missing_model"].columns:
            raise InputError("missing_model cannot use disease when that is imputed.")

    @property
    def imputes(self) -> bool:
        return self.sensitivity is not None

    def _accuracies(self, part: str = "estimate") -> Array:
        given = (*(self.sensitivity or ()), *(self.specificity or ()))
        return np.array(
            [getattr(value, part, value if part == "estimate" else 0.0) for value in given], float
        )

    def supplies(self, design: Design) -> Collection[str]:
        return (*super().supplies(design), "prevalence", "blip", *(["mixture"] if self.imputes else []))

    def _named_columns(self) -> set[str]:
        return super()._named_columns() | set(self.covariates)

    def _needs(self, two_arm: bool) -> tuple[str, ...]:
        if two_arm:
            return ("assigned_test", "received_test", "test_result", "received_treatment", "disease")
        return ("result_test0", "result_test1", "assigned_treatment", "received_treatment", "disease")

    def _columns(self, data: xr.Dataset) -> dict[str, Array]:
        unknown = {"disease": np.broadcast_to(np.nan, data["outcome"].shape)}
        return unknown | super()._columns(data)

    def _check_column(self, name: str, columns: Columns) -> None:
        gaps = np.isnan(columns[name][0]).sum() if name in ROLES and name in columns else 0
        if name == "disease" and gaps and not self.imputes:
            remedy = "Name its column in the design" if gaps == columns[name].shape[1] else "Fill it in"
            raise InputError(
                f"Disease status is not known for {patients(gaps)}. {remedy}, or give "
                f"{self.title} each test's sensitivity and specificity, so that it can be imputed."
            )
        if name == "received_test" and gaps:
            raise InputError(
                f"{patients(gaps)} had neither test. {self.title} compares having one test with having the "
                "other, and has no model for having none. itt uses everyone who was randomised."
            )
        if name != "disease":
            super()._check_column(name, columns)

    def _check_options(self, data: xr.Dataset) -> None:
        if "assigned_test" not in data:
            unused = sorted(self.formulas().keys() & {*_TEST_STAGE, "result_model"})
            if unused := unused + ["direct_effect"] * (not self.direct_effect):
                raise InputError(
                    f"{unused[0]} does not apply to a discordant trial: everyone has both tests."
                )
        super()._check_options(data)

    def check(self, data: xr.Dataset, design: Design) -> None:
        super().check(data, design)
        if self.link == "log" and (data["outcome"].values < 0).any():
            raise InputError("The log link needs outcomes of 0 or more. Use the identity link.")
        if self.formulas() or self.covariates:
            columns = {name: values[0] for name, values in self._columns(data).items()}
            self._models(columns).check()

    def _models(self, columns: Columns) -> Models:
        if self.imputes:
            # Terms are learnt from rows in which each state occurs.
            size = len(columns["disease"])
            columns = {name: np.tile(v, 2) for name, v in columns.items()} | {
                "disease": np.repeat([0.0, 1], size)
            }
        return Models(columns, self.formulas(), self.covariates)

    def equations(self, sample: Tabulation) -> Equations:
        rows, models = sample.rows, self._models(sample.rows.columns)
        two_arm = "assigned_test" in rows.columns
        equations = models.two_arm(self.link, self.direct_effect) if two_arm else models.discordant(self.link)
        missing = self._missing_model(models, rows, "received_test" if two_arm else "assigned_treatment")
        mixture = self._mixture(models, rows) if self.imputes else None

        def walk(stack: Stack) -> None:
            if mixture:
                mixture.impute(stack)
            equations(stack, observation_weight(stack, missing))
            stack.mean("prevalence", stack.rows["disease"], EVERYONE)

        stages = [stage for stage in (equations.treatment, getattr(equations, "test", None)) if stage]
        why = "Not identified: too few patients left the protocol. The strategies' means do not need it."
        listed = {"blip": Listed("effect", {stage.block: _effects(stage) for stage in stages}, why)}
        if mixture:
            why = "At the edge of its range: a probability in this model is estimated as 0 or 1."
            listed["mixture"] = Listed("coefficient", mixture.labels(), why, mixture.in_given_units)
        return Equations(sample, walk, listed)

    def _mixture(self, models: Models, rows: WeightedRows) -> Mixture:
        accuracy = logit(self._accuracies()).clip(-2 * CERTAIN_LOG_ODDS, 2 * CERTAIN_LOG_ODDS)
        return mixture_for(rows, models, accuracy, self._accuracies("logit_variance"))

    def _samples(self, data: xr.Dataset, linear: bool = True) -> Iterator[Tabulation]:
        return super()._samples(data, linear=not self.imputes or is_binary(data["outcome"].values))

    def _notes(self, data: xr.Dataset, fit: Fit) -> list[str]:
        notes, means = super()._notes(data, fit), np.asarray(fit.parameters["strategy_mean"].value)
        if is_binary(data["outcome"].values) and (np.abs(means - 0.5) > 0.5 + 1e-9).any():
            notes.append(
                "An estimated risk lies outside 0 to 1: the model does not fit, or the data are too few."
            )
        if self.imputes:
            unknown = np.isnan(self._columns(data)["disease"][0]).sum()
            notes.append(
                f"Disease status was imputed for {patients(unknown)}. The answer rests on the mixture model: "
                "wrong accuracies, a skewed outcome or a direct effect of the test all bias it."
            )
        if not self.direct_effect:
            notes.append(
                "This assumes that the test affects the outcome only through treatment, and that its result "
                "is not prognostic. The narrow interval comes from that assumption."
            )
        for model, formula in self.formulas().items():
            omitted = [name for name in self.covariates if name not in formula.columns]
            if omitted and model.endswith(("propensity", "outcome")):
                notes.append(f"The formula for {model} leaves out the covariate {omitted[0]}.")
        return notes


def _effects(stage: Stage) -> list[str]:
    return [stage.action if name == INTERCEPT else f"{stage.action}:{name}" for name in stage.blip.names]
