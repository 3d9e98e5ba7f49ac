"""Small steps in putting words together, and showing them safely in a terminal."""

import re
import shutil
import textwrap
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """One line, with no control characters."""
    return _CONTROLS.sub(" ", text)


def paragraph(text: str, bullet: str = "") -> str:
    width = min(shutil.get_terminal_size((110, 24)).columns, 110)
    return textwrap.fill(printable(text), width, initial_indent=bullet, subsequent_indent=" " * len(bullet))


def listed(items: Iterable[object], most: int = 10) -> str:
    """As "A, B and C", or beyond `most`, as "A, B and 4 more"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: float, noun: str, plural: str = "") -> str:
    """As "1 row" or "1,200 rows"."""
    return f"{count:,.0f} {noun if count == 1 else plural or f'{noun}s'}"
