"""Signs that a column's numbers are codes, which only the user can explain."""

import re

import numpy as np

from dxeval.arrays import Array

_MISSING_CODE = re.compile(r"-?9+(\.9+)?|-?9+[78]|-?(77+|88+)|-1")
_YES = "yes|pos|positive|true|present|event|dead|died|death|deceased|malignant|abnormal|diseased|cancer"
_NO = "no|neg|negative|false|absent|censor|censored|alive|benign|normal|healthy"
_REVERSED_KEY = re.compile(
    rf"\b(0 ?[=:] ?({_YES})|1 ?[=:] ?({_NO})|(?<!no )(?<!not )(?<!non-)({_YES}) ?= ?0|({_NO}) ?= ?1)\b",
    re.IGNORECASE,
)
_LEAST_ROWS, _LEAST_OTHERS, _MOST_CODES = 20, 10, 4


def missing_codes(numbers: Array) -> list[float]:
    """Values such as 999 that lie over twice the others' range away, or such as -9 among positive ones."""
    if len(numbers) < _LEAST_ROWS:
        return []
    others, suspects = numbers, []
    for extreme in (np.fmax.reduce, np.fmin.reduce):
        for _ in range(_MOST_CODES):
            if not len(others) or not _MISSING_CODE.fullmatch(f"{(value := extreme(others)):g}"):
                break
            suspects.append(float(value))
            others = others[np.abs(others - value) > 0]
    if not suspects or len(others) < _LEAST_OTHERS or not (span := np.ptp(others)):
        return []
    least, most = others.min(), others.max()
    return [code for code in suspects if max(code - most, least - code) > 2 * span or code < -1 < 0 <= least]


def has_reversed_key(header: str) -> bool:
    """Whether a header such as "Status (1 = censored)" gives 0 and 1 the other meaning."""
    return bool(_REVERSED_KEY.search(header))
