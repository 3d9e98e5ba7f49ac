"""The command line. Each command imports what it needs, so that help is instant."""

import gc
import json
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter
from cyclopts.validators import Number

from dxeval.errors import DxevalError, InputError
from dxeval.text import paragraph, printable

DONE, FAILED, WRONG_INPUT, INTERRUPTED = 0, 1, 2, 130

app = App(
    name="dxeval",
    suppress_keyboard_interrupt=False,
    help="Evaluate diagnostic tests and biomarkers.",
    help_format="plaintext",
    help_formatter="plain",
)

Flag = Annotated[bool, Parameter(negative="")]


@app.command
def init(data: Path, /, *, design: str | None = None, sheet: str | None = None) -> int:
    """Write a first spec for a file of data, in the working folder.

    Parameters
    ----------
    data
        A spreadsheet, or any other file that a spec can read.
    design
        How the study was done, if the columns do not show it. `dxeval list` has the choices.
    sheet
        The sheet of a workbook that holds the data.
    """
    from dxeval.specs.drafting import write_spec

    spec, findings = write_spec(data, design, sheet)
    print(*map(paragraph, [*findings, f"Wrote {spec}."]), sep="\n", end="\n\n")
    try:
        check(spec)
    except InputError as error:
        print(*(paragraph(str(problem), "- ") for problem in error.problems), sep="\n")
        print(printable(f"Mend those in {spec} or in the data. Then: dxeval run {_in_shell(spec)}"))
    else:
        print(printable(f"Next: dxeval run {_in_shell(spec)}"))
    return DONE


@app.command
def run(
    spec: Path,
    /,
    *,
    out: Path | None = None,
    workers: Annotated[int, Parameter(validator=Number(gte=1, lte=1024))] = 1,
    scheduler: str | None = None,
    no_report: Flag = False,
    png: Flag = False,
) -> int:
    """Run a spec, and write its results.

    Parameters
    ----------
    spec
        A YAML file.
    out
        The folder for the results. By default, the spec's name followed by -results.
    workers
        Processes for simulations.
    scheduler
        The address of a Dask scheduler, to simulate on its workers.
    no_report
        Skip the report and its figures.
    png
        Also save each figure as a 300 dpi PNG.
    """
    from dxeval import api

    out = out or Path(f"{spec.stem}-results")
    with _cluster(scheduler) as executor:
        result = api.run(spec, out, workers=workers, executor=executor, report=not no_report, png=png)
    print(result)
    if result.has_results:
        _say(f"Results are in {out}." if no_report else f"Results are in {out}. Open {out / 'report.html'}.")
    else:
        _say("Nothing was written, as no analysis gave a result.")
    for analysis in (analysis for analysis in result.analyses if not analysis.ok):
        _say(f"The analysis {analysis.name} failed or did not converge.")
    return DONE if result.ok else FAILED


@app.command
def check(spec: Path, /) -> int:
    """Validate a spec and its data. Fit nothing.

    Parameters
    ----------
    spec
        A YAML file.
    """
    import pandas as pd

    from dxeval.report.terminal import table
    from dxeval.reporting.sections import Listing
    from dxeval.specs import steps

    for step in steps.check(spec).steps:
        waits = "The values that it takes from earlier analyses are checked when those have run."
        first, *others = (step.job.notes if step.job else [waits]) or [""]
        print(printable(f"{step.name}: ready to {step.verb}. {first}".strip()))
        if step.job and (readings := step.job.readings()):
            print(table(Listing("", pd.DataFrame(readings))), end="\n\n")
        for note in others:
            print(paragraph(note, "- "))
    return DONE


@app.command(name="list")
def list_components(name: str | None = None, /) -> int:
    """List all components, or one's options and columns.

    Parameters
    ----------
    name
        A design, estimand, estimator or verb.
    """
    from dxeval.specs import catalogue

    for heading, entries in catalogue.explain(name) if name else catalogue.overview():
        _show(heading, entries)
    return DONE


@app.command
def example(name: str | None = None, folder: Path = Path(), /) -> int:
    """List the examples, or copy one with its data.

    Parameters
    ----------
    name
        The example to copy.
    folder
        Where to put it.
    """
    from dxeval import examples

    if name:
        _say(f"Copied. Now try: dxeval run {examples.copy(name, folder)}")
    else:
        _show("Examples", examples.titles().items())
    return DONE


@app.command
def report(store: Path, /, *, out: Path | None = None, png: Flag = False) -> int:
    """Rebuild the report and tables from a store, with no refit.

    Parameters
    ----------
    store
        A results.nc file.
    out
        The folder to write to. By default, the store's.
    png
        Also save each figure as a 300 dpi PNG.
    """
    from dxeval.result import load

    out = out or store.parent
    result = load(store)
    result.write(out, png=png, store=False)
    _say(f"Open {out / 'report.html'}.")
    return DONE if result.ok else FAILED


@app.command
def schema() -> int:
    """Print the JSON Schema of specs, for editors."""
    from dxeval.specs import catalogue

    print(json.dumps(catalogue.schema(), indent=1))
    return DONE


@contextmanager
def _cluster(address: str | None) -> Iterator[Executor | None]:
    if not address:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=15, set_as_default=False)
    except ImportError:
        raise InputError('--scheduler needs Dask. Install it with: pip install "distributed"') from None
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    try:
        yield client.get_executor(pure=False)
    finally:
        # A cluster that has gone fails the analysis that was using it. Taking leave of it may fail too.
        with suppress(Exception):
            client.close(timeout=5)


def _show(heading: str, entries: Iterable[tuple[str, str]]) -> None:
    print(paragraph(heading))
    for name, text in entries:
        print(paragraph(text, f"  {name:<22} ") or f"  {name}")
    print()


def _in_shell(path: Path) -> str:
    return str(path) if re.fullmatch(r"[\w.-]+", str(path)) else f'"{path}"'


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"Warning: {message}")
            return app(arguments, exit_on_error=False, result_action="return_value") or DONE
    except CycloptsError:
        return WRONG_INPUT
    except InputError as error:
        for problem in error.problems:
            _say(str(problem))
        return WRONG_INPUT
    except BrokenPipeError:
        return DONE
    except (DxevalError, OSError) as error:
        _say(f"Stopped: {error}. Earlier results are as they were.")
        return FAILED
    except KeyboardInterrupt:
        _say("Interrupted. Earlier results are as they were, and the same command resumes a simulation.")
        return INTERRUPTED


def script() -> int:
    """The `dxeval` program. Searching the libraries for garbage slows both their import and the exit."""
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status
