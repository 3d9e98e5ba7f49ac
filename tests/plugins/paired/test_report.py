"""The report's words, tables and figures."""

import io

import pandas as pd
import pytest

import dxeval
from dxeval_paired.lr_test.report import section as sections_of


def section_of(analysis):
    return sections_of(analysis)[0]


def test_the_coronary_report(coronary):
    section = section_of(dxeval.estimate(**coronary).analyses[0])
    assert "χ² = 88.66 on 4 df" in section.remark and "sensitivity runs from 75.6%" in section.answer
    thinnest, conventional, robustness, _ = section.diagnostics
    wald = dxeval.estimate(**coronary | {"estimators": [{"type": "lr_test", "statistic": "wald"}]}).tests
    assert conventional.rows["χ²"].item() == f"{wald['statistic'][0]:.2f}"
    assert "dobutamine_echo −, stress_echo −, ct −, with 96 of 921 patients verified" in thinnest
    sensitivity = robustness.rows.set_index(["Test", "Analysis"])["Sensitivity"]["dobutamine_echo"]
    assert sensitivity["Verified patients only"] == f"{576 / 618:.1%}"
    assert [str(reference) for reference in section.references] == ["Begg and Greenes 1983", "Holm 1979"]


def test_one_more_diseased_patient_is_what_a_refit_gives(analyse, rows_of):
    cells = {"1": (30, 10, 5), "0": (0, 10, 190)}
    section = section_of(analyse(cells).analyses[0])
    refit = rows_of(analyse(cells | {"0": (1, 10, 189)}).estimates, "sensitivity")["estimate"].item()
    shown = section.diagnostics[0].rows.set_index("Analysis")["Sensitivity"]
    assert shown["One more diseased"] == f"{refit:.1%}"
    assert analyse(cells).cautions.kind.tolist() == ["fragile"]


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"11": (40, 10, 0), "10": (20, 15, 0), "01": (5, 45, 0), "00": (0, 0, 900)}, "only bounded"),
        ({"11": (30, 0, 0), "10": (5, 0, 0), "01": (0, 12, 0), "00": (0, 90, 0)}, "is 100.0% ("),
        ({"11": (0, 3, 1), "00": (0, 40, 2)}, "shows neither that the tests differ"),
        ({"1": (26, 11, 30), "0": (7, 44, 782)}, "sensitivity is 29.2%"),
    ],
    ids=["screen positive", "infinite", "nobody diseased", "one test"],
)
def test_awkward_tables_are_told_and_drawn(analyse, cells, words):
    result = analyse(cells)
    section = section_of(result.analyses[0])
    assert words in section.answer + section.remark
    for figure in result.figures().values():
        figure.savefig(io.BytesIO(), format="svg")


def test_groups_are_reported_from_a_store(coronary, tmp_path):
    rows = coronary["data"]
    coronary["data"] = pd.concat(
        [rows.assign(site="A"), rows.assign(site="B", patients=2 * rows["patients"])]
    )
    result = dxeval.estimate(**coronary | {"estimators": [{"type": "lr_test", "draws": 200}]}, by="site")
    result.save(tmp_path / "results.nc")
    section = section_of(dxeval.load(tmp_path / "results.nc").analyses[0])
    assert section.answer == section_of(result.analyses[0]).answer
    assert len({chart.name for chart in section.figures}) == 4


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"11": (40, 10, 0), "10": (20, 15, 0), "01": (5, 45, 0)}, "Every patient has a positive result"),
        ({"1": (40, 0, 10), "0": (5, 0, 90)}, "If an empty cell means no disease"),
    ],
)
def test_data_that_look_cut_short_get_a_note(analyse, cells, words):
    assert words in " ".join(analyse(cells).cautions.caution)


def test_a_test_coded_backwards_gets_a_caution(analyse):
    result = analyse({"1": (10, 80, 0), "0": (90, 20, 0)})
    assert "a is positive more often in the healthy" in result.cautions.caution[0]


def test_the_words_give_the_level_and_what_was_conditioned_on(coronary):
    coronary["design"] |= {"tests": ["dobutamine_echo", "stress_echo"], "strata": ["ct"]}
    section = section_of(dxeval.estimate(**coronary, level=0.9).analyses[0])
    assert "judged at the 10% level" in section.remark
    assert "conditioning on dobutamine_echo, stress_echo, ct jointly" in section.methods
