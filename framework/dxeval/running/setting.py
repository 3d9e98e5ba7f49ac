"""Where and how a job runs."""

from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path

from attrs import field, frozen

from dxeval.validators import between


@frozen(kw_only=True)
class Setting:
    """Where and how a job runs. Only the seed affects its numbers.

    Parameters
    ----------
    progress
        Takes a few words, and how much of how much is done.
    checkpoints
        A folder in which finished blocks are kept, and looked for.
    """

    name: str
    seed: int = field(validator=between(0, 2**53))
    workers: int = field(default=1, validator=between(1, 1024))
    executor: Executor | None = None
    checkpoints: Path | None = None
    progress: Callable[[str, int, int | None], None] = lambda words, done, total: None
