"""`{from: analysis.estimand}`: an earlier analysis's estimate, as a value in a later one."""

import math
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
from attrs import frozen

from dxeval.arrays import join_notes
from dxeval.core.structuring import PENDING, Labelled
from dxeval.errors import InputError, KeyPath, Problems, suggestion
from dxeval.inference.analysis import Analysis
from dxeval.inference.earlier import Earlier
from dxeval.inference.rows import Rows, label_array
from dxeval.inference.tabulation import subjects_of
from dxeval.verbs.common import Job


@frozen
class Reference:
    analysis: str
    estimand: str
    picks: Mapping[str, Any]
    #: Whether it stands for the estimate's whole distribution.
    whole: bool = False

    def __str__(self) -> str:
        return f"{self.analysis}.{self.estimand}"


def replace(values: Any, by: Callable[[Reference], Any], problems: Problems, path: KeyPath = ()) -> Any:
    """`values`, with each reference replaced. One that fails is noted, and left pending."""
    if isinstance(values, list):
        return [replace(item, by, problems, (*path, position)) for position, item in enumerate(values)]
    if not isinstance(values, Mapping) or path == ("data",):
        return values
    if "from" not in values:
        return {key: replace(item, by, problems, (*path, str(key))) for key, item in values.items()}
    with problems.at(*path):
        analysis, _, estimand = str(values["from"]).rpartition(".")
        if not analysis or not estimand:
            raise InputError("Write a reference as {from: analysis.estimand}.")
        picks = {str(key): value for key, value in values.items() if key != "from"}
        return by(Reference(analysis, estimand, picks, whole=len(path) == 2 and path[0] == "uncertain"))
    return PENDING


def check(reference: Reference, earlier: Mapping[str, Job | None]) -> Any:
    """Refuse a reference that cannot work, or give a stand-in with the shape of its value.

    An earlier analysis has no job if it has problems, or references, of its own.
    """
    if reference.analysis not in earlier:
        hint = suggestion(reference.analysis, earlier)
        raise InputError(f"No analysis before this one is named {reference.analysis!r}. {hint}")
    if not (job := earlier[reference.analysis]):
        return PENDING
    estimands = {estimand.title: estimand for estimand in job.estimands}
    if reference.estimand not in estimands:
        hint = suggestion(reference.estimand, estimands)
        raise InputError(f"{reference.analysis} gives no estimate of {reference.estimand!r}. {hint}")
    grid = {f"at_{name}": values for name, values in estimands[reference.estimand].grid().items()}
    known = {name: list(map(str, labels)) for name, labels in {**job.labels, **grid}.items()}
    for name, wanted in reference.picks.items():
        if name not in known and get_close_matches(name, known):
            raise InputError(f"{reference.analysis} has no dimension {name!r}. {suggestion(name, known)}")
        if name in known and str(wanted) not in known[name] and wanted not in {**job.labels, **grid}[name]:
            raise InputError(
                f"{reference.analysis} has no {name} {wanted!r}. {suggestion(wanted, known[name])}"
            )
    free = [name for name, labels in known.items() if len(labels) > 1 and name not in reference.picks]
    if reference.picks.keys() & {"versus", "contrast"} or not free:
        return PENDING
    if "estimator" in free or len(free) > 1 or reference.whole:
        raise InputError(f"{reference} is ambiguous. Add `{free[0]}:` with {' or '.join(known[free[0]])}.")
    return Labelled(dict.fromkeys(known[free[0]], PENDING))


def resolve(reference: Reference, analysis: Analysis) -> tuple[float | Labelled | Earlier, str]:
    """A number, its distribution or, along the one dimension that is left, labelled numbers; and any note."""
    runs = [run for run in (*analysis.runs, *analysis.comparisons) if reference.estimand in run.estimates]
    if not runs:
        raise InputError(f"{reference} has no value, as that analysis failed.")
    rows = Rows.stack(
        [r.estimates[reference.estimand].labelled(estimator=r.estimator, **r.key) for r in runs]
    )
    chosen = rows.matching(reference.picks)
    varying = rows.varying(chosen)
    if len(varying) > (0 if reference.whole else 1) or "estimator" in varying or not len(chosen):
        raise InputError(
            f"{reference} fits {len(chosen)} values. Pick by {' or '.join(varying or rows.keys)}."
        )
    values = rows.values["estimate"][0, chosen]
    used = set(rows.keys["estimator"][chosen])
    if not np.isfinite(values).all() or any(run.unconverged and run.estimator in used for run in runs):
        raise InputError(
            f"{reference} cannot be used: it is undefined, or its fit failed or did not converge."
        )
    note = str(join_notes("", *rows.values["note"][0, chosen]))
    if reference.whole:
        if any(run.fit and f"predicted_{reference.estimand}" in run.fit.parameters for run in runs):
            note += f" It is the average study's. A new study's own is `predicted_{reference.estimand}`."
        return _distribution(reference, analysis, rows.identities()[chosen[0]]), note.strip()
    if not varying:
        return values.item(), note
    labels = map(str, label_array(rows.keys[varying[0]][chosen]))
    return Labelled(zip(labels, values.tolist(), strict=True)), note


def _distribution(reference: Reference, analysis: Analysis, row: frozenset[tuple[str, Any]]) -> Earlier:
    estimands = [each for each in analysis.estimands if each.title == reference.estimand]
    for run in analysis.runs:
        for subject in subjects_of(run.fit, estimands, analysis.level, analysis.versus) if run.fit else ():
            shape = tuple(map(len, subject.quantity.labels.values()))
            own = subject.flattened({"position": np.arange(math.prod(shape)).reshape(shape)})
            if row in (identities := own.labelled(**run.names).identities()):
                position = int(own.values["position"][0, identities.index(row)])
                return Earlier.of(subject, position, str(reference), repr((analysis.name, run.names)))
    raise InputError(f"{reference} is not an estimate of one fit, so it cannot give a distribution.")
