"""Whether each goal and margin was met."""

from collections.abc import Mapping
from typing import Any

from dxeval.inference.analysis import Analysis, dimensions
from dxeval.inference.claims import CO_PRIMARY
from dxeval.inference.variants import varied
from dxeval.report.listings import footnoted, marked
from dxeval.reporting.answers import unit_of
from dxeval.reporting.numbers import format_label, format_p, p_phrase
from dxeval.reporting.options import report_options
from dxeval.reporting.sections import Listing
from dxeval.reporting.words import capitalised, in_words, place
from dxeval.text import listed


def claims_of(analysis: Analysis) -> list[dict[Any, Any]]:
    tests = analysis.tests
    return tests[tests["alternative"] != ""].to_dict("records") if "alternative" in tests else []


def _size(analysis: Analysis) -> float:
    return round(1 - analysis.level, 12) / 2


def _subject(row: Mapping[str, Any], analysis: Analysis) -> str:
    several = ["estimator"] if len({run.estimator for run in analysis.runs}) > 1 else []
    where = place(row, [*several, *dimensions(row)])
    return f"{where} against {format_label(row['versus'])}" if row.get("versus") else where


def _claim(row: Mapping[str, Any], analysis: Analysis) -> str:
    """As "sensitivity above 70%", or "difference in sensitivity above −10 points"."""
    estimand = next((each for each in analysis.estimands if each.title == row["estimand"]), None)
    if not estimand or not estimand.claims:
        return (
            "all of these"
            if row["estimand"] == CO_PRIMARY
            else f"{in_words(row['estimand'])} {row['alternative']}"
        )
    kind, bound = ("", estimand.goal) if row["hypothesis"] == "goal" else estimand.tolerated()
    assert bound is not None
    unit = unit_of(analysis, estimand.title, kind) if report_options().in_percent else "plain"
    shown = {"plain": f"{bound:g}", "share": f"{100 * bound:g}%", "points": f"{100 * bound:g} points"}[unit]
    lead = f"{kind} in " if kind and not estimand.compares else ""
    side = "above" if estimand.direction == "higher" else "below"
    return f"{lead}{in_words(estimand.title)} {side} {shown.replace('-', '−')}"


def claims_table(analysis: Analysis) -> list[Listing]:
    if not (rows := claims_of(analysis)):
        return []
    subjects = [_subject(row, analysis) for row in rows]
    columns = ({"For": subjects} if any(subjects) else {}) | {
        "To be shown": [capitalised(_claim(row, analysis)) for row in rows],
        "One-sided p": [marked(format_p(row["p_value"]), row["status"]) for row in rows],
        "Verdict": ["shown" if row["p_value"] < _size(analysis) else "not shown" for row in rows],
    }
    caption = f"Goals and margins, tested one-sided at {100 * _size(analysis):g}%"
    return [footnoted(caption, columns, [row["note"] for row in rows], name="goals")]


def claims_remark(analysis: Analysis) -> str:
    """Of the main analysis and its first estimator."""
    assert not varied(analysis)
    rows = claims_of(analysis)
    rows = [row for row in rows if row["estimator"] == rows[0]["estimator"] and row["estimand"] != CO_PRIMARY]
    if not (rows := [row for row in rows if row["p_value"] == row["p_value"]]):
        return ""
    met = [row["p_value"] < _size(analysis) for row in rows]
    if len(rows) > 3:
        return f"The data meet {sum(met) or 'none'} of the {len(rows)} goals and margins."
    subjects = [_subject(row, analysis) for row in rows]
    shared = len(set(subjects)) == 1
    said: dict[str, list[str]] = {"show": [], "do not show": []}
    for row, subject, shown in zip(rows, subjects, met, strict=True):
        whose = "" if shared else f" for {subject}"
        said["show" if shown else "do not show"].append(
            f"{_claim(row, analysis)}{whose} (one-sided {p_phrase(row['p_value'])})"
        )
    opening = f"For {subjects[0]}, the data" if shared and subjects[0] else "The data"
    return (
        f"{opening} {', but '.join(f'{verb} {listed(claims)}' for verb, claims in said.items() if claims)}."
    )
