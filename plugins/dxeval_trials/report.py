"""A trial's section of the report."""

from functools import partial

import numpy as np
import pandas as pd

from dxeval import Analysis, Chart, Listing, Section, format_estimate, format_p
from dxeval_trials import wording
from dxeval_trials.estimators import IntentionToTreat, PerProtocol, TrialEstimator
from dxeval_trials.figures import draw_flow, draw_forests
from dxeval_trials.flow import columns_of, compliance
from dxeval_trials.rows import is_binary
from dxeval_trials.snmm import SNMM

_QUESTIONS = {
    SNMM: "Had everyone complied, following",
    IntentionToTreat: "As randomised, whatever patients then did, assigning",
    PerProtocol: "Among patients who complied, following",
}
_EFFECTS = {
    "received_treatment": "Treatment",
    "received_test": "Test 1",
    "disease": "disease",
    "test_result": "positive result",
}


def section(analysis: Analysis) -> Section:
    columns = columns_of(analysis.data)
    binary = is_binary(columns["outcome"])
    ours = {title: e for title, e in analysis.estimators.items() if isinstance(e, TrialEstimator)}
    rows = _own_rows(analysis, analysis.derive(["difference", "ratio"])) if ours else pd.DataFrame()
    pooled = " All groups are shown together." if len(analysis.groups) > 1 else ""

    flow = Chart("flow", f"The flow of patients.{pooled}", partial(draw_flow, columns=columns), (6.5, 4.0))
    figures, tables = [*_comparison(analysis, rows, binary), flow], []
    if len(complied := compliance(columns)):
        caption = "Compliance by arm, stage and disease"
        tables.append(Listing(caption, _compliance_by_group(analysis) if pooled else complied))
    return Section(
        answer=_answer(analysis, rows, ours, binary),
        figures=[*figures, *_blips(analysis)],
        tables=tables,
        assumptions=wording.assumptions(analysis.design, list(ours.values())),
        methods=wording.methods(analysis.design, ours, analysis.level),
        references=wording.references(list(ours.values())),
    )


def _own_rows(analysis: Analysis, rows: pd.DataFrame) -> pd.DataFrame:
    """Leave out comparisons of groups, and give each row a label and its estimator's style."""
    if "contrast" in rows:
        rows = rows[rows["contrast"].fillna("") == ""]
    label = rows["estimator"] + ", " + rows["group"] if "group" in rows else rows["estimator"]
    return rows.assign(label=label, series=rows["estimator"].map(list(analysis.estimators).index))


def _answer(analysis: Analysis, rows: pd.DataFrame, ours: dict[str, TrialEstimator], binary: bool) -> str:
    """The first estimator's answer in each group, and beside a single SNMM, that of intention to treat."""
    if not len(rows):
        return ""
    fitted = rows[
        (rows["estimand"] == "difference") & rows["estimate"].notna() & rows["estimator"].isin(ours)
    ]
    if not len(fitted):
        return "The effect of the testing strategies could not be estimated."
    first = fitted["estimator"].iloc[0]
    itt = [title for title in fitted["estimator"] if isinstance(ours[title], IntentionToTreat)]
    shown = fitted[fitted["estimator"].isin([first, *(itt[:1] if len(analysis.groups) == 1 else [])])]
    outcome = getattr(analysis.design, "outcome", "outcome")

    def sentence(row: dict) -> str:
        question = next(text for kind, text in _QUESTIONS.items() if isinstance(ours[row["estimator"]], kind))
        numbers = [(100 if binary else 1) * row[name] for name in ("estimate", "lower", "upper")]
        change = f"the {'risk of' if binary else 'mean'} {outcome} by {format_estimate(*numbers)}"
        text = f"{question} test 1 instead of test 0 changes {change}{' percentage points' * binary}"
        ratio = rows[(rows["label"] == row["label"]) & (rows["estimand"] == "ratio")].iloc[0]
        if binary and not np.isnan(ratio["estimate"]):
            text += f", a risk ratio of {format_estimate(ratio['estimate'], ratio['lower'], ratio['upper'])}"
        tests = _own_rows(analysis, analysis.tests)
        if not np.isnan(p_value := tests.loc[tests["label"] == row["label"], "p_value"].iloc[0]):
            p = format_p(p_value)
            text += f"; p {p if '<' in p else f'= {p}'}"
        return f"{row['group']}: {text}." if "group" in row else f"{text}."

    more = ["The table gives the other groups."] * (len(shown) > 4)
    sentences = [sentence(row) for row in shown.head(4).to_dict("records")]
    brackets = f"Brackets hold {100 * analysis.level:g}% confidence intervals."
    return " ".join([*sentences, *more, brackets])


def _forest_chart(name: str, caption: str, panels: dict[str, tuple[pd.DataFrame, float]]) -> Chart:
    lines = sum((1 + rows["label"].str.len() // 34).max() * len(rows) for rows, _ in panels.values())
    count = sum(len(rows) for rows, _ in panels.values())
    height = 0.85 * len(panels) + 0.14 * count + 0.15 * lines
    return Chart(name, caption, partial(draw_forests, panels=panels), (6.5, height))


def _comparison(analysis: Analysis, rows: pd.DataFrame, binary: bool) -> list[Chart]:
    if not len(rows) or rows["estimate"].isna().all():
        return []
    label = f"{'Risk difference' if binary else 'Difference in means'}, test 1 − test 0"
    panels = {label: (rows[rows["estimand"] == "difference"], 0.0)}
    asked = {estimand.name for estimand in analysis.estimands}
    if binary or ("ratio" in asked and "difference" not in asked):
        label = f"{'Risk ratio' if binary else 'Ratio of means'}, test 1 / test 0"
        panels[label] = (rows[rows["estimand"] == "ratio"], 1.0)
    caption = f"Each estimator's answer, with its {100 * analysis.level:g}% confidence interval."
    return [_forest_chart("estimators", caption, panels)]


def _blips(analysis: Analysis) -> list[Chart]:
    """A figure for each SNMM, if any blip is identified. Those of groups read better as a table."""
    charts: list[Chart] = []
    parameters = analysis.parameters
    for title, estimator in analysis.estimators.items():
        if not isinstance(estimator, SNMM) or "effect" not in parameters or len(analysis.groups) > 1:
            continue
        rows = _own_rows(
            analysis, parameters[(parameters["estimator"] == title) & parameters["effect"].notna()]
        )
        rows = rows[rows["estimand"] == "blip"]
        if rows["estimate"].isna().all():
            continue
        label = rows["effect"].map(lambda name: " × ".join(_EFFECTS.get(x, x) for x in name.split(":")))
        label = label.str.replace("× Test", "× test")
        scale = "mean outcome" if estimator.link == "identity" else "log of the mean outcome"
        caption = (
            f"The blips of {title}. “Treatment” is its effect when every modifier is 0, and each product "
            "adds to that."
        )
        if (rows["effect"] == "received_test").any():
            caption += " “Test 1” is its direct effect on an untreated patient."
        name = f"blips_{len(charts) + 1}" if charts else "blips"
        charts.append(
            _forest_chart(name, caption, {f"Change in the {scale}": (rows.assign(label=label), 0.0)})
        )
    return charts


def _compliance_by_group(analysis: Analysis) -> pd.DataFrame:
    tables = {
        g: compliance(columns_of([data])) for g, data in zip(analysis.groups, analysis.data, strict=True)
    }
    return pd.concat(tables, names=["Group"]).reset_index(level=0).reset_index(drop=True)
