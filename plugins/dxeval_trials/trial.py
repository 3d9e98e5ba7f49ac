"""What the two designs of a diagnostic randomised trial share."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from attrs import field, frozen
from scipy.special import exprel

from dxeval import (
    Analysis,
    Array,
    Caution,
    Column,
    Design,
    Draft,
    Fit,
    InputError,
    Problem,
    Survey,
    Table,
    Vocabulary,
    pack_covariates,
    validators,
)
from dxeval_trials.equations.rows import is_binary
from dxeval_trials.follow_up.horizon import Measure, at_horizon
from dxeval_trials.reading import drafts
from dxeval_trials.reading.columns import COLUMNS, outcome_in
from dxeval_trials.scenario import BinaryOutcome, ExponentialOutcome, TrialScenario, draw_patients
from dxeval_trials.truth import true_fit


@frozen(kw_only=True)
class Trial(Design):
    """What the two designs share.

    Parameters
    ----------
    outcome
        The column of outcomes: numbers, or a binary event. With `time`, whether follow-up ended in the event.
    time
        For a censored outcome, the column of times from randomisation to the event or to censoring.
    horizon
        The time at which a censored outcome is compared.
    measure
        What is compared: the `risk` of the event by the horizon, or the `restricted_mean` time free of it.
    time_unit
        What reports call the unit of time, such as `years`.
    disease
        The column of true disease status, or null if it was not ascertained.
    received_treatment
        The column that says who was treated.
    tests
        What to call test 0 and test 1 in reports. By default, as the `coding` of the arm names them.
    id
        The column that identifies patients, none of whom may have two rows.
    independent
        Treat rows that share a patient identifier as different patients.
    post_baseline
        Columns that were measured after randomisation, such as other outcomes. They are never suggested as
        covariates.
    """

    row_dim: ClassVar[str] = "patient"
    scenario_type: ClassVar[Any] = TrialScenario
    default_estimands: ClassVar[tuple[str, ...]] = ("strategy_mean", "difference", "ratio")
    #: Fields that name binary columns. Those in `essential` must be there, and complete.
    roles: ClassVar[tuple[str, ...]]
    essential: ClassVar[tuple[str, ...]]
    both_tests: ClassVar[bool]

    outcome: str = "outcome"
    time: str | None = None
    horizon: float | None = field(default=None, validator=validators.positive)
    measure: Measure = "risk"
    time_unit: str | None = None
    disease: str | None = "disease"
    received_treatment: str = "received_treatment"
    tests: tuple[str, str] | None = None
    id: str | None = None
    independent: bool = False
    post_baseline: tuple[str, ...] = ()

    def __attrs_post_init__(self) -> None:
        if self.horizon is None and (self.time or self.time_unit or self.measure != "risk"):
            raise InputError("A censored outcome needs a `horizon`: the time at which to compare the tests.")
        names = list(self.headers().values())
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"The column {repeated[0]!r} is given two roles.")

    def headers(self) -> dict[str, str]:
        """Each role's column in the user's table."""
        named = {role: header for role in ("outcome", *self.roles) if (header := getattr(self, role))}
        return named | ({"time": self.time or "time"} if self.horizon else {})

    def columns(self) -> Sequence[Column]:
        return [
            Column(
                header,
                COLUMNS[role][0] if header == role else (),
                required=header != role or role in ("outcome", "time", *self.essential),
                doc=COLUMNS[role][1],
            )
            for role, header in self.headers().items()
        ]

    @classmethod
    def draft(cls, survey: Survey) -> Draft:
        return drafts.trial(survey, cls.roles, cls.essential, cls.both_tests)

    def _column(self, table: Table, role: str, header: str) -> Array:
        if role == "time":
            table.refuse(
                (time := table.numbers(header)) < 0, header, "is negative, but it must be a duration."
            )
            return time
        return outcome_in(table, header) if role == "outcome" and not self.horizon else table.binary(header)

    def _dataset(self, columns: dict[str, Array]) -> xr.Dataset:
        if self.horizon:
            columns |= at_horizon(columns.pop("time"), columns["outcome"], self.horizon, self.measure)
        return xr.Dataset({name: (("replicate", "patient"), np.atleast_2d(v)) for name, v in columns.items()})

    def _read(self, table: Table) -> dict[str, Array]:
        """Each role's values. The faults of all the columns are refused together."""
        found, problems = {}, list[Problem]()
        for role, header in self.headers().items():
            try:
                if table.has(header):
                    found[role] = self._column(table, role, header)
                if role in self.essential:
                    table.refuse(np.isnan(found[role]), header, "is empty, but every patient needs it.")
            except InputError as error:
                problems += error.problems
        if problems:
            raise InputError(*problems)
        return found

    def _test_names(self, table: Table, arm: str) -> list[str]:
        """Which test is which, where the arm's column has a coding."""
        if not table.has(arm) or not table.coding(arm):
            return []
        labels, tests = table.text(arm), table.binary(arm)
        names = [" or ".join(f"“{name}”" for name in sorted(set(labels[tests == test]))) for test in (0, 1)]
        return ["Test 0 is {}, and test 1 is {}.".format(*names)] if all(names) else []

    def _described(
        self, columns: dict[str, Array], table: Table, notes: list[str], cautions: list[Caution]
    ) -> xr.Dataset:
        data, headers = self._dataset(columns), self.headers()
        for role in headers.keys() & columns.keys():
            data[role].attrs["header"] = table.header(headers[role])
        return data.assign_attrs(notes=notes, cautions=cautions)

    def default_estimators(self, source: Any) -> Sequence[str]:
        return ["itt"]

    def tally(self, data: xr.Dataset) -> Mapping[str, Array]:
        outcome = data["outcome"].values
        counts = {"patients": np.full(len(outcome), outcome.shape[1])}
        if "disease" in data and not np.isnan(data["disease"].values).any():
            counts["with disease"] = data["disease"].values.sum(axis=1)
        return counts | ({"events": np.nansum(outcome, axis=1)} if is_binary(outcome) else {})

    def test_names(self) -> list[str]:
        """What the user calls test 0 and test 1."""
        arm = getattr(self, "followed_test" if self.both_tests else "assigned_test").casefold()
        coding = next((each for name, each in self.coding.items() if name.casefold() == arm), {})
        coded = [next((name for name, code in coding.items() if code == test), "") for test in (0, 1)]
        named = all(name and not name.isdecimal() for name in coded)
        return list(self.tests or (coded if named else ("test 0", "test 1")))

    @property
    def moment(self) -> str:
        """The horizon, in words."""
        if not self.time_unit:
            return f"time {self.horizon:g}"
        return f"{self.horizon:g} {self.time_unit.removesuffix('s') if self.horizon == 1 else self.time_unit}"

    def vocabulary(self, analysis: Analysis) -> Vocabulary:
        first, second = self.test_names()
        if self.horizon:
            binary = self.measure == "risk"
        elif analysis.data:
            binary = all(is_binary(data["outcome"].values) for data in analysis.data)
        else:
            binary = isinstance(getattr(analysis.scenario, "outcome", None), BinaryOutcome)
        unit = f" in {self.time_unit}" if self.time_unit else ""
        labels = {
            "test 0": first,
            "test 1": second,
            "strategy_mean": "risk" if binary else "mean",
            "difference": f"{'risk difference' if binary else f'difference{unit}'}, {second} − {first}",
            "ratio": f"{'risk ratio' if binary else 'ratio'}, {second} / {first}",
            "blip": "structural effect",
            "two_arm_trial": "two-arm trial",
        }
        labels["complier_difference"] = f"{labels['difference']}, among compliers"
        labels["complier_share"] = "share of compliers"
        if self.horizon:
            labels["strategy_mean"] = (
                f"{'risk by' if binary else 'mean time free of the event, up to'} {self.moment}"
            )
        parts = {"received_treatment": "treatment", "received_test": second, "test_result": "positive result"}
        for run in analysis.runs:
            for effect in run.fit.labels.get("effect", ()) if run.fit else ():
                labels[f"effect {effect}"] = " × ".join(parts.get(part, part) for part in effect.split(":"))
        risks = ("strategy_mean", "difference", "complier_difference") if binary else ()
        return Vocabulary(labels, shares=(*risks, "complier_share"))

    def _check(self, scenario: TrialScenario) -> None:
        if isinstance(scenario.outcome, ExponentialOutcome) != bool(self.horizon):
            raise InputError(
                "The design's `horizon` and the scenario's `exponential` outcome need each other."
            )

    def _mean_at(self, level: Array) -> Array:
        """The mean outcome of patients at this level of a scenario, which for a censored one is a hazard."""
        if not self.horizon:
            return level
        return (
            -np.expm1(-level * self.horizon)
            if self.measure == "risk"
            else self.horizon * exprel(-level * self.horizon)
        )

    def truth(self, scenario: TrialScenario, needs: Collection[str]) -> Fit:
        self._check(scenario)
        return true_fit(scenario, self.both_tests, self._mean_at)

    def simulate(self, scenario: TrialScenario, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        self._check(scenario)
        columns = draw_patients(scenario, self.both_tests, replicates, rng)
        if self.disease is None:
            del columns["disease"]
        covariates = {"confounder": columns.pop("confounder")} if scenario.confounder else {}
        return self._dataset(columns).assign(pack_covariates(covariates, "patient"))

    def block_size(self, scenario: TrialScenario) -> int:
        # A covariate or imputed disease gives each patient a row, with model matrices to keep.
        patients = 100_000 if scenario.confounder or self.disease is None else 500_000
        return int(np.clip(patients // scenario.n, 1, 500))
