"""Who went where: the counts behind the flow diagram and the table of compliance."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from attrs import frozen

from dxeval import Array
from dxeval.reporting import Box, format_label, format_percent
from dxeval_trials.equations.regressors import ROLES, Columns

STATES = ("No disease", "Disease", "Disease unknown")


def columns_of(groups: Sequence[xr.Dataset]) -> dict[str, Array]:
    """The patients of some groups together. A column that the table lacks is NaN."""
    outcome = np.concatenate([data["outcome"].values[0] for data in groups])
    names = [name for name in (*ROLES, "follow_up", "event", "censored") if name in groups[0]]
    found = {name: np.concatenate([data[name].values[0] for data in groups]) for name in names}
    return dict.fromkeys(ROLES, np.full(len(outcome), np.nan)) | found | {"outcome": outcome}


@frozen(eq=False)
class Arm:
    """Patients whom the design handles alike, and the treatment that the protocol gave each."""

    name: str
    inside: Array
    assigned: Array
    test: int | None = None


def _named(test: int) -> str:
    return format_label(f"test {test}")


def arms_of(columns: Columns) -> list[Arm]:
    if not np.isnan(columns["assigned_test"]).all():
        return [
            Arm(f"Assigned {_named(test)}", columns["assigned_test"] == test, columns["test_result"], test)
            for test in (0, 1)
        ]
    assigned, agreed = columns["assigned_treatment"], columns["result_test0"] == columns["result_test1"]
    followed = [
        Arm(
            f"Discordant, follow {_named(test)}",
            ~agreed & (assigned == columns[f"result_test{test}"]),
            assigned,
        )
        for test in (0, 1)
    ]
    return [Arm("Results agreed", agreed, assigned), *followed] if agreed.any() else followed


def steps_of(columns: Columns, arm: Arm) -> list[dict[str, int]]:
    """What became of one arm, a step at a time. Steps of which the table says nothing are left out."""
    received, treated, known = columns["received_test"], columns["received_treatment"], columns["outcome"]
    steps = []
    if arm.test is not None and not np.isnan(received).all():
        tests = {f"Had {_named(test)}": received == test for test in (arm.test, 1 - arm.test)}
        steps.append(tests | ({"Had neither": np.isnan(received)} if np.isnan(received).any() else {}))
    if not np.isnan(arm.assigned).all():
        names = ("Positive", "Negative") if arm.test is not None else ("To be treated", "Not to be treated")
        steps.append({names[0]: arm.assigned == 1, names[1]: arm.assigned == 0})
    if not np.isnan(treated + arm.assigned).all():
        steps.append(
            {
                "Managed as per protocol": treated == arm.assigned,
                "Treated against protocol": treated > arm.assigned,
                "Untreated against protocol": treated < arm.assigned,
            }
        )
    ends = {"Outcome known": ~np.isnan(known), "Outcome missing": np.isnan(known)}
    if "censored" in columns:
        ends["Censored before the horizon"] = censored = columns["censored"] == 1
        ends["Outcome missing"] &= ~censored
    if ends["Outcome missing"][arm.inside].all():
        # What was not recorded must not read as a count of 0.
        steps = [step for step in steps if any(mask[arm.inside].any() for mask in step.values())]
        ends = {"Not followed up": arm.inside}
    steps.append(ends)
    return [{name: int((mask & arm.inside).sum()) for name, mask in step.items()} for step in steps]


def flow_of(columns: Columns) -> Box:
    arms, chains = arms_of(columns), []
    for arm in arms:
        steps = [
            "\n".join(f"{name}: {count:,}" for name, count in step.items()) for step in steps_of(columns, arm)
        ]
        chain: list[Box] = []
        for text in reversed([f"{arm.name}\n{arm.inside.sum():,} patients", *steps]):
            chain = [Box(text, chain)]
        chains += chain
    start = "Randomised" if arms[0].test is not None else "Had both tests"
    return Box(f"{start}: {len(columns['outcome']):,}", chains)


def _stages(columns: Columns, arm: Arm) -> Iterator[tuple[str, Array, Array]]:
    """Each stage, with those who faced it and those who complied."""
    if arm.test is not None and not np.isnan(columns["received_test"]).all():
        yield "Had the assigned test", arm.inside, columns["received_test"] == arm.test
    treated = columns["received_treatment"]
    for assigned, name in ((1, "Treated when called for"), (0, "Untreated when not called for")):
        yield name, arm.inside & (arm.assigned == assigned) & ~np.isnan(treated), treated == assigned


def compliance(columns: Columns) -> pd.DataFrame:
    """Compliance by arm, stage and disease."""
    states = np.nan_to_num(columns["disease"], nan=2)
    rows = [
        (arm.name, stage, state, int(among.sum()), int((among & complied).sum()))
        for arm in arms_of(columns)
        for stage, faced, complied in _stages(columns, arm)
        for number, state in enumerate(STATES)
        if (among := faced & (states == number)).any()
    ]
    shown = [(*names, f"{part:,}/{whole:,} ({format_percent(part / whole)})") for *names, whole, part in rows]
    return pd.DataFrame(shown, columns=["Arm", "Stage", "Disease", "Complied"])
