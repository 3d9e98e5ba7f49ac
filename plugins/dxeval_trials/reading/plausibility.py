"""Signs that a trial's columns are miscoded, or that its arms are not alike."""

import json
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtr

from dxeval import Array, Caution, InputError, Problem, Table, format_p, listed, unpack_covariates
from dxeval_trials.equations.regressors import ROLES


def _compared(group: Array, event: Array) -> tuple[float, float, float]:
    """The event's rate in groups 0 and 1, and the signed root of Pearson's statistic."""
    known = ~np.isnan(group + event)
    group, event = group[known].astype(float), event[known]
    if not len(group) or not np.ptp(group) or not np.ptp(event):
        return np.nan, np.nan, np.nan
    z = np.sqrt(len(group)) * np.corrcoef(group, event)[0, 1]
    return event[group == 0].mean(), event[group == 1].mean(), z


def imbalance(arm: Array, disease: Array) -> list[Caution]:
    """If the prevalence differs between the arms. At 5%, one sound trial in twenty shows this."""
    first, second, z = _compared(arm, disease)
    if not (p_value := 2 * ndtr(-abs(z))) < 0.05:
        return []
    text = (
        f"The prevalence differs between the arms: {100 * first:.3g}% with test 0 and {100 * second:.3g}% "
        f"with test 1 (p-value {format_p(p_value)}). If that is not chance, finding the disease depends "
        "on the test, and estimates that adjust for disease are biased."
    )
    return [Caution("unequal_prevalence", text, "serious" if p_value < 0.001 else "moderate")]


def refuse_miscoded_test(columns: Mapping[str, Array], table: Table, assigned: str, received: str) -> None:
    """The test received must be in the arm's codes, and not say whether it was as assigned."""
    arm, test = columns["assigned_test"], columns["received_test"]
    if 1 in (table.coding(received) or {}).values():
        labels = table.text(received)
        opposite = (labels == table.text(assigned)) & (arm + test == 1)
        opposite[opposite] = [not label.isdigit() for label in labels[opposite]]
        table.refuse(
            opposite,
            received,
            f"`coding` gives this test one code here, and another in {table.header(assigned)!r}.",
        )
        return
    crossed = test[(arm == 0) & ~np.isnan(test)]
    if (2 * crossed - 1).sum() > 2 * np.sqrt(len(crossed)):
        message = (
            f"{crossed.mean():.0%} of arm 0 had test 1. This column must say which test was done, in the "
            "same codes as the arm, and not whether it was as assigned. If it does, confirm it with "
            f"{_coding(table, received, '0: 0, 1: 1')}."
        )
        raise InputError(Problem(message, table.source, column=table.header(received)))


def refuse_third_code(table: Table, name: str, outcome: Array) -> None:
    """An outcome that is 0 or 1, but for a few of one other value, may be binary with a code for unknown."""
    other = (outcome != 0) & (outcome != 1) & ~np.isnan(outcome)
    if 0 < other.mean() < 0.1 and not np.ptp(outcome[other]) and table.coding(name) != {}:
        advice = _coding(table, name, f"{outcome[other][0]:g}: null")
        message = f"The other values are 0 or 1. If this means unknown, tell the design: {advice}."
        table.refuse(other, name, f"{message} If it is a count, write {_coding(table, name, '')}.")


def refuse_copies(data: xr.Dataset, names: Collection[str]) -> None:
    """A column of the design under another name would be adjusted for at the wrong stage."""
    covariates = unpack_covariates(data)
    roles = {
        r: pd.factorize(data[r].values[0])[0] for r in ("outcome", "event", *ROLES) if names and r in data
    }
    for name in sorted(names):
        codes = pd.factorize(covariates[name][0])[0]
        for role, same in roles.items():
            if codes.max() == 1 and np.array_equal(codes, same):
                raise InputError(f"{name!r} repeats the trial's {role}, so it cannot be a covariate.")


def treated_against(indicated: Array, treated: Array, headers: Sequence[str]) -> list[Caution]:
    """If treatment was clearly rarer where it was called for."""
    uncalled, called, z = _compared(indicated, treated)
    if not z < -3:
        return []
    text = (
        f"Treatment was given to {called:.0%} of those for whom it was called for, and to {uncalled:.0%} of "
        f"the others. Check the codes of {listed(map(repr, headers))}."
    )
    return [Caution("treated_against_results", text, "serious")]


def defiance(arm: Array, tested: Array, disease: Array) -> list[Caution]:
    """If, in either disease state, test 1 was clearly rarer where it was assigned."""
    for state, kind in enumerate(("without", "with")):
        unassigned, assigned, z = _compared(arm[disease == state], tested[disease == state])
        if z < -3:
            text = (
                f"Of the patients {kind} the disease, {assigned:.0%} of arm 1 had test 1, and "
                f"{unassigned:.0%} of arm 0. So some did the opposite of their assignment, and this is not "
                "an effect among compliers."
            )
            return [Caution("defiers", text, "serious")]
    return []


def _coding(table: Table, name: str, codes: str) -> str:
    """The design's option, with the header quoted so that YAML reads it whatever it holds."""
    return f"`coding: {{{json.dumps(table.header(name), ensure_ascii=False)}: {{{codes}}}}}`"
