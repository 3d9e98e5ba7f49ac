"""Nothing is lost, and nothing leaks."""

import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import xarray as xr
from attrs import frozen

import dxeval
from dxeval import Fit, Parameter
from dxeval.cli import main

ONE = """
    seed: 1
    analyses:
      first:
        estimate: {design: toy_sample, data: y.csv, estimators: [toy_mean], by: arm}
"""
LONG = """
    analyses:
      size:
        simulate:
          design: paired_tests
          scenario: {n: 300, prevalence: 0.3, sensitivity: [0.8, 0.9], specificity: [0.8, 0.7]}
          estimators: [lr_test]
          estimands: [sensitivity]
          replicates: 500000
"""


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_rows_unused_columns_and_folders_reach_no_output(spec, cli, tmp_path):
    path = spec(f"""
        # Kept for Secretname
        analyses:
          rows:
            estimate:
              design: toy_sample
              data: [{{y: 1.25, name: Secretname}}, {{y: 2.7183, name: Secretname}}, {{y: 9}}]
              estimators: [toy_mean]
          file:
            estimate: {{design: toy_sample, data: '{tmp_path / "y.csv"}', estimators: [toy_mean]}}
    """)
    assert cli("run", path, "--out", "out").status == 0
    for name, content in contents("out").items():
        assert b"Secretname" not in content and tmp_path.name.encode() not in content, name
    assert "2.7183" not in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("where", "options"),
    [
        ("Patient_ID != 'Secret3' and y != 77", {}),
        ("`chart no` not in ['Secret3', 'Secret4'] and y != 77", {"id": "Chart no"}),
        ({"Patient_ID": ["Secret1", "Secret2", "Secret5"]}, {}),
    ],
)
def test_an_identifier_in_where_reaches_no_page(toy, tmp_path, where, options):
    @frozen(kw_only=True)
    class Identified(toy.Sample):
        id: str | None = None

    rows = [{"Patient_ID": f"Secret{n}", "chart no": f"Secret{n}", "y": n} for n in range(6)]
    result = dxeval.estimate(design=Identified(**options), data=rows, estimators=[toy.Mean()], where=where)
    result.report(tmp_path / "report.html")
    shown = (tmp_path / "report.html").read_text("utf-8") + str(result)
    assert "Secret" not in shown and ("y != 77" in shown) == isinstance(where, str)


def test_an_identifier_in_a_variant_reaches_no_page(toy, tmp_path):
    rows = [{"Patient_ID": f"Secret{n}", "y": n} for n in range(6)]
    vary = {"where": ["Patient_ID != 'Secret1'", {"Patient_ID": ["Secret2", "Secret3", "Secret5"]}, "y > 0"]}
    result = dxeval.estimate(design=toy.Sample(), data=rows, estimators=[toy.Mean()], vary=vary)
    result.report(tmp_path / "report.html")
    assert "Secret" not in (tmp_path / "report.html").read_text("utf-8") + str(result)
    assert list(result.estimates["where"].unique()) == ["selection 1", "selection 2", "y > 0"]


def test_an_analysis_that_cannot_be_stored_costs_no_other(spec, cli, monkeypatch):
    from dxeval.store import writing

    to_bytes = writing.to_bytes

    def failing(record):
        if any(each.name == "second" and each.runs for each in record.analyses):
            raise ValueError("unstorable")
        return to_bytes(record)

    monkeypatch.setattr(writing, "to_bytes", failing)
    second = "      second:\n        estimate: {design: toy_sample, data: y.csv, estimators: [toy_mean]}"
    assert cli("run", spec(ONE + second), "--out", "out", "--no-report").status == 1
    stored = dxeval.load("out/results.nc")
    assert len(stored["first"].estimates) and "unstorable" in stored["second"].error
    assert "second" in Path("out/estimates.csv").read_text("utf-8")


def test_a_locked_file_leaves_all_as_they_were(spec, cli, monkeypatch):
    cli("run", spec(ONE), "--out", "out", "--no-report")
    before, replace = contents("out"), os.replace

    def locked(source, target):
        if "tests.csv" in (Path(source).name, Path(target).name):
            raise PermissionError(13, "The file is open elsewhere", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", locked)
    Path("y.csv").write_text("y,arm\n1,a\n9,a\n3,b\n8,b\n")
    assert cli("run", "spec.yaml", "--out", "out", "--no-report").status == 1
    assert contents("out") == before


def test_an_unwritable_folder_is_found_before_fitting(spec, cli, monkeypatch):
    def refused(dir):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("dxeval.store.folder.TemporaryFile", refused)
    done = cli("run", spec(ONE), "--out", "out")
    assert done.status == 2 and "Nothing can be written" in done.err


def test_each_spec_keeps_its_own_checkpoints_and_an_empty_seed_is_drawn_again(spec, cli):
    from dxeval.store.folder import Folder

    theirs, ours = (Folder(Path("out")).checkpoints(Path(name)) for name in ("other.yaml", "spec.yaml"))
    for folder in (theirs, ours):
        folder.mkdir(parents=True)
        (folder / "seed").touch()
    assert cli("run", spec(ONE.replace("seed: 1", "")), "--out", "out", "--no-report").status == 0
    assert (theirs / "seed").exists() and not ours.exists()


def test_no_damaged_byte_loads_as_a_result(spec):
    dxeval.run(spec(ONE)).save("whole.nc")
    whole = Path("whole.nc").read_bytes()
    estimate = whole.index(np.float64(7 / 3).tobytes())
    for position in [estimate + 6, *np.random.default_rng(1).integers(len(whole), size=20)]:
        damaged = bytearray(whole)
        damaged[position] ^= 0x10
        Path("damaged.nc").write_bytes(damaged)
        with pytest.raises(dxeval.InputError):
            dxeval.load("damaged.nc")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It finds the workers in /proc.")
@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL"])
def test_workers_end_with_the_run(spec, how):
    def alive(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    command = [sys.executable, "-m", "dxeval", "run", spec(LONG), "--out", "out", "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(Path("out").rglob("*.npz")):
            time.sleep(0.05)
        files = Path(f"/proc/{process.pid}/task").glob("*/children")
        workers = [pid for file in files for pid in file.read_text().split()]
        process.send_signal(getattr(signal, how))
    patience = time.monotonic() + 60
    while any(map(alive, workers)) and time.monotonic() < patience:
        time.sleep(0.05)
    assert len(workers) >= 2 and not any(map(alive, workers))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
def test_a_forking_pool_does_not_hang_after_sampling(examples):
    program = f"""
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
import dxeval

quick = dict(estimators=[dict(type="hsproc", draws=1000)], estimands=["sensitivity"], seed=1)

def fit():
    data = {str(examples / "data" / "copeptin.csv")!r}
    result = dxeval.estimate(design="meta_analysis", data=data, **quick)
    return result.analyses[0].runs[0].failure

assert not fit()
with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
    scenario = dict(studies=8, sensitivity=0.8, specificity=0.8)
    given = dict(design="meta_analysis", scenario=scenario, replicates=2, **quick)
    pooled = dxeval.simulate(**given, executor=pool).replicates
    assert pooled.estimate.notna().all() and pooled.equals(dxeval.simulate(**given).replicates)
    assert "spawn" in pool.submit(fit).result()
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=600)


def test_a_dask_client_serves_until_it_is_closed(toy):
    distributed = pytest.importorskip("distributed")
    given = {
        "design": toy.Sample(),
        "scenario": {"n": 10},
        "estimators": [toy.Mean()],
        "replicates": 600,
        "seed": 1,
    }
    with distributed.Client(processes=False, dashboard_address=None) as client:
        assert dxeval.simulate(**given, executor=client).replicates.equals(
            dxeval.simulate(**given).replicates
        )
        executor = client.get_executor()
    for closed in (client, executor):
        with pytest.raises(dxeval.DxevalError):
            dxeval.simulate(**given, executor=closed)


def test_what_would_not_fit_in_memory_is_refused():
    with pytest.raises(dxeval.InputError, match="fewer points or fewer draws"):
        dxeval.estimate(
            design={"type": "paired_tests", "tests": ["t"], "count": "n"},
            data=[{"t": t, "disease": d, "n": 20} for t in (0, 1) for d in (0, 1)],
            estimators=[{"type": "lr_test", "draws": 200_000}],
            estimands=[{"type": "ppv", "prevalence": np.linspace(0.01, 0.99, 3000).tolist()}],
        )


def test_a_western_terminal_gets_minus_signs_and_excel_gets_accents(spec, monkeypatch):
    Path("y.csv").write_text("y,arm\n-1,é\n-2,é\n-5,b\n-9,b\n", encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    main(["run", spec(ONE), "--out", "out", "--no-report"])
    terminal.flush()
    shown = terminal.buffer.getvalue()
    assert b"-1.5" in shown and b"?" not in shown
    assert Path("out/estimates.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_the_users_matplotlib_settings_do_not_reach_a_report(spec):
    result = dxeval.run(spec(ONE))
    result.report("usual.html")
    with matplotlib.rc_context({"axes.facecolor": "black", "lines.markersize": 30, "text.usetex": True}):
        result.report("styled.html")
    usual, styled = (Path(name).read_text("utf-8") for name in ("usual.html", "styled.html"))
    assert "image/svg" in usual and styled == usual


def test_a_label_that_starts_with_an_underscore_is_in_the_legend(examples):
    rows = [
        {"TP": 20 + 3 * n, "FP": 5 + n * n % 7, "FN": 9 - n % 4, "TN": 60, "kit": "_old" if n % 2 else "new"}
        for n in range(10)
    ]
    result = dxeval.estimate(
        design="meta_analysis", data=rows, estimators=[{"type": "bivariate", "covariates": "kit"}]
    )
    legend = result.figures()["analysis-summary_roc"].legends[0]
    assert {"_old", "new"} <= {text.get_text() for text in legend.get_texts()}


def test_each_replicate_keeps_its_own_labels(toy):
    @frozen(kw_only=True)
    class Sorted(dxeval.OneAtATime):
        name = "sorted"

        def fit_one(self, data, context):
            order = np.argsort(data.y.values)
            return Fit(
                {"y": Parameter(data.y.values[order], ("which",))},
                labels={"which": np.array(["a", "b"])[order]},
            )

    y = np.array([[1.0, 2.0], [4.0, 3.0]])
    context = dxeval.Context(design=toy.Sample(), rng=np.random.default_rng(1))
    fit = Sorted().fit(xr.Dataset({"y": (("replicate", "row"), y)}), context)
    assert list(fit.labels["which"]) == ["a", "b"]
    np.testing.assert_array_equal(fit.parameters["y"].value, y)


def test_a_spec_can_be_written_on_another_drive(spec, monkeypatch):
    def across_drives(*paths):
        raise ValueError("path is on mount 'C:', start on mount 'D:'")

    result = dxeval.estimate(design="toy_sample", data="y.csv", estimators=["toy_mean"], seed=1)
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", across_drives)
        result.to_spec("again.yaml")
    assert dxeval.run("again.yaml").estimates.equals(result.estimates)
