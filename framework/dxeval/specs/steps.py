"""Checks a whole spec, and then runs its analyses in order."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve, field, frozen

from dxeval.core.drafts import FILL_IN
from dxeval.core.structuring import PENDING, Labelled, describe, structure_fields
from dxeval.errors import DxevalError, InputError, KeyPath, Problem, Problems, suggestion
from dxeval.files import without_folders
from dxeval.inference.analysis import Analysis
from dxeval.inference.record import Record
from dxeval.inference.study_columns import with_columns
from dxeval.reporting.numbers import format_number
from dxeval.reporting.options import ReportOptions
from dxeval.running.setting import Setting
from dxeval.specs import references
from dxeval.specs.document import Document, read_document
from dxeval.specs.writing import shareable_spec
from dxeval.validators import between
from dxeval.verbs import VERBS, verb
from dxeval.verbs.common import Job, check_name


@frozen(kw_only=True)
class Outline:
    """A dxeval spec.

    Parameters
    ----------
    seed
        Makes the numbers repeatable. Without it, one is drawn and recorded.
    report
        Precision, words and figures.
    analyses
        By name, each with one verb.
    """

    title: str = ""
    seed: int | None = field(default=None, validator=between(0, 2**53))
    report: ReportOptions = field(factory=ReportOptions)
    analyses: Mapping[str, Any]


@frozen
class Step:
    """One analysis of a spec. It has no job yet if it waits for another's estimates."""

    name: str
    verb: str
    arguments: Mapping[str, Any]
    seed: int | None
    job: Job | None


@frozen
class Spec:
    """A spec that has been checked, with its data read."""

    document: Document
    outline: Outline
    steps: list[Step]

    @property
    def inputs(self) -> list[Path]:
        return [self.document.path, *(path for step in self.steps if step.job for path in step.job.inputs)]


def check(path: Path) -> Spec:
    """Find every problem with a spec and its data. Fit nothing."""
    document = read_document(path)
    _refuse_blanks(document)
    problems, steps = Problems(), []
    values = document.values if isinstance(document.values, Mapping) else {}
    given = structure_fields(values, Outline, problems)
    with problems.at("analyses"):
        if given.get("analyses") == {}:
            raise InputError("Name at least one analysis.")
    offers: dict[str, Job | None] = {}
    for name, body in given.get("analyses", {}).items():
        offer = None
        with problems.at("analyses", name):
            if name.lower() in map(str.lower, offers):
                raise InputError("Two analyses' names must differ in more than case, as they name files.")
            steps.append(step := _step(name, body, path.parent, offers))
            offer = step.job
        offers[name] = offer
    if "report" in given and not problems and all(step.job for step in steps):
        tables = [table for step in steps if step.job for table in step.job.studies]
        with problems.at("report", "forest"):
            for name in given["report"].forest.wanted:
                if not any(table.has(name) for table in tables):
                    hint = suggestion(name, (column for table in tables for column in table.names))
                    raise InputError(f"No table of studies has a column {name!r}. {hint}")
    if problems:
        raise InputError(
            *sorted(dict.fromkeys(map(document.locate, problems)), key=lambda p: (p.file, p.line or 0))
        )
    return Spec(document, Outline(**given), steps)


def _refuse_blanks(document: Document) -> None:
    """What `dxeval init` left to the user."""
    places = (document.locate(Problem("", path=path)) for path in _paths_to(FILL_IN, document.values))
    if lines := sorted({place.line or 0 for place in places}):
        message = f"Replace {FILL_IN}. The comment above it says how."
        raise InputError(*(Problem(message, str(document.path), line=line) for line in lines))


def _paths_to(wanted: str, values: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    if isinstance(values, Mapping | list):
        for key, item in values.items() if isinstance(values, Mapping) else enumerate(values):
            yield from _paths_to(wanted, item, (*path, key))
    elif values == wanted:
        yield path


def _step(name: str, body: Any, folder: Path, offers: Mapping[str, Job | None]) -> Step:
    problems, job, seed = Problems(), None, None
    with problems.at():
        check_name(name)
    if not isinstance(body, Mapping) or len(body) != 1:
        raise InputError(*problems, f"An analysis has just one key, its verb: {', '.join(VERBS)}.")
    ((word, arguments),) = body.items()
    with problems.at(str(word)):
        if word not in VERBS:
            raise InputError(f"There is no verb {word!r}. {suggestion(word, VERBS)}")
        if not isinstance(arguments, Mapping):
            raise InputError("Expected the verb's keys, such as `design`, indented under it.")
        found = Problems()
        arguments = dict(arguments)
        own_seed = {"seed": arguments.pop("seed", None), "analyses": {}}
        seed = structure_fields(own_seed, Outline, found).get("seed")
        pending = references.replace(arguments, lambda reference: references.check(reference, offers), found)
        with found.at():
            job = verb(word).prepare(pending, folder)
        found[:] = [problem for problem in found if problem.message != PENDING.message]
        found.raise_any()
    problems.raise_any()
    return Step(name, word, arguments, seed, job)


def execute(spec: Spec, setting: Callable[[str, int], Setting], seed: int) -> Record:
    """Run every analysis. One that fails is recorded as such, and the others still run."""
    done: dict[str, Analysis] = {}
    for step in spec.steps:
        try:
            job, notes = (step.job, []) if step.job else _resolved(step, spec.document, done)
            analysis = job.run(setting(step.name, seed if step.seed is None else step.seed))
            analysis = with_columns(analysis, spec.outline.report.forest.wanted)
            done[step.name] = evolve(analysis, notes=[*analysis.notes, *notes])
        except OSError:
            raise
        except Exception as error:
            reason = (
                str(error) if isinstance(error, DxevalError) else f"An unexpected error stopped it: {error!r}"
            )
            done[step.name] = Analysis(
                name=step.name, verb=step.verb, request={}, seed=seed, error=without_folders(reason)
            )
    shared, options = shareable_spec(spec.document.values), describe(spec.outline.report)
    return Record(list(done.values()), spec.outline.title, shared, options=options)


def _resolved(step: Step, document: Document, done: Mapping[str, Analysis]) -> tuple[Job, list[str]]:
    problems, notes = Problems(), []

    def value_of(reference: references.Reference) -> Any:
        value, note = references.resolve(reference, done[reference.analysis])
        if isinstance(value, float | Labelled):
            named = value.items() if isinstance(value, Labelled) else [("", value)]
            shown = ", ".join(f"{label} {format_number(number)}".strip() for label, number in named)
            notes.append(f"{reference} ({shown}) was taken as exact: its uncertainty was not carried along.")
        notes.extend([f"{reference} came with a note. {note}"] if note else [])
        return value

    with problems.at("analyses", step.name, step.verb):
        found = Problems()
        arguments = references.replace(step.arguments, value_of, found)
        found.raise_any()
        return verb(step.verb).prepare(arguments, document.path.parent), notes
    raise InputError(*map(document.locate, problems))
