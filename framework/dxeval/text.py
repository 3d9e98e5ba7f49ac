"""Small steps in putting words together, and showing them safely in a terminal."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable
from typing import SupportsFloat

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_IN_ASCII = {"−": "-", "–": "-", "×": "x", "≤": "<=", "≥": ">=", "∞": "inf", "χ": "chi", "²": "2"}
_IN_ASCII |= {"…": "...", "“": '"', "”": '"'}


def printable(text: str) -> str:
    """One line, with no control characters, that standard output can encode."""
    text, encoding = _CONTROLS.sub(" ", text), getattr(sys.stdout, "encoding", None) or "utf-8"
    for sign in (sign for sign in _IN_ASCII if sign in text and not sign.encode(encoding, "ignore")):
        text = text.replace(sign, _IN_ASCII[sign])
    return text.encode(encoding, "replace").decode(encoding)


def paragraph(text: str, bullet: str = "") -> str:
    width = min(shutil.get_terminal_size((110, 24)).columns, 110)
    return textwrap.fill(printable(text), width, initial_indent=bullet, subsequent_indent=" " * len(bullet))


def listed(items: Iterable[object], most: int = 10) -> str:
    """As "A, B and C", or beyond `most`, as "A, B and 4 more"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: SupportsFloat, noun: str, plural: str = "") -> str:
    """As "1 row" or "1,200 rows"."""
    return f"{float(count):,.0f} {noun if count == 1 else plural or f'{noun}s'}"


def quoted(text: str) -> str:
    """A cell as a message shows it."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def in_yaml(text: str) -> str:
    """A name as it can be pasted into a spec."""
    is_word = re.fullmatch(r"[^\W\d][\w.]*", text) and text.lower() not in ("true", "false", "null")
    # YAML would turn 007 into 7, and 1.10 into 1.1.
    is_number = re.fullmatch(r"0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9]", text)
    return text if is_word or is_number else json.dumps(text, ensure_ascii=False)
