"""The tidy tables as a reader wants them: rounded, with only the columns that vary."""

import math
from collections.abc import Iterable, Mapping

import pandas as pd

from dxeval.inference.analysis import Analysis, dimensions
from dxeval.reporting.numbers import format_estimate, format_label, format_number, format_p
from dxeval.reporting.sections import Listing
from dxeval.reporting.words import heading

MOST_ROWS = 200

_MEASURES = {
    "mean": "Mean",
    "bias": "Bias",
    "empirical_se": "Empirical SE",
    "model_se": "Model SE",
    "mse": "MSE",
    "coverage": "Coverage",
    "rejection_rate": "Rejected",
    "failure_rate": "Failed",
}


def interval_name(analysis: Analysis) -> str:
    return "95% Monte Carlo interval" if analysis.verb == "plan" else f"{100 * analysis.level:.4g}% interval"


def results(analysis: Analysis) -> list[Listing]:
    """The estimates, comparisons, tests and performance."""
    listings, comparisons = [], []
    if len(estimates := analysis.estimates):
        curve = _filled(estimates, "output")
        compared = _filled(estimates, "contrast")
        curves = [heading(name) for name in estimates.estimand[curve].unique()]
        extra = [f"The points of each curve ({', '.join(curves)}) are in estimates.csv."] if curves else []
        caption = "True values" if analysis.verb == "evaluate" else "Estimates"
        listings.append(_estimates(caption, estimates[~curve & ~compared], analysis, extra))
        comparisons = [_estimates("Comparisons", estimates[compared], analysis)]
    if len(analysis.tests):
        listings.append(_tests(analysis.tests))
    if len(performance := analysis.performance):
        tests = performance.target.isin(performance.target[performance.measure == "rejection_rate"])
        listings.append(_performance("Performance of the estimates", performance[~tests]))
        listings.append(_performance("Performance of the tests", performance[tests]))
    return [listing for listing in listings + comparisons if len(listing.rows)]


def parameters(analysis: Analysis) -> list[Listing]:
    shown = len(analysis.parameters) and analysis.verb == "estimate"
    return (
        [_estimates("The models' parameters", analysis.parameters, analysis, first="Parameter")]
        if shown
        else []
    )


def _filled(frame: pd.DataFrame, column: str) -> pd.Series:
    return frame[column] != "" if column in frame else pd.Series(False, frame.index)


def _naming(frame: pd.DataFrame, subject: str, title: str) -> dict[str, list[str]]:
    """The columns that say what each row is about."""
    columns = {"Estimator": list(frame.estimator)} if frame.estimator.nunique() > 1 else {}
    columns[title] = list(frame[subject] if title == "Parameter" else map(heading, frame[subject]))
    for name in [*dimensions(frame), "versus", "contrast"]:
        if name in frame and any(labels := [format_label(value) for value in frame[name]]):
            columns[heading(name)] = labels
    return columns


def _listing(
    caption: str,
    columns: Mapping[str, list[str]],
    notes: Iterable[str],
    count: int,
    extra: Iterable[str] = (),
) -> Listing:
    """Each row's note goes under the table, with its number beside the row."""
    notes = list(notes)
    numbers = {note: str(number) for number, note in enumerate(dict.fromkeys(filter(None, notes)), 1)}
    marks = {"Note": [numbers.get(note, "") for note in notes]} if numbers else {}
    footnotes = [f"Note {number}: {note}" for note, number in numbers.items()] + list(extra)
    if count > MOST_ROWS:
        footnotes.append(f"These are the first {MOST_ROWS} of {count:,} rows. The CSV file has them all.")
    return Listing(caption, pd.DataFrame({**columns, **marks}), footnotes)


def _notes(frame: pd.DataFrame) -> pd.Series:
    """Why a fit failed is said once, above the tables."""
    return frame.note.where(frame.status != "failed", "")


def _marked(text: str, status: str) -> str:
    return {"ok": text, "not converged": f"{text}, NOT CONVERGED"}.get(status, status)


def _estimates(
    caption: str, whole: pd.DataFrame, analysis: Analysis, extra: Iterable[str] = (), first: str = "Quantity"
) -> Listing:
    frame = whole.head(MOST_ROWS)
    columns = _naming(frame, "estimand", first)
    title = f"Estimate ({interval_name(analysis)})" if frame.lower.notna().any() else "Value"
    columns[title] = [
        _marked(format_estimate(r.estimate, r.lower, r.upper), r.status) for r in frame.itertuples()
    ]
    if "probability_greater" in frame and frame.probability_greater.notna().any():
        columns["Probability greater"] = [_probability(value) for value in frame.probability_greater]
    return _listing(caption, columns, _notes(frame), len(whole), extra)


def _probability(value: float) -> str:
    if math.isnan(value):
        return ""
    if not 0.001 <= value <= 0.999:
        return "> 0.999" if value > 0.5 else "< 0.001"
    return f"{value:.3f}"


def _tests(whole: pd.DataFrame) -> Listing:
    frame = whole.head(MOST_ROWS)
    columns = _naming(frame, "hypothesis", "Hypothesis")
    columns["Statistic"] = [format_number(value, 4 if abs(value) >= 10 else 3) for value in frame.statistic]
    if frame.df.notna().any():
        columns["df"] = [format_label(round(value, 1)) for value in frame.df]
    columns["p"] = [_marked(format_p(row.p_value), row.status) for row in frame.itertuples()]
    if frame.p_adjusted.notna().any():
        columns["Adjusted p"] = ["" if p != p else format_p(p) for p in frame.p_adjusted]
    return _listing("Hypothesis tests", columns, _notes(frame), len(whole))


def _performance(caption: str, long: pd.DataFrame) -> Listing:
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    notes: dict[tuple[str, ...], dict[str, None]] = {}
    naming = _naming(long, "target", "Target")
    for key, row in zip(zip(*naming.values(), strict=True), long.itertuples(), strict=True):
        cells = rows.setdefault(key, {})
        cells["Truth"] = format_number(row.truth, 4)
        cells[_MEASURES[row.measure]] = _measured(row.measure, row.value, row.mcse)
        notes.setdefault(key, {})[row.note] = None
    keys = list(rows)[:MOST_ROWS]
    columns = {name: [key[at] for key in keys] for at, name in enumerate(naming)}
    # The mean is the truth plus the bias, and the MSE follows from the bias and the SE.
    hidden = {"MSE"} | ({"Mean"} if all("Bias" in rows[key] for key in keys) else set())
    for name in ("Truth", *_MEASURES.values()):
        if name not in hidden and any(column := [rows[key].get(name, "") for key in keys]):
            columns[name] = column
    said = (" ".join(filter(None, notes[key])) for key in keys)
    return _listing(caption, columns, said, len(rows), ["Monte Carlo standard errors are in brackets."])


def _measured(measure: str, value: float, error: float) -> str:
    if value != value:
        return ""
    if measure in ("coverage", "rejection_rate", "failure_rate"):
        rate = f"{100 * value:.1f}%" if value == 0 or value >= 0.0005 else "< 0.1%"
        return rate if measure == "failure_rate" else f"{rate} ({100 * error:.1f})"
    if not 0 < error < math.inf or error < 1e-9 * abs(value):
        return format_number(value)
    digits = math.floor(math.log10(max(abs(value), error))) - math.floor(math.log10(error)) + 1
    return f"{format_number(value, min(digits, 4))} ({format_number(error, 1)})"


def as_text(listing: Listing) -> pd.DataFrame:
    """Every cell as it is shown."""
    return listing.rows.map(lambda cell: format_number(cell) if isinstance(cell, float) else str(cell))
