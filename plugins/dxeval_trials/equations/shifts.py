"""Noncompliers whose prognosis differs from that of compliers with the same history."""

import numpy as np
from attrs import frozen

from dxeval import Array
from dxeval_trials.equations.dual import Dual
from dxeval_trials.equations.regressors import Columns


def noncompliers(columns: Columns) -> dict[str, Array]:
    """Who left the protocol, at each of the design's stages."""
    if "assigned_test" not in columns:
        return {"treatment": columns["received_treatment"] != columns["assigned_treatment"]}
    return {
        "treatment": columns["received_treatment"] != columns["test_result"],
        "test": columns["received_test"] != columns["assigned_test"],
    }


@frozen
class Shifts:
    """By stage, what being a noncomplier adds to the outcome; or with `ratios`, multiplies it by."""

    by_stage: dict[str, float]
    ratios: bool

    def applied(self, outcome: Dual, columns: Columns, times: int) -> Dual:
        """With `times` −1 they are taken off, and with 1 put back."""
        for stage, shift in self.by_stage.items():
            left = times * noncompliers(columns)[stage].astype(float)
            outcome = outcome * np.power(shift, left) if self.ratios else outcome + shift * left
        return outcome
