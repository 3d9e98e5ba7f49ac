"""Reasons to doubt an answer, as data that every output shows."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from attrs import field, frozen

Severity = Literal["serious", "moderate", "minor"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


@frozen
class Caution:
    """Something that a reader must weigh before trusting the numbers.

    Parameters
    ----------
    kind
        A name for programs to go by, such as "few_events".
    text
        What was found and what to do about it, in whole sentences.
    severity
        `serious` if this data shows that the answer may be wrong, `moderate` if it shows that the answer is
        rough, and `minor` for what would be said of any data.
    rows
        The rows of the tables that it concerns, by their values in some columns:
        `{"estimand": ["auc"], "marker": ["age"]}`. By default, all the fit's rows.
    """

    kind: str
    text: str
    severity: Severity = "moderate"
    rows: Mapping[str, Sequence[str | float]] = field(factory=dict, hash=False)
