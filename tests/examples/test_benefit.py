"""The example plugin, installed from its own distribution into a scratch folder and used from outside."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import dxeval

pytestmark = pytest.mark.slow

PLUGIN = Path(__file__).parents[2] / "examples" / "dxeval_benefit"
BUILT_INS = """
seed: 1
analyses:
  review:
    estimate:
      design: meta_analysis
      data: {data}/copeptin.csv
      estimators: [trivariate, mean_logit]
      estimands: [sensitivity, specificity, prevalence, {{type: net_benefit, threshold: 0.2}}]
  paired:
    estimate:
      design:
        type: paired_tests
        tests: [dobutamine_echo, stress_echo, ct]
        disease: angiography
        count: patients
      data: {data}/coronary_stenosis.csv
      estimators: [lr_test]
      estimands: [sensitivity, specificity, prevalence, {{type: net_benefit, threshold: 0.2}}]
"""
LEGENDS = """
import sys, dxeval, dxeval_benefit
from matplotlib.figure import Figure

for analysis in dxeval.load(sys.argv[1]).analyses:
    figure = Figure()
    dxeval_benefit.dxeval_report(analysis).figures[0].draw(figure)
    print(*(text.get_text() for text in figure.legends[0].texts), sep="; ")
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python with the plugin installed."""
    site = tmp_path_factory.mktemp("site")
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", site, PLUGIN], check=True
    )
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments],
            env=os.environ | {"PYTHONPATH": path},
            cwd=site.parent,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module")
def own(python, tmp_path_factory):
    out = tmp_path_factory.mktemp("own")
    python("-m", "dxeval", "run", PLUGIN / "benefit.yaml", "--out", out)
    return out


@pytest.fixture(scope="module")
def built_in(python, tmp_path_factory, examples):
    folder = tmp_path_factory.mktemp("built_in")
    (folder / "spec.yaml").write_text(BUILT_INS.format(data=examples / "data"))
    python("-m", "dxeval", "run", folder / "spec.yaml", "--out", folder / "out", "--no-report")
    return folder / "out"


def test_net_benefit_from_yaml_is_true_positives_less_weighted_false_positives(own):
    rows = pd.read_csv(own / "estimates.csv").query("estimand == 'net_benefit'")
    assert rows["at_threshold"].tolist() == [0.1, 0.2]
    np.testing.assert_allclose(rows["estimate"], [(45 - 30 / 9) / 200, (45 - 30 / 4) / 200])
    # Each patient scores 1, -1/4 or 0, and net benefit is their mean.
    assert rows["se"].iloc[1] == pytest.approx(stats.sem(np.repeat([1, -1 / 4, 0], [45, 30, 125])), rel=0.05)


def test_simulation_meets_the_scenarios_truth(own):
    rows = pd.read_csv(own / "performance.csv").set_index("measure")
    assert rows.loc["bias", "truth"] == pytest.approx(0.25 * 0.9 - 0.75 * 0.2 / 4)
    for measure, expected in [("bias", 0), ("coverage", 0.95)]:
        assert abs(rows.loc[measure, "value"] - expected) < 3 * rows.loc[measure, "mcse"]


def test_the_report_has_the_plugins_sentence_and_figure(own):
    report = (own / "report.html").read_text(encoding="utf-8")
    assert "is worth 20.8" in report
    assert "could not" not in report
    assert (own / "figures" / "study-decision_curve.svg").is_file()


def test_its_figure_draws_a_curve_for_each_built_in_fit(python, built_in):
    assert python("-c", LEGENDS, built_in / "results.nc").splitlines() == [
        "trivariate; mean_logit; Treat no one; Treat everyone",
        "lr_test, dobutamine_echo; lr_test, stress_echo; lr_test, ct; Treat no one; Treat everyone",
    ]


@pytest.mark.parametrize("estimator", ["trivariate", "lr_test"])
def test_built_in_estimators_give_the_estimand_an_interval(built_in, estimator):
    rows = pd.read_csv(built_in / "estimates.csv").query("estimator == @estimator and contrast.isna()")
    se, sp, p = (
        rows.query("estimand == @name")["estimate"].to_numpy()
        for name in ("sensitivity", "specificity", "prevalence")
    )
    benefit = rows.query("estimand == 'net_benefit'")
    np.testing.assert_allclose(benefit["estimate"], se * p - (1 - sp) * (1 - p) / 4)
    assert len(benefit) == len(se) > 0
    assert benefit.eval("lower < estimate < upper").all()


def test_paired_tests_are_compared_on_the_estimand(built_in):
    rows = pd.read_csv(built_in / "estimates.csv").query("analysis == 'paired' and estimand == 'net_benefit'")
    first, second, third, *differences = rows["estimate"]
    assert differences == pytest.approx([first - second, first - third, second - third])


def test_its_estimator_for_a_built_in_design_gives_the_t_interval(built_in, examples):
    studies = pd.read_csv(examples / "data" / "copeptin.csv")
    logits = np.log((studies["TP"] + 0.5) / (studies["FN"] + 0.5))
    expected = expit([logits.mean(), *stats.ttest_1samp(logits, 0).confidence_interval()])
    row = pd.read_csv(built_in / "estimates.csv").query("estimator == 'mean_logit'").iloc[0]
    np.testing.assert_allclose(row[["estimate", "lower", "upper"]].astype(float), expected, rtol=1e-6)


def test_its_store_opens_where_the_plugin_is_not_installed(own):
    result = dxeval.load(own / "results.nc")
    assert result.versions["dxeval-benefit"] == "0.1.0"
    assert result["study"].derive(["youden"])["estimate"].item() == pytest.approx(0.7)


def test_its_components_conform_and_are_listed_with_their_options(python):
    assert "4 passed" in python("-m", "pytest", "-q", "-p", "no:cacheprovider", PLUGIN / "conformance.py")
    assert "Risks of disease" in python("-m", "dxeval", "list", "net_benefit")


def test_it_uses_only_public_names():
    used = set()
    for file in (PLUGIN / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                used |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Import):
                used |= {alias.name for alias in node.names}
            elif isinstance(node, ast.Attribute):
                used.add(ast.unparse(node))
    ours = {name.removeprefix("dxeval.") for name in used if name.startswith("dxeval.")}
    assert "Estimand" in ours
    assert ours <= set(dxeval.__all__)
