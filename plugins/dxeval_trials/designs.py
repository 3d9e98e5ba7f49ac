"""The two designs of a diagnostic randomised trial."""

from typing import ClassVar

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import FitError, InputError, Problem, Table, repeated_patients
from dxeval_trials.reading.plausibility import imbalance, refuse_miscoded_test, treated_against
from dxeval_trials.trial import Trial


@frozen(kw_only=True)
class TwoArmTrial(Trial):
    """Patients are randomised to test 0 or test 1, and a positive result calls for treatment.

    Parameters
    ----------
    assigned_test
        The column of the test that each patient was randomised to.
    received_test
        The column of the test that each patient had. It is empty for those who had neither.
    test_result
        The column of that test's result.
    """

    name: ClassVar[str] = "two_arm_trial"
    roles = ("assigned_test", "received_test", "test_result", "received_treatment", "disease")
    essential = ("assigned_test",)
    both_tests = False

    assigned_test: str = "assigned_test"
    received_test: str = "received_test"
    test_result: str = "test_result"

    def read(self, table: Table) -> xr.Dataset:
        columns = self._read(table)
        arm = columns["assigned_test"]
        if {"received_test", "test_result"} <= columns.keys():
            orphans = np.isnan(columns["received_test"]) & ~np.isnan(columns["test_result"])
            table.refuse(orphans, self.received_test, "is empty, but the patient has a test result.")
        if "received_test" in columns:
            refuse_miscoded_test(columns, table, self.assigned_test, self.received_test)
        notes = self._test_names(table, self.assigned_test) + repeated_patients(
            table, self.independent, self.id
        )
        if not np.ptp(arm):
            header = table.header(self.assigned_test)
            raise FitError(f"All patients are in a single arm of {header!r}, so there is nothing to compare.")
        cautions = imbalance(arm, columns["disease"]) if "disease" in columns else []
        if {"test_result", "received_treatment"} <= columns.keys():
            headers = [table.header(self.test_result), table.header(self.received_treatment)]
            cautions += treated_against(columns["test_result"], columns["received_treatment"], headers)
        return self._described(columns, table, notes, cautions)


@frozen(kw_only=True)
class DiscordantTrial(Trial):
    """Patients have both tests. Those whose results differ are randomised to follow one of them.

    Parameters
    ----------
    result_test0
        The column of test 0's results.
    result_test1
        The column of test 1's results.
    followed_test
        The column of the test that a discordant patient was randomised to follow.
    assigned_treatment
        The column of the treatment that the protocol gave. This or `followed_test` is enough.
    """

    name: ClassVar[str] = "discordant_trial"
    roles = (
        "result_test0",
        "result_test1",
        "followed_test",
        "assigned_treatment",
        "received_treatment",
        "disease",
    )
    essential = ("result_test0", "result_test1")
    both_tests = True

    result_test0: str = "result_test0"
    result_test1: str = "result_test1"
    followed_test: str = "followed_test"
    assigned_treatment: str = "assigned_treatment"

    def read(self, table: Table) -> xr.Dataset:
        columns = self._read(table)
        first, second = columns["result_test0"], columns["result_test1"]
        if not {"followed_test", "assigned_treatment"} & columns.keys():
            raise InputError(Problem("there is no column followed_test or assigned_treatment.", table.source))
        followed = columns.pop("followed_test", np.nan)
        implied = np.select([first == second, followed == 0, followed == 1], [first, first, second], np.nan)
        given = columns.get("assigned_treatment", implied)
        table.refuse(np.abs(given - implied) == 1, self.assigned_treatment, "contradicts the tests' results.")
        columns["assigned_treatment"] = assigned = np.fmax(given, implied)
        header = self.followed_test if table.has(self.followed_test) else self.assigned_treatment
        table.refuse(np.isnan(assigned), header, "is empty, but the patient's results are discordant.")

        discordant = first != second
        arm = (assigned == second)[discordant]
        notes = self._test_names(table, self.followed_test) + repeated_patients(
            table, self.independent, self.id
        )
        if len(np.unique(arm)) < 2:
            who = "All discordant patients are in a single arm" if len(arm) else "No results are discordant"
            raise FitError(f"{who}, so there is nothing to compare.")
        cautions = imbalance(arm, columns["disease"][discordant]) if "disease" in columns else []
        if "received_treatment" in columns:
            headers = [
                table.header(name) for name in (self.result_test0, self.result_test1, self.received_treatment)
            ]
            treated = columns["received_treatment"]
            # The concordant patients can hide an arm that is coded backwards.
            cautions += treated_against(assigned, treated, headers) or treated_against(
                assigned[discordant], treated[discordant], [table.header(header)]
            )
        return self._described(columns, table, notes, cautions)
