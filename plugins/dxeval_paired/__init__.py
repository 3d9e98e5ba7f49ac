"""Binary tests given to the same patients, of whom only some may have had the reference standard."""

from dxeval import Design, Estimator, hookimpl
from dxeval_paired.design import PairedTests
from dxeval_paired.lr_test.estimator import LRTest
from dxeval_paired.scenario import PairedScenario

__all__ = ["LRTest", "PairedScenario", "PairedTests"]


@hookimpl
def dxeval_components() -> list[type[Design | Estimator]]:
    return [PairedTests, LRTest]
