import numpy as np
import pytest

import dxeval
from dxeval.report.assembly import assemble


def drawn(result):
    """The figures' names. Each must have labelled axes and something on them."""
    figures = result.figures()
    for figure in figures.values():
        assert all(axes.get_xlabel() and (axes.lines or axes.texts) for axes in figure.axes if axes.axison)
    return {name.rsplit("-", 1)[-1] for name in figures}


def section_of(result):
    return assemble(result.analyses[0])


def test_patient_rows_show_both_estimates_and_the_check(pbc, estimate, tmp_path):
    result = estimate(pbc, ["bili"], [365.25, 1826.25], ["ipcw", "hr_to_roc"])
    result.save(tmp_path / "result.nc")
    loaded = dxeval.load(tmp_path / "result.nc")
    section = section_of(loaded)
    assert section.answer == section_of(result).answer
    assert "the AUC is 0.86" in section.answer
    assert "By the Cox model, the AUC is 0.6" in section.remark
    assert section.diagnostics[1].startswith("There is evidence against proportional hazards")
    assert section.tables[-1].rows["Cases"].tolist() == [30, 115]
    assert drawn(loaded) == {"auc", "roc", "proportional_hazards"}


def test_groups_and_empty_horizons_are_drawn(pbc, estimate):
    rows = pbc.assign(perfect=pbc["event"])
    result = estimate(
        rows, ["bili", "perfect"], [0, 500, 1000, 4000, 9000], ["hr_to_roc", "ipcw"], by="in_trial"
    )
    said = result.cautions.groupby("kind")["caution"].sum()
    assert "9,000" not in said["few_events"]
    assert "9,000" in said["no_controls"]
    assert section_of(result).answer.startswith("In 2 groups")
    assert drawn(result) == {"overview", "auc", "roc", "proportional_hazards"}


def test_a_failed_fit_adds_nothing(pbc, estimate):
    assert not section_of(estimate(pbc, ["bili"], [9000])).figures


def test_a_binary_scenario(evaluate, baseline):
    marker = {"type": "binary", "positivity": 0.1}
    result = evaluate([0, 1], hazard_ratio=5.75, marker=marker, survival=baseline("constant"))
    assert "sensitivity of 39.0% and a specificity of 90.0% at time 0" in section_of(result).answer
    assert drawn(result) == {"rates", "youden"}


def test_each_line_is_the_scenario_that_its_legend_names(evaluate, values):
    result = evaluate([1e-3, 10], vary={"hazard_ratio": [1.5, 3], "marker.sd": [1, 2]})
    (figure,) = (figure for name, figure in result.figures().items() if name.endswith("auc"))
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [
        "hazard ratio 1.5",
        "hazard ratio 3",
    ]
    assert [axes.get_title() for axes in figure.axes] == ["sd 1", "sd 2"]
    ends = [[line.get_ydata()[-1] for line in axes.lines[:2]] for axes in figure.axes]
    assert np.transpose(ends).ravel() == pytest.approx(values(result, "auc", time=10))


def test_published_markers_say_when_they_cross(convert):
    rows = [{"hazard_ratio": 1.622, "positivity": 0.479}, {"hazard_ratio": 3.178, "positivity": 0.264}]
    section = section_of(result := convert(rows, [1, 20]))
    assert "the AUCs of A and B cross at time 6." in section.remark
    assert "extrapolated" in set(result.cautions.kind)


def test_one_published_marker_in_two_groups_stays_two():
    result = dxeval.estimate(
        design={
            "type": "published_hazard_ratio",
            "horizons": [2],
            "survival": {"type": "median", "of": "cohort", "time": 2},
            "target_auc": [0.6],
        },
        data=[
            {"study": study, "marker": "p16", "hazard_ratio": ratio, "positivity": 0.3}
            for study, ratio in (("A", 0.5), ("B", 1.4))
        ],
        by="study",
        estimators=["hr_to_roc"],
        estimands=["auc"],
    )
    section = section_of(result)
    assert "0.595 for A and 0.550 for B" in section.answer
    assert any("reversed" in note for note in section.tables[0].footnotes)


def test_few_events_still_make_two_periods(patients, estimate):
    result = estimate(patients(25), ["a"], [1], ["hr_to_roc"])
    (figure,) = (figure for name, figure in result.figures().items() if name.endswith("hazards"))
    assert len(figure.axes[0].lines[0].get_xdata()) == 2


def test_many_published_markers(convert):
    rows = [
        {"hazard_ratio": r, "lower": r / 1.3, "upper": r * 1.3, "per": "SD"} for r in np.linspace(0.5, 3, 11)
    ]
    result = convert(rows, [2], target_auc=[0.8])
    assert "is from 0.50" in section_of(result).answer
    assert "per SD to give an AUC of 0.8" in section_of(result).remark
    assert drawn(result) == {"auc", "auc_intervals", "rates", "youden", "roc", "skewness"}
