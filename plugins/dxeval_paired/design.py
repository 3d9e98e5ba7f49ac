"""The design `paired_tests`."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
import xarray as xr
from attrs import frozen

from dxeval import (
    Array,
    Caution,
    Column,
    Design,
    Draft,
    Fit,
    FitError,
    InputError,
    Survey,
    Table,
    Target,
    repeated_patients,
)
from dxeval.counting import Cells
from dxeval_paired import drafts, unlisted
from dxeval_paired.accuracy import accuracy
from dxeval_paired.counts import MAX_TESTS, STATUSES, cells_of, pairs
from dxeval_paired.latent.model import RATES
from dxeval_paired.latent.scenario import LatentScenario
from dxeval_paired.parameters import available, describe, labels_of
from dxeval_paired.proportions import agreement
from dxeval_paired.results import columns_of, is_condition, results_of
from dxeval_paired.scenario import PairedScenario
from dxeval_paired.textbook import textbook_size
from dxeval_paired.words import CASE_CONTROL, vocabulary

Scenario = PairedScenario | LatentScenario

MAX_STRATA = 200

_UNVERIFIED = STATUSES.index("unverified")


@frozen(kw_only=True)
class PairedTests(Design):
    """One to eight binary tests on the same patients, of whom some or all had the reference standard.

    Parameters
    ----------
    tests
        The columns of test results, or conditions such as `level > 0.5`. A simulation needs none.
    disease
        The column of the reference standard's result, empty where the patient was not verified. With null
        there is no reference standard, and the estimators are `agreement` and `latent_class`.
    verified
        The column that says who was verified. One called "verified" is used without being named here.
    count
        The column of how many patients each row stands for. Without it, each row is one patient.
    strata
        Columns of categories on which verification depended, besides the tests. With no reference
        standard, they name populations that each have their own prevalence.
    ignore
        Columns that look like counts, a record of verification or a test that decided it, but are not.
    incomplete
        What to do with a patient who lacks a test result or a stratum. Leaving them out is unbiased only
        if the gaps are unrelated to the results and the disease.
    indeterminate
        The values that mark a result which could not be read, such as `[equivocal]`. Those are not missing.
    cluster
        The column that names patients, if each row is one of a patient's several lesions.
    case_control
        Patients were chosen by their disease status. Predictive values and accuracy then need a prevalence.
    id
        The column that identifies patients, none of whom may have two rows.
    independent
        Treat rows that share a patient identifier as different patients.
    """

    name: ClassVar[str] = "paired_tests"
    scenario_type: ClassVar[Any] = Scenario
    default_estimands: ClassVar[tuple[str, ...]] = (
        "sensitivity",
        "specificity",
        "lr_positive",
        "lr_negative",
        "ppv",
        "npv",
        "prevalence",
        *agreement.NAMES,
    )

    tests: tuple[str, ...] = ()
    disease: str | None = "disease"
    verified: str | None = None
    count: str | None = None
    strata: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    incomplete: Literal["refuse", "leave_out"] = "refuse"
    indeterminate: tuple[str | float, ...] = ()
    cluster: str | None = None
    case_control: bool = False
    id: str | None = None
    independent: bool = False

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.tests, str) and len(self.tests) > MAX_TESTS:
            raise InputError(f"At most {MAX_TESTS} tests can be compared, not {len(self.tests)}.")
        # As the reader matches names: without case or spaces.
        keys = ["".join(column.casefold().split()) for column in self._named()]
        for column, key in zip(self._named(), keys, strict=True):
            if keys.count(key) > 1:
                raise InputError(f"The column {column!r} is named twice. Each column has one role.")

    def _named(self) -> list[str]:
        roles = (self.tests, self.disease, self.verified, self.count, self.strata, self.ignore, self.cluster)
        return [name for role in roles if role for name in ([role] if isinstance(role, str) else role)]

    def columns(self) -> Sequence[Column]:
        taken = {unlisted.plain(name) for name in self._named()}

        def free(*names: str) -> tuple[str, ...]:
            return tuple(name for name in names if unlisted.plain(name) not in taken)

        synonyms = free(*drafts.DISEASE_HEADERS) if self.disease == "disease" else ()
        columns = [
            Column(test, required=not is_condition(test), doc="A test's result.") for test in self.tests
        ]
        if self.disease:
            columns.append(
                Column(self.disease, synonyms, doc="The reference standard; empty if not verified.")
            )
        if self.cluster:
            columns.append(Column(self.cluster, doc="The patient whose lesion this is."))
        if self.disease and (self.verified or free("verified")):
            columns.append(
                Column(
                    self.verified or "verified",
                    () if self.verified else free(*drafts.VERIFIED_HEADERS),
                    required=bool(self.verified),
                    doc="Whether the patient had the reference standard.",
                )
            )
        if self.count:
            columns.append(Column(self.count, doc="Patients in the row.", additive=True))
        role = "A category on which verification depended." if self.disease else "The patient's population."
        columns += [Column(name, doc=role) for name in self.strata]
        return columns + [Column(name, required=False, doc="Not used.") for name in self.ignore]

    @classmethod
    def draft(cls, survey: Survey) -> Draft:
        return drafts.paired_tests(survey)

    def select(self, table: Table) -> Table:
        if not self.tests:
            raise InputError("paired_tests needs `tests`: the columns that hold the tests' results.")
        if self.incomplete == "refuse":
            return table
        gaps = [np.isnan(results_of(table, test, self.indeterminate)) for test in self.tests]
        lacking = np.any(gaps + [table.text(name) == "" for name in self.strata], axis=0)
        reason = f"a test result{' or stratum' if self.strata else ''} is missing"
        if self.count:
            reason += f": {self._patients(table)[lacking].sum():,.0f} patients"
        return table.keep(~lacking, reason)

    @property
    def _has_cells(self) -> bool:
        """Whether a row is more than a pattern of positive and negative results."""
        return bool(self.cluster or self.indeterminate)

    def read(self, table: Table) -> xr.Dataset:
        patients, status = self._patients(table), self._status(table)
        stratum, strata = self._strata(table)
        results = [results_of(table, test, self.indeterminate) for test in self.tests]
        cell, base = stratum, 3 if self._has_cells else 2
        for test, result in zip(self.tests, results, strict=True):
            table.refuse(np.isnan(result), columns_of(table, test)[0], _lacking("test result"))
            cell *= base
            cell += result == 1 if base == 2 else np.nan_to_num(result).astype(int)
        if self.disease and not patients @ (status != _UNVERIFIED):
            raise FitError("No patient was verified, so accuracy cannot be judged.")
        notes = self._screen(table, patients, status, cell)
        if self._has_cells:
            data = self._cells(table, patients, status, np.nan_to_num(results).astype(int))
        else:
            cells = len(strata) * 2 ** len(self.tests)
            counts = np.bincount(status * cells + cell, patients, minlength=3 * cells).astype(np.int64)
            data = _dataset(counts.reshape(1, 3, len(strata), -1), self.tests, strata)
        return data.assign_attrs(notes=notes, left_out={} if self.count else table.left_out)

    def _screen(self, table: Table, patients: Array, status: Array, cell: Array) -> list[str | Caution]:
        """Refuses a table that is not what the design says, and gives the notes on one that may be."""
        listed = {column.name for column in self.columns()} | {table.header(self.id or "")}
        others, verified = [name for name in table.names if name not in listed], status != _UNVERIFIED
        notes: list[str | Caution] = [CASE_CONTROL] if self.case_control else []
        if not self.count:
            unlisted.refuse_counts(table, others, 3 * cell + status, len(self.tests))
        if not self.count and not self.cluster:
            advice = "If the rows are a patient's lesions, name the patient's column with `cluster`. "
            notes += repeated_patients(table, self.independent, self.id, advice)
        if not self.disease:
            return notes
        if not verified.all():
            notes += unlisted.screen_predictors(table, others, cell, verified, patients)
        elif not self._verified_column(table):
            unlisted.refuse_hidden_verification(table, others, cell, status == 0, patients)
        return [self._assumption(patients.sum(), patients @ verified), *notes]

    def _cells(self, table: Table, patients: Array, status: Array, results: Array) -> xr.Dataset:
        if not self.disease:
            raise InputError("`cluster` and `indeterminate` need a reference standard.")
        table.refuse(
            (status == _UNVERIFIED) & (patients > 0),
            self.disease,
            "With `cluster` or `indeterminate`, every row needs the reference standard's result.",
        )
        patient = None
        if self.cluster:
            patient, names = pd.factorize(table.text(self.cluster))
            table.refuse((names == "")[patient], self.cluster, "The patient is missing.")
        cells = Cells.count(results[None], status[None] == 0, patients, patient)
        return cells.dataset(test_label=("test", np.array(self.tests)))

    def _patients(self, table: Table) -> Array:
        if not self.count:
            return np.ones(len(table))
        patients = table.counts(self.count)
        table.refuse(np.isnan(patients), self.count, "The number of patients is missing.")
        table.refuse(patients > 1e10, self.count, "This is too many patients to be a count.")
        return np.nan_to_num(patients)

    def _verified_column(self, table: Table) -> str | None:
        if self.verified or "verified" in map(unlisted.plain, self._named()):
            return self.verified
        return "verified" if table.has("verified") else None

    def _status(self, table: Table) -> Array:
        """Each row's position in STATUSES."""
        if self.disease is None:
            return np.full(len(table), _UNVERIFIED)
        disease = table.binary(self.disease)
        unverified = np.isnan(disease)
        if column := self._verified_column(table):
            verified = table.binary(column)
            table.refuse(np.isnan(verified) & ~unverified, column, "Say whether this patient was verified.")
            table.refuse((verified == 1) & unverified, self.disease, "A verified patient needs a result.")
            table.refuse(
                (verified == 0) & (disease == 1), self.disease, "This patient is diseased, yet not verified."
            )
            unverified = verified != 1
        return np.where(unverified, _UNVERIFIED, disease == 0)

    def _strata(self, table: Table) -> tuple[Array, list[str]]:
        """Each row's stratum, and the strata's labels."""
        stratum, labels = np.zeros(len(table), dtype=int), [""]
        for name in self.strata:
            codes, levels = pd.factorize(table.categories(name), sort=True)
            table.refuse((levels == "")[codes], name, _lacking("stratum"))
            stratum, seen = pd.factorize(stratum * len(levels) + codes, sort=True)
            if len(seen) > MAX_STRATA:
                raise InputError(
                    f"With {name!r} there are {len(seen):,} strata, and the limit is {MAX_STRATA}. "
                    "Group its values into a few categories."
                )
            labels = [
                f"{labels[before]}, {name} = {levels[level]}".removeprefix(", ")
                for before, level in zip(*np.divmod(seen, len(levels)), strict=True)
            ]
        return stratum, labels

    def _assumption(self, patients: float, verified: float) -> str:
        if verified == patients:
            return (
                f"All {patients:,.0f} {'lesions' if self.cluster else 'patients'} were verified. This "
                "assumes that no patient was left out of the data for lacking the reference standard."
            )
        return (
            f"{verified:,.0f} of {patients:,.0f} patients were verified. Unless an `unverified_odds_ratio` "
            f"is given, verification is assumed to depend only on {', '.join([*self.tests, *self.strata])}, "
            "and not otherwise on the disease."
        )

    def _test_names(self, scenario: Scenario) -> Sequence[str]:
        if self.tests and len(self.tests) != scenario.tests:
            raise InputError(
                f"The design names {len(self.tests)} tests, but the scenario has {scenario.tests}."
            )
        return scenario.names or self.tests or [f"Test {number + 1}" for number in range(scenario.tests)]

    def default_estimators(self, source: Any) -> Sequence[str]:
        if isinstance(source, LatentScenario):
            return ["latent_class"]
        if self.disease is None:
            return ["agreement"]
        complete = self._has_cells
        if isinstance(source, PairedScenario):
            complete = not source.chances[:, _UNVERIFIED].any()
        else:
            # What is wrong with the table is said when it is read.
            with suppress(InputError):
                complete |= not (self._status(source) == _UNVERIFIED).any()
        return ["proportions" if complete else "lr_test"]

    def remedy(self, parameter: str) -> str:
        if self.disease is None and parameter in RATES:
            return "With no reference standard, only the estimator latent_class gives accuracy."
        return ""

    def tally(self, data: xr.Dataset) -> Mapping[str, Array]:
        if "cell_count" in data:
            return cells_of(data).tally()
        diseased, healthy, unverified = (data[status].values.sum(axis=(1, 2)) for status in STATUSES)
        if self.disease is None:
            return {"patients": diseased + healthy + unverified}
        if unverified.any():
            return {
                "patients verified with disease": diseased,
                "verified without": healthy,
                "not verified": unverified,
            }
        return cells_of(data).tally()

    vocabulary = staticmethod(vocabulary)

    def truth(self, scenario: Scenario, needs: Collection[str]) -> Fit:
        if isinstance(scenario, LatentScenario):
            return scenario.truth(self._test_names(scenario))
        values = accuracy(scenario.population(), available(scenario.tests))
        parameters = {name: describe(name, value) for name, value in values.items()}
        if scenario.tests > 1 and set(needs) & set(agreement.NAMES):
            table = agreement.cross_tables(scenario.population(), *pairs(scenario.tests))
            parameters |= {
                n: agreement.agreement_parameter(n, v) for n, v in agreement.agreement_values(table).items()
            }
        return Fit(
            parameters,
            labels=labels_of(self._test_names(scenario)),
            compare="test" if scenario.tests > 1 else "",
        )

    def simulate(self, scenario: Scenario, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        if isinstance(scenario, LatentScenario):
            tests = self._test_names(scenario)
            drawn = scenario.counts(tests, replicates, rng)
            counts = np.stack([0 * drawn, 0 * drawn, drawn], axis=1)
            return _dataset(counts, tests, list(scenario.populations))
        batch, *shape = scenario.chances.shape
        counts = rng.multinomial(scenario.n, scenario.chances.reshape(batch, -1), replicates)
        equal = scenario.equal_ratios
        # Only for scoring: it lets a simulation tell a false rejection from a true one.
        extra = {"truly_equal": ("comparison", equal.astype(np.int8))} if len(equal) else {}
        return _dataset(
            counts.reshape(replicates, *shape), self._test_names(scenario), scenario.stratum_labels, **extra
        )

    def textbook_size(self, scenario: Scenario, target: Target, level: float) -> tuple[str, float] | None:
        if isinstance(scenario, LatentScenario) or scenario.chances[:, _UNVERIFIED].any():
            return None
        names, true = list(self._test_names(scenario)), accuracy(scenario.population(), available(1))
        test = names.index(str(target.at["test"])) if "test" in target.at else 0
        rates = {name: true[name][0, test] for name in ("sensitivity", "specificity")}
        return textbook_size(target, level, true["prevalence"].item(), rates)

    def block_size(self, scenario: Scenario) -> int:
        return 20 if isinstance(scenario, LatentScenario) else min(1000, 9000 // scenario.tests**2)


def _lacking(what: str) -> str:
    return (
        f"The {what} is missing. Fill it in, or set `incomplete: leave_out` to go on without such patients."
    )


def _dataset(counts: Array, tests: Sequence[str], strata: Sequence[str], **extra: Any) -> xr.Dataset:
    """From counts shaped (replicate, status, stratum, pattern)."""
    dims = ("replicate", "stratum", "pattern")
    return xr.Dataset(
        {status: (dims, counts[:, position]) for position, status in enumerate(STATUSES)}
        | {"test_label": ("test", np.array(tests)), "stratum_label": ("stratum", np.array(strata)), **extra}
    )
