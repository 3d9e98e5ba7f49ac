"""Checks on studies that give several tests, whose rows only their labels link."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations

import pandas as pd

from dxeval import Array, Caution, Table, listed
from dxeval_meta.reading.cells import cells_of
from dxeval_meta.reading.naming import study_labels
from dxeval_meta.studies import CELLS

_MOST_GAP = 0.2
#: Shorter names, such as Zhang and Zheng, are often one letter apart.
_LEAST_LETTERS = 6


def without_copies(table: Table) -> Table:
    """A file with a row for each comparison repeats the comparator, when a study compares it twice."""
    side_by_side = len(set(table.whole.lines)) < len(table.whole)
    label_column, labels = study_labels(table)
    if not (side_by_side and label_column):
        return table
    # Rows that another column tells apart, such as a threshold, are no copies.
    others = [name for name in table.names if name not in (*CELLS, "study", "author", "id")]
    keys = pd.DataFrame({"study": labels} | {name: table.peek(name) for name in others})
    copy = keys.assign(**cells_of(table)[0]).duplicated().to_numpy() & (labels != "")
    table.refuse(
        keys.duplicated().to_numpy() & ~copy & (labels != ""),
        label_column,
        "An earlier row gives other counts for this study and the same test. Correct one of them. If they "
        "are different patients, give the design `independent: true`.",
    )
    return table.keep(~copy, "an exact copy of a study's counts for one test")


def unequal_groups(cells: Mapping[str, Array], labels: Array) -> Iterator[Caution]:
    """Points out studies whose tests cannot have been given to the same patients."""
    if len(set(labels)) == len(labels):
        return
    sizes = pd.DataFrame({"with": cells["tp"] + cells["fn"], "without": cells["fp"] + cells["tn"]})
    by_study = sizes.where(sizes > 0).groupby(labels, sort=False)
    least, most = by_study.min(), by_study.max()
    gaps = (most - least) / least
    uneven = [
        f"{label} ({least.at[label, arm]:,.0f} to {most.at[label, arm]:,.0f} {arm} disease)"
        for label, arm in gaps[(gaps > _MOST_GAP).any(axis=1)].idxmax(axis=1).items()
    ]
    if uneven:
        yield Caution(
            "unequal_groups",
            f"Group sizes differ by more than {_MOST_GAP:.0%} between the tests of {listed(uneven, 10)}. "
            "Check the counts. If different patients had each test, the comparison may be biased.",
        )


def similar_labels(table: Table, labels: Array) -> Iterator[Caution]:
    """Points out labels that may be one study's. Two that give the same test are taken to be two studies."""
    tests = table.peek("test") if table.has("test") else labels
    if len(set(labels)) == len(labels) and not (table.has("test") and len(set(tests)) > 1):
        return
    tests_of, by_numbers = defaultdict(set), defaultdict(list)
    for label, test in zip(labels, tests, strict=True):
        tests_of[label].add(test)
    for label in tests_of:
        by_numbers[tuple(re.findall(r"\d+", label))].append((label, _words(label)))
    pairs = [
        f"{first!r} and {second!r}"
        for alike in by_numbers.values()
        for (first, words), (second, others) in combinations(alike, 2)
        if not tests_of[first] & tests_of[second] and _nearly_equal(words, others)
    ]
    if pairs:
        yield Caution(
            "similar_labels",
            f"These names are nearly the same, and were taken as different studies: {'; '.join(pairs[:10])}. "
            "If they are one study, spell them alike, so that its tests are linked.",
        )


def _words(label: str) -> list[str]:
    """Without case, accents, punctuation or "et al"."""
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", label.casefold()) if not unicodedata.combining(c)
    )
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"\bet\W+al\b", "", plain))


def _nearly_equal(first: list[str], second: list[str]) -> bool:
    if "".join(first) == "".join(second):
        return True
    differing = [pair for pair in zip(first, second, strict=False) if pair[0] != pair[1]]
    return len(first) == len(second) and len(differing) == 1 and _is_slip(*differing[0])


def _is_slip(first: str, second: str) -> bool:
    """Whether a long word has one letter added, dropped or changed, or two swapped."""
    if max(len(first), len(second)) < _LEAST_LETTERS:
        return False
    while first and first[:1] == second[:1]:
        first, second = first[1:], second[1:]
    while first and first[-1:] == second[-1:]:
        first, second = first[:-1], second[:-1]
    return max(len(first), len(second)) == 1 or (len(first) == 2 and first == second[::-1])
