"""Files appear whole or not at all."""

import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

_FOLDERS = re.compile(
    r"""(?<![^\s'"(\[=])(?:[A-Za-z]:|~|\\)?[\\/]+(?:[^\s\\/'"][^\\/'"\n]{0,60}(?<!\s)[\\/]+)+"""
)


def figure_prefix(analysis: str) -> str:
    """How the names of an analysis's figures begin. A store from elsewhere may hold any name."""
    return re.sub(r"[/\\:]|^\.", "_", analysis) + "-"


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A path to write to, which replaces `path` only if the block finishes."""
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        yield partial
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as partial:
        partial.write_bytes(content)


def replace_together(files: Mapping[Path, bytes]) -> None:
    """Write all the files or, if one cannot be written or replaced, leave all as they were."""
    token = secrets.token_hex(6)
    new, old = (
        {path: path.with_name(f".{token}{n}.{kind}") for n, path in enumerate(files)}
        for kind in ("partial", "old")
    )
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            new[path].write_bytes(content)
        with ExitStack() as undo:
            for path in files:
                if path.exists():
                    os.replace(path, old[path])
                    undo.callback(os.replace, old[path], path)
                os.replace(new[path], path)
                undo.callback(path.unlink)
            undo.pop_all()
        for path in old.values():
            path.unlink(missing_ok=True)
    finally:
        for path in new.values():
            path.unlink(missing_ok=True)


def without_folders(text: Any) -> Any:
    """Text, or plain values, with each absolute path cut to its last part. Folders tell of people."""
    if isinstance(text, list):
        return [without_folders(item) for item in text]
    if isinstance(text, dict):
        return {key: without_folders(item) for key, item in text.items()}
    if not isinstance(text, str) or not ("/" in text or "\\" in text):
        return text
    if re.fullmatch(r"(/|~[\\/]|[A-Za-z]:[\\/]|\\\\)[^\n:]*[\\/][^\n:]*\.\w+", text):
        return re.split(r"[\\/]", text)[-1]
    return _FOLDERS.sub("", text)
