"""Comparisons of the arms as they were randomised: of everyone, or of those who complied."""

from attrs import frozen

from dxeval import Array
from dxeval_trials.dual import EVERYONE, Dual
from dxeval_trials.gestimation import MEANS
from dxeval_trials.regressors import Columns
from dxeval_trials.stack import Stack


def complied(columns: Columns) -> Array:
    """Who had the test and the treatment that the protocol gave them."""
    if "assigned_test" not in columns:
        return columns["received_treatment"] == columns["assigned_treatment"]
    tested = columns["received_test"] == columns["assigned_test"]
    return tested & (columns["received_treatment"] == columns["test_result"])


@frozen
class Arms:
    """Each arm's mean. In the discordant design, the arms share the patients whose results agreed."""

    compliers_only: bool

    def __call__(self, stack: Stack, weight: Dual) -> None:
        rows = stack.rows
        if self.compliers_only:
            weight = weight * complied(rows.columns)
        if "assigned_test" in rows.columns:
            for test, block in enumerate(MEANS):
                self._mean(stack, block, weight * (rows["assigned_test"] == test), f"assigned to test {test}")
            return

        discordant = (rows["result_test0"] != rows["result_test1"]).astype(float)
        agreed = self._mean(
            stack, "agreed", weight * (1 - discordant), "whose results agreed", 1 - discordant
        )
        for test, block in enumerate(MEANS):
            inside = discordant * (rows["assigned_treatment"] == rows[f"result_test{test}"])
            followed = self._mean(stack, f"followed{test}", weight * inside, f"who followed test {test}")
            stack.mean(block, followed * discordant + agreed * (1 - discordant), EVERYONE)
        stack.mean("discordance_rate", discordant, EVERYONE)

    def _mean(self, stack: Stack, block: str, weight: Dual, who: str, needed: Array | float = 1.0) -> Dual:
        if stack.solving:
            count = stack.rows.count
            lacks = "complied and has an outcome" if self.compliers_only else "has an outcome"
            empty = ((count * weight.value).sum(axis=1) == 0) & ((count * needed).sum(axis=1) > 0)
            stack.fail(empty, f"No patient {who} {lacks}.")
        return stack.mean(block, stack.outcome(), weight)
