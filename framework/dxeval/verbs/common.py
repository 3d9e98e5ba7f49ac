"""What the verbs share: how a job is run, and the checks of estimators and estimands."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from attrs import field, frozen

from dxeval.core.fit import Fit
from dxeval.core.interfaces import Component, Design, Estimand, Estimator, ParameterEstimand
from dxeval.core.registry import registry
from dxeval.core.structuring import describe, structure
from dxeval.errors import InputError, Problems, suggestion
from dxeval.files import without_folders
from dxeval.inference.analysis import Analysis
from dxeval.inference.quantities import usual_contrasts
from dxeval.running.setting import Setting
from dxeval.tables import Table

#: Groups of the store that sit beside those which users name.
_RESERVED = ("data", "truth")


@frozen
class Job:
    """An analysis that has been checked and is ready to run, and what is known of it already.

    Parameters
    ----------
    estimands
        Those that will have estimates.
    labels
        For each dimension whose labels are known, those labels.
    inputs
        The files that were read.
    studies
        Its tables, if their rows are studies.
    readings
        Gives a row for each column that was read.
    """

    run: Callable[[Setting], Analysis]
    estimands: Sequence[Estimand] = ()
    labels: Mapping[str, Sequence[Any]] = field(factory=dict)
    inputs: tuple[Path, ...] = ()
    notes: Sequence[str] = ()
    studies: Sequence[Table] = ()
    readings: Callable[[], Sequence[Mapping[str, str]]] = tuple


def titles(components: Iterable[Component]) -> tuple[str, ...]:
    return tuple(component.title for component in components)


def check_name(name: str) -> None:
    """Names become groups of the store and parts of file names."""
    if not re.fullmatch(r"\w([\w .,+%()-]{0,58}[\w+%)])?", name):
        raise InputError(
            f"The name {name[:70]!r} will not do. Use up to 60 letters, digits, spaces and . , + % ( ) - _, "
            "and start with a letter or digit."
        )


def supplied_by(estimators: Sequence[Estimator], design: Design, problems: Problems) -> list[Collection[str]]:
    """Check that the estimators suit the design, and give the parameters that each supplies."""
    supplied = []
    counts = Counter(titles(estimators))
    with problems.at("estimators"):
        if not estimators:
            raise InputError("Name at least one estimator.")
    for position, estimator in enumerate(estimators):
        with problems.at("estimators", position):
            check_name(estimator.title)
            if counts[estimator.title] > 1 or estimator.title in _RESERVED:
                raise InputError(f"The name {estimator.title!r} is taken. Give this estimator its own label.")
            if design.name not in estimator.designs:
                raise InputError(
                    f"{estimator.name} fits {' and '.join(estimator.designs)}, not {design.name}."
                )
            supplied.append(estimator.supplies(design))
    return supplied if len(supplied) == len(estimators) else []


def default_estimators(design: Design, source: Any) -> tuple[Estimator, ...]:
    """For a table or a scenario."""
    named = design.default_estimators(source)
    if not named:
        installed = (registry().find(Estimator, name) for name in registry().names(Estimator))
        named = [each.name for each in installed if design.name in each.designs]
        if len(named) != 1:
            choices = f" Choose from {', '.join(named)}." if named else ""
            raise InputError(f"The design {design.name} has no default estimator.{choices}")
    return structure(list(named), tuple[Estimator, ...])


def default_estimands(design: Design) -> tuple[Estimand, ...]:
    return structure(design.default_estimands, tuple[Estimand, ...])


def choose_estimands(
    given: Sequence[Estimand] | None, design: Design, supplied: Sequence[Collection[str]], problems: Problems
) -> tuple[Estimand, ...]:
    """The estimands asked for, each of which some estimator must supply; or else the design's."""
    if given is None:
        return tuple(e for e in default_estimands(design) if any(map(e.follows_from, supplied)))
    kinds = Counter((estimand.title, repr(estimand.grid())) for estimand in given)
    for position, estimand in enumerate(given):
        with problems.at("estimands", position):
            if supplied and not any(map(estimand.follows_from, supplied)):
                known = {name for names in supplied for name in names}
                remedies = (design.remedy(name) for name in estimand.needs() if name not in known)
                raise InputError(
                    " ".join([_unavailable(estimand, known), *dict.fromkeys(filter(None, remedies))])
                )
            check_name(estimand.title)
            _check_claims(estimand)
            if kinds[estimand.title, repr(estimand.grid())] > 1:
                raise InputError(f"{estimand.title!r} is asked for twice. Remove one, or give it a label.")
    return tuple(given)


def _check_claims(estimand: Estimand) -> None:
    if estimand.claims and not estimand.direction:
        raise InputError(
            f"Say which values of {estimand.title} are good: `better: higher` or `better: lower`."
        )
    if "goal" in estimand.claims and estimand.goal is not None:
        least, most = estimand.extremes()
        if not least < estimand.goal < most:
            raise InputError(f"{estimand.title} cannot have a goal of {estimand.goal:g}. Write 70% as 0.7.")
    if "margin" in estimand.claims:
        _check_margin(estimand)


def _check_margin(estimand: Estimand) -> None:
    written_out, higher = isinstance(estimand.margin, Mapping), estimand.direction == "higher"
    if isinstance(estimand.margin, Mapping) and len(estimand.margin) != 1:
        raise InputError("A margin is either a difference or a ratio.")
    kind, bound = estimand.tolerated()
    usual = usual_contrasts(estimand.scale, estimand.extremes()[0])
    if kind not in ([estimand.compares] if estimand.compares else estimand.contrasts() or usual):
        raise InputError(f"{estimand.title} is not compared by its {kind}, so the margin cannot be one.")
    if kind == "difference":
        if not 0 <= (-bound if higher else bound) < (0.5 if estimand.scale == "logit" else np.inf):
            raise InputError(
                "Give the margin as the loss that is tolerated. For 10 points, write 0.1; for a ratio, "
                "{ratio: 0.9}."
            )
    # A bare 0.1 is more likely to mean "a tenth worse" than a ratio of 0.1, which anything would pass.
    elif not ((0 if written_out else 0.49) < bound <= 1 if higher else bound >= 1):
        raise InputError(
            f"The margin of {estimand.title} is the worst ratio that is tolerated. "
            f"For a tenth worse, write {{ratio: {0.9 if higher else 1.1}}}."
        )


def _unavailable(estimand: Estimand, parameters: Collection[str]) -> str:
    if isinstance(estimand, ParameterEstimand):
        hint = suggestion(estimand.name, [*registry().names(Estimand), *sorted(parameters)])
        return " ".join([f"There is no estimand or parameter {estimand.name!r}.", hint, *registry().broken])
    return lacking(estimand, parameters)


def lacking(estimand: Estimand, parameters: Collection[str]) -> str:
    missing = [name for name in estimand.needs() if name not in parameters]
    if missing in ([estimand.name], []):
        return f"{estimand.name} is not available here."
    settable = [name for name in missing if name in estimand.shared]
    advice = f" Give a value: {{type: {estimand.name}, {settable[0]}: ...}}." if settable == missing else ""
    return f"{estimand.name} needs {' and '.join(missing)}, which is not available here.{advice}"


def check_versus(versus: str | None, fits: Sequence[Fit], groups: Sequence[str] = ()) -> None:
    """Only the fits know what they compare, so nothing is said if they all failed."""
    names = list(groups)
    for fit in fits:
        if fit.compare:
            names += map(str, fit.labels.get(fit.compare, ()))
        else:
            # Values that are themselves measured against one test have it as a dimension's only label.
            names += [own[0] for own in fit.labels.values() if len(own) == 1 and isinstance(own[0], str)]
    if versus is not None and versus not in names and any(np.any(fit.failure == "") for fit in fits):
        hint = suggestion(versus, dict.fromkeys(names)) if names else "This analysis compares nothing."
        raise InputError(f"`versus` names {versus!r}, which is no test, marker or group here. {hint}")


def request_of(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: without_folders(describe(value))
        for key, value in arguments.items()
        if value is not None and value != {}
    }
