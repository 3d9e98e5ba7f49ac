"""What the text of one cell can mean: nothing, yes or no, or a number."""

import math
import re
import unicodedata

#: Missing in any column. Case matters, since Na and Nan are surnames.
MISSING = frozenset(["", *". NA N/A n/a N.A. n.a. NaN nan NULL null #N/A <NA> #NULL! \\N".split()])  # noqa: SIM905
DASHES = frozenset({"-", "--", "---", "–", "—", "−"})
#: Missing among numbers or binary values, in any case. Among words, each is a category like any other.
PLACEHOLDERS = DASHES | {"?", "..", "...", "…"}
PLACEHOLDERS |= {"na", "n/a", "n.a", "n.a.", "nan", "null", "nr", "n/r", "n.r."}
PLACEHOLDERS |= {"missing", "unknown", "not reported", "not available", "not applicable", "not done"}
PLACEHOLDERS |= {"unverified", "not verified"}
BINARY = dict.fromkeys(("yes", "y", "positive", "pos", "true", "+", "+ve"), 1.0)
BINARY |= dict.fromkeys(("no", "n", "negative", "neg", "false", "-ve"), 0.0)

#: What a calculation leaves when it goes wrong.
FAILED_NUMBER = re.compile(r"#[A-Z/0]+[!?]|[+-]?[Ii]nf(inity)?")
#: Stands for a formula that no spreadsheet has calculated.
UNCALCULATED = "#UNCALCULATED!"

_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff\ud800-\udfff]"
)
_ASCII = str.maketrans("−－＋．，％０１２３４５６７８９", "--+.,%0123456789")
#: Most numbers are whole, or have a mark that cannot separate thousands. These need no further look.
_PLAIN = re.compile(r"-?[0-9]+(?:([.,])(?:[0-9]{1,2}|[0-9]{4,}))?")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?P<gap>[{thousands} '’])[0-9]{{3}}(?:(?P=gap)[0-9]{{3}})*"
    digits = rf"(?:(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return re.compile(rf"(?P<number>[+-]?{digits}(?:[eE][+-]?[0-9]+)?)(?P<percent> ?%)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def tidy(text: str) -> str:
    """Text without padding, line breaks, or characters that cannot be seen."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def number(text: str, decimal: str) -> float:
    """The number that tidy text spells with this decimal mark, or NaN."""
    found = _NUMBER[decimal].fullmatch(text if text.isascii() else text.translate(_ASCII))
    if not found:
        return math.nan
    digits = found["number"].replace(found["gap"], "") if found["gap"] else found["number"]
    value = float(digits.replace(",", "."))
    return float(f"{value / 100:.15g}") if found["percent"] else value


def readings(text: str) -> tuple[float, float]:
    """The number that tidy text spells with a decimal point, and with a decimal comma."""
    if not (plain := _PLAIN.fullmatch(text)):
        return number(text, "."), number(text, ",")
    value = float(text.replace(",", "."))
    return math.nan if plain[1] == "," else value, math.nan if plain[1] == "." else value


def is_number(text: str) -> bool:
    return not all(map(math.isnan, readings(text)))


def is_value(text: str) -> bool:
    """Whether tidy text is a number or a binary value, as opposed to a label."""
    is_numeric = is_number(text) or bool(FAILED_NUMBER.fullmatch(text))
    return is_numeric or text.casefold() in BINARY or text in DASHES


def is_placeholder(text: str) -> bool:
    # In lower case, "none" may well mean zero.
    return text in MISSING or text == "None" or text.casefold().strip("[]") in PLACEHOLDERS


def spell(value: object) -> str:
    """Any cell as tidy text."""
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(float(value) + 0.0).removesuffix(".0")
    if type(value) is int:
        return str(value)
    return "" if value is None else tidy(str(value).removesuffix(" 00:00:00"))
