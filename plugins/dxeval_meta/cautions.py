"""What any model of a review may have to warn of."""

import xarray as xr

from dxeval import Caution, Design, counted
from dxeval_meta.studies import repeated_labels, rows_are_independent

CASE_CONTROL = Caution(
    "case_control",
    "Prevalence, and predictive values pooled at that prevalence, mean nothing for case-control studies, "
    "whose investigators chose how many patients had the disease. If the review includes any, ask for "
    "predictive values at the prevalence of your own setting.",
    "minor",
)


def ignored_pairing(data: xr.Dataset, design: Design) -> list[Caution]:
    """What was assumed about studies that appear more than once."""
    if not (count := len(repeated_labels(data))):
        return []
    appear = counted(count, "study appears", "studies appear")
    if rows_are_independent(design):
        text = f"{appear} in more than one row. As the design asks, every row is treated as independent."
        return [Caution("repeated_studies", text, "minor")]
    text = (
        f"{appear} at more than one level. The pairing is not modelled: each row counts as a separate study."
    )
    return [Caution("repeated_studies", text)]
