import pytest
from matplotlib.figure import Figure

import dxeval
from dxeval_meta import HSPROC
from dxeval_meta.report.review import sections

section = HSPROC.section


def drawn(chart):
    chart.draw(figure := Figure(chart.size, layout="constrained"))
    return figure


def test_one_review_from_its_store(hsproc, copeptin, tmp_path):
    result = hsproc(copeptin)
    result.save(tmp_path / "results.nc")
    found = section(dxeval.load(tmp_path / "results.nc").analyses[0])
    ppv = result.estimates.query("estimand == 'ppv'").iloc[0]
    assert "From 13 studies" in found.answer
    assert dxeval.format_estimate(ppv.estimate, ppv.lower, ppv.upper, percent=True) in found.answer
    assert "4 chains of 1,000 draws after 750" in found.methods and "uniform (0 to 100)" in found.methods
    assert list(found.diagnostics[-1].rows["Study"]) == list(copeptin.study)
    assert [axes.get_title() for axes in drawn(found.diagnostics[-2]).axes][:2] == ["beta", "sigma_theta"]
    assert [(axes.get_xlabel(), axes.get_ylabel()) for axes in drawn(found.figures[0]).axes] == [
        ("1 − NPV", "PPV"),
        ("1 − specificity", "Sensitivity"),
    ]


def test_the_drawn_curves_are_the_estimates(hsproc, examples):
    asked = {"by": "marker", "estimands": [{"type": "proc_curve", "prevalence": 0.1}]}
    result = hsproc(examples / "data/infarction_markers.csv", asked)
    found = section(result.analyses[0])
    (axes,) = drawn(next(chart for chart in found.figures if chart.name == "hsproc_at_prevalence")).axes
    for line, (_, rows) in zip(axes.lines[:2], result.estimates.groupby("group"), strict=True):
        curve = rows.pivot(index="fpr", columns="output", values="estimate")
        assert line.get_xdata() == pytest.approx(1 - curve.npv.to_numpy(), abs=1e-6)
        assert line.get_ydata() == pytest.approx(curve.ppv.to_numpy(), abs=1e-6)


def test_many_levels_are_drawn_a_few_at_a_time(hsproc, copeptin):
    found = section(hsproc(copeptin, accuracy="cutpoint", at={"cutpoint": list(range(8, 15))}).analyses[0])
    assert "sensitivity runs from" in found.answer and "cutpoint on accuracy" in found.methods
    assert [chart.name for chart in found.figures] == ["hsproc", "hsproc_by_prevalence"] * 2
    assert all(drawn(chart).axes for chart in found.figures)


def test_values_of_a_numeric_covariate_keep_every_study_and_the_whole_curve(hsproc, copeptin):
    result = hsproc(copeptin, accuracy="cutpoint", at={"cutpoint": [10, 10.7]})
    found = section(result.analyses[0])
    proc, roc = drawn(found.figures[0]).axes
    assert "the probability that cutpoint = 10 has a higher PPV than cutpoint = 10.7" in found.remark
    # Studies have their own prevalences, so they stand in ROC space alone.
    assert not proc.collections and len(roc.collections[0].get_offsets()) == 13
    assert [len(line.get_xdata()) for line in proc.lines] == [61, 1, 61, 1]


def test_models_in_one_report_share_their_tables(copeptin):
    estimators = [{"type": "hsproc", "draws": 1000}, "bivariate"]
    result = dxeval.estimate(design="meta_analysis", data=copeptin, estimators=estimators, seed=1)
    tables = [table for part in sections(result.analyses[0]) for table in part.tables]
    (predictions,) = [table.rows for table in tables if "new study" in table.caption]
    assert list(predictions["Estimator"]) == ["Hsproc", "Bivariate"]
    assert list(predictions["PPV"] == "–") == [False, True]


def test_pooled_predictive_values_in_the_answer_come_with_their_caution(hsproc, copeptin):
    assert "case_control" in set(hsproc(copeptin, {"estimands": ["sensitivity"]}).cautions.kind)


def test_an_unconverged_fit_is_marked_in_every_part(hsproc, copeptin, monkeypatch):
    monkeypatch.setattr("dxeval.mcmc.posterior._RERUNS", ())
    analysis = hsproc(copeptin, draws=20).analyses[0]
    found = section(analysis)
    texts = [found.answer, *(chart.caption for chart in found.figures), found.diagnostics[0]]
    texts += [table.caption for table in (found.diagnostics[-1], *sections(analysis)[0].tables)]
    assert all("not converged" in text.lower() for text in texts)


def test_other_models_get_no_section(copeptin):
    result = dxeval.estimate(design="meta_analysis", data=copeptin, estimators=["bivariate"])
    assert section(result.analyses[0]) is None
