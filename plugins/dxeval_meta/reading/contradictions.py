"""A study's counts, held against what its row also lists, and against the other rows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from dxeval import Array, Caution, Table, listed

_MOST_PARTS = 8
#: Smaller tables add up by chance.
_LEAST_PATIENTS = 50


def contradictions(table: Table, cells: Mapping[str, Array], labels: Array) -> Iterator[Caution]:
    """Points out a listed rate over two points off, or another group size. Refuses swapped FP and FN."""
    tp, fp, fn, tn = (cells[name] for name in ("tp", "fp", "fn", "tn"))
    diseased, healthy = _listed_size(table, "diseased"), _listed_size(table, "healthy")
    sensitivity, specificity = _listed_rate(table, "sensitivity"), _listed_rate(table, "specificity")

    def off(fp: Array, fn: Array) -> Array:
        """How far the listed values are from the counts, in units of what is allowed. NaN if none is."""
        gaps = [np.abs(diseased - tp - fn), np.abs(healthy - tn - fp)]
        for rate, right, wrong in ((sensitivity, tp, fn), (specificity, tn, fp)):
            gaps.append(np.abs(rate * (right + wrong) - right) / (0.02 * (right + wrong).clip(1)))
        return np.fmax.reduce(gaps)

    odd = off(fp, fn) >= 1
    message = "The rates or group sizes in this row fit only if FP and FN are swapped. Correct them."
    table.refuse(odd & (off(fn, fp) < 1), "fp", message)
    if odd.any():
        text = (
            "The counts were used, but do not give the rates or group sizes that are listed, for: "
            f"{listed(labels[odd], 30)}."
        )
        yield Caution("contradicted_counts", text, "serious")


def same_patients(cells: Mapping[str, Array], labels: Array) -> Iterator[Caution]:
    """Points out rows under different names with the same numbers of diseased and of healthy patients."""
    names = defaultdict(set)
    for label, *sizes in zip(labels, cells["tp"] + cells["fn"], cells["fp"] + cells["tn"], strict=True):
        # Equal or round groups are chosen, and small ones agree by chance.
        if sizes[0] != sizes[1] and np.any(np.mod(sizes, 10)) and np.prod(sizes) > 2 * len(labels) ** 2:
            names[tuple(sizes)].add(label)
    if alike := [listed(sorted(each), 4) for each in names.values() if len(each) > 1]:
        yield Caution(
            "same_patients",
            f"These rows have the same numbers of diseased and of healthy patients: {'; '.join(alike[:5])}. "
            "If they are the same patients, keep one row of each, or the intervals are too narrow.",
            "serious",
        )


def _listed_size(table: Table, name: str) -> Array:
    return _leading_numbers(re.sub(r"[., '](?=\d{3}\b)", "", text) for text in _texts(table, name))


def _listed_rate(table: Table, name: str) -> Array:
    rate = _leading_numbers(_texts(table, name))
    return rate / (100 if (rate > 1).any() else 1)


def _texts(table: Table, name: str) -> Iterable[str]:
    """A column of words, such as who the controls were, stays unread."""
    has_numbers = table.has(name) and any(str(cell)[:1] in set("0123456789.,") for cell in table.peek(name))
    return table.text(name) if has_numbers else [""] * len(table)


def _leading_numbers(texts: Iterable[str]) -> Array:
    """The number that starts each cell. It may hold anything, such as "0.91 (0.80 to 0.97)"."""
    starts = (re.match(r"\d*[.,]?\d+", text) for text in texts)
    return np.array([float(start[0].replace(",", ".")) if start else np.nan for start in starts])


def refuse_sums(table: Table, cells: Mapping[str, Array], column: str) -> None:
    """A study's row with its subgroups' rows right under or over it, whatever they are called."""
    counts = np.column_stack(list(cells.values()))
    running = np.cumulative_sum(counts, axis=0, include_initial=True)
    is_sum = np.zeros(len(counts), dtype=bool)
    for parts in range(2, min(_MOST_PARTS + 1, len(counts))):
        sums = running[parts:] - running[:-parts]
        is_sum[:-parts] |= (counts[:-parts] == sums[1:]).all(axis=1)
        is_sum[parts:] |= (counts[parts:] == sums[:-1]).all(axis=1)
    table.refuse(
        is_sum & (counts.sum(axis=1) >= _LEAST_PATIENTS),
        column,
        "These counts are the sum of the neighbouring rows, so those patients would count twice. Keep either "
        "this row or its parts, with `where`. If they are different patients, give the design `independent: "
        "true`.",
    )
