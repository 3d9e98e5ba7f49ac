"""The variants of an analysis of real data, which `vary` makes."""

import json
import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from attrs import evolve, frozen

from dxeval.core.paths import with_values
from dxeval.core.structuring import describe
from dxeval.errors import InputError
from dxeval.formulas.identifiers import picks_patients
from dxeval.inference.analysis import Analysis
from dxeval.inference.rows import Rows
from dxeval.inference.runs import Run

MOST_VARIANTS = 200
Vary = Mapping[str, Sequence[Any] | Mapping[str, Any]]


@frozen
class Variant:
    """For each varied path, a label in `key` and a value in `changes`."""

    key: Mapping[str, Any]
    changes: Mapping[str, Any]

    def applied(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The verb's arguments for this variant alone. A varied `where` goes with the analysis's own."""
        changed = {name: value for name, value in arguments.items() if name != "vary"}
        for path, value in self.changes.items():
            owner, _, option = path.partition(".")
            if owner == "design" and option:
                changed["design"] = with_values(changed["design"], {option: value}, as_written=True)
            elif option:
                changed["estimators"] = [
                    with_values(each, {option: value}, as_written=True) if _title(each) == owner else each
                    for each in changed["estimators"]
                ]
        return changed


def variants_of(vary: Vary, identifier: str | None = None) -> list[Variant]:
    """`identifier` is the design's `id`, whose values must stay out of the labels."""
    if not 0 < math.prod(map(len, vary.values())) <= MOST_VARIANTS:
        raise InputError(f"`vary` must give from 1 to {MOST_VARIANTS} variants.")
    choices = [_labelled(path, values, identifier) for path, values in vary.items()]
    return [
        Variant(*(dict(zip(vary, part, strict=True)) for part in zip(*chosen, strict=True)))
        if chosen
        else Variant({}, {})
        for chosen in product(*choices)
    ]


def _labelled(
    path: str, values: Sequence[Any] | Mapping[str, Any], identifier: str | None
) -> list[tuple[Any, Any]]:
    if isinstance(values, Mapping):
        return list(values.items())
    labels = [
        ("all rows" if path == "where" else "none") if each is None else label_of(each) for each in values
    ]
    if len(set(labels)) < len(labels):
        raise InputError("`vary` lists a value twice.")
    for position, each in enumerate(values):
        if path.endswith("where") and picks_patients(each, identifier):
            labels[position] = f"selection {position + 1}"
    if any(isinstance(label, str) for label in labels):
        labels = list(map(str, labels))
    return list(zip(labels, values, strict=True))


def variant_name(key: Mapping[str, Any]) -> str:
    """As "low risk, x = 0.25"."""
    return ", ".join(
        str(label) if path == "where" else f"{path.partition('.')[2].replace('_', ' ')} = {label}"
        for path, label in key.items()
    )


def _title(estimator: Any) -> str:
    written = describe(estimator)
    return written if isinstance(written, str) else written.get("label") or written["type"]


def label_of(value: Any) -> Any:
    plain = describe(value)
    is_scalar = isinstance(plain, str | int | float) and not isinstance(plain, bool)
    return plain if is_scalar else json.dumps(plain, ensure_ascii=False).replace('"', "")


def varied(analysis: Analysis) -> list[str]:
    """The paths that an analysis of real data varies."""
    return list(analysis.request.get("vary", ())) if analysis.verb == "estimate" else []


def first_variant(analysis: Analysis) -> Analysis:
    """The main analysis, as if nothing had been varied. The others are its sensitivity analyses."""
    if not varied(analysis) or not analysis.runs:
        return analysis
    first = evolve(variants_of(analysis.request["vary"])[0], key=analysis.runs[0].variant)

    def own(named: Mapping[str, Rows]) -> dict[str, Rows]:
        return {title: kept for title, rows in named.items() if len(kept := rows.having(first.key))}

    runs = [
        evolve(run, key={"group": run.key["group"]} if "group" in run.key else {})
        for run in analysis.runs
        if run.variant == first.key
    ]
    data = [each for each in analysis.data if each.attrs["variant"] == first.key]
    return evolve(
        analysis,
        request=first.applied(analysis.request),
        groups=[each.attrs.get("group", "") for each in data],
        data=data,
        runs=runs,
        comparisons=[
            Run(estimator=run.estimator, estimates=own(run.estimates), tests=own(run.tests))
            for run in analysis.comparisons
        ],
    )
