"""Binary tests in one study: a two-by-two table, or several tests on the same patients."""

from typing import TYPE_CHECKING

from dxeval import hookimpl
from dxeval_paired.agreement.estimator import Agreement
from dxeval_paired.design import PairedTests
from dxeval_paired.estimands import Kappa, NegativeAgreement, OverallAgreement, PositiveAgreement
from dxeval_paired.latent.estimator import LatentClass
from dxeval_paired.latent.priors import LatentPriors
from dxeval_paired.latent.scenario import LatentScenario
from dxeval_paired.lr_test.estimator import LRTest
from dxeval_paired.proportions.estimator import Proportions
from dxeval_paired.scenario import PairedScenario
from dxeval_paired.two_by_two import TwoByTwo, TwoByTwoScenario

if TYPE_CHECKING:
    from dxeval import Analysis, Section

__all__ = [
    "Agreement",
    "Kappa",
    "LRTest",
    "LatentClass",
    "LatentPriors",
    "LatentScenario",
    "NegativeAgreement",
    "OverallAgreement",
    "PairedScenario",
    "PairedTests",
    "PositiveAgreement",
    "Proportions",
    "TwoByTwo",
    "TwoByTwoScenario",
]


@hookimpl
def dxeval_components() -> list[type]:
    estimands = [PositiveAgreement, NegativeAgreement, OverallAgreement, Kappa]
    return [TwoByTwo, PairedTests, Proportions, LRTest, Agreement, LatentClass, *estimands]


@hookimpl
def dxeval_report(analysis: Analysis) -> Section | None:
    design = analysis.design
    has_reference = isinstance(design, TwoByTwo) or (isinstance(design, PairedTests) and design.disease)
    if not has_reference or not analysis.data:
        return None
    from dxeval_paired.report.study import section

    return section(analysis)
