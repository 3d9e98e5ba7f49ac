"""The names of columns, estimands, estimators and places, as words."""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

from dxeval.inference.analysis import Analysis
from dxeval.reporting.numbers import format_label
from dxeval.reporting.options import report_options, word_for
from dxeval.text import listed

_WORDS = {"ppv": "PPV", "npv": "NPV", "auc": "AUC", "roc": "ROC", "proc": "PROC", "lr": "LR", "sd": "SD"}
_WORDS |= {"hsroc": "HSROC", "fpr": "FPR"}
_NAMES = {
    "lr_positive": "LR+",
    "lr_negative": "LR−",
    "youden": "Youden's index",
    "at_prevalence": "prevalence",
    "co_primary": "all together",
    "where": "analysis",
}


def in_words(name: str) -> str:
    """An identifier as it stands within a sentence."""
    if known := word_for(name) or _NAMES.get(name):
        return known
    plain = name.removeprefix("scenario.").removeprefix("design.").replace(".", "_")
    return " ".join(_WORDS.get(word, word) for word, _ in groupby(plain.split("_")))


def heading(name: str) -> str:
    """An identifier as words."""
    return capitalised(in_words(name))


def capitalised(text: str) -> str:
    """A name such as "n" or "hsTnT" keeps its case."""
    first = text.partition(" ")[0]
    return (
        text
        if len(text) < 2 or "_" in first or first[1:] != first[1:].lower()
        else text[:1].upper() + text[1:]
    )


def label_in(dim: str, value: Any) -> str:
    """One value of a dimension. `labels` may name it with its dimension, as "test 0"."""
    text = format_label(value)
    if dim == "at_prevalence" and text:
        return f"{100 * value:.6g}%" if report_options().in_percent else text
    if dim == "pair":
        return " vs ".join(map(format_label, text.split(" vs ")))
    if "." in dim and text.startswith("{"):
        # A varied part of a scenario or a design, which is labelled as a spec would hold it.
        return re.sub(r"[{}:]|type: ", "", text).replace("_", " ")
    return report_options().labels.get(f"{dim} {text}", text)


def place(row: Mapping[str, Any] | Any, dims: Iterable[str]) -> str:
    """Where a value applies. A number goes with its dimension's name, unless it has a label of its own."""
    parts = []
    for dim in dims:
        text = label_in(dim, row[dim])
        named = dim != "at_prevalence" and text != format_label(row[dim])
        bare = named or (isinstance(row[dim], str) and "." not in dim)
        parts.append(text if bare or not text else f"{in_words(dim)} {text}")
    return ", ".join(filter(None, parts))


def formula_in_words(text: str) -> str:
    """Without C(), which only says that a covariate is a category."""
    return re.sub(r"\bC\(([^(),]+)[^()]*\)", r"\1", text)


def counts_in_words(tally: Mapping[str, float]) -> str:
    """As "13 studies, 120 patients with disease and 340 without"."""
    parts = []
    for name, count in tally.items():
        noun, _, rest = name.partition(" ")
        one = noun[:-3] + "y" if noun.endswith("ies") else noun.removesuffix("s")
        parts.append(f"{count:,.0f} {one if count == 1 else noun} {rest}".strip())
    return listed(parts)


def vocabulary_of(analysis: Analysis, given: Mapping[str, str]) -> dict[str, str]:
    """The labels that the design and the estimators suggest."""
    called = [(title, each.called) for title, each in analysis.estimators.items() if not each.label]
    by, groups = analysis.request.get("by"), {}
    for group in dict.fromkeys(run.key["group"] for run in analysis.runs if "group" in run.key):
        # A code says nothing without its column's name, by which the user can label it too.
        if (named := f"{by} {group}") in given or re.fullmatch(r"[-+.\d]+", group):
            groups[f"group {group}" if group.isidentifier() else group] = given.get(
                named, f"{given.get(str(by), by)} {group}"
            )
    return groups | {title: name for title, name in called if name} | dict(analysis.vocabulary.labels)
