"""The tidy tables with a row for each value: rounded, and with only the columns that vary."""

import math
from collections.abc import Iterable, Mapping

import pandas as pd
from attrs import evolve

from dxeval.inference.analysis import Analysis
from dxeval.inference.frames import dimensions
from dxeval.reporting.answers import unit_of
from dxeval.reporting.numbers import fixed, format_intervals, format_label, format_number, format_p
from dxeval.reporting.sections import Listing
from dxeval.reporting.words import capitalised, heading, label_in

#: The rows that a page or a terminal shows, and those that are formatted for a file in tables/.
MOST_SHOWN, _MOST_LISTED = 200, 5000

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
    """The estimates, comparisons, tests and performance, for a terminal."""
    listings = []
    if len(estimates := analysis.estimates):
        if analysis.verb == "plan":
            estimates = estimates[estimates.estimand == "sample_size"]
        curve, compared = _filled(estimates, "output"), _filled(estimates, "contrast")
        caption = "True values" if analysis.verb == "evaluate" else "Estimates"
        listings.append(_estimates(caption, estimates[~curve & ~compared], analysis, curves(analysis)))
        listings.append(_estimates("Comparisons", estimates[compared], analysis))
    listings += [_tests(analysis.tests)] if len(analysis.tests) else []
    return [listing for listing in listings if len(listing.rows)] + performance(analysis)


def curves(analysis: Analysis) -> list[str]:
    estimates = analysis.estimates
    names = [heading(name) for name in estimates.estimand[_filled(estimates, "output")].unique()]
    return [f"The points of each curve ({', '.join(names)}) are in estimates.csv."] if names else []


def own_tests(analysis: Analysis) -> list[Listing]:
    """The estimators' tests. Those of estimands stand beside their estimates."""
    tests = analysis.tests[~_filled(analysis.tests, "estimand")]
    return [_tests(tests)] if len(tests) else []


def performance(analysis: Analysis) -> list[Listing]:
    if not len(rows := analysis.performance):
        return []
    tests = rows.target.isin(rows.target[rows.measure == "rejection_rate"])
    parts = {"estimates": rows[~tests], "tests": rows[tests]}
    return [_performance(f"Performance of the {name}", own) for name, own in parts.items() if len(own)]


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
    columns = (
        {"Estimator": [capitalised(format_label(each)) for each in frame.estimator]}
        if frame.estimator.nunique() > 1
        else {}
    )
    columns[title] = list(map(heading, frame[subject]))
    if subject != "estimand" and _filled(frame, "estimand").any():
        columns["Quantity"] = list(map(heading, frame["estimand"]))
    for name in [*dimensions(frame), "versus", "contrast", "alternative"]:
        if name in frame and any(labels := [label_in(name, value) for value in frame[name]]):
            columns[heading(name)] = labels
    return columns


def footnoted(
    caption: str,
    columns: Mapping[str, list[str]],
    notes: Iterable[str],
    extra: Iterable[str] = (),
    name: str = "",
) -> Listing:
    """Each row's note goes under the table, with its number beside the row."""
    notes = list(notes)
    numbers = {note: str(number) for number, note in enumerate(dict.fromkeys(filter(None, notes)), 1)}
    marks = {"Note": [numbers.get(note, "") for note in notes]} if numbers else {}
    footnotes = [f"Note {number}: {note}" for note, number in numbers.items()] + list(extra)
    return Listing(caption, pd.DataFrame({**columns, **marks}), footnotes, name)


def _rest(count: int) -> list[str]:
    return [f"These are the first {_MOST_LISTED:,} of {count:,} rows."] if count > _MOST_LISTED else []


def _notes(frame: pd.DataFrame) -> pd.Series:
    """Why a fit failed is said once, above the tables."""
    return frame.note.where(frame.status != "failed", "")


def marked(text: str, status: str) -> str:
    return {"ok": text, "not converged": f"{text}, NOT CONVERGED"}.get(status, status)


def _estimates(
    caption: str, whole: pd.DataFrame, analysis: Analysis, extra: Iterable[str] = (), first: str = "Quantity"
) -> Listing:
    frame = whole.head(_MOST_LISTED)
    columns = _naming(frame, "estimand", first)
    title = f"Estimate ({interval_name(analysis)})" if frame.lower.notna().any() else "Value"
    columns[title] = [""] * len(frame)
    numbered = frame.reset_index(drop=True).assign(contrast=list(frame.get("contrast", [""] * len(frame))))
    for (name, kind), rows in numbered.groupby(["estimand", "contrast"], sort=False):
        texts = format_intervals(rows, unit_of(analysis, str(name), str(kind)))
        for position, text, status in zip(rows.index, texts, rows.status, strict=True):
            columns[title][position] = marked(text, status)
    for name, shown in (("p_value", "p"), ("p_adjusted", "Holm's p")):
        if name in frame and frame[name].notna().any():
            columns[shown] = ["" if p != p else format_p(p) for p in frame[name]]
    return footnoted(caption, columns, _notes(frame), [*extra, *_rest(len(whole))], first.lower() + "s")


def _tests(whole: pd.DataFrame) -> Listing:
    frame = whole.head(_MOST_LISTED)
    columns = _naming(frame, "hypothesis", "Hypothesis")
    if frame.statistic.notna().any():
        columns["Statistic"] = [fixed(value, 2) for value in frame.statistic]
    if frame.df.notna().any():
        columns["df"] = [format_label(round(value, 1)) for value in frame.df]
    columns["p"] = [marked(format_p(row.p_value), row.status) for row in frame.itertuples()]
    if frame.p_adjusted.notna().any():
        columns["Adjusted p"] = ["" if p != p else format_p(p) for p in frame.p_adjusted]
    return footnoted("Hypothesis tests", columns, _notes(frame), _rest(len(whole)), "tests")


def _performance(caption: str, long: pd.DataFrame) -> Listing:
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    notes: dict[tuple[str, ...], dict[str, None]] = {}
    naming, decimals = _naming(long, "target", "Target"), simulated_decimals(long)
    for key, row in zip(zip(*naming.values(), strict=True), long.itertuples(), strict=True):
        cells = rows.setdefault(key, {})
        cells["Truth"] = fixed(row.truth, decimals)
        cells[_MEASURES[row.measure]] = _measured(row.measure, row.value, row.mcse, decimals)
        notes.setdefault(key, {})[row.note] = None
    keys = list(rows)[:_MOST_LISTED]
    columns = {name: [key[at] for key in keys] for at, name in enumerate(naming)}
    # The mean is the truth plus the bias, and the MSE follows from the bias and the SE.
    hidden = {"MSE"} | ({"Mean"} if all("Bias" in rows[key] for key in keys) else set())
    for name in ("Truth", *_MEASURES.values()):
        if name not in hidden and any(column := [rows[key].get(name, "") for key in keys]):
            columns[name] = column
    said = (" ".join(filter(None, notes[key])) for key in keys)
    return footnoted(
        caption, columns, said, ["Monte Carlo standard errors are in brackets.", *_rest(len(rows))]
    )


def format_rate(share: float) -> str:
    """A share of the replicates, which is never rounded to none."""
    return f"{100 * share:.1f}%" if share == 0 or share >= 0.0005 else "< 0.1%"


def _measured(measure: str, value: float, error: float, decimals: int) -> str:
    if value != value:
        return ""
    if measure in ("coverage", "rejection_rate", "failure_rate"):
        rate = format_rate(value)
        return rate if measure == "failure_rate" else f"{rate} ({100 * error:.1f})"
    if not 0 < error < math.inf or error < 1e-9 * abs(value):
        return fixed(value, decimals)
    step = 10**-decimals
    return f"{fixed(value, decimals)} ({'<' if error < step / 2 else ''}{fixed(max(error, step), decimals)})"


def simulated_decimals(rows: pd.DataFrame) -> int:
    """Enough for the first digit of a typical Monte Carlo error."""
    errors = rows.mcse[(rows.measure == "mean") & (rows.mcse > 1e-12) & (rows.mcse < math.inf)]
    return min(max(-math.floor(math.log10(errors.median())), 0), 6) if len(errors) else 3


def as_text(listing: Listing) -> pd.DataFrame:
    """Every cell as it is shown."""
    return listing.rows.map(lambda cell: format_number(cell) if isinstance(cell, float) else str(cell))


def shortened(listing: Listing) -> Listing:
    if (count := len(listing.rows)) <= MOST_SHOWN:
        return listing
    rest = f"These are the first {MOST_SHOWN} of {count:,} rows. The CSV file has the rest."
    return evolve(listing, rows=listing.rows.head(MOST_SHOWN), footnotes=[*listing.footnotes, rest])
