import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import dxeval
from dxeval.report.assembly import assemble
from dxeval.stats import clopper_pearson
from dxeval_meta.mixed.report.section import revman_values
from dxeval_meta.mixed.report.series import MixedSeries
from dxeval_meta.report.proc import curves


def answer(result):
    return assemble(result.analyses[0]).answer


def test_the_forest_plots_intervals_are_exact():
    for successes in (0, 3, 20):
        expected = binomtest(successes, 20).proportion_ci(0.9)
        assert clopper_pearson(np.array(successes), np.array(20), 0.9) == pytest.approx(tuple(expected))


def test_the_indirect_curves_are_not_monotone_where_the_thesis_says(markers, pool):
    frame = pool(markers, [{"type": "proc_curve", "prevalence": 0.2}], by="marker").estimates
    found = {place["group"]: curve for place, curve in curves(frame, ["group"])}
    assert (np.diff(found["copeptin"]["ppv"]) > 0).any()
    assert (np.diff(found["troponin"]["npv"]) < 0).any()


def test_revman_values_are_those_typed_into_the_cochrane_example(shared, pool):
    analysis = pool(shared / "data" / "meta" / "schuetz_cad.csv", where={"test": "MRI"}).analyses[0]
    values = list(revman_values(MixedSeries.of(analysis)[0]).values())
    typed = [1.966556, 0.840505, 0.111677, 0.72684, -0.14626, 0.162188, 0.242362, -0.00828709, 19]
    assert values[:9] == pytest.approx(typed, abs=0.001)


def test_regions_are_ellipses_of_the_f_distribution(troponin, pool):
    series = MixedSeries.of(pool(troponin).analyses[0])[0]
    for prediction in (False, True):
        rates = np.array(series.region(0.95, prediction)).T
        offsets = np.log(rates / (1 - rates)) - series.means
        covariance = series.covariance_of_means + prediction * series.between_studies
        # F(2, 9) has its 95% point at 4.2565.
        assert (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1) == pytest.approx(
            2 * 4.2565, rel=1e-4
        )


def test_a_stored_comparison_is_reported(markers, tmp_path):
    estimators = [{"type": kind, "covariates": "marker"} for kind in ("bivariate", "trivariate")]
    dxeval.estimate(design="meta_analysis", data=markers, estimators=estimators).save(tmp_path / "results.nc")
    result = dxeval.load(tmp_path / "results.nc")
    # Eleven studies have both markers, so their patients must not be added up.
    tables = markers.assign(size=markers[["TP", "FP", "FN", "TN"]].sum(axis=1), ill=markers.TP + markers.FN)
    largest = tables.sort_values(["size", "ill"]).groupby("study").last()
    assert answer(result).startswith(f"From 13 studies, {largest.ill.sum():,} patients with disease")
    assert "for copeptin and 73.1%" in answer(result)
    assert "case_control" in set(result.cautions.kind)
    names = " ".join(result.figures())
    assert all(
        name in names for name in ("summary_roc", "proc_comparison", "forest", "leave_one_out", "funnel")
    )


@pytest.mark.parametrize(
    "rows",
    [
        [[9, 2, 0, 20], [5, 8, 0, 30], [12, 1, 0, 40]],
        [[9, 0, 0, 20], [5, 0, 0, 30], [12, 0, 0, 40]],
        [[8, 2, 2, 18], [8, 2, 2, 18], [16, 4, 4, 36], [0, 3, 0, 27]],
    ],
    ids=["no sensitivity", "no fit", "no curve"],
)
def test_degenerate_fits_are_reported(pool, rows):
    data = pd.DataFrame(rows, columns=["TP", "FP", "FN", "TN"]).assign(
        study=[f"$_{n}$ " * 20 for n in range(len(rows))]
    )
    assert any("forest" in name for name in pool(data, design={"independent": True}).figures())


def test_only_an_outcome_with_a_covariate_is_compared(troponin, pool):
    data = troponin.assign(kit=list("AB" * 6)[:11])
    result = pool(data, sensitivity="kit")
    assert answer(result).count("p = ") == 1
    assert result.figures()
    result = pool(data, type="trivariate", prevalence="kit")
    assert answer(result).startswith("From 11 studies")
    assert result.figures()


def test_levels_chosen_with_at_are_named(markers, pool):
    result = pool(markers, covariates="marker", at={"marker": "troponin"})
    assert "for marker = troponin sensitivity is" in answer(result)
    three = pd.concat([markers, markers[:5].assign(marker="third")])
    result = pool(three, covariates="marker", at={"marker": ["troponin", "copeptin"]})
    assert [revman_values(each)["Studies"] for each in MixedSeries.of(result.analyses[0])] == [
        11,
        13,
    ]


def test_figures_that_would_add_nothing_are_left_out(troponin):
    result = dxeval.estimate(
        design="meta_analysis", data=troponin, estimators=["bivariate", "trivariate"], estimands=["youden"]
    )
    names = [chart.name for chart in assemble(result.analyses[0]).figures]
    assert names == ["summary_roc", "forest"]


def test_true_curves_are_drawn_and_described():
    result = dxeval.evaluate(
        design="meta_analysis", scenario={"type": "binormal", "a": 1}, vary={"b": [1, 2]}
    )
    assert "not monotone for b = 2:" in answer(result)
    (figure,) = result.figures().values()
    assert [text.get_text() for text in figure.legends[0].texts] == ["b = 1", "Not monotone", "b = 2"]


def test_a_store_is_drawn_with_no_refit(troponin, tmp_path, monkeypatch):
    request = {"design": "meta_analysis", "data": troponin, "estimators": ["bivariate"]}
    refits = dxeval.estimate(**request, estimands=["leave_one_out"]).estimates
    dxeval.estimate(**request).save(tmp_path / "results.nc")
    monkeypatch.delattr("dxeval_meta.mixed.fitting.maximise")
    loaded = dxeval.load(tmp_path / "results.nc")
    figures = loaded.figures()
    panel = next(figure for name, figure in figures.items() if "leave_one_out" in name).axes[0]
    expected = refits.query("output == 'sensitivity'")["estimate"]
    stored = sorted(loaded.analyses[0].runs[0].fit.details["without_influential"][..., 0].ravel())
    assert sorted(panel.lines[-1].get_xdata()) == pytest.approx(stored)
    # Those refits are taken only far enough to draw.
    assert stored == pytest.approx(sorted(expected), abs=1e-4)
