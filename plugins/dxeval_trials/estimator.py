"""The options that the trial estimators share, and the checks on their data."""

from collections.abc import Collection, Iterator
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
import xarray as xr
from attrs import evolve, field, frozen

from dxeval import (
    Array,
    Caution,
    Context,
    Design,
    Estimator,
    Expression,
    Fit,
    FitError,
    Formula,
    InputError,
    counted,
    unpack_covariates,
    validators,
)
from dxeval.stats import Resampling
from dxeval_trials import cautions
from dxeval_trials.confounders import unused_columns
from dxeval_trials.designs import DiscordantTrial, Trial, TwoArmTrial
from dxeval_trials.equations.inference import Equations, infer
from dxeval_trials.equations.models import MODELS, Models, check_roles
from dxeval_trials.equations.regressors import ROLES, Columns, Regressors
from dxeval_trials.equations.rows import Tabulation, WeightedRows, is_binary, tabulate
from dxeval_trials.limits import RiskLimits
from dxeval_trials.reading.gaps import explain_gaps, header_of

_WEIGHT = "Give the estimator `missing_outcomes: weight` to weight the others by their chance of having one."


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
    where
        A condition on the table's columns, such as `not missing(age)`. Patients who do not meet it are left
        out of this estimator alone.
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
    #: The question that it answers, as a sentence ends with it.
    question: ClassVar[str]

    where: str | None = None
    missing_outcomes: Literal["refuse", "weight"] = "refuse"
    missing_model: str | None = None
    intervals: Literal["sandwich", "bootstrap"] = "sandwich"
    resamples: int = field(default=1000, validator=validators.between(20, 100_000))
    resampling: Resampling = "dirichlet"

    def __attrs_post_init__(self) -> None:
        if self.where is not None:
            Expression(self.where)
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
        return sorted(names | (Expression(self.where).columns if self.where else set()))

    def _needs(self, two_arm: bool) -> tuple[str, ...]:
        """The design's columns that it cannot do without."""
        raise NotImplementedError

    def _required(self, data: xr.Dataset) -> list[str]:
        return list(dict.fromkeys([*self._needs("assigned_test" in data), *sorted(self._named_columns())]))

    def _columns(self, data: xr.Dataset) -> dict[str, Array]:
        """The columns in use, shaped (replicate, patient)."""
        wanted = {*self._required(data), *(ROLES if self.missing_outcomes == "weight" else ())}
        columns = {role: data[role].values for role in ROLES if role in data}
        columns |= {name: values for name, values in unpack_covariates(data).items() if name not in ROLES}
        return {name: values for name, values in columns.items() if name in wanted}

    def _first(self, data: xr.Dataset, patients: Array | slice = slice(None)) -> dict[str, Array]:
        """The columns of the first replicate, which for real data is the only one."""
        return {name: values[0, patients] for name, values in self._columns(data).items()}

    def _kept(self, data: xr.Dataset) -> Array:
        """Who meets `where`, shaped (replicate, patient)."""
        holds = Expression(self.where).evaluate(unpack_covariates(data)) if self.where else np.ones(())
        if holds.dtype.kind not in "fb" or not is_binary(holds):
            raise InputError(f"{self.where!r} is not a condition. Write one such as 'age >= 65'.")
        return np.broadcast_to(holds == 1, data["outcome"].shape)

    def _selected(self, data: xr.Dataset) -> list[xr.Dataset]:
        """The patients in use: all the replicates together, or with `where`, each alone."""
        if not self.where:
            return [data]
        if not (kept := self._kept(data)).any(axis=1).all():
            raise FitError(f"No patient meets the condition {self.where}.")
        return [data.isel(replicate=[member], patient=patients) for member, patients in enumerate(kept)]

    def _check_options(self, data: xr.Dataset) -> None:
        """Whether data of this kind can be fitted at all, whichever patients it holds."""
        columns = self._columns(data)
        if lacking := [name for name in self._required(data) if name not in columns]:
            raise InputError(
                *(
                    f"{self.title} needs the column {name!r}, which the data does not have."
                    for name in lacking
                )
            )

    def _must_be_complete(self, data: xr.Dataset) -> dict[str, Array]:
        columns = self._first(data)
        return {name: columns[name] for name in self._required(data)}

    def _gaps(self, data: xr.Dataset) -> list[str]:
        return explain_gaps(self._must_be_complete(data), data, self.title, self.where)

    def _unusable_outcomes(self, outcome: Array, header: str) -> Iterator[str]:
        if (missing := np.isnan(outcome)).all():
            yield f"Every outcome ({header!r}) is missing."
        elif missing.any() and self.missing_outcomes == "refuse":
            yield f"The outcome ({header!r}) is missing for {counted(missing.sum(), 'patient')}. {_WEIGHT}"

    def _models(self, columns: Columns) -> Models:
        return Models(columns, self.formulas())

    def check(self, data: xr.Dataset, design: Design) -> None:
        self._check_options(data)
        _refuse_copies(data, self._named_columns() - set(ROLES))
        data = self._selected(data)[0]
        outcomes = self._unusable_outcomes(data["outcome"].values[0], header_of(data, "outcome"))
        if obstacles := [*outcomes, *self._gaps(data)]:
            raise FitError(" ".join(obstacles))
        if self.formulas() or self._named_columns():
            try:
                self._models(self._first(data)).check()
            except InputError as error:
                # The same model may suit another group's patients.
                raise FitError(str(error)) from None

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
        return models.missing([r for r in ROLES if r in rows.columns and not np.isnan(rows[r]).any()], arm)

    def equations(self, sample: Tabulation) -> Equations:
        """The equations to solve for these rows."""
        raise NotImplementedError

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        # Simulated data has met no `check`.
        try:
            self._check_options(data)
            parts = self._selected(data)
            if gaps := self._gaps(parts[0]):
                raise FitError(" ".join(gaps))
            systems = [self.equations(sample) for part in parts for sample in self._samples(part)]
        except InputError as error:
            raise FitError(str(error)) from None
        resamples = self.resamples if self.intervals == "bootstrap" else None
        fit = infer(systems, resamples, self.resampling, context.rng)
        outcomes = [part["outcome"].values for part in parts]
        if self.missing_outcomes == "refuse":
            missing = np.concatenate([np.isnan(outcome).any(axis=1) for outcome in outcomes])
            fit = evolve(fit, failure=np.where(missing, f"Some outcomes are missing. {_WEIGHT}", fit.failure))
        return evolve(fit, intervals=RiskLimits()) if is_binary(data["outcome"].values) else fit

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        notes: list[str] = []
        found: list[Caution] = []
        if self.where:
            kept, data = self._kept(data)[0], self._selected(data)[0]
            found += cautions.of_selection(self.where, kept, context.table)
            if kept.all():
                notes.append(f"Every patient meets the condition {self.where}.")
            elif context.table is not None:
                context = evolve(context, table=context.table.subset(kept))
        if "result_test0" in data and (data["result_test0"].values != data["result_test1"].values).all():
            found.append(cautions.ONLY_DISCORDANT)
        found += [*cautions.of_outcomes(fit, data["outcome"].values[0]), *self._cautions(fit, data, context)]
        return evolve(fit, notes=[*notes, *self._notes(data)], cautions=found)

    def _notes(self, data: xr.Dataset) -> list[str]:
        return []

    def _cautions(self, fit: Fit, data: xr.Dataset, context: Context) -> Iterator[Caution]:
        """Those that are this estimator's own."""
        raise NotImplementedError

    def _unused(self, context: Context, patients: Array) -> Iterator[tuple[str, Array]]:
        """Some patients' values in the columns that could be covariates and are not."""
        if context.table is not None and isinstance(design := context.design, Trial):
            used = [*design.headers().values(), *design.post_baseline, *self._named_columns()]
            yield from unused_columns(context.table, used, patients)
