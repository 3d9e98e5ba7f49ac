"""Whether each goal and margin was met."""

from collections.abc import Mapping
from typing import Any

from dxeval.core.targets import GOAL
from dxeval.inference.analysis import Analysis
from dxeval.inference.claims import CO_PRIMARY
from dxeval.inference.frames import dimensions
from dxeval.report.listings import footnoted, marked
from dxeval.reporting.answers import estimand_titled, unit_of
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
    estimand = estimand_titled(analysis, row["estimand"])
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
    """The verdict of the main analysis's first estimator. Co-primary endpoints have one between them."""
    rows = claims_of(analysis)
    clauses = []
    for hypothesis in dict.fromkeys(row["hypothesis"] for row in rows):
        own = [
            row
            for row in rows
            if row["hypothesis"] == hypothesis and row["estimator"] == rows[0]["estimator"]
        ]
        parts = list(dict.fromkeys(_claim(row, analysis) for row in own if row["estimand"] != CO_PRIMARY))
        verdicts = [row for row in own if row["estimand"] == CO_PRIMARY] or own
        what = "the goal" if hypothesis == GOAL else "non-inferiority"
        joint = " together" if verdicts is not own else ""
        said = [_verdict(row, analysis, named=len(parts) > 1 and not joint) for row in verdicts]
        if len(said) > 3:
            said = [
                f"is shown in {sum(row['p_value'] < _size(analysis) for row in verdicts)} of {len(said)} "
                "tests"
            ]
        clauses += [f"{what} ({listed(parts)}{joint}) {listed(said)}"] if own else []
    return f"{capitalised('; '.join(clauses))}." if clauses else ""


def _verdict(row: Mapping[str, Any], analysis: Analysis, named: bool) -> str:
    subject = ", ".join(filter(None, [in_words(row["estimand"]) if named else "", _subject(row, analysis)]))
    whose = f" for {subject}" if subject else ""
    if row["p_value"] != row["p_value"]:
        return f"could not be tested{whose}"
    shown = "is shown" if row["p_value"] < _size(analysis) else "is not shown"
    return f"{shown}{whose} (one-sided {p_phrase(row['p_value'])})"
