import pandas as pd
import pytest

from dxeval.testing import check_design, check_estimator

pytestmark = pytest.mark.slow

COHORT = {"type": "cohort", "markers": ["a", "b"], "horizons": [1, 2]}
SCENARIO = {
    "n": 60,
    "hazard_ratio": 2,
    "marker": {"type": "normal", "sd": 1},
    "survival": {"type": "median", "of": "cohort", "time": 2},
    "dropout_rate": 0.1,
}
PUBLISHED = {"type": "published_hazard_ratio", "horizons": [1], "survival": SCENARIO["survival"]}
PAPERS = pd.DataFrame(
    {
        "marker": ["A", "B", "C"],
        "hazard_ratio": [2, 0.6, 3],
        "lower": [1, 0.4, 2],
        "upper": [4, 0.9, 4.5],
        "positivity": [0.3, 0.5, 0.1],
    }
)


def test_the_cohort_design_conforms(patients):
    assert len(check_design(COHORT, SCENARIO, data=patients(50))) == 4


@pytest.mark.parametrize("estimator", ["ipcw", "hr_to_roc"])
def test_estimators_conform_on_patient_rows(patients, estimator):
    estimands = ["auc", "sensitivity", "ppv"]
    ran = check_estimator(
        estimator,
        COHORT,
        SCENARIO,
        large={"n": 5000},
        data=patients(80),
        estimands=estimands,
        examples=2,
        tolerance=0.02,
    )
    assert len(ran) == 6


def test_published_hazard_ratios_conform():
    assert check_design(PUBLISHED, data=PAPERS) == ("row_order",)
    assert len(check_estimator("hr_to_roc", PUBLISHED, data=PAPERS)) == 3
