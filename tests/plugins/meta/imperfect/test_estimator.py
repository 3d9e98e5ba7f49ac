import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats

import dxeval

pytestmark = pytest.mark.slow

BETA = {"type": "beta", "between": [0.65, 0.9]}
PRIORS = {"reference_sensitivity": BETA, "reference_specificity": 1}
ROWS = pd.DataFrame(
    [
        ["A", 20, 5, 6, 60, "culture", "adults"],
        ["B", 11, 4, 2, 41, "culture", "adults"],
        ["C", 30, 12, 9, 75, "smear", "adults"],
        ["D", 14, 0, 5, 0, "smear", "adults"],
        ["E", 9, 3, 3, 28, "smear", "children"],
    ],
    columns=["study", "TP", "FP", "FN", "TN", "Reference", "age"],
)


def estimate(data=ROWS, by=None, estimands=None, **options):
    estimator = {"type": "imperfect_reference", "priors": PRIORS} | options
    given = {"estimands": estimands} if estimands else {}
    return dxeval.estimate(design="meta_analysis", data=data, estimators=[estimator], by=by, seed=1, **given)


def jags_rows(shared, name, ending):
    rows = pd.read_csv(shared / "reference/reviews/latent_jags.csv")
    return rows[(rows["data"] == name) & rows["model"].str.endswith(ending)]


def draws_of(quantity, fit):
    draws, (first, _, rest) = fit.spread.values, quantity.partition(" ")
    if first in ("sensitivity", "specificity") and rest:
        position = list(fit.labels.get("reference", ["reference"])).index(rest)
        return draws[f"reference_{first}"].reshape(len(draws[first]), -1)[:, position]
    return draws[quantity.replace(" ", "_")].ravel()


def test_iqcode_agrees_with_jags(shared):
    priors = {
        "reference_sensitivity": {"type": "beta", "a": 17, "b": 3},
        "reference_specificity": {"type": "beta", "a": 18, "b": 2},
    }
    data = shared / "data/reviews/iqcode_quadas.csv"
    result = estimate(data, reference="reference", priors=priors, draws=2500)
    assert result.ok
    rows = jags_rows(shared, "iqcode_quadas", "varies=1")
    assert len(rows) == 18
    for row in rows.to_dict("records"):
        draws = draws_of(row["quantity"], result.analyses[0].runs[0].fit).reshape(4, -1)
        for point, share in {"median": 0.5, "lower": 0.025, "upper": 0.975}.items():
            error = np.hypot(row[f"mcse_{point}"], array_stats.mcse(draws, method="quantile", prob=share))
            assert abs(np.quantile(draws, share) - row[point]) < 4 * error, (row["quantity"], point)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {}}, r"Give priors.*between: \[0.6, 0.9\]"),
        ({"priors": {"reference_sensitivity": BETA}}, "Give priors"),
        ({"priors": PRIORS | {"reference_specificity": 0.98}}, "only at 1"),
        ({"priors": PRIORS | {"reference_sensitivity": {"type": "beta", "a": 3}}}, "both `a` and `b`"),
        ({"priors": {rate: {"type": "beta", "a": 1, "b": 1} for rate in PRIORS}}, "no better than chance"),
        ({"priors": PRIORS | {"reference_sensitivity": {"smear": BETA}}}, "which column"),
        (
            {"priors": PRIORS | {"reference_sensitivity": {"smear": BETA}}, "reference": "Reference"},
            "'culture'",
        ),
        (
            {"data": ROWS.assign(Reference=["a", None, *"aab"]), "reference": "Reference"},
            "no reference standard for B",
        ),
        ({"data": ROWS.assign(Reference=[1, None, 1, 2, 2]), "reference": "Reference"}, "for B"),
        ({"data": ROWS.assign(study=list("AABCD"))}, "more than one row"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(dxeval.InputError, match=message):
        estimate(**options)


def test_a_report_of_groups_tells_corrected_results_from_others(tmp_path):
    estimate(by="age", draws=1500).save(tmp_path / "results.nc")
    result = dxeval.load(tmp_path / "results.nc")
    assert result.ok
    kinds = {run.key["group"]: {each.kind for each in run.fit.cautions} for run in result.analyses[0].runs}
    assert {"unused_reference", "one_arm", "few_studies", "rests_on_priors"} <= kinds["adults"]
    assert "uncorrected" in kinds["children"]
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    for words in (
        "Reference taken as perfect",
        "No dependence",
        "fixed at 1",
        "except where there is only one",
    ):
        assert words in page
    assert "reference standard to be right" not in page and "could not be drawn" not in page
