"""Meta-analysis of diagnostic accuracy: reviews, and the models that pool their studies."""

from typing import TYPE_CHECKING

from dxeval import hookimpl
from dxeval_meta.design import MetaAnalysis
from dxeval_meta.estimands import LeaveOneOut, PerThousand
from dxeval_meta.hsproc import HSPROC
from dxeval_meta.imperfect import ImperfectReference
from dxeval_meta.mixed import COMPONENTS, Bivariate, Hsroc, Network, Ranking, Superiority, Trivariate
from dxeval_meta.scenarios import (
    BinormalTest,
    BivariateScenario,
    HSPROCPairScenario,
    HSPROCScenario,
    ImperfectReferenceScenario,
    LomaxTest,
    NetworkScenario,
    ThresholdScenario,
)
from dxeval_meta.thresholds import BestThreshold, ThresholdLimits, Thresholds

if TYPE_CHECKING:
    from dxeval import Analysis, Section

__all__ = [
    "HSPROC",
    "BestThreshold",
    "BinormalTest",
    "Bivariate",
    "BivariateScenario",
    "HSPROCPairScenario",
    "HSPROCScenario",
    "Hsroc",
    "ImperfectReference",
    "ImperfectReferenceScenario",
    "LeaveOneOut",
    "LomaxTest",
    "MetaAnalysis",
    "Network",
    "NetworkScenario",
    "PerThousand",
    "Ranking",
    "Superiority",
    "ThresholdScenario",
    "Thresholds",
    "Trivariate",
]


@hookimpl
def dxeval_components() -> list[type]:
    return [
        MetaAnalysis,
        HSPROC,
        ImperfectReference,
        *COMPONENTS,
        Thresholds,
        BestThreshold,
        ThresholdLimits,
        PerThousand,
        LeaveOneOut,
    ]


@hookimpl
def dxeval_report(analysis: Analysis) -> list[Section] | None:
    if not isinstance(analysis.design, MetaAnalysis):
        return None
    from dxeval_meta.report.review import sections

    return sections(analysis)
