"""The examples against chapter 1 of Yue (2017) and other reviews against the convergence targets."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import dxeval

# The 2.5%, 50% and 97.5% points, as printed.
COPEPTIN = {
    "prevalence": (0.140, 0.200, 0.275),
    "ppv": (0.242, 0.332, 0.434),
    "npv": (0.838, 0.895, 0.937),
    "sensitivity": (0.575, 0.693, 0.804),
    "specificity": (0.589, 0.653, 0.708),
}
TABLES = {
    "1.3": ("copeptin", 0, 0, COPEPTIN),
    "1.3, by marker": ("infarction_markers", 0, 0, COPEPTIN),
    "1.4": ("infarction_markers", 0, 1, {
        "prevalence": (0.131, 0.200, 0.291),
        "ppv": (0.607, 0.793, 0.919),
        "npv": (0.888, 0.936, 0.965),
        "sensitivity": (0.620, 0.739, 0.832),
        "specificity": (0.888, 0.952, 0.984),
    }),
    "1.5": ("disease_spectrum", 0, 0, {
        "logit_prevalence": (-1.811, -1.388, -0.971),
        "theta": (-13.949, -5.746, -1.504),
        "beta": (1.647, 5.440, 12.999),
        "gamma_alpha": (-1.130, 0.135, 1.777),
        "mu_alpha": (1.416, 3.992, 10.005),
        "sigma_prevalence": (0.464, 0.694, 1.161),
        "sigma_alpha": (0.441, 1.068, 2.874),
        "sigma_theta": (0.527, 1.506, 4.014),
    }),
    "1.6": ("disease_spectrum", 1, 0, {
        "logit_prevalence": (-1.890, -1.388, -0.889),
        "theta": (-1.698, 1.047, 4.300),
        "beta": (0.005, 0.099, 0.582),
        "gamma_alpha": (-0.355, 0.154, 0.682),
        "mu_alpha": (1.952, 2.696, 4.003),
        "sigma_prevalence": (0.480, 0.745, 1.330),
        "sigma_alpha": (0.158, 0.380, 1.036),
        "sigma_theta": (0.340, 0.574, 1.245),
    }),
    "subset 1": ("disease_spectrum", 2, 0, {"ppv": (0.246, 0.631, 0.919), "npv": (0.888, 0.963, 0.998)}),
    "subset 2": ("disease_spectrum", 2, 1, {"ppv": (0.628, 0.899, 0.988), "npv": (0.740, 0.905, 0.992)}),
    "1.9": ("pulmonary_embolism", 0, 0, {
        "prevalence": (0.035, 0.072, 0.122),
        "ppv": (0.063, 0.133, 0.232),
        "npv": (0.928, 0.968, 0.991),
        "sensitivity": (0.443, 0.712, 0.910),
        "specificity": (0.491, 0.653, 0.776),
    }),
    "1.10": ("pulmonary_embolism", 1, 0, {
        "prevalence": (0.037, 0.089, 0.187),
        "ppv": (0.100, 0.248, 0.464),
        "npv": (0.928, 0.991, 1.000),
        "sensitivity": (0.515, 0.925, 1.000),
        "specificity": (0.606, 0.741, 0.838),
    }),
}  # fmt: skip
run = cache(dxeval.run)


def draws_of(fit):
    draws = {name: values.ravel() for name, values in fit.spread.values.items()}
    se, sp, p = draws["sensitivity"], draws["specificity"], draws["prevalence"]
    return draws | {
        "ppv": 1 / (1 + (1 - p) * (1 - sp) / (p * se)),
        "npv": 1 / (1 + p * (1 - se) / ((1 - p) * sp)),
    }


def assert_quantiles(draws, printed, rounding):
    """Each printed point has its share of the draws below it, within four Monte Carlo standard errors.

    Both runs are taken to have 5,000 effective draws.
    """
    for share, point in zip((0.025, 0.5, 0.975), printed, strict=True):
        error = 4 * np.sqrt(2 * share * (1 - share) / 5000)
        assert np.mean(draws < point - rounding) - error < share < np.mean(draws <= point + rounding) + error


@pytest.mark.parametrize("table", TABLES)
def test_table(examples, table):
    spec, analysis, group, printed = TABLES[table]
    found = run(examples / f"{spec}.yaml").analyses[analysis].runs[group]
    assert not found.unconverged
    draws = draws_of(found.fit)
    for name, points in printed.items():
        assert_quantiles(draws[name], points, 0.0005)


def test_troponin_beats_copeptin_at_every_prevalence(examples):
    estimates = run(examples / "infarction_markers.yaml").estimates
    ppv = estimates.query("estimand == 'ppv' and contrast == 'difference'").iloc[0]
    assert (ppv.group, ppv.versus) == ("copeptin", "troponin")
    assert ppv.upper < 0 and ppv.probability_greater < 0.01 and "shared prevalence" in ppv.note
    for _, curves in estimates.query("estimand == 'proc_curve'").groupby("at_prevalence"):
        copeptin, troponin = (
            rows.pivot(index="fpr", columns="output", values="estimate")
            for _, rows in curves.groupby("group")
        )
        shared = troponin[troponin.npv.between(copeptin.npv.min(), copeptin.npv.max())]
        assert len(shared) and (shared.ppv > np.interp(shared.npv, copeptin.npv, copeptin.ppv)).all()


def test_hyperparameters_match_long_independent_runs(examples, shared):
    places = {
        "copeptin": ("copeptin", 0, 0),
        "troponin_ami": ("infarction_markers", 0, 1),
        "troponin_i_pe": ("pulmonary_embolism", 0, 0),
        "troponin_t_pe": ("pulmonary_embolism", 1, 0),
        "copeptin~logit_prevalence": ("disease_spectrum", 0, 0),
        "troponin_ami~logit_prevalence": ("disease_spectrum", 1, 0),
    }
    for dataset, rows in pd.read_csv(shared / "reference/hsproc_posterior.csv").groupby("dataset"):
        spec, analysis, group = places[dataset]
        draws = draws_of(run(examples / f"{spec}.yaml").analyses[analysis].runs[group].fit)
        for _, row in rows.iterrows():
            assert_quantiles(draws[row["quantity"]], row[["q2.5", "q50", "q97.5"]], 0.00005)


@pytest.mark.slow
@pytest.mark.parametrize(
    "review",
    [
        "auditc",
        "beta_d_glucan",
        "csf_dementia",
        "iqcode",
        "penicillin_skin",
        "telomerase",
        "catheter",
        "smoking",
    ],
)
def test_shared_review_converges(shared, review):
    design = {"type": "meta_analysis", "independent": True}
    result = dxeval.estimate(
        design=design, data=shared / f"data/meta/{review}.csv", estimators=["hsproc"], seed=1
    )
    details = result.analyses[0].runs[0].fit.details
    assert (
        details["rhat"].max() <= 1.01 and details["bulk_ess"].min() >= 1000 and details["divergent"] <= 0.005
    )
