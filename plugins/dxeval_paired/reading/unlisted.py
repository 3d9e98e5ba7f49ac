"""Columns that the spec does not name, but that would change the answer."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from dxeval import Array, Caution, InputError, Problem, Table, in_yaml
from dxeval.reporting import p_phrase
from dxeval_paired.counts import share

# Strict enough that a column unrelated to verification seldom stops an analysis.
_CLEAR = 0.001
_SUGGESTIVE = 0.01
_MOST_CATEGORIES = 12
_COUNT_NAME = re.compile(
    r"(patient|cell)?counts?|freq(uency)?|n|number|total"
    r"|(n|no|num|number|total)?(of)?(patients|cases|subjects|participants|people)"
)


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def refuse_counts(table: Table, others: Sequence[str], kind_of_row: Array, tests: int) -> None:
    """Stop if the rows look counted, since each would be taken for one patient."""
    # A cross-tabulation has every kind of row about equally often: once for each site, say. Patients do not.
    repeats = np.bincount(kind_of_row)
    kinds, most = np.count_nonzero(repeats), repeats.max()
    tabulated = kinds > 2**tests and most <= 20 and len(table) >= 0.8 * kinds * most
    for name in others:
        if not (tabulated or _COUNT_NAME.fullmatch(plain(name))):
            continue
        values = table.peek(name)
        if values.dtype.kind != "f" or table.looks_binary(name):
            continue
        whole = (values >= 0).all() and (values == values.round()).all()
        numbering = len(values) > 2 and (np.diff(np.sort(values)) == 1).all()
        if whole and not numbering:
            message = (
                f"The column {name!r} looks like numbers of patients. If it is, set `count: "
                f"{in_yaml(name)}`. If each row is one patient, list it under `ignore`."
            )
            raise InputError(Problem(message, file=table.source))


def screen_predictors(
    table: Table, others: Sequence[str], cell: Array, verified: Array, patients: Array
) -> list[Caution]:
    """Stop if a category clearly predicts verification within cells. Point out other columns that may."""
    problems, cautions = [], []
    for name in others:
        splits, measured = _splits(table, name)
        if not splits or any(_same(side, verified[known]) for known, side in splits):
            continue
        p_value = len(splits) * min(
            association(cell[known], side, verified[known], patients[known]) for known, side in splits
        )
        finding = (
            f"The column {name!r} predicts verification among patients who are alike in the listed columns "
            f"({p_phrase(p_value)}), so leaving it out may bias the estimates. If it was known when "
            f"verification was decided, list {'a few categories of it' if measured else 'it'} under "
            "`strata`. If not, list it under `ignore`."
        )
        if p_value < _CLEAR and not measured:
            problems.append(Problem(finding, file=table.source))
        elif p_value < _SUGGESTIVE:
            cautions.append(
                Caution("unlisted_predictor", finding, "serious" if p_value < _CLEAR else "moderate")
            )
    if problems:
        raise InputError(*problems)
    return cautions


def refuse_hidden_verification(
    table: Table, others: Sequence[str], cell: Array, diseased: Array, patients: Array
) -> None:
    """Stop if all seem verified, but a column marks many patients of whom none has the disease."""
    for name in others:
        splits, measured = _splits(table, name)
        if len(splits) == 1 and not measured:
            (known, result), remedy = splits[0], f"set `verified: {in_yaml(name)}`"
        else:
            # A date or a finding of the reference standard is empty for those who did not have it.
            known, remedy = np.ones(len(table), dtype=bool), "leave the disease empty where it is empty"
            result = table.blank(name)
            if not result.any() or diseased[result].any():
                continue
        with_disease = result[diseased[known] & (patients[known] > 0)]
        if len(np.unique(with_disease)) != 1 or _same(result, diseased[known]):
            continue
        if association(cell[known], result, diseased[known], patients[known]) < _CLEAR:
            message = (
                f"The column {name!r} may say who was verified: for one of its values, no patient has the "
                f"disease. If so, {remedy}. If all were verified, list it under "
                "`ignore`."
            )
            raise InputError(Problem(message, file=table.source))


def _splits(table: Table, name: str) -> tuple[list[tuple[Array, Array]], bool]:
    """Ways to divide a column in two: which rows have a value, and the side of each; and if it is measured.

    Each category is set against the rest, and a measurement is cut at its median.
    """
    values = table.peek(name)
    codes, levels = pd.factorize(values)
    found = np.flatnonzero(levels != "") if levels.dtype == object else np.arange(len(levels))
    if len(found) == 1 and table.looks_binary(name):
        return [(np.ones(len(codes), dtype=bool), codes == found[0])], False  # ticked, or left empty
    known = np.isin(codes, found)
    if len(found) <= _MOST_CATEGORIES:
        return [(known, codes[known] == level) for level in (found if len(found) > 2 else found[1:])], False
    if levels.dtype == object or (len(levels) == known.sum() and (levels % 1 == 0).all()):
        return [], False  # names or numbers of patients
    return [(known, values[known] > np.median(values[known]))], True


def _same(first: Array, second: Array) -> bool:
    """Whether one is merely another record of the other."""
    return bool((first == second).all() or (first != second).all())


def association(cell: Array, positive: Array, outcome: Array, patients: Array) -> float:
    """p-value for a result being independent of an outcome within cells.

    Mantel and Haenszel's test finds an effect in one direction. The sum of the larger cells' own chi-squares
    finds effects that cancel, as when discordant results are verified. The smaller p-value is doubled.
    """
    total, positives, events, both = (
        np.bincount(cell, patients * member) for member in (True, positive, outcome, positive & outcome)
    )
    excess = both - share(positives * events, total)
    variance = share(positives * (total - positives) * events * (total - events), total**2 * (total - 1))
    if not variance.any():
        return 1.0
    pooled = chdtrc(1, max(abs(excess.sum()) - 0.5, 0) ** 2 / variance.sum())
    large = variance >= 2
    separate = chdtrc(large.sum(), (excess[large] ** 2 / variance[large]).sum()) if large.any() else 1
    return float(min(1, 2 * pooled, 2 * separate))
