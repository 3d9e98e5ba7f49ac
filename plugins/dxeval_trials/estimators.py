"""The estimators' options, and the checks on their data."""

from collections.abc import Collection, Iterator
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
import xarray as xr
from attrs import evolve, field, frozen

from dxeval import (
    Array,
    Context,
    Design,
    Estimator,
    Fit,
    FitError,
    Formula,
    InputError,
    unpack_covariates,
    validators,
)
from dxeval.stats import Resampling
from dxeval_trials.arms import Arms, complied
from dxeval_trials.designs import DiscordantTrial, Trial, TwoArmTrial
from dxeval_trials.gestimation import observation_weight
from dxeval_trials.inference import Equations, infer
from dxeval_trials.models import MODELS, Models, check_roles
from dxeval_trials.regressors import ROLES, Columns, Regressors
from dxeval_trials.rows import Tabulation, WeightedRows, is_binary, tabulate
from dxeval_trials.stack import Stack

_FEW_EVENTS = 20
_WEIGHT = "Give the estimator `missing_outcomes: weight` to weight the others by their chance of having one."


def patients(count: int) -> str:
    return f"{count:,} patient{'' if count == 1 else 's'}"


def absent(values: Array) -> Array:
    return np.isnan(values) if values.dtype.kind in "fib" else values == ""


def _refuse_copies(data: xr.Dataset, names: Collection[str]) -> None:
    """A column of the design under another name would be adjusted for at the wrong stage."""
    covariates = unpack_covariates(data)
    roles = {r: pd.factorize(data[r].values[0])[0] for r in ("outcome", *ROLES) if names and r in data}
    for name in sorted(names):
        codes = pd.factorize(covariates[name][0])[0]
        for role, same in roles.items():
            if codes.max() == 1 and np.array_equal(codes, same):
                raise InputError(f"{name!r} repeats the trial's {role}, so it cannot be a covariate.")


@frozen(kw_only=True)
class TrialEstimator(Estimator):
    """What the trial estimators share.

    Parameters
    ----------
    missing_outcomes
        `refuse`, or `weight` the patients who have an outcome by one over their chance of having it.
    missing_model
        A formula for that chance. By default it crosses disease, test and treatment, and adds the results
        and any covariates. `"1"` is the complete-case analysis.
    intervals
        `sandwich`, or percentiles of a `bootstrap`.
    resamples
        How many bootstrap resamples.
    resampling
        `dirichlet` reweights patients, so that no cell empties. `multinomial` draws them with replacement.
    """

    designs: ClassVar[tuple[str, ...]] = (TwoArmTrial.name, DiscordantTrial.name)

    missing_outcomes: Literal["refuse", "weight"] = "refuse"
    missing_model: str | None = None
    intervals: Literal["sandwich", "bootstrap"] = "sandwich"
    resamples: int = field(default=1000, validator=validators.between(20, 100_000))
    resampling: Resampling = "dirichlet"

    def __attrs_post_init__(self) -> None:
        for model, formula in self.formulas().items():
            check_roles(model, formula)
        if self.missing_model and self.missing_outcomes != "weight":
            raise InputError("missing_model has no effect without `missing_outcomes: weight`.")
        if self.intervals != "bootstrap" and (self.resamples, self.resampling) != (1000, "dirichlet"):
            raise InputError("resamples and resampling have no effect without `intervals: bootstrap`.")

    def formulas(self) -> dict[str, Formula]:
        return {model: Formula(text) for model in MODELS if (text := getattr(self, model, None)) is not None}

    def supplies(self, design: Design) -> Collection[str]:
        rate = ["discordance_rate"] if isinstance(design, DiscordantTrial) else []
        return ("strategy_mean", "difference", "ratio", *rate)

    def _named_columns(self) -> set[str]:
        return {name for formula in self.formulas().values() for name in formula.columns}

    def covariate_names(self, design: Design) -> Collection[str]:
        names = self._named_columns() - set(ROLES)
        for role, header in design.headers().items() if isinstance(design, Trial) else ():
            if header in names:
                advice = "" if role == "outcome" else f" Formulas call it {role}."
                raise InputError(f"{header!r} is the trial's {role}, so it cannot be a covariate.{advice}")
        return sorted(names)

    def _needs(self, two_arm: bool) -> tuple[str, ...]:
        """The design's columns that it cannot do without."""
        raise NotImplementedError

    def _columns(self, data: xr.Dataset) -> dict[str, Array]:
        """The columns in use, shaped (replicate, patient)."""
        weighted = self.missing_outcomes == "weight"
        wanted = {*self._needs("assigned_test" in data), *self._named_columns(), *(ROLES if weighted else ())}
        columns = {role: data[role].values for role in ROLES if role in data} | unpack_covariates(data)
        return {name: values for name, values in columns.items() if name in wanted}

    def _check_options(self, data: xr.Dataset) -> None:
        """Whether data of this kind can be fitted at all, whichever patients it holds."""
        columns = self._columns(data)
        for name in dict.fromkeys([*self._needs("assigned_test" in data), *sorted(self._named_columns())]):
            self._check_column(name, columns)

    def check(self, data: xr.Dataset, design: Design) -> None:
        self._check_options(data)
        _refuse_copies(data, self._named_columns() - set(ROLES))
        missing = np.isnan(data["outcome"].values)
        if missing.all():
            raise InputError("Every outcome is missing.")
        if missing.any() and self.missing_outcomes == "refuse":
            raise InputError(f"The outcome is missing for {patients(missing[0].sum())}. {_WEIGHT}")

    def _check_column(self, name: str, columns: Columns) -> None:
        if name not in columns:
            raise InputError(f"{self.title} needs the column {name!r}, which the data does not have.")
        if gaps := absent(columns[name][0]).sum():
            raise InputError(
                f"{self.title} needs {name!r}, which is missing for {patients(gaps)}. Fill it in, or leave "
                "them out with `where`."
            )

    def _samples(self, data: xr.Dataset, linear: bool = True) -> Iterator[Tabulation]:
        """Replicates share their rows, unless covariates or single outcomes give each its own."""
        columns, outcome = self._columns(data), data["outcome"].values
        if linear and columns.keys() <= set(ROLES):
            yield tabulate(columns, outcome)
            return
        for member in range(len(outcome)):
            alone = slice(member, member + 1)
            yield tabulate({name: values[alone] for name, values in columns.items()}, outcome[alone], linear)

    def _missing_model(self, models: Models, rows: WeightedRows, arm: str) -> Regressors | None:
        if rows.observed.all():
            return None
        return models.missing({r: not np.isnan(rows[r]).any() for r in ROLES if r in rows.columns}, arm)

    def equations(self, sample: Tabulation) -> Equations:
        """The equations to solve for these rows."""
        raise NotImplementedError

    def _notes(self, data: xr.Dataset, fit: Fit) -> list[str]:
        notes, outcome = [], data["outcome"].values[0]
        if is_binary(outcome) and (fewer := min((outcome == 0).sum(), (outcome == 1).sum())) < _FEW_EVENTS:
            notes.append(
                f"The rarer outcome occurred in {patients(fewer)}, so intervals and tests are approximate."
            )
        if missing := np.isnan(outcome).sum():
            notes.append(
                f"The outcome is missing for {patients(missing)}. The others were weighted to stand in for "
                "them, which assumes that outcomes are missing at random."
            )
        return notes

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        try:
            self._check_options(data)
            problems = [self.equations(sample) for sample in self._samples(data)]
        except InputError as error:
            # Simulated data has met no `check`.
            raise FitError(str(error)) from None
        fit = infer(
            problems, self.resamples if self.intervals == "bootstrap" else None, self.resampling, context.rng
        )
        if self.missing_outcomes == "refuse":
            missing = np.isnan(data["outcome"].values).any(axis=1)
            fit = evolve(fit, failure=np.where(missing, f"Some outcomes are missing. {_WEIGHT}", fit.failure))
        return evolve(fit, notes=self._notes(data, fit)) if context.detailed else fit


@frozen(kw_only=True)
class _ByArm(TrialEstimator):
    compliers_only: ClassVar[bool]

    def check(self, data: xr.Dataset, design: Design) -> None:
        super().check(data, design)
        if self.missing_model:
            Models(next(self._samples(data)).rows.columns, self.formulas()).check()

    def equations(self, sample: Tabulation) -> Equations:
        arm = "assigned_test" if "assigned_test" in sample.rows.columns else "assigned_treatment"
        missing = self._missing_model(Models(sample.rows.columns, self.formulas()), sample.rows, arm)

        def walk(stack: Stack) -> None:
            Arms(self.compliers_only)(stack, observation_weight(stack, missing))

        return Equations(sample, walk)


@frozen(kw_only=True)
class IntentionToTreat(_ByArm):
    """Compares everyone as randomised: the effect of assigning a test, whatever patients then did."""

    name: ClassVar[str] = "itt"
    compliers_only = False

    def _needs(self, two_arm: bool) -> tuple[str, ...]:
        return ("assigned_test",) if two_arm else ("result_test0", "result_test1", "assigned_treatment")


@frozen(kw_only=True)
class PerProtocol(_ByArm):
    """Compares the patients who complied. It is biased when compliance depends on prognosis."""

    name: ClassVar[str] = "per_protocol"
    compliers_only = True

    def _needs(self, two_arm: bool) -> tuple[str, ...]:
        if two_arm:
            return ("assigned_test", "received_test", "test_result", "received_treatment")
        return ("result_test0", "result_test1", "assigned_treatment", "received_treatment")

    def _check_column(self, name: str, columns: Columns) -> None:
        if name in columns and "received_test" in columns and name not in self._named_columns():
            # Those who had neither test did not comply, whatever else is known of them.
            columns = {name: columns[name][:1, ~np.isnan(columns["received_test"][0])]}
        super()._check_column(name, columns)

    def _notes(self, data: xr.Dataset, fit: Fit) -> list[str]:
        kept = complied(self._columns(data))[0]
        note = f"This estimator leaves out {patients((~kept).sum())} of {len(kept):,}, who did not comply."
        return [*super()._notes(data, fit), note]
