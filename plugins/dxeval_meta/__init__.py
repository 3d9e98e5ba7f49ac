"""Meta-analysis of diagnostic accuracy: the HSPROC, bivariate and trivariate models."""

from typing import TYPE_CHECKING

from dxeval import hookimpl
from dxeval_meta.design import MetaAnalysis
from dxeval_meta.estimands import LeaveOneOut, PerThousand
from dxeval_meta.hsproc import HSPROC
from dxeval_meta.mixed import Bivariate, Trivariate
from dxeval_meta.scenarios import (
    BinormalTest,
    BivariateScenario,
    HSPROCPairScenario,
    HSPROCScenario,
    LomaxTest,
)

if TYPE_CHECKING:
    from dxeval import Analysis, Section

__all__ = [
    "HSPROC",
    "BinormalTest",
    "Bivariate",
    "BivariateScenario",
    "HSPROCPairScenario",
    "HSPROCScenario",
    "LeaveOneOut",
    "LomaxTest",
    "MetaAnalysis",
    "PerThousand",
    "Trivariate",
]


@hookimpl
def dxeval_components() -> list[type]:
    return [MetaAnalysis, HSPROC, Bivariate, Trivariate, PerThousand, LeaveOneOut]


@hookimpl
def dxeval_report(analysis: Analysis) -> list[Section] | None:
    if not isinstance(analysis.design, MetaAnalysis):
        return None
    from dxeval_meta.report.review import sections

    return sections(analysis)
