"""What a scenario assumes, as a table for a protocol or a grant."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import attrs
import pandas as pd

from dxeval.core.structuring import describe, options, structure
from dxeval.errors import InputError
from dxeval.inference.analysis import Analysis
from dxeval.inference.earlier import summary
from dxeval.reporting.numbers import format_label
from dxeval.reporting.sections import Listing
from dxeval.reporting.words import heading, in_words
from dxeval.running.doubt import Distribution
from dxeval.text import listed


def scenario_table(analysis: Analysis, without: Collection[str] = ()) -> Listing:
    """With the defaults too, which are assumptions like any other."""
    scenario = analysis.request["scenario"]
    with suppress(InputError):
        scenario = analysis.scenario
    varied, uncertain = (analysis.request.get(key, {}) for key in ("vary", "uncertain"))
    rows = [
        (heading(path), _text(value))
        for path, value in _fields(scenario)
        if not any(f"{path}.".startswith(f"{other}.") for other in (*without, *varied, *uncertain))
    ]
    rows += [(heading(path), _distribution(written)) for path, written in uncertain.items()]
    rows += [(heading(path), "; ".join(map(_text, values))) for path, values in varied.items()]
    return Listing(
        "What the scenario assumes", pd.DataFrame(rows, columns=["Assumption", "Value"]), name="scenario"
    )


def own_truths(analysis: Analysis) -> str:
    """A sentence for the methods, after a space, if anything is uncertain."""
    uncertain = listed(map(in_words, analysis.request.get("uncertain", ())))
    return f" Each study drew its own true {uncertain} from the stated distributions." if uncertain else ""


def _distribution(written: Any) -> str:
    """An earlier estimate's is in words already."""
    if isinstance(written, str):
        return f"Uncertain, {written}"
    distribution = structure(written, Distribution)
    return f"Uncertain, {distribution}: {summary(distribution.quantile)}"


def _fields(holder: Any, lead: str = "") -> Iterator[tuple[str, Any]]:
    if attrs.has(type(holder)):
        kind = {"type": describe(holder)["type"]} if "type" in describe(holder) else {}
        holder = kind | {key: getattr(holder, field.name) for key, field in options(type(holder)).items()}
    for key, value in holder.items():
        if attrs.has(type(value)):
            yield from _fields(value, f"{lead}{key}.")
        elif value is not None and describe(value) not in ([], {}):
            yield f"{lead}{key}", describe(value)


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{format_label(key)}: {_text(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:.4g}" if value % 1 else f"{value:,.0f}"
    return in_words(str(value))
