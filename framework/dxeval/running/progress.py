"""Shows on standard error what a long run is doing, and how long it has left. A quick run shows nothing."""

import sys
import threading
import time
from typing import Any, Self

from attrs import Factory, define

from dxeval.text import printable

_QUIET_SECONDS, _TERMINAL_SECONDS, _LOG_SECONDS = 2, 0.5, 15


@define
class Progress:
    """A context manager. A terminal gets one line that changes, and a log a new line now and then."""

    _state: tuple[str, int, int | None] = ("", 0, None)
    _started: float = 0
    _finished: threading.Event = Factory(threading.Event)
    _thread: threading.Thread = Factory(
        lambda self: threading.Thread(target=self._show, daemon=True), takes_self=True
    )

    def update(self, words: str, done: int, total: int | None) -> None:
        if (total is not None and not done) or not self._started:
            self._started = time.monotonic()
        self._state = words, done, total

    def line(self) -> str:
        words, done, total = self._state
        elapsed = time.monotonic() - self._started
        if not total or not done:
            return f"{printable(words)} ({_duration(elapsed)})"
        return f"{printable(words)}: {done:,} of {total:,}, {_duration(elapsed * (total - done) / done)} left"

    def _show(self) -> None:
        terminal, pause, shown = sys.stderr.isatty(), float(_QUIET_SECONDS), 0
        while not self._finished.wait(pause):
            line = self.line()
            print(
                f"\r{line[:79]:{shown}}" if terminal else line,
                end="" if terminal else "\n",
                file=sys.stderr,
                flush=True,
            )
            pause, shown = _TERMINAL_SECONDS if terminal else _LOG_SECONDS, min(len(line), 79)
        if terminal and shown:
            print(f"\r{'':79}\r", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        self.update("starting", 0, None)
        self._thread.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._finished.set()
        self._thread.join()


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
