"""Computes blocks here, on worker processes or on any Executor, saving each as it arrives."""

import gc
import multiprocessing
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from itertools import islice
from typing import Any

from attrs import evolve

from dxeval.core.registry import registry
from dxeval.errors import DxevalError, InputError
from dxeval.running import checkpoints
from dxeval.running.blocks import Block, Experiment, one_thread
from dxeval.running.outcomes import Outcome
from dxeval.running.setting import Setting

WORKER_DIED = "The worker process died."
# Enough to keep a cluster busy; a local pool gets just enough, as its death ends all that it holds.
_QUEUED_ELSEWHERE = 1024
_WORKER_SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",
    # glibc would hand a block's memory back to the system, only to ask for it again for the next.
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}


def outcomes_of(
    experiment: Experiment, scenarios: Sequence[Any], replicates: int, setting: Setting
) -> list[list[Outcome]]:
    """For each scenario, what each estimator gave."""
    layout = [experiment.blocks(scenario, replicates, setting.seed) for scenario in scenarios]
    finished = iter(_compute([block for blocks in layout for block in blocks], setting))
    return [list(map(Outcome.of, zip(*islice(finished, len(blocks)), strict=True))) for blocks in layout]


def _compute(blocks: Sequence[Block], setting: Setting) -> list[list[Outcome]]:
    """Each block's outcomes, in order."""
    folder, setting = setting.checkpoints, _with_usable_executor(setting)
    paths = [checkpoints.path_of(block, folder) for block in blocks] if folder else []
    done = {number: found for number, path in enumerate(paths) if (found := checkpoints.load(path))}
    waiting = {number: block for number, block in enumerate(blocks) if number not in done}
    words = f"simulating, {len(done):,} blocks resumed" if done else "simulating"
    total, finished = sum(block.replicates for block in waiting.values()), 0
    setting.progress(words, 0, total)
    with one_thread():
        for number, outcomes in _as_finished(waiting, setting):
            if outcomes and paths:
                checkpoints.save(outcomes, paths[number])
            done[number] = outcomes or blocks[number].lost(WORKER_DIED)
            finished += blocks[number].replicates
            setting.progress(words, finished, total)
    return [done[number] for number in range(len(blocks))]


def _with_usable_executor(setting: Setting) -> Setting:
    executor: Any = setting.executor
    if hasattr(executor, "get_executor"):  # a Dask client
        return evolve(setting, executor=executor.get_executor(pure=False))
    if isinstance(executor, ProcessPoolExecutor) and "jax" in sys.modules:
        # A fork of a process that has used JAX hangs, so as many fresh ones stand in. No number changes.
        context, workers = executor._mp_context, executor._max_workers  # type: ignore[attr-defined]
        if context and context.get_start_method() == "fork":
            return evolve(setting, executor=None, workers=workers)
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must be an Executor or a Dask Client, not a {type(executor).__name__}.")
    return setting


def _as_finished(blocks: Mapping[int, Block], setting: Setting) -> Iterator[tuple[int, list[Outcome] | None]]:
    if setting.executor is None and setting.workers == 1:
        yield from ((number, block.compute()) for number, block in blocks.items())
        return
    suspects = []
    for number, outcomes in _submitted(blocks, setting):
        if outcomes is None:
            suspects.append(number)
        else:
            yield number, outcomes
    # A death takes innocent blocks with it. Alone, only the one that causes it is lost.
    for number in suspects:
        yield from _submitted({number: blocks[number]}, setting)


def _submitted(blocks: Mapping[int, Block], setting: Setting) -> Iterator[tuple[int, list[Outcome] | None]]:
    queue = deque(blocks)
    most = _QUEUED_ELSEWHERE if setting.executor else 2 * setting.workers
    running: dict[Future[list[Outcome]], int] = {}
    try:
        while queue or running:
            while queue and len(running) < most:
                try:
                    running[_executor(setting).submit(blocks[queue[0]].compute)] = queue[0]
                except Exception as error:
                    # A local pool that has died is replaced. Another's can fail in any way.
                    if setting.executor or not isinstance(error, BrokenExecutor):
                        raise DxevalError(f"The executor can take no more work: {error}") from None
                else:
                    queue.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                if future.cancelled():
                    raise DxevalError("The executor cancelled the work. Its scheduler may have gone")
                yield running.pop(future), None if _died(future.exception()) else future.result()
    finally:
        for future in running:
            future.cancel()


def _died(error: BaseException | None) -> bool:
    if isinstance(error, BrokenExecutor) and "un-serialize" in str(error):
        raise DxevalError(f"A worker could not load the components. {error.__cause__}")
    # Dask is optional, so its error is known by name.
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"


def _executor(setting: Setting) -> Executor:
    if setting.executor:
        return setting.executor
    from loky import get_reusable_executor

    # loky starts fresh interpreters, which JAX needs, restarts after a death, and sends notebook classes.
    return get_reusable_executor(
        setting.workers, initializer=_start_worker, initargs=(os.getpid(),), env=_WORKER_SETTINGS
    )


def _start_worker(parent: int) -> None:
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()
    # loky collects garbage every second, and would search all the libraries' objects each time.
    registry()
    gc.freeze()


def _follow(parent: int) -> None:
    """End with the run, even if that is killed."""
    process = multiprocessing.parent_process()
    if process and process.sentinel is not None:  # on Windows
        process.join()
    else:
        while os.getppid() == parent:
            time.sleep(0.25)
    os._exit(1)
