"""Arrays of numbers, and of the notes that go with them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Text = str | Array
"""One string for all, or an array of strings that broadcasts against what it describes."""


#: A sentence ends in a full stop before a capital.
_SENTENCE = re.compile(r"(?<=\.) (?=[A-Z])")


def lengthened(values: Array, length: int, blank: float) -> Array:
    """With blanks at the end of the first axis."""
    if len(values) == length:
        return values
    return np.concatenate([values, np.full((length - len(values), *np.shape(values)[1:]), blank)])


def _extended(old: str, new: str) -> str:
    return " ".join(dict.fromkeys(filter(None, (s for text in (old, new) for s in _SENTENCE.split(text)))))


_extend = np.frompyfunc(_extended, 2, 1)


def join_notes(first: Text, *others: Text) -> Text:
    """Sentences put together elementwise, each said once."""
    joined: Any = first
    for other in others:
        if isinstance(other, str) and not other:
            continue
        if isinstance(joined, str) and not joined:
            joined = other
        elif isinstance(joined, str) and isinstance(other, str):
            joined = _extend(joined, other)
        else:
            joined, other = np.broadcast_arrays(np.asarray(joined, object), np.asarray(other, object))
            joined, new = joined.copy(), (other != "") & (other != joined)
            joined[new] = _extend(joined[new], other[new])
    return joined


def note_where(mask: Array, note: str) -> Array:
    """The note where the mask holds, and else ""."""
    return np.array(["", note], dtype=object)[np.asarray(mask, dtype=int)]


def first_reason(reasons: Mapping[str, Any], otherwise: str = "") -> Array:
    """At each place, the first note whose mask holds there."""
    notes = np.array([*reasons, otherwise], dtype=object)
    return notes[np.select(list(reasons.values()), list(range(len(reasons))), len(reasons))]
