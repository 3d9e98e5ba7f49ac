"""Net benefit and decision curves: an example of a dxeval plugin."""

import dxeval
from dxeval_benefit.mean_logit import MeanLogit
from dxeval_benefit.net_benefit import NetBenefit
from dxeval_benefit.single_test import Jeffreys, SingleTest

__all__ = ["Jeffreys", "MeanLogit", "NetBenefit", "SingleTest"]


@dxeval.hookimpl
def dxeval_components() -> list[type]:
    return [NetBenefit, MeanLogit, SingleTest, Jeffreys]


@dxeval.hookimpl
def dxeval_report(analysis: dxeval.Analysis) -> dxeval.Section | None:
    # Every run imports every plugin, so what only the report needs is imported here.
    from dxeval_benefit.report import section

    return section(analysis)
