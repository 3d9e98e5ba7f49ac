"""RevMan 5 files of diagnostic test accuracy reviews."""

import pandas as pd

from dxeval import InputError


def read_rm5(content: bytes) -> pd.DataFrame:
    """One row for each test in each study, with the columns test, study, TP, FP, FN and TN."""
    from defusedxml import DefusedXmlException, ElementTree

    try:
        review = ElementTree.fromstring(content)
    except DefusedXmlException as error:
        raise InputError("It declares XML entities, which no RevMan file does.") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"It is not a RevMan 5 file: {error}.") from error

    names = {study.get("ID"): study.get("NAME") for study in review.iter("STUDY")}
    rows = [
        {
            "test": test.findtext("NAME"),
            "study": names.get(entry.get("STUDY_ID"), entry.get("STUDY_ID")),
            **{cell: entry.get(cell) for cell in ("TP", "FP", "FN", "TN")},
        }
        for test in review.iter("TEST")
        for entry in test.iter("TEST_DATA_ENTRY")
    ]
    if not rows:
        raise InputError("It holds no test accuracy data. Is it a RevMan 5 review of a diagnostic test?")
    return pd.DataFrame(rows)
