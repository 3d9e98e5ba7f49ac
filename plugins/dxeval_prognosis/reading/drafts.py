"""What `dxeval init` proposes for a cohort's rows, and for published hazard ratios."""

import re
from typing import Any

from attrs import evolve

from dxeval import FILL_IN, Design, Draft, Explained, Survey, listed

_HORIZONS = "At which times is accuracy wanted?"


def cohort(survey: Survey) -> Draft:
    time, event = survey.follow_up
    options: dict[str, Any] = {
        "time": survey.column(
            time, "Which column has the time to the event or to censoring?", survey.measurements
        ),
        "event": survey.column(
            event, "Which column says whether follow-up ended in the event?", survey.two_valued
        ),
        **(
            {"time_unit": unit[0]}
            if (unit := re.findall("days|weeks|months|years", (time or "").lower()))
            else {}
        ),
        "horizons": Explained([FILL_IN], f"{_HORIZONS}{survey.span(time)}"),
        "markers": survey.markers("an early event", time, event),
        **survey.coding("1 for the event, and 0 for censoring", event),
    }
    if event and event not in survey.two_valued:
        options["cause"] = Explained(
            FILL_IN, f"Which is the event of interest: {listed(survey.distinct(event))}?"
        )
        options["competing"] = Explained(
            [FILL_IN], "Which are competing events? The one value left means censored."
        )
    return Draft(evidence=4 if time and event else 3 * bool(time and survey.two_valued), options=options)


def papers(survey: Survey, design: type[Design]) -> Draft:
    curve = {"type": "landmark", "of": "cohort", "time": FILL_IN, "survival": FILL_IN}
    options = {
        "horizons": Explained([FILL_IN], _HORIZONS),
        "survival": Explained(
            curve, "A time, and the share of the whole cohort who are free of the event then, such as 0.7."
        ),
    }
    hints = (
        []
        if survey.find("n", "patients", "sample size")
        else ["Give the design `n`, the study's patients, to narrow the intervals."]
    )
    draft = survey.draft_by_columns(design)
    return evolve(draft, evidence=draft.evidence and draft.evidence + 2, options=options, hints=hints)
