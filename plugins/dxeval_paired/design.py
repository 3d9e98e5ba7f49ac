"""The design `paired_tests`."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Literal

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import (
    Array,
    Column,
    Design,
    Draft,
    Fit,
    InputError,
    Survey,
    Table,
    Target,
)
from dxeval_paired.counts import MAX_TESTS, STATUSES, UNVERIFIED, cells_of
from dxeval_paired.estimands import AGREEMENTS
from dxeval_paired.latent.model import RATES
from dxeval_paired.latent.scenario import LatentScenario
from dxeval_paired.reading import drafts, patients, unlisted
from dxeval_paired.reading.results import is_condition
from dxeval_paired.scenario import PairedScenario
from dxeval_paired.textbook import textbook_size
from dxeval_paired.words import vocabulary

#: Each knows its own true values, how to draw a study, and which estimator suits it.
Scenario = PairedScenario | LatentScenario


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
        *AGREEMENTS,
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
        keys = ["".join(column.casefold().split()) for column in self.named]
        for column, key in zip(self.named, keys, strict=True):
            if keys.count(key) > 1:
                raise InputError(f"The column {column!r} is named twice. Each column has one role.")

    @property
    def named(self) -> list[str]:
        """Every column that has a role."""
        roles = (self.tests, self.disease, self.verified, self.count, self.strata, self.ignore, self.cluster)
        return [name for role in roles if role for name in ([role] if isinstance(role, str) else role)]

    @property
    def has_cells(self) -> bool:
        """Whether a row is more than a pattern of positive and negative results."""
        return bool(self.cluster or self.indeterminate)

    def columns(self) -> Sequence[Column]:
        taken = {unlisted.plain(name) for name in self.named}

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
        return patients.select(self, table)

    def read(self, table: Table) -> xr.Dataset:
        return patients.read(self, table)

    def _test_names(self, scenario: Scenario) -> Sequence[str]:
        if self.tests and len(self.tests) != scenario.tests:
            raise InputError(
                f"The design names {len(self.tests)} tests, but the scenario has {scenario.tests}."
            )
        return scenario.names or self.tests or [f"Test {number + 1}" for number in range(scenario.tests)]

    def default_estimators(self, source: Any) -> Sequence[str]:
        if isinstance(source, Scenario):
            return [source.estimator(has_reference=self.disease is not None)]
        if self.disease is None:
            return ["agreement"]
        complete = self.has_cells
        # What is wrong with the table is said when it is read.
        with suppress(InputError):
            complete |= not (patients.status_of(self, source) == UNVERIFIED).any()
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
        return scenario.truth(self._test_names(scenario), needs)

    def simulate(self, scenario: Scenario, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        return scenario.draw(self._test_names(scenario), replicates, rng)

    def textbook_size(self, scenario: Scenario, target: Target, level: float) -> tuple[str, float] | None:
        if not scenario.is_fully_verified:
            return None
        names = list(self._test_names(scenario))
        true = {
            name: np.ravel(np.asarray(each.value))
            for name, each in scenario.truth(names, ()).parameters.items()
        }
        test = names.index(str(target.at["test"])) if "test" in target.at else 0
        rates = {name: true[name][test] for name in ("sensitivity", "specificity")}
        return textbook_size(target, level, true["prevalence"].item(), rates)

    def block_size(self, scenario: Scenario) -> int:
        return scenario.block_size
