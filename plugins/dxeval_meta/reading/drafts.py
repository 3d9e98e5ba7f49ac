"""What `dxeval init` proposes for an extraction sheet."""

from typing import Any

import pandas as pd

from dxeval import FILL_IN, Design, Draft, Explained, InputError, Survey
from dxeval_meta.reading.naming import study_labels
from dxeval_meta.studies import CELLS, RATES

_HINTS = (
    "For predictive values, and results per 1,000, at your own prevalence:",
    "estimands: [sensitivity, specificity, {type: ppv, prevalence: 0.2}, {type: npv, prevalence: 0.2}]",
)


def review(survey: Survey, design: Design) -> Draft:
    try:
        table = survey.read(design)
    except InputError:
        # Its counts are there, and `check` says what is wrong with them.
        return Draft(evidence=4 * all(map(survey.find, CELLS)))
    counts = [name for name in (*CELLS, *RATES, "diseased", "healthy") if table.has(name)]
    if len(counts) < len(CELLS):
        return Draft(evidence=0, missing=[name for name in CELLS if name not in counts])
    test = (
        "test"
        if table.has("test")
        else survey.find("index test", "test name", "modality", "marker", "biomarker")
    )
    threshold = survey.find("threshold", "cutoff", "cut point")
    label, names = study_labels(table)
    rows = pd.DataFrame({"study": names, "test": table.categories(test) if test else ""})
    arguments: dict[str, Any] = {}
    if label and threshold and rows.duplicated().any():
        model = {"type": "thresholds", "threshold": threshold}
        comment = (
            "Studies report several thresholds. If a result below the threshold is positive, add "
            "`positive: below`."
        )
        arguments = {"estimators": Explained([model], comment)}
    if rows["test"].nunique() > 1:
        if label and not arguments and rows["study"].duplicated().any():
            arguments["estimators"] = Explained(
                [{"type": "network", "test": test}], "Some studies have several tests."
            )
        else:
            arguments["by"] = Explained(test, "Each test is pooled alone, and then they are compared.")
    if label and not arguments and rows["study"].duplicated().any():
        others = [name for name in table.unused if not table.looks_numeric(name)]
        question = (
            "Some studies have several rows. If those are of different tests, which column names the test?"
        )
        arguments["estimators"] = Explained(
            [{"type": "network", "test": FILL_IN}], survey.column(None, question, others).comment
        )
    return Draft(evidence=4 * (len(table) > 1), arguments=arguments, hints=_HINTS)
