"""A trial's columns."""

import numpy as np

from dxeval import Array, Table
from dxeval_trials.reading.plausibility import refuse_third_code

#: Each role's synonyms and description.
COLUMNS: dict[str, tuple[tuple[str, ...], str]] = {
    "outcome": (("y",), "A number, or a binary event."),
    "time": ((), "The time from randomisation to the event, or to censoring."),
    "disease": (("disease_status", "diseased", "reference_standard"), "Whether the patient has the disease."),
    "assigned_test": (
        (
            "arm",
            "allocated_test",
            "randomised_test",
            "randomized_test",
            "randomised_group",
            "randomized_group",
            "allocation",
            "randomised_to",
            "randomized_to",
        ),
        "The test assigned.",
    ),
    "received_test": (("test_done", "actual_test"), "The test received. Empty if neither."),
    "test_result": (("result",), "The result of the test received."),
    "received_treatment": (("treated", "actual_treatment"), "Whether the patient was treated."),
    "result_test0": (("test0", "test0_result"), "The result of test 0."),
    "result_test1": (("test1", "test1_result"), "The result of test 1."),
    "followed_test": (
        ("arm", "randomised_to", "randomized_to"),
        "The test that a patient with discordant results was randomised to follow.",
    ),
    "assigned_treatment": (("allocated_treatment",), "The treatment that the protocol gave."),
}


def outcome_in(table: Table, header: str) -> Array:
    if table.looks_binary(header):
        return table.binary(header)
    outcome = table.numbers(header)
    refuse_third_code(table, header, outcome)
    seen = outcome[~np.isnan(outcome)]
    if len(seen) > 2 and ((seen == seen.min()) | (seen == seen.max())).all() and np.ptp(seen):
        # Two codes, such as 1 and 2, whose meaning only the user knows.
        return table.binary(header)
    return outcome
