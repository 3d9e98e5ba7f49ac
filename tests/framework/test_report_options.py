"""What a referee reads: the overview, one precision, the user's words, and the files beside the page."""

import re

import pandas as pd
import pytest

import dxeval
from dxeval import InputError
from dxeval.reporting import format_column


@pytest.fixture
def review(examples):
    def estimate(**options):
        data = pd.read_csv(examples / "data/copeptin.csv").assign(secret="unused")
        return dxeval.estimate(
            design="meta_analysis", data=data, estimands=["sensitivity", "specificity"], **options
        )

    return estimate


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_variants_get_one_overview_and_one_full_report(review, page_of):
    result = review(
        vary={"where": {"all studies": None, "large": "TP > 50", "no Keller": "study != 'Keller'"}}
    )
    section, plain = page_of(result), page_of(review())
    assert [chart.name for chart in section.figures] == ["overview", *(chart.name for chart in plain.figures)]
    assert section.answer == plain.answer and section.remark.startswith("Across the 3 analyses")
    overview = section.tables[0].rows.set_index("Analysis")
    assert overview.loc["no Keller", "Patients with disease"] == f"{1625 - 172 - 127:,}"
    sensitivity = result.estimates.query("estimand == 'sensitivity'").estimate.tolist()
    assert (
        f"change {100 * (sensitivity[2] - sensitivity[0]):+.1f} points"
        in overview.loc["no Keller", "Sensitivity"]
    )
    assert any("no Keller" in note and note.endswith("Keller.") for note in result.analyses[0].notes)


def test_a_numeric_variant_is_drawn_as_a_curve(review):
    result = review(vary={"bivariate.nodes": [7, 9, 5]})
    (line,) = result.figures()["analysis-overview"].axes[0].lines
    rows = result.estimates.query("estimand == 'sensitivity'").sort_values("bivariate.nodes")
    assert list(line.get_xdata()) == [5, 7, 9] and list(line.get_ydata()) == pytest.approx(
        list(100 * rows.estimate)
    )


def test_decimals_reach_sentences_tables_and_figures(review, tmp_path):
    result = review()
    result.report(tmp_path / "report.html", decimals=2)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "sensitivity is 0.71 (0.61 to 0.79)" in page and not re.search(r"\d\.\d%", page)
    assert "0.71 (0.61–0.79)" in texts(result.figures(decimals=2)["analysis-forest"])


def test_a_column_has_one_precision_and_no_false_0_or_100():
    shown = format_column([(0.69, 4.2e-8, 0.9), (0.653, 0.5, 0.99996), (1, 0.8, 1)], "share")
    assert shown == ["69.0% (<0.1% to 90.0%)", "65.3% (50.0% to >99.9%)", "100.0% (80.0% to 100.0%)"]


def test_a_forest_is_sorted_with_further_columns_and_ends_with_the_summary(review, examples):
    figure = review().figures(forest={"sort": "sensitivity", "columns": ["cutpoint"]})["analysis-forest"]
    data = pd.read_csv(examples / "data/copeptin.csv").rename(columns=str.lower)
    data = data.loc[(-data.tp / (data.tp + data.fn)).sort_values(kind="stable").index]
    assert texts(figure)[:16] == ["Study", *data.study, "Summary", "Cutpoint"]
    assert list(map(float, texts(figure)[16:29])) == list(data.cutpoint)
    figure.draw_without_rendering()
    text, *panels = (axes.get_position().width for axes in figure.axes)
    assert sum(panels) > text
    with pytest.raises(InputError, match="No table of studies has a column 'cut'"):
        review().figures(forest={"columns": ["cut"]})


def test_a_store_keeps_the_options_and_only_the_columns_that_they_show(review, tmp_path):
    review().write(tmp_path, decimals=3, forest={"columns": ["cutpoint"]})
    loaded = dxeval.load(tmp_path / "results.nc")
    assert "Cutpoint" in texts(loaded.figures()["analysis-forest"]) and "0.707 (" in repr(loaded)
    assert b"unused" not in (tmp_path / "results.nc").read_bytes()


def test_a_forests_columns_never_bring_in_patients_rows(tmp_path):
    rows = pd.DataFrame({"a": [1, 0, 1, 0], "disease": [1, 1, 0, 0], "surname": list("wxyz")})
    result = dxeval.estimate(design={"type": "paired_tests", "tests": ["a"]}, data=rows)
    with pytest.raises(InputError, match="No table of studies"):
        result.write(tmp_path, forest={"columns": ["surname"]})


def test_every_table_is_a_file_and_pdf_text_is_real_text(review, tmp_path):
    result = review(vary={"where": {"=all": None}})
    result.write(tmp_path)
    files = {file.name: file for file in (tmp_path / "tables").iterdir()}
    # The last table of the page is that of the seeds.
    assert len(files) == (tmp_path / "report.html").read_text("utf-8").count("<table") - 1
    assert pd.read_csv(files["analysis-studies.csv"]).set_index("Study").loc["Keller", "TP"] == 172
    assert not re.search(r"(^|,)=", files["analysis-estimates.csv"].read_text("utf-8-sig"), re.MULTILINE)
    assert b"/Type3" not in (tmp_path / "figures/analysis-forest.pdf").read_bytes()
    dxeval.combine({"other": result}).write(tmp_path)
    assert all(file.name.startswith("other-") for file in (tmp_path / "tables").iterdir())


def test_an_edited_figure_goes_into_the_report(review, tmp_path):
    result = review()
    figures = result.figures(label_studies=True)
    assert "Keller" in texts(figures["analysis-summary_roc"])
    figures["analysis-summary_roc"].axes[0].set_title("Our own title")
    result.write(tmp_path, figures=figures)
    assert "Our own title" in (tmp_path / "figures/analysis-summary_roc.svg").read_text("utf-8")
    with pytest.raises(InputError, match="Did you mean 'analysis-forest'"):
        result.write(tmp_path, figures={"analysis-forrest": figures["analysis-forest"]})


def test_the_conventional_intervals_are_those_of_the_conventional_option(review, page_of):
    wald = page_of(review(estimators=[{"type": "bivariate", "inference": "wald"}]))
    assert page_of(review()).diagnostics[0].rows.equals(wald.tables[0].rows)


@pytest.mark.parametrize("example", ["prognosis", "two_arm_trial", "coronary"])
def test_a_page_speaks_the_users_words(example, examples, tmp_path):
    result = dxeval.run(examples / f"{example}.yaml", tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8").partition('<section id="provenance">')[0]
    page = re.sub(r"base64,[^\"]*", "", page)
    assert not re.search(
        r"ipcw|hr_to_roc|snmm|lr_test|\bitt\b|[tT]est [01]\b|\{type|\de[−-]\d|in advance", page
    )
    for caution in result.cautions.caution:
        assert caution[:40] in " ".join(repr(result).split())


def test_a_plan_lists_its_assumptions_and_expected_cases(page_of):
    result = dxeval.plan(
        design="two_by_two",
        scenario={"n": 500, "prevalence": 0.2, "sensitivity": 0.9, "specificity": 0.8},
        target={"width": 0.1, "estimand": "sensitivity"},
        seed=1,
    )
    size, assumed = (table.rows for table in page_of(result).tables)
    needed = result.estimates.estimate[0]
    # By enumeration, 696 patients give this width half the time.
    assert needed == pytest.approx(696, rel=0.03)
    assert float(size["Expected patients with disease"].item()) == pytest.approx(0.2 * needed, abs=1)
    assert assumed.set_index("Assumption")["Value"]["Sensitivity"] == "0.9"
