"""Columns that name patients. What a condition compares them with must not reach a report."""

import re
from collections.abc import Mapping
from typing import Any

#: These match a header without its case, spacing and punctuation.
IDENTIFIER = re.compile(r"(u?subj|study|p|pat|pt)?id|(patient|subject|participant|record)(id|no|number)?")
_LIKELY = re.compile(rf"{IDENTIFIER.pattern}|case(id|no|number)?|mrn")

_CONSTANT = r"""(?:'[^']*'|"[^"]*"|[0-9.]+)"""
_MATCH = re.compile(
    rf"(?P<name>`[^`]+`|(?<![\w.])[\w.]+)(?P<sign>\s*(?:[=!]=|≠)\s*|\s+(?:not\s+)?in\s*)"
    rf"(?:{_CONSTANT}|[\[(]\s*{_CONSTANT}(?:\s*,\s*{_CONSTANT})*[\s,]*[\])])"
)


def names_patients(header: str, declared: str | None = None) -> bool:
    """Whether a column is called as identifiers are, or is the one `declared` by the design's `id`."""
    own, wanted = (re.sub(r"[\W_]", "", each or "").casefold() for each in (header, declared))
    return bool(_LIKELY.fullmatch(own)) or (bool(wanted) and own == wanted)


def without_identifiers(text: str, declared: str | None = None) -> str:
    """Text in which a condition such as `id != 'P17'` has become `id != …`."""

    def hidden(found: re.Match[str]) -> str:
        return f"{found['name']}{found['sign']}…" if names_patients(found["name"], declared) else found[0]

    return _MATCH.sub(hidden, text)


def picks_patients(where: Any, declared: str | None = None) -> bool:
    """Whether a `where`, as a condition or a mapping, holds identifiers."""
    if isinstance(where, Mapping):
        return any(names_patients(str(column), declared) for column in where)
    return isinstance(where, str) and without_identifiers(where, declared) != where
