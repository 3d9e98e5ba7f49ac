import pytest

from dxeval.testing import check_design, check_estimand, check_estimator
from dxeval_trials import SNMM, BinaryOutcome, Chances, Confounder, DiscordantTrial, TwoArmTrial

pytestmark = pytest.mark.slow

ALWAYS = Chances(healthy=(1, 1), diseased=(1, 1))
COMPLYING = {"test_compliance": ALWAYS, "treatment_compliance": ALWAYS}
EVENTS = {"outcome": BinaryOutcome(healthy=(0.2, 0.3), diseased=(0.7, 0.3))}
DESIGNS = [TwoArmTrial(), DiscordantTrial()]


@pytest.mark.parametrize("design", DESIGNS)
def test_designs(scenario, draw, design):
    assert check_design(design, scenario(n=500), data=draw(design, n=500))


@pytest.mark.parametrize(
    ("design", "estimator", "changes"),
    [
        *((design, "snmm", {}) for design in DESIGNS),
        *((design, name, COMPLYING) for design in DESIGNS for name in ("itt", "per_protocol")),
        (TwoArmTrial(), SNMM(link="log", intervals="bootstrap", resamples=50), EVENTS),
        (TwoArmTrial(), SNMM(covariates=("confounder",)), {"confounder": Confounder(outcome=0.2, test=1)}),
        (TwoArmTrial(disease=None), SNMM(sensitivity=(0.86, 0.96), specificity=(0.89, 0.95)), EVENTS),
    ],
)
def test_estimators(scenario, draw, design, estimator, changes):
    data = draw(design, n=800, **changes)
    ran = check_estimator(
        estimator, design, scenario(n=800, **changes), large={"n": 4000}, data=data, examples=2
    )
    assert "truth" in ran


@pytest.mark.parametrize("estimand", ["strategy_mean", "difference", "ratio"])
def test_estimands(estimand):
    assert check_estimand(estimand, at={estimand: 0.8})
