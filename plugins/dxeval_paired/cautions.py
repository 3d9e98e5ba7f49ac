"""Signs that a table of binary results is not what it seems, whichever estimator reads it."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from dxeval import Array, Caution


def no_negatives(patients: Array, results: Array) -> Iterator[Caution]:
    if not patients[~results.any(axis=1)].any():
        text = (
            "Every patient has a positive result. If those with none were left out of the data, "
            "sensitivity is overstated and specificity understated: add them, verified or not."
        )
        yield Caution("no_negatives", text, "serious")


def identical_tests(patients: Array, results: Array, tests: Sequence[str]) -> Iterator[Caution]:
    for first, second in combinations(range(len(tests)), 2):
        if not patients[results[:, first] != results[:, second]].any():
            text = (
                f"{tests[first]} and {tests[second]} gave the same result in every patient, so the data "
                "cannot tell them apart. Check that one column is not a copy of the other."
            )
            yield Caution("identical_tests", text, rows={"test": [tests[first], tests[second]]})


def coded_backwards(test: str) -> Caution:
    text = (
        f"{test or 'The test'} is positive more often in the healthy than in the diseased. Check how the "
        "columns are coded."
    )
    return Caution("coded_backwards", text, "serious", {"test": [test]} if test else {})
