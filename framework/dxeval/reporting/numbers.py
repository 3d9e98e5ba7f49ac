"""Numbers and words for people: rounded to the precision that they have, and safe in a terminal."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from dxeval.reporting.options import report_options

MINUS = "−"
Unit = Literal["plain", "share", "points"]
_VAST = 10_000


def format_number(value: float, digits: int = 3) -> str:
    """To `digits` significant digits, or as a whole number if it has more."""
    if not math.isfinite(value) or value == 0:
        return fixed(value, 0)
    size = _magnitude(float(f"{value:.{digits}g}"))
    if not -6 < size < 9:
        return f"{value:.{digits - 1}e}".replace("-", MINUS)
    return fixed(value, digits - 1 - size)


def format_estimate(
    estimate: float, lower: float = math.nan, upper: float = math.nan, percent: bool = False
) -> str:
    """As "0.69 (0.58 to 0.80)". With `percent`, it is a share of patients: "69.0% (58.0% to 80.0%)"."""
    return format_column([(estimate, lower, upper)], "share" if percent else "plain")[0]


def format_column(
    intervals: Iterable[Iterable[float]], unit: Unit = "plain", limits: bool = True
) -> list[str]:
    """Estimates with their limits, all to one precision. `points` are differences between shares."""
    options = report_options()
    in_percent = unit != "plain" and options.in_percent
    rows = [[(100 if in_percent else 1) * float(value) for value in row] for row in intervals]
    decimals = options.decimals
    if decimals is None:
        needed = sorted(_needed(row, in_percent) for row in rows if not math.isnan(row[0]))
        # One narrow interval in a long column does not set the precision of the rest.
        decimals = needed[3 * len(needed) // 4] if needed else 0
    sign, top = ("%" if in_percent else "", 100 if in_percent else 1) if unit == "share" else ("", None)
    ending = " points" if in_percent and unit == "points" else ""
    shown = []
    for row in rows:
        estimate, lower, upper = (_rounded(value, decimals, top, row) + sign for value in row)
        bracket = (
            f" ({lower} to {upper})" if limits and not math.isnan(row[1]) and not math.isnan(row[2]) else ""
        )
        shown.append("not available" if math.isnan(row[0]) else estimate + bracket + ending)
    return shown


def _needed(row: Sequence[float], in_percent: bool) -> int:
    """The usual decimals, or those that show the interval's width, or a lone value's first two digits."""
    estimate, lower, upper = row
    usual = 1 if in_percent else 2
    # Limits that differ only by the arithmetic's rounding have no width to show.
    if max(1e-9 * abs(estimate), 1e-13) < upper - lower < math.inf:
        if not in_percent and all(float(value).is_integer() for value in row) and abs(estimate) > 1:
            return 0
        seen = -_magnitude((upper - lower) / 4)
        return max(seen, 0 if abs(estimate) >= 100 and not in_percent else usual)
    if not math.isfinite(estimate) or not estimate or not math.isnan(lower):
        return usual
    if not in_percent and (abs(estimate) >= 100 or float(estimate).is_integer()):
        return 0
    return min(max(1 - _magnitude(estimate), usual if in_percent or abs(estimate) >= 1 else 3), 4)


def _rounded(value: float, decimals: int, top: float | None, row: Sequence[float]) -> str:
    """A positive value that would pass for 0 or `top`, or that dwarfs its estimate, becomes a bound."""
    step = 10.0**-decimals
    if 1e-13 < value < step / 2 and not any(each < 0 for each in row):
        return "<" + fixed(step, decimals)
    if top and top - step / 2 <= value < top - 1e-11:
        return ">" + fixed(top - step, decimals)
    if _VAST < value < math.inf and abs(row[0]) < _VAST / 10:
        return ">" + fixed(_VAST, 0)
    return fixed(0 if abs(value) < 1e-13 else value, decimals)


def _telling_apart(value: float, landmark: float, decimals: int) -> int:
    """The decimals, up to three more, at which a value does not pass for the landmark."""
    return next((d for d in range(decimals, decimals + 4) if round(value, d) != landmark), decimals)


def format_p(p: float) -> str:
    """Never 0, and never rounded to 0.05."""
    if math.isnan(p):
        return "not available"
    if p < 1e-4:
        return "< 0.0001"
    if p >= 0.995:
        return "1.00"
    return fixed(p, _telling_apart(p, 0.05, 1 - _magnitude(float(f"{p:.2g}"))))


def p_phrase(p: float) -> str:
    """As "p = 0.032" or "p < 0.0001"."""
    shown = format_p(p)
    return f"p {shown}" if shown.startswith("<") else f"p = {shown}"


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def fixed(value: float, decimals: int) -> str:
    if math.isnan(value):
        return ""
    text = f"{value + 0.0:,.{max(decimals, 0)}f}"
    return text.replace("inf", "∞").replace("-", MINUS)


def format_percent(estimate: float, lower: float = math.nan, upper: float = math.nan) -> str:
    """As "69.0% (58.0% to 80.0%)"."""
    return "not estimable" if math.isnan(estimate) else format_estimate(estimate, lower, upper, percent=True)


def format_intervals(rows: Any, unit: Unit = "plain") -> list[str]:
    """`format_column` for a table of estimates."""
    return format_column(rows[["estimate", "lower", "upper"]].to_numpy().tolist(), unit)


def format_label(value: Any) -> str:
    """A label or a value that the user gave, such as a time, with no needless digit."""
    if not isinstance(value, float):
        return report_options().labels.get(value, value) if isinstance(value, str) else str(value)
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if float(value).is_integer() and abs(value) < 1e15 else f"{value:.6g}"
