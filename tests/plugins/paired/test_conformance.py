import pytest
from hypothesis import strategies as st

from dxeval.testing import check_design, check_estimator

pytestmark = pytest.mark.slow

SCENARIO = {
    "n": 300,
    "prevalence": 0.3,
    "sensitivity": [0.9, 0.8, 0.7],
    "specificity": [0.8, 0.85, 0.9],
    "correlation": 0.1,
    "verification": [0.2, 0.4, 0.8, 1],
}


def test_the_design_conforms(coronary):
    check_design(coronary["design"], SCENARIO, data=coronary["data"])


@pytest.mark.parametrize("statistic", ["score", "wald"])
def test_the_estimator_conforms(coronary, statistic):
    check_estimator(
        {"type": "lr_test", "statistic": statistic, "draws": 200},
        coronary["design"],
        SCENARIO,
        large={"n": 1_000_000},
        data=coronary["data"],
        vary={"n": st.integers(20, 500)},
        tolerance=0.02,
    )
