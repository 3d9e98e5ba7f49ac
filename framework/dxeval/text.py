"""Words that are safe in a terminal."""

import re
import shutil
import textwrap

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """One line, with no control characters."""
    return _CONTROLS.sub(" ", text)


def paragraph(text: str, bullet: str = "") -> str:
    width = min(shutil.get_terminal_size((110, 24)).columns, 110)
    return textwrap.fill(printable(text), width, initial_indent=bullet, subsequent_indent=" " * len(bullet))
