"""The compiled program: that it is fast, and that neither the cache nor the cores change a number."""

import subprocess
import sys

import pytest

from dxeval.mcmc import program

pytestmark = pytest.mark.slow

SCRIPT = """
import os, sys
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import dxeval, dxeval_meta
assert "jax" not in sys.modules
estimator = {"type": "hsproc", "draws": 1000}
result = dxeval.estimate(design="meta_analysis", data=sys.argv[1], estimators=[estimator], seed=1)
assert "blackjax" not in sys.modules
print(result.estimates.estimate.tolist())
"""


def test_a_later_run_on_one_core_loads_the_program_and_gives_the_same_numbers(hsproc, examples, monkeypatch):
    monkeypatch.setattr(program, "_loaded", {})
    first = hsproc(data := examples / "data/copeptin.csv")
    later = subprocess.run([sys.executable, "-c", SCRIPT, data], capture_output=True, text=True)
    assert later.stdout.strip() == str(first.estimates.estimate.tolist()), later.stderr


def test_xla_still_makes_the_sampler_one_function(hsproc, copeptin, monkeypatch):
    """The attribute that asks for it is undocumented, and losing it would only show as slowness."""
    monkeypatch.setattr(program, "_loaded", {})
    hsproc(copeptin)
    (compiled,) = set(program._loaded.values())
    entry = compiled.as_text().partition("\nENTRY ")[2]
    assert 'xla_cpu_small_call="true"' in entry and " while(" not in entry
