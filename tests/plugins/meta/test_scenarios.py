import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import lomax, norm

import dxeval
from dxeval_meta import BivariateScenario, HSPROCPairScenario, HSPROCScenario
from dxeval_meta.report.proc import backward_steps
from dxeval_meta.scenarios.hsproc import HSPROCMarker
from dxeval_meta.studies import observed

RATES = ("sensitivity", "specificity", "prevalence")


def evaluate(scenario, estimand):
    frame = dxeval.evaluate(design="meta_analysis", scenario=scenario, estimands=[estimand]).estimates
    return frame.pivot(index="fpr", columns="output", values="estimate") if "output" in frame else frame


def huge_studies(kind, **fields):
    data = kind(studies=4000, n=10**8, **fields).draw(1, np.random.default_rng(1))
    return np.array([observed(data, rate)[0] for rate in RATES])


def test_bivariate_studies_have_the_stated_moments():
    logits = logit(
        huge_studies(
            BivariateScenario,
            sensitivity=0.8,
            specificity=0.9,
            variance_sensitivity=1,
            variance_specificity=0.25,
            correlation=-0.6,
            correlation_prevalence_specificity=0.4,
        )
    )
    assert logits.mean(axis=1) == pytest.approx(logit([0.8, 0.9, 0.3]), abs=0.05)
    assert np.cov(logits) == pytest.approx(
        np.array([[1, -0.3, 0], [-0.3, 0.25, 0.1], [0, 0.1, 0.25]]), abs=0.04
    )


def test_hsproc_studies_follow_the_model_as_printed():
    fields = {"theta": -1, "mu_alpha": 2, "beta": 0.6, "sigma_alpha": 0.3, "group_effect": (1, 0)}
    sensitivity, specificity, _ = huge_studies(HSPROCScenario, **fields)
    theta = logit((1 - specificity) ** 0.6)
    alpha = (logit(sensitivity**0.6) - theta).reshape(-1, 2)
    assert [theta.mean(), theta.std()] == pytest.approx([-1, 0.5], abs=0.03)
    assert [*alpha.mean(axis=0), *alpha.std(axis=0)] == pytest.approx([2, 3, 0.3, 0.3], abs=0.03)


def test_two_markers_share_their_patients_and_have_correlated_effects():
    markers = {"B": HSPROCMarker(theta=-2, mu_alpha=3, beta=2), "A": HSPROCMarker(theta=-1, mu_alpha=2)}
    fields = {"markers": markers, "correlation_theta": 0.6, "correlation_alpha": -0.3}
    sensitivity, specificity, prevalence = huge_studies(HSPROCPairScenario, **fields).reshape(3, 2, -1)
    theta = logit((1 - specificity) ** [[1], [2]])
    alpha = logit(sensitivity ** [[1], [2]]) - theta
    assert (prevalence[0] == prevalence[1]).all()
    assert [*theta.mean(axis=1), *alpha.mean(axis=1)] == pytest.approx([-1, -2, 2, 3], abs=0.03)
    assert [np.corrcoef(theta)[0, 1], np.corrcoef(alpha)[0, 1]] == pytest.approx([0.6, -0.3], abs=0.04)
    truth = HSPROCPairScenario(**fields).truth().parameters["sensitivity"].value[0]
    assert truth == pytest.approx(np.median(sensitivity, axis=1), abs=0.01)


def test_binormal_curve_and_area():
    scenario = {"type": "binormal", "a": 1.5, "b": 0.5}
    curve = evaluate(scenario, "roc_curve")
    assert curve["sensitivity"].to_numpy() == pytest.approx(norm(3, 2).sf(norm.isf(curve.index)))
    assert evaluate(scenario, "auc")["estimate"].item() == pytest.approx(norm.cdf(1.5 / np.sqrt(1.25)))


def test_lomax_curve_is_that_of_two_lomax_distributions():
    curve = evaluate({"type": "lomax", "alpha": 2, "beta": 0.5}, "roc_curve")
    assert curve["sensitivity"].to_numpy() == pytest.approx(
        lomax(2, scale=np.exp(2)).sf(lomax(2).isf(curve.index))
    )


@pytest.mark.parametrize(
    ("scenario", "monotone"),
    [
        ({"type": "binormal", "a": 1, "b": 1}, True),
        ({"type": "binormal", "a": 1, "b": 0.5}, False),
        ({"type": "binormal", "a": 1, "b": 2}, False),
        ({"type": "lomax", "alpha": 2, "beta": 0.2}, True),
        ({"type": "lomax", "alpha": 2, "beta": 5}, True),
    ],
)
def test_only_a_proper_curve_has_a_monotone_proc_curve(scenario, monotone):
    curve = evaluate(scenario, "proc_curve")
    assert backward_steps(curve["ppv"], curve["npv"]).any() != monotone


def test_impossible_correlations_are_refused():
    with pytest.raises(dxeval.InputError, match="three correlations"):
        BivariateScenario(
            sensitivity=0.8, specificity=0.8, correlation=0.9, correlation_prevalence_sensitivity=0.9
        )


def test_a_single_test_cannot_be_simulated():
    with pytest.raises(dxeval.InputError, match="not a population"):
        dxeval.simulate(
            design="meta_analysis",
            scenario={"type": "binormal", "a": 1},
            estimators=["bivariate"],
            replicates=2,
        )
