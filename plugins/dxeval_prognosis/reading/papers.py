"""The columns of a table of published hazard ratios, and what their headers say about the numbers."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from dxeval import Array, Column, InputError, Problem, Table


def _limit(side: str, short: str) -> tuple[str, ...]:
    return (
        *(f"{side}_ci", f"ci_{side}", f"ci_{short}", f"{side[0]}cl", f"{side[0]}ci", f"hr_{side}"),
        *(f"{side}_limit", f"{side}_95", f"{side} 95%", f"{side} 95% ci", f"95% ci {side}"),
        *(f"conf_{short}", f"{side[0]}l", f"hr_{side}_cl", f"{side}_cl", f"{side}_bound"),
    )


COLUMNS = (
    Column("marker", ("biomarker", "factor", "variable"), doc="The marker's name."),
    Column(
        "hazard_ratio",
        (
            "hr",
            "shr",
            "subhazard ratio",
            "subdistribution hazard ratio",
            *(
                f"{kind} hr"
                for kind in ("subdistribution", "unadjusted", "crude", "univariable", "univariate")
            ),
        ),
        doc="Positive against negative, or for a rise of `per`.",
    ),
    Column("lower", _limit("lower", "low"), False, "Its lower limit."),
    Column("upper", _limit("upper", "high"), False, "Its upper limit."),
    Column(
        "interval",
        ("ci", "95% ci", "95% confidence interval", "confidence_interval"),
        False,
        "Instead of `lower` and `upper`, both in one cell, such as 1.4 to 3.2.",
    ),
    Column(
        "positivity",
        ("positivity_rate", "proportion_positive", "positive (%)", "% positive"),
        False,
        "Binary: the proportion positive.",
    ),
    Column(
        "per", ("per_units",), False, "Continuous: SD, or the number of units that the hazard ratio is for."
    ),
    Column("sd", ("standard_deviation",), False, "Continuous: its SD, unless `per` is SD."),
    Column("mean", (), False, "Continuous: its mean, for a threshold or a reference curve."),
    Column("threshold", ("cutoff",), False, "Continuous: the cut-off for sensitivity. By default, the mean."),
    Column("n", ("patients", "sample_size"), False, "The study's patients, on which the intervals depend."),
    Column("adjusted", (), False, "Whether the hazard ratio is adjusted for other variables."),
    Column(
        "adjusted_for",
        ("adjustment", "adjusted_by", "covariates"),
        False,
        "Or else those variables, or none.",
    ),
)
NUMBERS = ("hazard_ratio", "lower", "upper", "positivity", "sd", "mean", "threshold", "n")

_ADJUSTED = re.compile(r"(?<!not )(?<!non-)(?<!un-)\b(adj(usted)?|ahr|multivaria(bl|t)e)\b", re.IGNORECASE)
_UNADJUSTED = re.compile(r"\W*|0|no|nr|none|nothing|crude|(un|not |non)-?adjusted|univaria\w+", re.IGNORECASE)
_BACKWARDS = re.compile(r"(\b(low\w*|neg\w*|absent|below|no)\.?|\w ?[-−–]) (vs?|versus)\b", re.IGNORECASE)
_POSITIVE = re.compile(r"\b(pos\w*|present|yes|high\w*)\b|\+$", re.IGNORECASE)
_FALL = re.compile(r"\bper\b.*\b(decre\w+|reduction|lower)\b", re.IGNORECASE)
_STEP = re.compile(r"\bper (?:(?:1[ -]?)?(sd)\b|(\d+(?:\.\d+)?))", re.IGNORECASE)
_OTHER_MEANING = re.compile(
    r"(?<!per )\b(log(?![- ]?rank)|ln|beta|inverse|reciprocal|decre\w+|reduction)\b"
    rf"|{_BACKWARDS.pattern}",
    re.IGNORECASE,
)
_AN_INTERVAL = re.compile(r"\b(ci|cl|ci\d\d|confidence|lower|upper)\b", re.IGNORECASE)
_LEVEL = re.compile(r"(?<![\d.<>=≤≥])(?<![<>=≤≥] )(8[05]|9[0589]|9[79]\.[59])(?![\d.]\d|\d)")
_PAIR = re.compile(r"[(\[]?(\d*[.,·]?\d+) ?(?:[-–—−;]|to|, ) ?(\d*[.,·]?\d+)[)\]]?")
_WITH_INTERVAL = re.compile(r"(\d*[.,·]?\d+) ?([(\[].*)?")


def read_numbers(table: Table, level: float) -> dict[str, Array]:
    """Each of `NUMBERS`, with NaN where it is not given, and `adjusted`."""
    _refuse_other_meanings(table)
    found = {name: np.full(len(table), np.nan) for name in NUMBERS}
    printed = _as_printed(table)
    found |= {
        name: table.numbers(name)
        for name in NUMBERS
        if table.has(name) and not (printed and name == "hazard_ratio")
    }
    holders = [name for name in ("lower", "upper") if table.has(name)]
    if printed:
        found |= {
            name: np.where(np.isnan(found[name]), values, found[name]) for name, values in printed.items()
        }
        holders.append("hazard_ratio")
    elif not holders:
        holders = ["interval"] if table.has("interval") else _limit_columns(table, found["hazard_ratio"])
        if len(holders) == 1:
            found["lower"], found["upper"] = _limits(table, holders[0], list(table.text(holders[0])))
        elif holders:
            found["lower"], found["upper"] = map(table.numbers, holders)
    for name in holders:
        # A limit may be called by its own percentile, such as 97.5%.
        stated = _LEVEL.search(table.header(name))
        if stated and not np.isclose(float(stated[1]) / 100, [level, (1 + level) / 2]).any():
            raise _about(table, name, f"The design's `interval_level` is {level:g}. Set it to this column's.")
    _refuse_mixed_units(table)
    if table.has("positivity"):
        found["positivity"] = _as_proportions(table, found["positivity"])
    return found | {"adjusted": _adjusted(table).astype(float)}


def _refuse_other_meanings(table: Table) -> None:
    """What the header, a footnote's mark or a remark may say of the hazard ratios."""
    header = table.header("hazard_ratio")
    if _OTHER_MEANING.search(header):
        raise _about(
            table, "hazard_ratio", "Give the hazard ratio itself, of positive against negative or for a rise."
        )
    if re.search("[*†‡]", header) and not (table.has("adjusted") or table.has("adjusted_for")):
        raise _about(
            table, "hazard_ratio", "If its footnote says that these are not adjusted, remove the mark."
        )
    table.refuse(
        np.array([bool(_BACKWARDS.search(name) or _FALL.search(name)) for name in table.text("marker")]),
        "marker",
        "This comparison runs backwards. Give the reciprocal hazard ratio, for a rise or for the marker's "
        "presence, and correct the name. Or, for a binary marker, name the risky group alone, and give its "
        "`positivity`.",
    )
    if table.has("per"):
        named = [_STEP.search(f"{marker} {header}") for marker in table.text("marker")]
        stated = [_STEP.search(f"per {text.removeprefix('per ')}") for text in table.text("per")]
        differs = [
            bool(one and other) and _step(one) != _step(other)
            for one, other in zip(named, stated, strict=True)
        ]
        table.refuse(np.array(differs), "per", "The marker's name or the header gives another step.")
    for name in table.unused:
        if (remarks := table.peek(name)).dtype == object:
            sign = _POSITIVE if re.match(r"ref(erence|\b)", name, re.IGNORECASE) else _BACKWARDS
            backwards = np.array([bool(sign.search(text)) for text in remarks])
            advice = (
                "Give the hazard ratio of positive against negative, which is the reciprocal, and correct "
                "this."
            )
            table.refuse(backwards, name, advice)


def _step(found: Any) -> float | None:
    return found[2] and float(found[2])


def _about(table: Table, name: str, message: str) -> InputError:
    return InputError(Problem(message, table.source, column=table.header(name)))


def _as_printed(table: Table) -> dict[str, Array]:
    """The hazard ratios and their limits, if any cell has all three, as in 2.4 (1.5 to 3.8)."""
    cells = [_WITH_INTERVAL.fullmatch(text) for text in table.text("hazard_ratio")]
    if not any(cell and cell[2] for cell in cells):
        return {}
    table.refuse(
        np.array([not cell for cell in cells]),
        "hazard_ratio",
        "Write this as in 2.4 (1.5 to 3.8), or as 2.4 alone.",
    )
    lower, upper = _limits(table, "hazard_ratio", [(cell[2] or "") if cell else "" for cell in cells])
    ratios = np.array([_number(cell[1]) if cell else np.nan for cell in cells])
    return {"hazard_ratio": ratios, "lower": lower, "upper": upper}


def _limit_columns(table: Table, ratio: Array) -> list[str]:
    """Whatever their names, the column of limits, or two neighbouring ones, that surround the ratios."""
    columns = {name: table.peek(name) for name in table.unused}
    numeric = [name for name, values in columns.items() if values.dtype.kind == "f"]
    candidates: dict[tuple[str, ...], Any] = {
        (low, high): (columns[low], columns[high]) for low, high in pairwise(numeric)
    }
    candidates |= {(name,): _pairs(columns[name]) for name in columns if name not in numeric}
    found = [list(names) for names, pair in candidates.items() if _surround(ratio, *pair)]
    if len(found) == 1:
        return found[0]
    pairs = [name for name in columns if name not in numeric and np.isfinite(_pairs(columns[name])).any()]
    doubtful = [
        name
        for name in columns
        if _AN_INTERVAL.search(name.replace("_", " ")) or (name in pairs and _LEVEL.search(name))
    ]
    if doubtful := [names[0] for names in found] or doubtful:
        advice = "If this is the hazard ratio's interval, name it `lower`, `upper` or `interval`"
        raise _about(table, doubtful[0], f"{advice}. If not, give it another name.")
    return []


@np.errstate(all="ignore")
def _surround(ratio: Array, lower: Array, upper: Array) -> bool:
    """Whether most rows that have limits are even about the ratio on the log scale, to within rounding."""
    given = ~np.isnan(lower + upper)
    below, above = np.log(ratio / lower)[given], np.log(upper / ratio)[given]
    even = (below > 0) & (above > 0) & (np.abs(above - below) < 0.02 + 0.1 * (above + below))
    return bool(given.any() and even.mean() > 0.5)


def _pairs(texts: Iterable[str]) -> Array:
    """The lower and the upper limit in each cell, or NaN."""
    pairs = map(_PAIR.fullmatch, texts)
    return np.array([list(map(_number, pair.groups())) if pair else [np.nan] * 2 for pair in pairs]).T


def _limits(table: Table, name: str, texts: list[str]) -> Array:
    limits = _pairs(texts)
    absent = np.isin([text.lower() for text in texts], ("", "nr", "not reported"))
    table.refuse(np.isnan(limits[0]) & ~absent, name, "Write the two limits as in 1.4 to 3.2, or nothing.")
    return limits


def _number(text: str) -> float:
    return float(re.sub("[,·]", ".", text))


def _refuse_mixed_units(table: Table) -> None:
    """A % sign divides by 100, which is right only if all of a marker's measurements have one."""
    names = list(filter(table.has, ("per", "sd", "mean", "threshold", "n")))
    texts = np.array([table.text(name) for name in names], dtype=str).reshape(len(names), len(table))
    signed = np.strings.endswith(texts, "%")
    given = (texts != "") & (np.strings.find(np.strings.lower(texts), "sd") < 0)
    for name, lacking in zip(names, given & ~signed & signed.any(axis=0), strict=True):
        table.refuse(lacking, name, "This has no % sign, though another of the marker's measurements does.")


def _as_proportions(table: Table, positivity: Array) -> Array:
    """Under a header such as "Positivity (%)", a spreadsheet may hold either 30 or 0.3 for 30%."""
    in_percent = re.search("%|percent", table.header("positivity"), re.IGNORECASE)
    if not in_percent or any("%" in text for text in table.text("positivity")):
        return positivity
    if (positivity > 1).any():
        return positivity / 100
    advice = "Put a % sign in each cell, or take it out of the header."
    table.refuse(positivity > 0, "positivity", f"This could be a percentage or a proportion. {advice}")
    return positivity


def _adjusted(table: Table) -> Array:
    header = table.header("hazard_ratio").replace("_", " ")
    adjusted = np.full(len(table), bool(_ADJUSTED.search(header)))
    if table.has("adjusted"):
        adjusted |= table.binary("adjusted") == 1
    if table.has("adjusted_for"):
        adjusted |= np.array([not _UNADJUSTED.fullmatch(text) for text in table.text("adjusted_for")])
    for name in filter(table.has, ("analysis", "model")):
        adjusted |= np.array([bool(_ADJUSTED.search(text)) or " + " in text for text in table.text(name)])
    return adjusted
