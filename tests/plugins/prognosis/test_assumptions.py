import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, ndtri

import dxeval
from dxeval_prognosis.hr_to_roc import skewness


def published(row, survival=0.7, of="cohort", estimands=("auc",), **options):
    curve = {"type": "landmark", "of": of, "time": 5, "survival": survival}
    design = {"type": "published_hazard_ratio", "horizons": [5], "survival": curve, **options}
    return dxeval.estimate(design=design, data=[{"marker": "x", **row}], estimands=estimands)


def test_the_shapes_have_the_skewness_that_they_are_labelled_with():
    found = [np.mean(skewness._marker(each) ** 3) for each in skewness._LOG_SDS]
    assert found == pytest.approx(range(5), abs=0.03)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("kind", [0, 1])
def test_a_skewed_markers_auc_is_that_of_its_patients(page_of, kind, sign):
    rng = np.random.default_rng(1)
    marker = rng.choice(skewness._marker(skewness._LOG_SDS[2]), 100_000)
    driver = np.log(marker + 1.5) if kind else marker
    time = rng.exponential(15 / np.exp(sign * 0.5 * (driver - driver.mean()) / driver.std()))
    rows = pd.DataFrame({"x": sign * marker, "time": time.clip(max=5.001), "event": time < 5})
    design = {"type": "cohort", "markers": ["x"], "horizons": [5]}
    found = dxeval.estimate(
        design=design, data=rows, estimators=["hr_to_roc", "ipcw"], estimands=["hazard_ratio", "auc"]
    )
    ratio, _, auc = found.estimates.estimate
    page = page_of(published({"hr": ratio**sign, "per": "SD"}, np.mean(time >= 5)))
    table = next(each for each in page.tables if each.name == "skewness").rows
    assert float(table["Skewness 2"][kind]) == pytest.approx(auc, abs=0.006)
    assert "If x" in page.remark


def test_with_n_the_reference_groups_survival_has_its_binomial_interval():
    row = {"hr": 2, "lower": 1.5, "upper": 2.67, "positivity": 0.2}
    sized = published(row, of="reference", estimands=["npv"], n=500).estimates
    margin = ndtri(0.975) / np.sqrt(400 * 0.7 * 0.3)
    assert [sized.lower.item(), sized.upper.item()] == pytest.approx(
        expit(logit(0.7) + np.array([-margin, margin])), abs=1e-3
    )


def test_without_n_the_study_is_the_smallest_that_its_interval_permits():
    # With an event in each of 60 positive and 240 negative patients.
    reach = np.exp(ndtri(0.975) * np.sqrt(1 / 60 + 1 / 240))
    row = {"hr": 2, "lower": 2 / reach, "upper": 2 * reach, "positivity": 0.2}
    alone, least, larger = (
        published(row | n, estimands=["auc", "npv"]).estimates for n in ({}, {"n": 300}, {"n": 900})
    )
    assert list(alone.lower) == pytest.approx(list(least.lower))
    assert list(larger.estimate) == list(alone.estimate)
    assert (larger.lower > alone.lower).all() and (larger.upper < alone.upper).all()


def test_a_curve_rests_on_no_more_patients_than_its_events_imply():
    row = {"hr": 2, "lower": 1.5, "upper": 2.67, "positivity": 0.2}
    censored, more = (published(row, estimands=["prevalence"], n=n).estimates for n in (2000, 20_000))
    assert censored.se.item() == pytest.approx(more.se.item()) and more.se.item() > 0.01


def test_a_hazard_ratio_per_sd_is_not_taken_for_one_per_unit(evaluate):
    with pytest.raises(dxeval.InputError, match="per SD already"):
        evaluate([1], hazard_ratio=0.67, marker={"type": "normal", "mean": 120, "sd": 18})
