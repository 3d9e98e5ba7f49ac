import subprocess
import sys
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import pandas as pd
import pytest

import dxeval
from dxeval.running import checkpoints
from dxeval.running.blocks import Block

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("toy")]

PAIRED = """
    {seed}
    analyses:
      size:
        simulate:
          design: paired_tests
          scenario: {{n: 300, prevalence: 0.3, sensitivity: [0.8, 0.9], specificity: [0.8, 0.7]}}
          estimators: [lr_test]
          estimands: [sensitivity]
          replicates: {replicates}
"""


def simulate(**more):
    usual = {
        "design": "toy_sample",
        "scenario": {"n": 10},
        "estimators": ["toy_mean"],
        "replicates": 1100,
        "seed": 1,
    }
    return dxeval.simulate(**usual | more)


@pytest.fixture
def computed(monkeypatch):
    numbers, compute = [], Block.compute
    monkeypatch.setattr(Block, "compute", lambda block: numbers.append(block.number) or compute(block))
    return numbers


def test_threads_and_processes_give_the_numbers_of_a_serial_run():
    with ThreadPoolExecutor(3) as threads:
        assert simulate(executor=threads).replicates.equals(simulate().replicates)
    assert simulate(workers=2).replicates.equals(simulate().replicates)


def test_workers_draw_the_same_uncertain_values():
    uncertain = {"mean": {"type": "normal", "sd": 1}}
    one, two = (simulate(uncertain=uncertain, replicates=300, workers=count) for count in (1, 2))
    assert one.replicates.equals(two.replicates) and one.replicates["truth"].nunique() == 300


def test_an_executor_that_cancels_the_work_is_named():
    class Gone(Executor):
        def submit(self, function):
            future = Future()
            future.cancel()
            future.set_running_or_notify_cancel()
            return future

    with pytest.raises(dxeval.DxevalError, match="scheduler may have gone"):
        simulate(executor=Gone())


def test_dask_gives_the_numbers_of_a_serial_run(spec, cli):
    distributed = pytest.importorskip("distributed")
    path = spec(PAIRED.format(seed="seed: 1", replicates=1200))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        assert (
            cli("run", path, "--out", "there", "--no-report", "--scheduler", cluster.scheduler_address).status
            == 0
        )
        assert cluster.scheduler.n_tasks >= 2
    assert dxeval.load("there/results.nc").replicates.equals(dxeval.run(path).replicates)


def test_a_worker_that_dies_once_costs_nothing(toy, tmp_path):
    result = simulate(estimators=[toy.Mean(die_once_at=str(tmp_path / "died"))], workers=2)
    assert (tmp_path / "died").exists() and result.ok
    assert result.replicates.equals(simulate().replicates)


def test_a_block_that_always_kills_its_worker_is_all_that_is_lost(toy):
    result = simulate(estimators=[toy.Mean(die_at_size=100)], workers=2)
    found, whole = (r.replicates.query("target == 'mean'").estimate for r in (result, simulate()))
    assert found[:1000].equals(whole[:1000]) and found[1000:].isna().all()
    assert "100 × The worker process died." in list(result.performance.note)
    assert not result.ok


def test_only_missing_and_damaged_blocks_are_computed_again(toy, tmp_path, computed):
    options = {"checkpoints": tmp_path, "estimators": [toy.Mean(fail_above=0.3)]}
    first = simulate(**options)
    missing, damaged, *_ = tmp_path.glob("*.npz")
    missing.unlink()
    damaged.write_bytes(damaged.read_bytes()[:500])
    computed.clear()
    pd.testing.assert_frame_equal(simulate(**options).performance, first.performance)
    assert len(computed) == 2


@pytest.mark.parametrize(
    "change",
    [{"seed": 2}, {"level": 0.9}, {"scenario": {"n": 11}}, {"estimands": ["spread"]}, "version", "source"],
)
def test_blocks_of_anything_else_are_never_reused(tmp_path, computed, monkeypatch, change):
    simulate(checkpoints=tmp_path)
    if change == "version":
        monkeypatch.setattr(checkpoints, "versions", lambda: {"dxeval": "9"})
    if change == "source":
        monkeypatch.setattr(checkpoints, "_source_hash", str)
    simulate(checkpoints=tmp_path, **change if isinstance(change, dict) else {})
    assert computed == [0, 1, 2, 3, 4] * 2


def test_after_a_kill_the_same_command_resumes_even_with_no_seed(spec, cli, tmp_path, computed):
    path = spec(PAIRED.format(seed="", replicates=3000))
    blocks = tmp_path / "out" / ".dxeval-blocks"
    with subprocess.Popen(
        [sys.executable, "-m", "dxeval", "run", path, "--out", "out", "--no-report"]
    ) as process:
        while process.poll() is None and not list(blocks.rglob("*.npz")):
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / "out" / "results.nc").exists()
    assert cli("run", path, "--out", "out", "--no-report").status == 0
    assert 0 not in computed and not blocks.exists()
    resumed = dxeval.load("out/results.nc")
    whole = dxeval.run(spec(PAIRED.format(seed=f"seed: {resumed['size'].seed}", replicates=3000)))
    assert resumed.replicates.equals(whole.replicates)
