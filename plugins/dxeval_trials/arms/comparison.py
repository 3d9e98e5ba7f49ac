"""Comparisons of the arms as they were randomised: of everyone, or of those who complied."""

import numpy as np

from dxeval import Array
from dxeval_trials.equations.dual import EVERYONE, Dual
from dxeval_trials.equations.gestimation import MEANS
from dxeval_trials.equations.regressors import Columns, Regressors
from dxeval_trials.equations.stack import Stack


def complied(columns: Columns) -> Array:
    """Who had the test and the treatment that the protocol gave them."""
    if "assigned_test" not in columns:
        return columns["received_treatment"] == columns["assigned_treatment"]
    tested = columns["received_test"] == columns["assigned_test"]
    return tested & (columns["received_treatment"] == columns["test_result"])


def arms_in(columns: Columns) -> list[Array]:
    """Who was randomised to each test. Patients whose two results agreed are in neither arm."""
    if "assigned_test" in columns:
        return [columns["assigned_test"] == test for test in (0, 1)]
    discordant = columns["result_test0"] != columns["result_test1"]
    return [discordant & (columns["assigned_treatment"] == columns[f"result_test{test}"]) for test in (0, 1)]


def compare_arms(stack: Stack, weight: Dual, compliers_only: bool, covariates: Regressors) -> None:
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

    arms, two_arm = arms_in(rows.columns), "assigned_test" in rows.columns
    how = "assigned to" if two_arm else "who followed"
    means = [mean(f"arm{test}", inside, f"{how} test {test}") for test, inside in enumerate(arms)]
    if covariates.names:
        means = _adjusted(stack, weight, arms, covariates)
    if not two_arm:
        discordant = (arms[0] | arms[1]).astype(float)
        agreed = mean("agreed", 1 - discordant, "whose results agreed", needed=1 - discordant)
        means = [each * discordant + agreed * (1 - discordant) for each in means]
        stack.mean("discordance_rate", discordant, EVERYONE)
    for block, each in zip(MEANS, means, strict=True):
        stack.mean(block, each, EVERYONE)


def _adjusted(stack: Stack, weight: Dual, arms: list[Array], covariates: Regressors) -> list[Dual]:
    """Each row's expected outcome in each arm, by analysis of covariance."""
    terms = stack.rows.matrix(covariates)
    stack.least_squares("adjusted", np.vstack([terms, *arms]), weight * (arms[0] | arms[1]))
    if stack.solving:
        confounded = stack.unidentified["adjusted"][:, -2:].any(axis=1)
        stack.fail(confounded, "The covariates determine the arm, so they cannot be adjusted for.")
    had = [np.broadcast_to(arm[:, None], (2, len(stack.rows))) for arm in np.eye(2)]
    return [stack.predictor("adjusted", np.vstack([terms, arm])) for arm in had]
