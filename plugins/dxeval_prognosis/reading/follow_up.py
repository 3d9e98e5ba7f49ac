"""Each patient's time and outcome, from the columns that a cohort may have."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from attrs import frozen

from dxeval import Array, Caution, InputError, Problem, Table, in_yaml, listed

_CENSORING = re.compile(r"cnsr|(?<![a-z])cens|alive|surviv(ed|or)|free(?![a-z]|.*surv)", re.IGNORECASE)
_DAYS_IN = {"hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
_DURATION = re.compile(r"-?\d+ days?,?( .*)?")
_FORMATS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d%b%Y", "%d-%b-%Y", "%d %b %Y")
Cause = str | float


@frozen(kw_only=True)
class Dates:
    """Follow-up from one date to another.

    Parameters
    ----------
    start, end
        The columns of the first day, and of the event or the last contact.
    format
        Such as `%d/%m/%Y`. It is needed only where the day and the month cannot be told apart.
    """

    start: str
    end: str
    format: str | None = None

    def days(self, table: Table) -> Array:
        cells = pd.Series(np.concatenate([table.text(self.start), table.text(self.end)]))
        forms = [self.format] if self.format else ["ISO8601", *_FORMATS]
        readings: list[pd.Series] = []
        for form in forms:
            try:
                readings.append(pd.to_datetime(cells, format=form, errors="coerce", utc=True))
            except ValueError as error:
                raise InputError(f"{form!r} is not a format of dates: {error}") from None
            if form == "ISO8601" and readings[0].count() == (cells != "").sum():
                break
        best = max(readings, key=pd.Series.count)
        # A bare number, such as a year or a spreadsheet's count of days, is no date.
        unread = (best.isna() | cells.str.fullmatch(r"[\d.]{1,6}")) & (cells != "")
        for name, wrong in zip((self.start, self.end), np.split(unread.to_numpy(), 2), strict=True):
            table.refuse(
                wrong,
                name,
                "This is not a date like the others. Write it as 2019-12-31, or give the `format`.",
            )
        if any(each.count() == best.count() and not each.equals(best) for each in readings):
            message = (
                "The day and the month cannot be told apart. Give the `format`, as '%d/%m/%Y' or '%m/%d/%Y'."
            )
            raise InputError(Problem(message, table.source, column=table.header(self.start)))
        # A day's grace, for time zones.
        future = best.iloc[len(table) :] > pd.Timestamp.now("UTC") + pd.Timedelta(days=1)
        advice = "This date is in the future. If it stands for no event yet, give the day of last contact."
        table.refuse(future.to_numpy(), self.end, advice)
        start, end = np.split(((best - best.min()) / pd.Timedelta(days=1)).to_numpy(float), 2)
        table.refuse(end < start, self.end, f"This is before {table.header(self.start)}.")
        return end - start


def times_of(table: Table, time: str | Dates, unit: str | None) -> Array:
    """Dates and durations are in the `unit`, or else in days."""
    if isinstance(time, Dates):
        days = time.days(table)
    elif (cells := table.peek(time)).dtype == object and _DURATION.fullmatch(
        str(next(filter(None, cells), ""))
    ):
        days = (
            pd.to_timedelta(pd.Series(table.text(time)), errors="coerce") / pd.Timedelta(days=1)
        ).to_numpy(float)
        table.refuse(
            np.isnan(days) & (table.text(time) != ""), time, "This is not a duration, such as 30 days."
        )
    else:
        return table.numbers(time)
    if (unit or "days") not in _DAYS_IN:
        raise InputError(f"With dates or durations, time_unit must be {' or '.join(_DAYS_IN)}.")
    return days / _DAYS_IN[unit or "days"]


def outcomes_of(table: Table, column: str, cause: Cause | None, competing: Sequence[Cause]) -> Array:
    """1 for the event of interest, 2 for a competing one, 0 for censoring, and NaN where it is missing."""
    if cause is None:
        _refuse_censoring_flag(table, column)
        _refuse_three_values(table, column)
        return table.binary(column)
    of_interest, missing = table.matches(column, cause), table.missing(column)
    rival = table.matches(column, list(competing)) if competing else np.zeros_like(missing)
    if (of_interest & rival).any():
        raise InputError("The `cause` cannot also be `competing`.")
    if len(others := np.unique(table.categories(column)[~(of_interest | rival | missing)])) > 1:
        message = (
            "Only one value may be left to mean censored, but there are "
            f"{listed(list(map(repr, others)), 6)}. List each other event under `competing`. To censor at "
            "one, give this column's `coding` in place of `cause`."
        )
        raise InputError(Problem(message, table.source, column=table.header(column)))
    return np.where(missing, np.nan, of_interest + 2 * rival)


def _refuse_three_values(table: Table, column: str) -> None:
    """Censoring a competing event answers another question, so the user must choose."""
    if table.coding(column) or table.looks_binary(column):
        return
    values, counts = np.unique(table.text(column)[table.text(column) != ""], return_counts=True)
    if 3 <= len(values) <= 8 and (counts > 2).sum() >= 3:
        message = (
            f"This column has the values {listed(list(map(repr, values)))}. If some are competing events, "
            "name them: `cause: ..., competing: [...]`. To censor at those, or to say that a value is "
            f"missing, give `coding: {{{in_yaml(table.header(column))}: {{...}}}}`."
        )
        raise InputError(Problem(message, table.source, column=table.header(column)))


def _refuse_censoring_flag(table: Table, column: str) -> None:
    """CDISC's CNSR is 1 for censoring, and many a column `cens` is 1 for an event."""
    header = table.header(column)
    declared = 1 in (table.coding(column) or {}).values()
    if _CENSORING.search(table.description(column)) and not declared and table.looks_binary(column):
        no, yes = (
            in_yaml(next(iter(table.text(column)[table.binary(column) == flag]), str(flag)))
            for flag in (0, 1)
        )
        message = (
            f"In a column of this name or label, {yes} may mean censored. If it is the event, tell the "
            "design "
            f"`coding: {{{in_yaml(header)}: {{{no}: 0, {yes}: 1}}}}`. If it means censored, write "
            f"`coding: {{{in_yaml(header)}: {{{no}: 1, {yes}: 0}}}}`."
        )
        raise InputError(Problem(message, table.source, column=header))


def ends_in_events(time: Array, event: Array, header: str) -> list[Caution]:
    """Those followed longest are mostly censored, unless the column is the wrong way round."""
    step = 1 + len(time) // 5000
    ordered = event[::step][time[::step].argsort()]
    early, late = ordered[: len(ordered) // 2], ordered[len(ordered) * 4 // 5 :]
    if len(late) < 10 or late.mean() < 0.7 or late.mean() - early.mean() < 0.2 + 1 / np.sqrt(len(late)):
        return []
    text = (
        f"By {header!r}, {late.mean():.0%} of the patients followed longest had the event, but only "
        f"{early.mean():.0%} of those followed least. That is usual for a column that marks censoring. Say "
        f"which value is the event in the design's `coding`, as in `{{{in_yaml(header)}: {{0: 1, 1: 0}}}}` "
        "if 0 is."
    )
    return [Caution("event_backwards", text, "serious")]
