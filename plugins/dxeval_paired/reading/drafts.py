"""What `dxeval init` proposes for binary tests on the same patients."""

import re

from dxeval import FILL_IN, Draft, Explained, Survey, listed
from dxeval_paired.counts import MAX_TESTS

DISEASE_HEADERS = ("disease_status", "diseased", "reference", "reference_standard", "gold_standard", "D")
VERIFIED_HEADERS = ("is_verified", "was_verified", "verification", "verification_status")
_RESULT = re.compile(r"pos(itive)?|neg(ative)?|[-+](ve)?", re.IGNORECASE)


def paired_tests(survey: Survey) -> Draft:
    disease, verified = survey.find("disease", *DISEASE_HEADERS), survey.find("verified", *VERIFIED_HEADERS)
    count = survey.count
    candidates = [name for name in survey.two_valued if name not in (disease, verified, count)]
    tests = [
        name
        for name in candidates
        if "test" in name.casefold() or any(map(_RESULT.fullmatch, survey.distinct(name)))
    ]
    # In a file with no other kind of column, what is not the reference standard is a test.
    if (
        not tests
        and not set(survey.measurements) - {count}
        and all(map(survey.table.looks_binary, candidates))
    ):
        tests = candidates
    sure = bool(disease) and 0 < len(tests) <= MAX_TESTS
    others = [name for name in candidates if name not in tests]
    options = {
        "disease": survey.column(
            disease, "Which column has the reference standard's result? With none, write null.", candidates
        ),
        "tests": Explained(
            tests, f"Delete any that is no test.{f' Not listed: {listed(others)}.' if others else ''}"
        )
        if sure
        else Explained([FILL_IN], f"List the columns of the tests' results, from {listed(candidates, 20)}."),
        **({"count": Explained(count, "Each row stands for this many patients.")} if count else {}),
        **survey.coding(
            "1 for the disease or a positive result, and 0 for the other",
            disease,
            *(tests if sure else [None]),
        ),
    }
    fits = len(candidates) + bool(disease) > 1
    hints = ("To test against a goal:", "estimands: [{type: sensitivity, goal: 0.8}, specificity]")
    return Draft(evidence=fits * (3 if tests else 1), options=options, hints=hints)
