"""From a text file's bytes to UTF-8."""

import io
import re
from itertools import islice

from dxeval.errors import InputError

_WESTERN = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
_OTHERS = ("cp1251", "gb18030")
_OTHER_SCRIPT = re.compile(rb"^[\x80-\xff]{2}|[\x80-\xff]{3}", re.MULTILINE)
_FOREIGN_WORD = re.compile(rb"[A-Za-z]{0,30}[\x80-\xff][A-Za-z\x80-\xff]*")


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding or _detected(content)).read()
    except LookupError:
        raise InputError(f"There is no encoding called {encoding!r}.") from None
    except ValueError:
        text = None
    if text is None or "\0" in text:
        raise InputError(
            "This cannot be read as text. Save it as CSV (UTF-8) or xlsx, or else name its encoding: "
            "`data: {path: ..., encoding: shift_jis}`."
        )
    return text.encode()


def _detected(content: bytes) -> str:
    """Judged by the words that are not ASCII, as a table's numbers would drown them."""
    if content.isascii():
        return "ascii"
    import chardet

    lines = islice((line for line in io.BytesIO(content) if not line.isascii()), 1000)
    words = b"".join(word + b"\n" for word in _FOREIGN_WORD.findall(b"".join(lines)[:1_000_000]))
    sample = content[:4096] if b"\0" in content[:4096] else words
    candidates = _WESTERN + _OTHERS if _OTHER_SCRIPT.search(words) else _WESTERN
    return chardet.detect(sample, include_encodings=candidates)["encoding"] or "utf-8"
