import errno
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

SPEC = """
    analyses:
      first:
        estimate: {design: toy_sample, data: y.csv, estimators: [toy_mean]}
      second:
        estimate: {design: toy_sample, data: y.csv, estimators: [{type: toy_mean, crash: false}]}
"""


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def test_run_writes_the_files_of_the_design_and_tables_to_standard_output(spec, cli):
    done = cli("run", spec(SPEC), "--png")
    assert done.status == 0 and "4.86 (2.27 to 7.44)" in done.out and "spec-results" in done.err
    figures = {
        f"figures/{name}-estimates.{kind}" for name in ("first", "second") for kind in ("svg", "pdf", "png")
    }
    tables = {"estimates.csv", "parameters.csv", "tests.csv"}
    tables |= {
        f"tables/{name}-{kind}.csv"
        for name in ("first", "second")
        for kind in ("estimates", "tests", "parameters")
    }
    assert set(contents("spec-results")) == {".dxeval.json", "results.nc", "report.html", *tables, *figures}


def test_an_analysis_that_fails_gives_status_1_and_the_others_are_written(spec, cli):
    done = cli("run", spec(SPEC.replace("false", "true")), "--out", "out")
    assert done.status == 1 and "a bug" in done.out
    assert list(pd.read_csv("out/estimates.csv").analysis) == ["first"]
    assert "a bug" in Path("out/report.html").read_text("utf-8")


def test_report_rebuilds_everything_without_the_inputs(spec, cli):
    cli("run", spec(SPEC), "--out", "out")
    Path("y.csv").unlink()
    before = contents("out")
    Path("out/report.html").unlink()
    assert cli("report", "out/results.nc").status == 0
    assert contents("out") == before
    Path("out/.dxeval.json").unlink()
    assert cli("report", "out/results.nc").status == 0


def test_a_new_run_removes_its_own_stale_files_and_no_others(spec, cli):
    cli("run", spec(SPEC), "--out", ".")
    Path("figures/mine.svg").write_text("mine")
    Path("figures/first-estimates.svg").write_text("edited")
    assert cli("run", "spec.yaml", "--out", ".", "--no-report").status == 0
    assert contents("figures") == {"mine.svg": b"mine", "first-estimates.svg": b"edited"}
    assert not Path("report.html").exists() and Path("y.csv").exists()


@pytest.mark.parametrize("name", ["estimates.csv", "report.html", "figures/first-estimates.svg"])
def test_a_file_that_is_not_ours_is_never_replaced(spec, cli, name):
    Path("figures").mkdir()
    Path(name).write_text("mine")
    done = cli("run", spec(SPEC), "--out", ".")
    assert done.status == 2 and "not written by dxeval" in done.err
    assert Path(name).read_text() == "mine"


def test_a_table_that_was_edited_is_never_replaced(spec, cli):
    cli("run", spec(SPEC), "--out", "out", "--no-report")
    Path("out/estimates.csv").write_text("my remarks")
    assert cli("run", "spec.yaml", "--out", "out", "--no-report").status == 2
    assert Path("out/estimates.csv").read_text() == "my remarks"


def test_an_input_is_never_replaced_even_if_we_once_wrote_it(spec, cli):
    cli("run", spec(SPEC), "--out", ".", "--no-report")
    Path("y.csv").replace("tests.csv")
    done = cli("run", spec(SPEC.replace("y.csv", "tests.csv")), "--out", ".")
    assert done.status == 2 and "is an input" in done.err


@pytest.mark.parametrize(
    ("error", "status"), [(OSError(errno.ENOSPC, "No space"), 1), (KeyboardInterrupt(), 130)]
)
def test_a_full_disk_or_an_interrupt_leaves_earlier_results_whole(spec, cli, monkeypatch, error, status):
    cli("run", spec("    seed: 1" + SPEC), "--out", "out", "--no-report")
    before, write = contents("out"), Path.write_bytes

    def failing(path, content):
        write(path, content[: len(content) // 2] if content.startswith(b"\x89HDF") else content)
        if content.startswith(b"\x89HDF"):
            raise error

    monkeypatch.setattr(Path, "write_bytes", failing)
    Path("y.csv").write_text("y\n1\n9\n")
    assert cli("run", "spec.yaml", "--out", "out", "--no-report").status == status
    assert contents("out") == before


def test_a_run_that_gives_nothing_leaves_earlier_results_whole(spec, cli):
    cli("run", spec("    seed: 1" + SPEC), "--out", "out", "--no-report")
    before = contents("out")
    failing = SPEC.replace("false", "true").replace("[toy_mean]", "[{type: toy_mean, fail_above: 0}]")
    failing += (
        "      third:\n        simulate: {design: meta_analysis, estimators: [{type: bivariate, inference: "
        "wald}], replicates: 2,\n"
    )
    failing += "          scenario: {sensitivity: 0.8, specificity: 0.8, studies: 1}}"
    assert cli("run", spec("    seed: 1" + failing), "--out", "out").status == 1
    shutil.rmtree("out/.dxeval-blocks")
    assert contents("out") == before


def test_list_shows_what_the_classes_say(cli):
    assert all(name in cli("list").out for name in ("simulate", "meta_analysis", "youden", "lr_test"))
    assert "The prevalences at which it is wanted" in cli("list", "ppv").out
    assert all(word in cli("list", "meta_analysis").out for word in ("Columns", "TP", "scenario"))
    assert "Did you mean 'youden'" in cli("list", "yuoden").err


def test_every_example_is_copied_with_its_data_and_passes_check(cli, examples, tmp_path):
    for path in examples.glob("*.yaml"):
        assert path.stem in cli("example").out
        assert cli("example", path.stem, tmp_path / path.stem).status == 0
        assert cli("check", tmp_path / path.stem / path.name).status == 0


def test_an_example_does_not_replace_an_edited_copy(cli, tmp_path):
    (tmp_path / "coronary.yaml").write_text("mine")
    assert cli("example", "coronary", tmp_path).status == 2
    assert contents(tmp_path) == {"coronary.yaml": b"mine"}


@pytest.mark.parametrize("arguments", [["run"], ["walk"], ["run", "absent.yaml"], ["report", __file__]])
def test_a_wrong_command_gives_status_2(cli, arguments):
    done = cli(*arguments)
    assert done.status == 2 and done.err


def imported_by(*arguments):
    code = "import sys; from dxeval.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


def test_nothing_heavy_is_imported_until_it_is_needed(examples, tmp_path):
    assert not imported_by("--help") & {"numpy", "pandas", "jax"}
    quick = imported_by("run", examples / "coronary.yaml", "--out", tmp_path, "--no-report")
    assert not quick & {"jax", "matplotlib", "formulaic", "scipy.stats", "distributed"}
