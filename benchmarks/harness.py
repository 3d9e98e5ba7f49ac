"""Times dxeval beside a peer, in one run, and checks that they agree.

A module in cases/ defines `cases(folder, size)`, which yields `Case`s. `size` is "small", "typical" or
"large" (ten times typical), and `folder` is scratch space for the inputs that it draws. Each side of a
case is a function that does the work and returns a `Timing`: build it with `python`, `command` or `r`.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from attrs import frozen

PEERS = Path(__file__).parent / "cases" / "peers"
DXEVAL = (sys.executable, "-m", "dxeval")


@frozen
class Timing:
    """`answer` is numbers to compare. `work` is what was achieved, such as fits or effective draws."""

    seconds: float
    answer: Any = None
    megabytes: float = float("nan")
    work: float = 1
    cpu_seconds: float = float("nan")


Side = Callable[[], Timing]


@frozen(kw_only=True)
class Case:
    """The ratio is our work a second over the peer's. `target` is the least that it should be."""

    name: str
    ours: Side
    peer: Side | None = None
    peer_name: str = ""
    target: float | None = 2
    tolerance: float = 1e-6
    #: Which of the answer's numbers must agree, if not all.
    compared: Sequence[int] | None = None

    def agrees(self, ours: Timing, peer: Timing) -> bool | None:
        if ours.answer is None or peer.answer is None:
            return None
        answers = (
            np.take(each.answer, self.compared) if self.compared else each.answer for each in (ours, peer)
        )
        return bool(np.allclose(*answers, rtol=self.tolerance, atol=self.tolerance))


def python(function: Callable[[], Any], work: float = 1, memory: bool = True) -> Side:
    """A call in this process, which returns its answer: the median of as many calls as fit in half a second.

    A quick first call is a warm-up. Memory is the peak that one further call allocates.
    """

    def measure() -> Timing:
        seconds = []
        while (
            not seconds or (sum(seconds) < 0.5 and len(seconds) < 50) or (len(seconds) < 2 and seconds[0] < 3)
        ):
            start = time.perf_counter()
            answer = function()
            seconds.append(time.perf_counter() - start)
        peak = float("nan")
        if memory and seconds[-1] < 3:
            tracemalloc.start()
            function()
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
        return Timing(statistics.median(seconds[1:] or seconds), answer, peak, work)

    return measure


def whole_process(arguments: Sequence[Any], env: dict[str, str] | None = None) -> Timing:
    """Wall and CPU seconds and peak resident memory of one command. Its output is the answer."""
    with (
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
        tempfile.NamedTemporaryFile() as usage,
    ):
        start = time.perf_counter()
        # A child of this process would inherit its peak memory, so GNU time starts the command.
        timed = ["time", "-f", "%U %S %M", "-o", usage.name, *map(str, arguments)]
        status = subprocess.run(timed, stdout=output, stderr=errors, env=os.environ | (env or {})).returncode
        seconds = time.perf_counter() - start
        output.seek(0), errors.seek(0)
        if status:
            raise RuntimeError(f"{arguments} failed:\n{errors.read().decode()}")
        user, system, kilobytes = map(float, usage.read().split())
        return Timing(seconds, output.read().decode(), kilobytes / 1e3, cpu_seconds=user + system)


def command(*arguments: Any, answer: Callable[[str], Any] = lambda output: None, work: float = 1) -> Side:
    """A whole command, such as `command(*DXEVAL, "run", spec)`: the best of up to three runs."""

    def measure() -> Timing:
        runs = [whole_process(arguments)]
        while len(runs) < 3 and sum(run.seconds for run in runs) < 3:
            runs.append(whole_process(arguments))
        best = min(runs, key=lambda run: run.seconds)
        return Timing(best.seconds, answer(best.answer), best.megabytes, work, best.cpu_seconds)

    return measure


def whole_job(out: Path, request: dict[str, Any], *options: str, **more: Any) -> Side:
    """`dxeval run` on a spec of one estimate. `more` is as for `command`."""
    spec = out.with_suffix(".yaml")
    spec.write_text(json.dumps({"analyses": {"job": {"estimate": request}}}))
    return command(*DXEVAL, "run", spec, "--out", out, *options, **more)


def r(script: str, *arguments: Any) -> Side:
    """A script in cases/peers/ that times its own work, leaving out R's start-up.

    Its last line of output is JSON: {"seconds": ..., "answer": [...]}, with "work" if that is not 1.
    To time a whole R script instead, use `command("Rscript", PEERS / script, ...)`.
    """

    def measure() -> Timing:
        run = whole_process(["Rscript", PEERS / script, *arguments])
        return Timing(**json.loads(run.answer.splitlines()[-1]), megabytes=run.megabytes)

    return measure
