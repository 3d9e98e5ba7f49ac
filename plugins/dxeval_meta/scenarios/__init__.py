"""True values: populations of studies to simulate, and single tests whose curves can be evaluated."""

from dxeval_meta.scenarios.hsproc import HSPROCPairScenario, HSPROCScenario
from dxeval_meta.scenarios.imperfect import ImperfectReferenceScenario
from dxeval_meta.scenarios.logits import BivariateScenario, NetworkScenario
from dxeval_meta.scenarios.population import Population
from dxeval_meta.scenarios.single import BinormalTest, LomaxTest
from dxeval_meta.scenarios.thresholds import ThresholdScenario

Scenario = (
    BivariateScenario
    | NetworkScenario
    | ThresholdScenario
    | HSPROCScenario
    | HSPROCPairScenario
    | ImperfectReferenceScenario
    | BinormalTest
    | LomaxTest
)

__all__ = [
    "BinormalTest",
    "BivariateScenario",
    "HSPROCPairScenario",
    "HSPROCScenario",
    "ImperfectReferenceScenario",
    "LomaxTest",
    "NetworkScenario",
    "Population",
    "Scenario",
    "ThresholdScenario",
]
