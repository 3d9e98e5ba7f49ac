"""The options that the trial estimators share, and the checks on their data."""

from collections.abc import Collection, Iterator
from typing import ClassVar, Literal, Self

import numpy as np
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
from dxeval_trials.designs import DiscordantTrial, TwoArmTrial
from dxeval_trials.equations.censoring import Strata
from dxeval_trials.equations.gestimation import MOST_STOOD_FOR
from dxeval_trials.equations.inference import Equations, infer
from dxeval_trials.equations.models import MODELS, Models, check_roles
from dxeval_trials.equations.regressors import ROLES, Columns, Regressors
from dxeval_trials.equations.rows import Tabulation, WeightedRows, is_binary, tabulate
from dxeval_trials.follow_up import randomised
from dxeval_trials.follow_up.horizon import censored_in, missing_in
from dxeval_trials.follow_up.selection import Selection
from dxeval_trials.limits import RiskLimits
from dxeval_trials.reading.gaps import explain_gaps, header_of
from dxeval_trials.reading.plausibility import refuse_copies
from dxeval_trials.trial import Trial

_WEIGHT = "Give the estimator `missing_outcomes: weight` to weight the others by their chance of having one."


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
    censoring_model
        Columns, as in `disease * received_treatment`, each combination of which has its own censoring curve.
        `"1"` is one curve for all. By default `snmm` crosses disease, test and treatment, and the others
        have a curve for each arm.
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
    #: Whether its models hold disease.
    adjusts_for_disease: ClassVar[bool] = False

    where: str | None = None
    missing_outcomes: Literal["refuse", "weight"] = "refuse"
    missing_model: str | None = None
    censoring_model: str | None = None
    intervals: Literal["sandwich", "bootstrap"] = "sandwich"
    resamples: int = field(default=1000, validator=validators.between(20, 100_000))
    resampling: Resampling = "dirichlet"

    def __attrs_post_init__(self) -> None:
        if self.where is not None:
            Expression(self.where)
        for model, formula in self.formulas().items():
            check_roles(model, formula)
        if roles := sorted(set(self._covariates) & set(ROLES)):
            raise InputError(f"{roles[0]} is a column of the design, so it cannot be a covariate.")
        if self.missing_model and self.missing_outcomes != "weight":
            raise InputError("missing_model has no effect without `missing_outcomes: weight`.")
        if self.intervals != "bootstrap" and (self.resamples, self.resampling) != (1000, "dirichlet"):
            raise InputError("resamples and resampling have no effect without `intervals: bootstrap`.")

    @property
    def _covariates(self) -> tuple[str, ...]:
        return getattr(self, "covariates", ())

    def formulas(self) -> dict[str, Formula]:
        return {model: Formula(text) for model in MODELS if (text := getattr(self, model, None)) is not None}

    def supplies(self, design: Design) -> Collection[str]:
        rate = ["discordance_rate"] if isinstance(design, DiscordantTrial) else []
        return ("strategy_mean", "difference", "ratio", *rate)

    def _named_columns(self) -> set[str]:
        return set(self._covariates).union(*(formula.columns for formula in self.formulas().values()))

    def covariate_names(self, design: Design) -> Collection[str]:
        names = self._named_columns() - set(ROLES)
        for role, header in design.headers().items() if isinstance(design, Trial) else ():
            if header in names:
                advice = f" Formulas call it {role}." if role in ROLES else ""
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

    def _check_options(self, data: xr.Dataset) -> None:
        """Whether data of this kind can be fitted at all, whichever patients it holds."""
        if self.censoring_model and "censored" not in data:
            raise InputError("censoring_model has no effect unless the design has a `time` and a `horizon`.")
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

    def _gaps(self, used: xr.Dataset, data: xr.Dataset) -> list[str]:
        return explain_gaps(self._must_be_complete(used), data, self.title, self.where)

    def _unusable_outcomes(self, outcome: Array, header: str) -> Iterator[str]:
        if (missing := np.isnan(outcome)).all():
            yield f"Every outcome ({header!r}) is missing."
        elif missing.any() and self.missing_outcomes == "refuse":
            yield f"The outcome ({header!r}) is missing for {counted(missing.sum(), 'patient')}. {_WEIGHT}"

    def _models(self, columns: Columns) -> Models:
        return Models(columns, self.formulas(), self._covariates)

    def check(self, data: xr.Dataset, design: Design) -> None:
        self._check_options(data)
        refuse_copies(data, self._named_columns() - set(ROLES))
        used = Selection(data, self.where).parts()[0]
        outcome = np.where(censored_in(used), 0, used["outcome"].values)[0]
        outcomes = self._unusable_outcomes(outcome, header_of(data, "outcome"))
        if obstacles := [*outcomes, *self._gaps(used, data)]:
            raise FitError(" ".join(obstacles))
        if self.formulas() or self._named_columns():
            try:
                self._models(self._first(used)).check(self.adjusts_for_disease)
            except InputError as error:
                # The same model may suit another group's patients.
                raise FitError(str(error)) from None

    def _cells(self, columns: Columns) -> Columns:
        """The columns within whose combinations outcomes are averaged. Each has its own censoring curve."""
        raise NotImplementedError

    def _compared(self, columns: Columns) -> Array:
        """Whose outcomes count."""
        return np.array(True)

    def _strata(self, data: xr.Dataset, design: Design) -> Iterator[Strata]:
        """Each replicate's, if outcomes are censored."""
        if not (horizon := getattr(design, "horizon", None)):
            return
        columns, formula = self._columns(data), self.formulas().get("censoring_model")
        times = zip(data["outcome"].values, censored_in(data), data["follow_up"].values, strict=True)
        for member, follow_up in enumerate(times):
            own = {name: values[member] for name, values in columns.items()}
            by = {name: own[name] for name in sorted(formula.columns)} if formula else self._cells(own)
            yield Strata.of(*follow_up, by, self._compared(own), horizon)

    def _is_linear(self, data: xr.Dataset) -> bool:
        """Whether patients with different outcomes can share a row."""
        return True

    def _samples(self, data: xr.Dataset, design: Design) -> Iterator[Tabulation]:
        """Replicates share their rows, unless covariates or single outcomes give each its own."""
        columns, strata, linear = self._columns(data), [*self._strata(data, design)], self._is_linear(data)
        outcome = np.concatenate([each.pseudo_values() for each in strata] or [data["outcome"].values])
        risks = self.intervals == "sandwich" and is_binary(data["outcome"].values)
        step = len(outcome) if linear and columns.keys() <= set(ROLES) else 1
        for start in range(0, len(outcome), step):
            part = slice(start, start + step)
            sample = tabulate({name: values[part] for name, values in columns.items()}, outcome[part], linear)
            rows = sample.rows
            unseen = (
                rows.unseen_variance(self._cells(rows.columns), self._compared(rows.columns)) if risks else 0
            )
            yield evolve(sample, strata=strata[part], unseen=unseen)

    def _missing_model(self, models: Models, rows: WeightedRows, arm: str) -> Regressors | None:
        if rows.observed.all():
            return None
        return models.missing([r for r in ROLES if r in rows.columns and not np.isnan(rows[r]).any()], arm)

    def equations(self, sample: Tabulation) -> Equations:
        """The equations to solve for these rows."""
        raise NotImplementedError

    @property
    def _resamples(self) -> int | None:
        return self.resamples if self.intervals == "bootstrap" else None

    def with_sandwich(self) -> Self:
        """For refits that need no bootstrap."""
        return evolve(self, intervals="sandwich", resamples=1000, resampling="dirichlet")

    def _inferred(self, systems: list[Equations], context: Context) -> Fit:
        return infer(systems, self._resamples, self.resampling, context.rng)

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        selection = Selection(data, self.where)
        # Simulated data has met no `check`.
        try:
            self._check_options(data)
            parts = selection.parts()
            if gaps := self._gaps(parts[0], data):
                raise FitError(" ".join(gaps))
            systems = [
                self.equations(sample) for part in parts for sample in self._samples(part, context.design)
            ]
        except InputError as error:
            raise FitError(str(error)) from None
        fit = self._inferred(systems, context)
        if strata := [each for system in systems for each in system.sample.strata]:
            failure = np.array([each.failure for each in strata], object)
            details = fit.details.including({"largest_weight": np.array([s.largest_weight for s in strata])})
            fit = evolve(fit, failure=np.where(failure == "", fit.failure, failure), details=details)
        if context.detailed and MOST_STOOD_FOR in (choices := systems[0].solved.choices):
            fit = evolve(fit, details=fit.details.including({MOST_STOOD_FOR: choices[MOST_STOOD_FOR]}))
        if selection.only_randomised:
            counts = selection.agreement
            fit = randomised.for_all_tested(fit, counts, self._resamples, self.resampling, context.rng)
        if self.missing_outcomes == "refuse":
            missing = np.concatenate([missing_in(part).any(axis=1) for part in parts])
            fit = evolve(fit, failure=np.where(missing, f"Some outcomes are missing. {_WEIGHT}", fit.failure))
        return evolve(fit, intervals=RiskLimits()) if is_binary(data["outcome"].values) else fit

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        notes: list[str] = []
        found: list[Caution] = []
        selection = Selection(data, self.where)
        if self.where:
            kept = selection.meeting[0]
            found += cautions.of_selection(self.where, kept, context.table)
            if kept.all():
                notes.append(f"Every patient meets the condition {self.where}.")
        if "result_test0" in data and not (counts := selection.agreement[0])[1]:
            found.append(cautions.ONLY_DISCORDANT)
        elif selection.only_randomised:
            notes.append(randomised.explanation(counts, data))
        if context.table is not None and not (used := selection.used[0]).all():
            context = evolve(context, table=context.table.subset(used))
        data = selection.parts()[0]
        if "censored" in data:
            censored, weight = censored_in(data)[0], fit.details["largest_weight"].item()
            notes.append(
                "Follow-up ended before the horizon, with no event, for "
                f"{counted(censored.sum(), 'patient')} of {len(censored):,}. The largest weight for "
                f"censoring is {weight:.3g}."
            )
            found += cautions.of_weight(weight)
        found += cautions.of_outcomes(fit, data["outcome"].values[0], missing_in(data)[0])
        found += self._cautions(fit, data, context)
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
