"""The estimator `agreement`, for tests with no reference standard."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval import (
    Context,
    Covariance,
    Design,
    Estimator,
    Fit,
    FitError,
)
from dxeval.counting import CountLimits, Method, kappa
from dxeval_paired.counts import Counts
from dxeval_paired.estimands import AGREEMENTS, agreement_parameters, agreement_shares, cross_tables

if TYPE_CHECKING:
    from dxeval import Analysis, Section


@frozen(kw_only=True)
class Agreement(Estimator):
    """How each test agrees with a comparator: the one that `versus` names, or else the last.

    Parameters
    ----------
    limits
        Of each proportion.
    """

    name = "agreement"
    called = "observed agreement"
    gives_way = True
    designs = ("paired_tests",)

    limits: Method = "mid_p"

    def supplies(self, design: Design) -> Collection[str]:
        return AGREEMENTS

    def check(self, data: xr.Dataset, design: Design) -> None:
        if data.sizes["test"] < 2:
            raise FitError("Agreement needs at least two tests.")
        if "cell_count" in data:
            raise FitError("Agreement takes neither clusters nor indeterminate results.")

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        self.check(data, context.design)
        tests = data["test_label"].values.tolist()
        comparator = tests.index(context.versus) if context.versus in tests else len(tests) - 1
        others = [position for position in range(len(tests)) if position != comparator]
        table = cross_tables(Counts.of(data), others, [comparator] * len(others))
        shares = agreement_shares(table)
        errors = {name: np.sqrt(each.value * (1 - each.value) / each.total) for name, each in shares.items()}
        errors["kappa"] = kappa(table)[1]
        return Fit(
            agreement_parameters(table),
            # No estimand combines these, so each needs only its own variance.
            Covariance({name: error[None] for name, error in errors.items()}),
            labels={
                "pair": [f"{tests[other]} vs {tests[comparator]}" for other in others],
                "comparator": [tests[comparator]],
            },
            details={"table": table} | {name: share.stacked() for name, share in shares.items()},
            intervals=CountLimits(limits=self.limits),
        )

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_paired.agreement.report import section

        return section(analysis, Agreement)
