"""The global test, the pairwise tests that follow it, and why any of them may be undefined."""

from typing import Literal

import numpy as np
from scipy.special import chdtrc, ndtr

from dxeval import Array, Hypothesis, first_reason, note_where
from dxeval.stats import Adjustment, adjust_p
from dxeval_paired.counts import BLIND, Counts
from dxeval_paired.lr_test import wald
from dxeval_paired.lr_test.score import likelihood_ratio_statistic, score_statistic

Statistic = Literal["score", "wald", "log_wald", "likelihood_ratio"]
FollowUp = Literal["moderated", "wald", "log_wald"]

FOLLOW_UPS = ("equal_lr_positive", "equal_lr_negative")
_UNCONVERGED = "The fit under the null did not converge."
_NO_GATE = "The global test is undefined, so no follow-up can be significant."


def hypotheses(
    counts: Counts, statistic: Statistic, follow_up: FollowUp, adjustment: Adjustment, equal: Array | None
) -> dict[str, Hypothesis]:
    """Every test of a batch. `equal` marks the pairwise nulls that are true, when a simulation knows."""
    estimates = {
        name: wald.comparable(counts, log=name == "log_wald")
        for name in {statistic, follow_up} & {"wald", "log_wald"}
    }
    reason = _reason(counts)
    df = 2 * (counts.tests - 1)
    if statistic in estimates:
        value = wald.global_statistic(*estimates[statistic])
        note = np.where(np.isnan(value), reason, "")
    else:
        fit = score_statistic if statistic == "score" else likelihood_ratio_statistic
        value = fit(counts).round(8)
        note = note_where(np.isnan(value), _UNCONVERGED)
    overall = Hypothesis(value, chdtrc(df, value), df=df, note=note)

    z = wald.moderated_z(counts) if follow_up == "moderated" else wald.pairwise_z(*estimates[follow_up])
    p_values = 2 * ndtr(-np.abs(z))
    alone = adjust_p(p_values, adjustment)
    # No follow-up is significant at a level at which the global test is not.
    gated = np.maximum(alone, np.fmin(overall.p_value, 1)[:, None])
    notes = np.where(np.isnan(z), reason[:, None], note_where(np.isnan(value), _NO_GATE)[:, None])

    found = {"global": overall}
    for name, side in zip(FOLLOW_UPS, np.split(np.arange(z.shape[1]), 2), strict=True):
        found[name] = Hypothesis(
            z[:, side], p_values[:, side], p_adjusted=gated[:, side], dims=("pair",), note=notes[:, side]
        )
    if equal is not None:
        for name, adjusted in {"follow_up": gated, "pairwise": alone}.items():
            found[f"any_{name}"] = _any_of(adjusted, reason)
            found[f"false_{name}"] = _any_of(np.where(equal, adjusted, 1), reason)
    return found


def _reason(counts: Counts) -> Array:
    """For each replicate, what would leave a Wald statistic undefined."""
    empty = (counts.diseased @ counts.groups) * (counts.healthy @ counts.groups) == 0
    reasons = {
        BLIND: counts.blind.any(axis=1),
        "A likelihood ratio is 0, infinite or undefined.": empty.any(axis=1),
    }
    return first_reason(reasons, otherwise="The contrasts' covariance is singular.")


def _any_of(adjusted: Array, reason: Array) -> Hypothesis:
    """Rejects when any of a family does."""
    least = np.fmin.reduce(adjusted, axis=1)
    return Hypothesis(np.full_like(least, np.nan), least, note=np.where(np.isnan(least), reason, ""))
