"""Signs that a column's numbers are codes, which only the user can explain."""

import re

import numpy as np

from dxeval.arrays import Array
from dxeval.tables.spellings import BINARY, is_placeholder

_MISSING_CODE = re.compile(r"-?9+(\.9+)?|-?9+[78]|-?(77+|88+)|-1")
_RUN_OF_NINES = (999, 9999, 99999, 999999)
#: Such as "1 = yes", "0: dead", "dead = 0" or "0-dead".
_LEGEND = re.compile(
    r"(?<![\w.=<>-])([01]) ?(?:[=:]|-(?=[^\W\d])) ?([^\W\d]+|[+-])|([^\W\d]+) ?= ?([01])(?![.,]?\d)"
)
_ENTRY = re.compile(r"(?<![\w.=<>-])(-?\d+) ?= ?([^\W\d][^\d,;()\[\]]*)")
_LEAST_ROWS, _LEAST_OTHERS, _MOST_CODES, _HEAP = 20, 10, 4, 5


def is_like_a_code(value: float) -> bool:
    return bool(_MISSING_CODE.fullmatch(f"{value:g}"))


def missing_codes(numbers: Array) -> list[float]:
    """Values such as 999 or -9 that stand apart from the others. The more digits, the less far they need."""
    others, suspects = numbers, []
    for extreme in (np.fmax.reduce, np.fmin.reduce):
        for _ in range(_MOST_CODES):
            if not len(others) or not is_like_a_code(value := float(extreme(others))):
                break
            suspects.append(float(value))
            others = others[np.abs(others - value) > 0]
    spikes = (
        [float(run) for run in _RUN_OF_NINES if _is_spike(numbers, run)]
        if len(others) and np.fmax.reduce(others) > 999
        else []
    )
    if not suspects or len(others) < 3 or not (span := np.ptp(others)):
        return spikes
    least, most = others.min(), others.max()
    enough = len(numbers) >= _LEAST_ROWS and len(others) >= _LEAST_OTHERS

    def stands_apart(code: float) -> bool:
        gap = max(code - most, least - code) / span
        if abs(code) in _RUN_OF_NINES or (enough and abs(code) >= 997):
            return gap > (0.1 if enough else 1)
        # Many patients at one value, with none near it, is no tail of a measurement.
        repeats = int(np.count_nonzero(numbers == code))
        heaped = enough and repeats >= _HEAP and len(np.unique(others[:1000])) > 10
        if least >= 0 and (code < -1 or (code == -1 and heaped)):
            return True
        return enough and gap > (0.5 if heaped else 2)

    return spikes + list(filter(stands_apart, suspects))


def _is_spike(numbers: Array, value: float) -> bool:
    """Whether a value amid the others is far commoner than those around it."""
    if (count := np.count_nonzero(numbers == value)) < 3:
        return False
    near = numbers[(numbers != value) & (np.abs(numbers - value) < value / 2)]
    return bool(count >= 3 * np.unique(near, return_counts=True)[1].max(initial=1))


def has_legend(header: str) -> bool:
    """Whether a header says what 0 or 1 means, in any language, and in other words than that 1 is yes."""
    entries = [(found[1] or found[4], found[2] or found[3]) for found in _LEGEND.finditer(header)]
    return any((BINARY | {"-": 0}).get(word.casefold()) != int(code) for code, word in entries)


def explained_codes(header: str, numbers: Array) -> set[float]:
    """Values that a legend calls unknown or, in any language, singles out, as "Grade (4 = inconnu)" does."""
    entries = {float(code): word for code, word in _ENTRY.findall(header)}
    codes = {code for code, word in entries.items() if is_placeholder(word.strip())}
    if len(entries) == 1 and len(np.unique(numbers[~np.isnan(numbers)])) > 2:
        codes |= {code for code in entries if code == np.nanmax(numbers)}
    return {code for code in codes if (numbers == code).any()}


def labelled_codes(numbers: Array, is_worded: Array) -> set[float]:
    """The highest value if, in any language, it alone has a label, or it has one and skips from 0, 1, 2."""
    distinct, worded = np.unique(numbers[~np.isnan(numbers)]), set(numbers[is_worded].tolist())
    if len(distinct) < 3 or (top := float(distinct[-1])) not in worded:
        return set()
    *steps, last = np.diff(distinct)
    return {top} if worded == {top} or (set(steps) == {1} and last > 2) else set()
