"""What `dxeval init` proposes for readers' ratings."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from dxeval import FILL_IN, Draft, Explained, Survey, listed

_READER = re.compile(r"(?:reader|rater|radiologist|observer)[\W_]*[^\W_]+", re.IGNORECASE)


def reader_study(survey: Survey, found: Mapping[str, str | None]) -> Draft:
    """`found` has the header for each role of a file with one row a reading, or None."""
    options: dict[str, Any] = {
        "disease": survey.column(
            found["disease"], "Which column has the reference standard's result?", survey.two_valued
        )
    }
    ratings = [name for name in survey.table.names if _READER.search(name) and name != found["reader"]]
    if not found["reader"] and len(ratings) > 1:
        evidence, options["readers"] = 4, _by_modality(ratings)
    else:
        evidence, ratings = (
            4 * bool(found["reader"] and (found["case"] or found["modality"])),
            [found["rating"] or ""],
        )
        others = [name for name in survey.table.names if name not in found.values()]
        for role in (role for role in ("reader", "case", "rating") if not found[role]):
            options[role] = survey.column(None, f"Which column has the {role} of each reading?", others)
    if not all(name and survey.table.looks_binary(name) for name in ratings):
        options["risk"] = Explained(FILL_IN, "Write high or low: which ratings point to the disease?")
    options |= survey.coding("1 for the disease, and 0 for its absence", found["disease"])
    return Draft(evidence=evidence, options=options)


def _by_modality(ratings: Sequence[str]) -> Explained:
    """What a header says besides its reader is taken for the modality, if every reader has each."""
    columns = defaultdict(list)
    for header in sorted(ratings, key=lambda header: _READER.findall(header)):
        columns[_READER.sub("", header).strip(" _-:()")].append(header)
    if len(columns) == 1:
        return Explained(list(ratings), "One column for each reader, in one modality.")
    if len({tuple(_READER.findall(" ".join(each))) for each in columns.values()}) == 1:
        return Explained(dict(columns), "For each modality, its readers' columns in the same order.")
    comment = f"Write {{first modality: [its columns], second: [its columns]}}, from {listed(ratings, 40)}."
    return Explained(FILL_IN, comment)
