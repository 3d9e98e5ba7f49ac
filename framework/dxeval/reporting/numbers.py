"""Numbers and words for people: rounded to the precision that they have, and safe in a terminal."""

import math
from typing import Any

MINUS = "−"


def format_number(value: float, digits: int = 3) -> str:
    """To `digits` significant digits, or as a whole number if it has more."""
    if not math.isfinite(value) or value == 0:
        return _fixed(value, 0)
    size = _magnitude(float(f"{value:.{digits}g}"))
    if not -6 < size < 9:
        return f"{value:.{digits - 1}e}".replace("-", MINUS)
    return _fixed(value, digits - 1 - size)


def format_estimate(
    estimate: float, lower: float = math.nan, upper: float = math.nan, percent: bool = False
) -> str:
    """As "0.69 (0.58 to 0.80)", with two digits of the distance to the nearer limit."""
    factor, unit = (100, "%") if percent else (1, "")
    values = [factor * float(value) for value in (estimate, lower, upper)]
    if math.isnan(estimate):
        return "not available"
    if math.isnan(lower) or math.isnan(upper):
        return format_number(values[0], 3 if percent else 4) + unit
    sides = [side for limit in values[1:] if 0 < (side := abs(limit - values[0])) < math.inf]
    if not sides:
        return "{} ({} to {})".format(*(format_number(value) + unit for value in values))
    decimals = 1 - _magnitude(min(sides))
    if math.isfinite(values[0]) and values[0]:
        decimals = min(decimals, 4 - _magnitude(values[0]))
    if values[0] > 1 and all(value % 1 == 0 for value in values):
        decimals = 0
    shown = (_rounded(value, decimals, is_ratio=lower > 0, null=factor) + unit for value in values)
    return "{} ({} to {})".format(*shown)


def _rounded(value: float, decimals: int, is_ratio: bool, null: float) -> str:
    """With more digits where fewer would give 0, or a ratio's null, or leave a ratio with just one."""
    if not math.isfinite(value) or not value:
        return _fixed(value, min(decimals, 6))
    if is_ratio or abs(value) < 0.5 * 10.0**-decimals:
        decimals = max(decimals, 1 - _magnitude(value))
    if decimals > 6 or abs(value) >= 10.0 ** (5 - max(decimals, 0)):
        return format_number(value, 3 if abs(value) >= 1 else 2)
    return _fixed(value, _telling_apart(value, null, max(decimals, 0)))


def _telling_apart(value: float, landmark: float, decimals: int) -> int:
    """The decimals, up to three more, at which a value does not pass for the landmark."""
    return next((d for d in range(decimals, decimals + 4) if round(value, d) != landmark), decimals)


def format_p(p: float) -> str:
    """Never 0, and never rounded to 0.05."""
    if math.isnan(p):
        return "not available"
    if p < 1e-4:
        return "< 0.0001"
    return _fixed(p, _telling_apart(p, 0.05, 1 - _magnitude(float(f"{p:.2g}"))))


def p_phrase(p: float) -> str:
    """As "p = 0.032" or "p < 0.0001"."""
    shown = format_p(p)
    return f"p {shown}" if shown.startswith("<") else f"p = {shown}"


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def _fixed(value: float, decimals: int) -> str:
    if math.isnan(value):
        return ""
    text = f"{value + 0.0:,.{max(decimals, 0)}f}"
    return text.replace("inf", "∞").replace("-", MINUS)


def format_percent(estimate: float, lower: float = math.nan, upper: float = math.nan) -> str:
    """As "69% (58% to 80%)"."""
    return "not estimable" if math.isnan(estimate) else format_estimate(estimate, lower, upper, percent=True)


def format_intervals(rows: Any) -> list[str]:
    """`format_estimate` for each row of a table of estimates."""
    return [format_estimate(*row) for row in rows[["estimate", "lower", "upper"]].to_numpy().tolist()]


def format_label(value: Any) -> str:
    """A label or a value that the user gave, such as a time, with no needless digit."""
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e15 else f"{value:.6g}"
