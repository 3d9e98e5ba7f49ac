"""Continuous markers, ratings and risk scores against a binary reference standard."""

from dxeval import Analysis, NetBenefit, Section, hookimpl
from dxeval_markers.adjusted import CovariateAdjusted
from dxeval_markers.binormal import Binormal
from dxeval_markers.calibration import Calibration
from dxeval_markers.cross_validated.estimator import CrossValidated
from dxeval_markers.cutoff import BestCutoff
from dxeval_markers.design import Markers
from dxeval_markers.empirical.estimator import Empirical
from dxeval_markers.estimands import ESTIMANDS
from dxeval_markers.marker import Marker, Partial
from dxeval_markers.readers.design import ReaderStudy
from dxeval_markers.readers.estimator import ObuchowskiRockette
from dxeval_markers.readers.rule import ReaderLimits
from dxeval_markers.readers.scenario import RoeMetz
from dxeval_markers.roc.rule import MarkerLimits
from dxeval_markers.scenario import MarkerScenario
from dxeval_markers.verification import VerificationCorrected

__all__ = [
    "BestCutoff",
    "Binormal",
    "Calibration",
    "CovariateAdjusted",
    "CrossValidated",
    "Empirical",
    "Marker",
    "MarkerScenario",
    "Markers",
    "NetBenefit",
    "ObuchowskiRockette",
    "Partial",
    "ReaderStudy",
    "RoeMetz",
    "VerificationCorrected",
]


@hookimpl
def dxeval_components() -> list[type]:
    estimators = [
        Empirical,
        BestCutoff,
        Binormal,
        VerificationCorrected,
        CovariateAdjusted,
        CrossValidated,
        Calibration,
    ]
    return [Markers, *estimators, *ESTIMANDS, MarkerLimits, ReaderStudy, ObuchowskiRockette, ReaderLimits]


@hookimpl
def dxeval_report(analysis: Analysis) -> Section | None:
    if analysis.verb != "plan" or not isinstance(analysis.design, ReaderStudy):
        return None
    from dxeval_markers.readers.section import planning_section

    return planning_section(analysis)
