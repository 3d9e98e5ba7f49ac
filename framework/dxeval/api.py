"""The verbs and `run`, for Python. Their keywords are a spec's keys."""

import re
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dxeval.core.interfaces import Design, Estimand, Estimator
from dxeval.core.structuring import structure
from dxeval.files import write_whole
from dxeval.result import PathLike, Result, write_outputs
from dxeval.running.progress import Progress
from dxeval.running.seeding import new_seed
from dxeval.running.setting import Setting
from dxeval.store.folder import Folder
from dxeval.verbs import verb
from dxeval.verbs.common import check_name

if TYPE_CHECKING:
    from narwhals.typing import IntoFrame

Written = str | Mapping[str, Any]
"""A component as a spec gives it: a name, or a mapping with `type`."""


def estimate(
    *,
    design: Design | Written,
    data: PathLike | IntoFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]],
    estimators: Sequence[Estimator | Written] | None = None,
    estimands: Sequence[Estimand | Written] | None = None,
    where: str | Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
    versus: str | None = None,
    vary: Mapping[str, Sequence[Any] | Mapping[str, Any]] | None = None,
    level: float = 0.95,
    seed: int | None = None,
    name: str = "analysis",
) -> Result:
    """Estimates and tests from real data.

    Parameters
    ----------
    data
        A path; a mapping with `path` and how to read it; a pandas, polars or pyarrow table; a list of rows;
        or a mapping of columns.
    estimators, estimands
        By default, the design's.
    where
        Keeps rows: `{column: value or list}`, or a condition such as "TP + FN >= 20".
    by
        A column or a condition, or several to cross. Each group is fitted, and the groups are compared.
    versus
        The one test, marker or group that the others are compared with. By default, every pair is.
    vary
        Reruns the analysis over values of "where", "design.OPTION" or "ESTIMATOR.OPTION": a list, or a
        mapping from labels. The first is the main analysis.
    seed
        Without it, one is drawn and recorded.
    """
    return _perform("estimate", **locals())


def evaluate(
    *,
    design: Design | Written,
    scenario: Any,
    estimands: Sequence[Estimand | Written] | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    name: str = "analysis",
) -> Result:
    """The true values that a scenario implies.

    Parameters
    ----------
    vary
        For fields of the scenario, the values to cross. "marker.positivity" reaches a nested field.
    """
    return _perform("evaluate", **locals())


def simulate(
    *,
    design: Design | Written,
    scenario: Any,
    estimators: Sequence[Estimator | Written] | None = None,
    replicates: int,
    estimands: Sequence[Estimand | Written] | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    uncertain: Mapping[str, Any] | None = None,
    versus: str | None = None,
    level: float = 0.95,
    seed: int | None = None,
    name: str = "analysis",
    workers: int = 1,
    executor: Executor | None = None,
    checkpoints: PathLike | None = None,
) -> Result:
    """Each replicate's estimates under a scenario, and their performance.

    Parameters
    ----------
    uncertain
        For fields of the scenario, a distribution from which each study draws its own true value.
    workers, executor
        How many processes to use, or any Executor. The numbers are the same.
    checkpoints
        A folder for finished blocks. With the same seed, a second call resumes from it.
    """
    return _perform("simulate", **locals())


def plan(
    *,
    design: Design | Written,
    scenario: Any,
    estimators: Sequence[Estimator | Written] | None = None,
    target: Mapping[str, Any],
    size: str | None = None,
    limits: tuple[int, int] | None = None,
    replicates: int | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    uncertain: Mapping[str, Any] | None = None,
    level: float = 0.95,
    seed: int | None = None,
    name: str = "analysis",
    workers: int = 1,
    executor: Executor | None = None,
    checkpoints: PathLike | None = None,
) -> Result:
    """The smallest study that reaches a target, with its Monte Carlo uncertainty and a power curve.

    Parameters
    ----------
    target
        `power` with a `hypothesis`; or with an `estimand` and its `goal`, its `margin`, a value that its
        interval `excludes`, or that interval's `width`; or with `all`, a list of those. A `width` with no
        `power` is the median. `at` picks one row where there are several.
    size
        The scenario's field that holds the size; "n" by default. Its value is where the search starts.
    """
    return _perform("plan", **locals())


def _perform(
    word: str,
    name: str,
    seed: int | None = None,
    workers: int = 1,
    executor: Executor | None = None,
    checkpoints: PathLike | None = None,
    **arguments: Any,
) -> Result:
    check_name(name)
    job = verb(word).prepare({key: value for key, value in arguments.items() if value is not None}, Path())
    with Progress() as progress:
        setting = Setting(
            name=name,
            seed=new_seed() if seed is None else structure(seed, int),
            workers=workers,
            executor=executor,
            checkpoints=Path(checkpoints) if checkpoints else None,
            progress=progress.update,
        )
        return Result([job.run(setting)])


def run(
    spec: PathLike,
    out: PathLike | None = None,
    *,
    workers: int = 1,
    executor: Executor | None = None,
    report: bool = True,
    png: bool = False,
) -> Result:
    """Check a spec and its data, and then run it. An analysis that fails does not stop the others.

    Parameters
    ----------
    out
        A folder for the store, tables and report. A run that was cut short resumes from it.
        Without it, nothing is written.
    """
    from dxeval.specs import steps

    checked = steps.check(Path(spec))
    folder = None if out is None else Folder(Path(out))
    blocks = folder.checkpoints(Path(spec)) if folder else None
    if folder:
        folder.check([step.name for step in checked.steps], checked.inputs, report)
    with Progress() as progress:

        def setting(name: str, seed: int) -> Setting:
            return Setting(
                name=name,
                seed=seed,
                workers=workers,
                executor=executor,
                checkpoints=blocks,
                progress=lambda words, done, total: progress.update(f"{name}: {words}", done, total),
            )

        seed = checked.outline.seed
        if seed is None:
            seed = _kept_seed(blocks / "seed") if blocks else new_seed()
        result = Result.of(steps.execute(checked, setting, seed))
        # A run that gave nothing must not replace one that gave something.
        if folder and blocks and result.has_results:
            progress.update("writing the results", 0, None)
            result = write_outputs(result, folder, report=report, png=png)
            if not any(analysis.error for analysis in result.analyses):
                shutil.rmtree(blocks, ignore_errors=True)
                with suppress(OSError):  # Another spec's are still in it.
                    blocks.parent.rmdir()
    return result


def _kept_seed(file: Path) -> int:
    """A spec with no seed resumes with the one that was drawn for it."""
    if not (file.is_file() and re.fullmatch(rb"\d{1,10}", file.read_bytes())):
        write_whole(file, str(new_seed()).encode())
    return int(file.read_text())
