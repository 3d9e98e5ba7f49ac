"""What the verbs return."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
import xarray as xr
from attrs import asdict, evolve, frozen

from dxeval.core.interfaces import Estimand
from dxeval.core.structuring import describe, structure
from dxeval.errors import InputError, UnknownFigure
from dxeval.files import without_folders, write_whole
from dxeval.inference.analysis import Analysis, check_derivable
from dxeval.inference.record import Record, together
from dxeval.inference.study_columns import columns_at_hand, with_columns
from dxeval.reporting.options import ReportOptions
from dxeval.store import reading, writing
from dxeval.store.folder import REPORT, STORE, Folder, csv_bytes, csv_files
from dxeval.verbs.common import check_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]


@frozen(eq=False, repr=False)
class Result(Record):
    """One or more finished analyses.

    `estimates`, `parameters`, `tests`, `performance` and `replicates` are tidy DataFrames.
    `result["name"]` is one `Analysis`.
    """

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(**asdict(record, recurse=False))

    @cached_property
    def tree(self) -> xr.DataTree:
        """Everything, as the store holds it."""
        return writing.to_tree(self)

    def derive(self, estimands: Sequence[Any], level: float | None = None) -> pd.DataFrame:
        """Further estimands from the fits, with no refit. For one analysis, use `result["name"].derive`."""
        wanted = structure(estimands, tuple[Estimand, ...])
        check_derivable(wanted, (run for analysis in self.analyses for run in analysis.runs))
        frames = []
        for analysis in self.analyses:
            fits = [run.fit.parameters for run in analysis.runs if run.fit]
            own = [each for each in wanted if any(map(each.follows_from, fits))]
            frames.append(analysis.derive(own, level=level))
        return together(frames)

    def save(self, path: PathLike) -> None:
        """Write the store, which `dxeval.load` reads."""
        write_whole(Path(path), writing.to_bytes(self))

    def figures(self, **options: Any) -> dict[str, Figure]:
        """The report's figures, by the names of their files. The options are those of a spec's `report`."""
        from dxeval.report import page

        return page.drawn_figures(self, _options(self, options))

    def report(self, path: PathLike, *, figures: Mapping[str, Figure] | None = None, **options: Any) -> None:
        """Write the report as one HTML file. Any of `figures` stand in for those of their names."""
        from dxeval.report import page

        built = page.build(self, _shown_spec(self), _options(self, options), ("svg",), figures or {})
        write_whole(Path(path), built.html.encode())

    def write(
        self,
        folder: PathLike,
        *,
        report: bool = True,
        png: bool = False,
        store: bool = True,
        figures: Mapping[str, Figure] | None = None,
        **options: Any,
    ) -> None:
        """Write all that `dxeval run` does: the store, the CSV files, the report and its figures."""
        chosen = _options(self, options)
        analyses = [with_columns(analysis, chosen.forest.wanted) for analysis in self.analyses]
        result = evolve(self, analyses=analyses, options=describe(chosen))
        write_outputs(result, Folder(Path(folder)), report, png, store, figures or {})

    def to_spec(self, path: PathLike) -> None:
        """Write a spec that gives these numbers again. Data given as a DataFrame is saved beside it."""
        from dxeval.specs.writing import spec_text

        path = Path(path)
        if failed := [analysis.name for analysis in self.analyses if not analysis.request]:
            raise InputError(f"The analysis {failed[0]!r} failed before it started, so it cannot be written.")
        data = {a.name: _data_beside(a, path) for a in self.analyses if a.verb == "estimate"}
        write_whole(path, spec_text(self, data).encode())

    def __repr__(self) -> str:
        from dxeval.report import terminal

        return terminal.summary(self, _options(self, {}))

    def _repr_html_(self) -> str:
        from dxeval.report import page

        return page.notebook(self, _options(self, {}))


def _options(record: Record, given: Mapping[str, Any]) -> ReportOptions:
    """The spec's, with any that are given now in their place."""
    options = structure({**record.options, **given}, ReportOptions)
    wanted = options.forest.wanted if "forest" in given else []
    at_hand = {name for each in record.analyses for name in columns_at_hand(with_columns(each, wanted))}
    if missing := [name for name in wanted if name not in at_hand]:
        raise InputError(
            f"No table of studies has a column {missing[0]!r}. "
            "A store keeps only the columns that its report showed."
        )
    return options


def _shown_spec(record: Record) -> str:
    from dxeval.specs.writing import shareable_spec

    return record.spec or shareable_spec(record)


def write_outputs(
    result: Result,
    folder: Folder,
    report: bool,
    png: bool,
    store: bool = True,
    edited: Mapping[str, Figure] | None = None,
) -> Result:
    """Write the files. An analysis that one of them cannot hold is left out of that one, and marked."""

    def report_files(record: Record) -> dict[str, bytes]:
        from dxeval.report import page

        formats = ("svg", "pdf", "png") if png else ("svg", "pdf")
        built = page.build(record, _shown_spec(record), _options(record, {}), formats, edited or {})
        return (
            {REPORT: built.html.encode()}
            | {f"figures/{name}": each for name, each in built.figures.items()}
            | {f"tables/{name}": csv_bytes(each) for name, each in built.tables.items()}
        )

    makers: dict[str, Callable[[Record], dict[str, bytes]]] = {"tables": csv_files}
    makers |= {"store": lambda record: {STORE: writing.to_bytes(record)}} if store else {}
    makers |= {"report": report_files} if report else {}
    files: dict[str, bytes] = {}
    for output, make in makers.items():
        try:
            files |= make(result)
        except UnknownFigure:
            raise
        except Exception:
            result, writable = _without_unwritable(result, make, output)
            files |= make(writable)
    folder.write(files, keep="" if store else STORE)
    return result


def _without_unwritable(
    result: Result, make: Callable[[Record], object], output: str
) -> tuple[Result, Result]:
    """The result with an error on each analysis that `make` fails on; and that, with only their errors."""
    marked, writable = [], []
    for analysis in result.analyses:
        emptied = None
        try:
            make(evolve(result, analyses=[analysis]))
        except Exception as error:
            reason = without_folders(f"It could not be written to the {output}: {error!r}")
            warnings.warn(f"{analysis.name}: {reason}", stacklevel=1)
            analysis = evolve(analysis, error=f"{analysis.error} {reason}".strip())
            emptied = Analysis(
                name=analysis.name, verb=analysis.verb, request={}, seed=analysis.seed, error=reason
            )
        marked.append(analysis)
        writable.append(emptied or analysis)
    return evolve(result, analyses=marked), evolve(result, analyses=writable)


def _data_beside(analysis: Analysis, spec: Path) -> Any:
    """The analysis's data, as a spec in that place must give it."""
    source, given = analysis.components.get("data"), analysis.request.get("data")
    if isinstance(source, pd.DataFrame):
        file = spec.with_name(f"{spec.stem}-{analysis.name}.csv")
        content = source.to_csv(index=any(source.index.names)).encode()
        if file.exists() and file.read_bytes() != content:
            raise InputError(f"The data would replace {file}. Move that file, or give the spec another name.")
        write_whole(file, content)
        return file.name
    if given is None:
        raise InputError(
            f"The data of {analysis.name!r} was a DataFrame, which a store does not keep as such."
        )
    if isinstance(given, list):
        return given
    # A store has a relative path, which is taken to start from the working folder.
    file = Path(source.path if source else given["path"] if isinstance(given, Mapping) else given)
    if not file.is_file():
        raise InputError(f"The data of {analysis.name!r}, {file}, cannot be found from the working folder.")
    try:
        path = Path(os.path.relpath(file, spec.parent)).as_posix()
    except ValueError:  # On Windows, the two are on different drives.
        path = file.absolute().as_posix()
    return {**given, "path": path} if isinstance(given, Mapping) else path


def load(path: PathLike) -> Result:
    """Read a store that `Result.save` or `dxeval run` wrote."""
    return Result.of(reading.read(Path(path)))


def combine(results: Sequence[Result] | Mapping[str, Result], title: str = "") -> Result:
    """Several results as one, for one store and one report. A mapping gives their analyses new names."""
    if isinstance(results, Result):
        raise InputError("Give the results as a list or a mapping: combine([first, second]).")
    named = list(results.items()) if isinstance(results, Mapping) else [("", result) for result in results]
    analyses, versions = list[Analysis](), dict[str, dict[str, None]]()
    for name, result in named:
        for analysis in result.analyses:
            own = name if name and len(result.analyses) == 1 else f"{name} {analysis.name}".strip()
            check_name(own)
            if own.lower() in (other.name.lower() for other in analyses):
                raise InputError(
                    f"Two analyses are named {own!r}. Name them: combine({{'a': ..., 'b': ...}})."
                )
            analyses.append(evolve(analysis, name=own))
        for package, version in result.versions.items():
            versions.setdefault(package, {})[version] = None
    return Result(
        analyses,
        title,
        options={key: value for _, each in named for key, value in each.options.items()},
        versions={package: " and ".join(used) for package, used in versions.items()},
    )
