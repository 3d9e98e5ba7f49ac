import numpy as np
import pytest

import dxeval
from dxeval.report.assembly import assemble
from dxeval_trials import SNMM, BinaryOutcome, Chances, DiscordantTrial, TwoArmTrial


def section_of(design, table, estimators, **options):
    result = dxeval.estimate(design=design, data=table, estimators=estimators, seed=1, **options)
    return result, assemble(result.analyses[0])


def compliance_in(section):
    return next(table for table in section.tables if table.caption.startswith("Compliance"))


def test_the_section_of_a_two_arm_trial(draw, tmp_path):
    table = draw(TwoArmTrial(), n=3000)
    result, section = section_of(
        "two_arm_trial", table, ["snmm", "itt", "per_protocol"], estimands=["difference"]
    )
    snmm, itt, _ = dxeval.reporting.format_intervals(result.estimates)
    assert f"{snmm} had everyone complied" in section.answer and f"{itt} as randomised" in section.remark
    assert any("not censored" in assumption for assumption in section.assumptions)
    assert "g-estimation" in section.methods and "bootstrap" not in section.methods

    rows = compliance_in(section).rows.set_index(["Arm", "Stage", "Disease"])
    among = table.query("assigned_test == 1 and disease == 1 and test_result == 1")
    found = rows.loc["Assigned test 1", "Treated when called for", "Disease"]
    assert found.Complied.startswith(f"{among.received_treatment.sum():.0f}/{len(among)} (")

    result.save(tmp_path / "trial.nc")
    loaded = dxeval.load(tmp_path / "trial.nc")
    assert assemble(loaded.analyses[0]).answer == section.answer
    figures = loaded.figures()
    assert len(figures) == len(section.figures) == 4
    flow = " ".join(
        text.get_text() for name, f in figures.items() if "flow" in name for text in f.axes[0].texts
    )
    assert f"Had test 1: {len(table.query('assigned_test == 0 and received_test == 1')):,}" in flow


def test_groups_one_of_which_fails(draw):
    events = BinaryOutcome(healthy=(0.1, 0.15), diseased=(0.6, 0.3))
    table = draw(DiscordantTrial(), n=3000, outcome=events).assign(site=["東京", "<b>$x$"] * 1500)
    table.loc[table.site == "東京", "received_treatment"] = 0
    estimator = SNMM(intervals="bootstrap", resamples=50)
    result, section = section_of("discordant_trial", table, [estimator], by="site")
    assert section.answer.startswith("In <b>$x$, the only one of 2 groups")
    assert "50 bootstrap resamples" in section.methods
    assert set(compliance_in(section).rows.Group) == {"東京", "<b>$x$"}
    assert [chart.name for chart in section.figures] == ["overview", "flow", "noncompliers_1"] and len(
        result.figures()
    ) >= 2
    assert any("alike in the treatment assigned" in assumption for assumption in section.assumptions)


@pytest.mark.parametrize("columns", [["assigned_test", "outcome"], None])
def test_a_table_with_little_in_it(draw, columns):
    table = draw(
        TwoArmTrial(), n=200, missing_outcome=Chances(healthy=(0.1, 0.1), diseased=(0.1, 0.1))
    ).astype(float)
    table.loc[:4, ["received_test", "test_result", "disease"]] = np.nan
    result, section = section_of(
        "two_arm_trial", table[columns or table.columns], [{"type": "itt", "missing_outcomes": "weight"}]
    )
    assert "as randomised, p" in section.answer
    assert len(result.figures()) == 2


def test_nothing_could_be_fitted(draw):
    _, section = section_of(
        "two_arm_trial", draw(TwoArmTrial(), n=200).assign(received_treatment=0), ["snmm"]
    )
    assert "could not be estimated" in section.answer
    assert [chart.name for chart in section.figures] == ["flow"]


def test_the_output_names_coded_tests(draw):
    table = draw(TwoArmTrial(), n=200)
    table["assigned_test"] = table.assigned_test.map({0: "MRI", 1: "CT"})
    design = TwoArmTrial(coding={"assigned_test": {"CT": 1, "MRI": 0}})
    result = dxeval.estimate(design=design, data=table, estimators=["itt"])
    assert "Test 0 is “MRI”, and test 1 is “CT”." in str(result)


def test_the_output_names_tests_that_are_coded_as_numbers(draw):
    table = draw(TwoArmTrial(), n=200)
    design = TwoArmTrial(coding={"assigned_test": {"1": 1, "2": 0}})
    table["assigned_test"] = 2 - table.assigned_test
    result = dxeval.estimate(design=design, data=table, estimators=["itt"])
    assert "Test 0 is “2”, and test 1 is “1”." in str(result)
