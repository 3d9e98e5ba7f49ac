"""On a machine that has no JAX, a sampler says so, and everything else works."""

import subprocess
import sys

import pandas as pd
import pytest

from dxeval import FitError, mcmc
from dxeval.core.provenance import versions

pytestmark = pytest.mark.slow

# A module that is None can be neither imported nor found.
WITHOUT_JAX = "import sys; sys.modules.update(jax=None, jaxlib=None, blackjax=None)\n"
REASON = "jax is not installed"


def python(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.fixture
def command(cli, monkeypatch):
    """In this process, which may have imported JAX before. A fresh one is run once, below."""
    versions()  # They are looked up once in a process, and later tests need JAX among them.
    for name in ("jax", "jaxlib", "blackjax"):
        monkeypatch.setitem(sys.modules, name, None)

    def call(*arguments):
        done = cli(*arguments)
        return done.status, " ".join((done.out + done.err).split())

    return call


@pytest.fixture
def spec(examples, tmp_path):
    def write(verb, **arguments):
        if verb == "estimate":
            arguments["data"] = (examples / "data/copeptin.csv").as_posix()
        analysis = {verb: {"design": "meta_analysis", **arguments}}
        (path := tmp_path / "spec.yaml").write_text(str({"seed": 1, "analyses": {"review": analysis}}))
        return path

    return write


def test_no_public_name_imports_jax():
    imports = "import sys, dxeval, dxeval_meta; from dxeval.mcmc import *"
    assert python(f"{imports}; require_jax(); print('jax' in sys.modules)") == (0, "False")


def test_check_says_why_and_the_other_estimators_run(spec, tmp_path, command):
    path = spec("estimate", estimators=["hsproc", "bivariate"])
    _, said = command("check", path)
    assert "hsproc will fail" in said and REASON in said
    script = "from dxeval.cli import script; sys.exit(script())"
    status, said = python(WITHOUT_JAX + script, "run", path, "--out", tmp_path / "out")
    assert status == 1 and REASON in said and "Traceback" not in said
    rows = pd.read_csv(tmp_path / "out/estimates.csv").query("estimand == 'sensitivity'")
    assert dict(zip(rows.estimator, rows.status, strict=True)) == {"hsproc": "failed", "bivariate": "ok"}
    assert (tmp_path / "out/report.html").exists()


def test_a_sampler_alone_is_refused(spec, command):
    status, said = command("check", spec("estimate", estimators=["hsproc"]))
    assert status == 2 and REASON in said


def test_a_simulation_says_why(spec, tmp_path, command):
    scenario = {"type": "hsproc", "theta": -1.5, "mu_alpha": 3}
    path = spec("simulate", scenario=scenario, estimators=["hsproc", "bivariate"], replicates=3)
    status, said = command("run", path, "--out", tmp_path / "out", "--no-report")
    assert status == 1 and "Every replicate of hsproc failed" in said and REASON in said
    assert "Every replicate of bivariate" not in said


@pytest.mark.usefixtures("command")
def test_the_function_says_why():
    with pytest.raises(FitError, match=REASON):
        mcmc.sample(mcmc.Density(log_density=min, keep=min, start=0), mcmc.Effort(), None)
