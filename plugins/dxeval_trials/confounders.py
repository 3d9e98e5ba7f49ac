"""A search of the columns that an estimator does not use, for any that predict compliance and the outcome."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain

import numpy as np
import pandas as pd
from scipy.special import ndtr

from dxeval import Array, InputError, Table
from dxeval.stats import sweep_inverse
from dxeval_trials.equations.regressors import ROLES, Columns, absent

_MOST_ROWS = 50_000
_MOST_CATEGORIES = 30
#: Text is read a distinct cell at a time, which would take seconds for a million names or dates.
_MOST_TEXTS = 20_000
#: At most, the chance that any column is taken to predict compliance when none does. Likewise the outcome.
_FALSE_ALARM = 0.05
#: Randomisation balances what was there before it, so a column this unbalanced came later.
_UNBALANCED = 0.001


def searched_rows(outcome: Array) -> Array:
    """Those with an outcome; of a large trial, a random sample that is always the same."""
    rows = ~np.isnan(outcome)
    if rows.sum() > _MOST_ROWS:
        rows &= np.random.default_rng(0).random(len(rows)) < _MOST_ROWS / rows.sum()
    return rows


def unused_columns(table: Table, used: Collection[str], rows: Array) -> Iterator[tuple[str, Array]]:
    """The table's other readable columns, by name, in some of its rows."""
    headers, table = {table.header(name) for name in used}, table.subset(rows)
    for name in table.names:
        if name in ROLES or table.header(name) in headers:
            continue
        try:
            if not table.looks_numeric(name) and table.identities(name).max() > _MOST_TEXTS:
                continue
            yield name, table.values(name)
        except InputError:
            continue


def _could_be_covariate(known: Array) -> bool:
    if known.dtype.kind != "f":
        return 1 < len(pd.unique(known)) <= _MOST_CATEGORIES
    steps = np.diff(known)
    serial_number = ((steps > 0).all() or (steps < 0).all()) and not (known % 1).any()
    return bool(steps.any()) and not serial_number


def filled(values: Array) -> Array:
    """With the mean in the gaps of numbers. In text, a gap is one more category."""
    if values.dtype.kind != "f":
        return np.where(values == "", "(missing)", values)
    return np.where(np.isnan(values), np.nanmean(values), values)


def _matrix(values: Array) -> Array:
    """A standard score, or an indicator of each category. Shaped (terms, rows)."""
    if values.dtype.kind != "f":
        return _indicators(values)
    values = filled(values)
    return (values - values.mean())[None] / (values.std() or 1)


def _indicators(values: Array) -> Array:
    codes, levels = pd.factorize(values)
    return (codes == np.c_[: len(levels)]).astype(float)


class _ScoreTest:
    """Whether a column predicts `response`, among patients alike in `cells` and given some covariates.

    It also looks for a slope that changes sign with `reverser`: a frail patient may be treated less when
    that is called for, and more when it is not.
    """

    def __init__(self, response: Array, cells: Columns, covariates: list[Array], reverser: str = "") -> None:
        cell = np.zeros(len(response))
        for values in cells.values():
            cell = 3 * cell + np.nan_to_num(values, nan=2)
        self.known = np.concatenate([_indicators(cell), *covariates])
        self.inverse = sweep_inverse((self.known @ self.known.T)[None])[0][0]
        self.residuals = self._unexplained(_matrix(response.astype(float)))
        if reverser in cells:
            self.residuals = self.residuals * [np.ones(len(cell)), np.where(cells[reverser] == 1, 1, -1)]

    def _unexplained(self, matrix: Array) -> Array:
        rest = matrix - matrix @ self.known.T @ self.inverse @ self.known
        return np.where(np.abs(rest) > 1e-6, rest, 0)

    def p_value(self, matrix: Array) -> float:
        """The least of its terms' p-values, with robust variances, times their number."""
        rest = self._unexplained(matrix)
        variance = np.square(rest) @ np.square(self.residuals).T
        z = rest @ self.residuals.T / np.sqrt(np.where(variance > 0, variance, np.inf))
        return 2 * z.size * ndtr(-np.abs(z).max())


def _recodes(outcome: Array, matrix: Array) -> bool:
    """Whether a column ranks the patients as the outcome does, as death by five years does survival."""

    def rises(term: Array, rows: slice) -> bool:
        return bool((np.diff(term[rows][np.lexsort((term[rows], outcome[rows]))]) >= 0).all())

    # Sorting a few rows rules out most columns.
    terms = [matrix[0], -matrix[0]] if len(matrix) <= 2 else []
    return any(rises(term, slice(200)) and rises(term, slice(None)) for term in terms)


def confounders(candidates: Iterable[tuple[str, Array]], columns: Columns, outcome: Array) -> list[str]:
    """The candidates that predict both, given an estimator's `columns`. The clearest comes first."""
    usable = ((name, values) for name, values in candidates if _could_be_covariate(values[~absent(values)]))
    if (first := next(usable, None)) is None:
        return []
    covariates = [_matrix(values) for name, values in columns.items() if name not in ROLES]

    def test(response: Array, cells: Iterable[str], reverser: str = "") -> _ScoreTest:
        return _ScoreTest(response, {c: columns[c] for c in cells if c in columns}, covariates, reverser)

    before = ["disease", "result_test0", "result_test1"]
    if "assigned_test" in columns:
        arm, assigned = "assigned_test", "test_result"
        stages = [test(columns["received_test"] == columns[arm], [*before, arm], arm)]
    else:
        arm = assigned = "assigned_treatment"
        stages = []
    tested = [*before, "received_test", assigned]
    stages.append(test(columns["received_treatment"] == columns[assigned], tested, assigned))
    prognosis = test(outcome, [*tested, "received_treatment"], "disease")
    balance = test(columns[arm], before, "disease")

    p_values = {}
    for name, values in chain([first], usable):
        matrix = _matrix(values)
        p_values[name] = len(stages) * min(stage.p_value(matrix) for stage in stages)
        if p_values[name] < _FALSE_ALARM:
            later = balance.p_value(matrix) < _UNBALANCED or _recodes(outcome, matrix)
            p_values[name] = 1 if later else max(p_values[name], prognosis.p_value(matrix))
    found = [name for name, p_value in p_values.items() if p_value * len(p_values) < _FALSE_ALARM]
    return sorted(found, key=p_values.__getitem__)
