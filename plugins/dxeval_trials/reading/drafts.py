"""What `dxeval init` proposes for a trial."""

from collections.abc import Sequence

from dxeval import FILL_IN, Draft, Explained, Survey
from dxeval_trials.reading.columns import COLUMNS


def trial(survey: Survey, roles: Sequence[str], essential: Sequence[str], both_tests: bool) -> Draft:
    found = {role: survey.find(role, *COLUMNS[role][0]) for role in roles}
    time, event = survey.follow_up
    others = [name for name in (*survey.measurements, *survey.two_valued) if name not in found.values()]
    outcome = event if time else others[0] if len(others) == 1 else survey.find("outcome", "y")
    options = {"outcome": survey.column(outcome, "Which column has the outcome?", others)}
    arm = ("followed_test",) if both_tests and not found["assigned_treatment"] else ()
    for role in (role for role in (*essential, *arm) if not found[role]):
        question = f"{COLUMNS[role][1]} Test 0 is the usual one, and test 1 the new. Which column is this?"
        options[role] = survey.column(None, question, survey.two_valued)
    if time:
        question = f"At which time are the tests compared?{survey.span(time)}"
        options |= {"time": time, "horizon": Explained(FILL_IN, question)}
    meaning = (
        "0 for the usual test and 1 for the new one. Otherwise write 1 for positive, treated, diseased "
        "or the event"
    )
    options |= survey.coding(
        meaning, *filter(None, found.values()), *map(found.get, (*essential, *arm)), outcome
    )
    hints = (
        "For the effect had everyone complied, beside that by intention to treat:",
        "estimators: [itt, snmm]",
    )
    named = sum(bool(found[role]) for role in roles)
    randomised = bool(found.get("followed_test"))
    evidence = 2 + 2 * named if all(found[role] for role in essential) else int(randomised)
    return Draft(evidence=evidence, options=options, hints=hints)
