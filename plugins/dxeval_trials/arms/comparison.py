"""Comparisons of the arms as they were randomised: of everyone, or of those who complied."""

from dxeval import Array
from dxeval_trials.equations.dual import EVERYONE, Dual
from dxeval_trials.equations.gestimation import MEANS
from dxeval_trials.equations.regressors import Columns
from dxeval_trials.equations.stack import Stack


def complied(columns: Columns) -> Array:
    """Who had the test and the treatment that the protocol gave them."""
    if "assigned_test" not in columns:
        return columns["received_treatment"] == columns["assigned_treatment"]
    tested = columns["received_test"] == columns["assigned_test"]
    return tested & (columns["received_treatment"] == columns["test_result"])


def compare_arms(stack: Stack, weight: Dual, compliers_only: bool) -> None:
    """Each arm's mean. In the discordant design, the arms share the patients whose results agreed."""
    rows, lacks = stack.rows, "has an outcome"
    if compliers_only:
        weight, lacks = weight * complied(rows.columns), "complied and has an outcome"

    def mean(block: str, inside: Array, who: str, needed: Array | float = 1.0) -> Dual:
        own = weight * inside
        if stack.solving:
            empty = ((rows.count * own.value).sum(axis=1) == 0) & ((rows.count * needed).sum(axis=1) > 0)
            stack.fail(empty, f"No patient {who} {lacks}.")
        return stack.mean(block, stack.outcome(), own)

    if "assigned_test" in rows.columns:
        for test, block in enumerate(MEANS):
            mean(block, rows["assigned_test"] == test, f"assigned to test {test}")
        return

    discordant = (rows["result_test0"] != rows["result_test1"]).astype(float)
    agreed = mean("agreed", 1 - discordant, "whose results agreed", needed=1 - discordant)
    for test, block in enumerate(MEANS):
        inside = discordant * (rows["assigned_treatment"] == rows[f"result_test{test}"])
        followed = mean(f"followed{test}", inside, f"who followed test {test}")
        stack.mean(block, followed * discordant + agreed * (1 - discordant), EVERYONE)
    stack.mean("discordance_rate", discordant, EVERYONE)
