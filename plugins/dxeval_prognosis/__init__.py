"""Time-dependent accuracy of prognostic markers, from a published hazard ratio or from patient rows."""

from typing import TYPE_CHECKING

from dxeval import hookimpl
from dxeval_prognosis.cohort import Cohort
from dxeval_prognosis.hr_to_roc.estimator import HRToROC
from dxeval_prognosis.ipcw.estimator import IPCW, Concordance
from dxeval_prognosis.markers import BinaryMarker, LogNormalMarker, NormalMarker, ObservedMarker
from dxeval_prognosis.published import PublishedHazardRatio
from dxeval_prognosis.reading.follow_up import Dates
from dxeval_prognosis.reading.measured import Marker
from dxeval_prognosis.scenario import CohortScenario
from dxeval_prognosis.survival import GeneralizedWeibull, LandmarkSurvival, MedianSurvival, SurvivalPoints

if TYPE_CHECKING:
    from dxeval import Analysis, Section

__all__ = [
    "IPCW",
    "BinaryMarker",
    "Cohort",
    "CohortScenario",
    "Dates",
    "GeneralizedWeibull",
    "HRToROC",
    "LandmarkSurvival",
    "LogNormalMarker",
    "Marker",
    "MedianSurvival",
    "NormalMarker",
    "ObservedMarker",
    "PublishedHazardRatio",
    "SurvivalPoints",
]


@hookimpl
def dxeval_components() -> list[type]:
    return [Cohort, PublishedHazardRatio, HRToROC, IPCW, Concordance]


@hookimpl
def dxeval_report(analysis: Analysis) -> list[Section] | None:
    if not isinstance(analysis.design, Cohort) or analysis.verb == "simulate":
        return None
    from dxeval_prognosis.report import patients, scenarios

    return scenarios.sections(analysis) if analysis.verb == "evaluate" else patients.sections(analysis)
