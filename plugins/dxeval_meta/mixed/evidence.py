"""What stands behind a comparison of tests: the studies that link them, and whether they vary alike."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from attrs import evolve
from scipy.special import stdtrit

from dxeval import Array, Caution, Context, Covariance, Fit, FitError, InputError, listed
from dxeval_meta.mixed.covariate_tests import equal_variances
from dxeval_meta.mixed.fitting import Fitted
from dxeval_meta.mixed.layout import ACCURACY, layout_of
from dxeval_meta.mixed.task import Task

LEAST_DIRECT, _LEAST_FOR_VARIANCE = 3, 5
Refit = Callable[[xr.Dataset, Context], Fit]


def with_equal_variances(fit: Fit, task: Task, fitted: Fitted) -> Fit:
    """In the alternative, each test with enough studies has its own covariance. Others join the largest."""
    layout, settings = task.layout, task.layout.settings
    studies = settings.members[0].sum(axis=1)
    own = studies >= _LEAST_FOR_VARIANCE
    if own.sum() < 2 or layout.separate or not _levels_are_tests(task):
        return fit
    groups = np.eye(len(own))[np.where(own, np.arange(len(own)), studies.argmax())][:, own]
    random = np.array(layout.outcomes)[layout.random]
    test = equal_variances(
        fitted, layout_of(task.data, settings, layout.structures, random, groups, "varying")
    )
    text = (
        "The tests do not vary alike between studies (p < 0.05), but the model takes them to. Give it "
        "`separate_covariances: true`."
    )
    cautions = [Caution("unequal_variances", text)] if test.p_value[0] < 0.05 else []
    return evolve(
        fit, hypotheses={**fit.hypotheses, "equal_variances": test}, cautions=[*fit.cautions, *cautions]
    )


def _levels_are_tests(task: Task) -> bool:
    """Not so where a further category crosses the tests, or `at` leaves some out."""
    layout = task.layout
    tests = int(layout.tests.max()) + 1 if layout.model.is_paired else len(layout.settings.levels)
    return tests == len(layout.settings.levels) and -1 not in layout.settings.study_levels


def with_links(fit: Fit, task: Task, refit: Refit) -> Fit:
    """With details: how many studies each two tests share, whether they are linked, and direct refits."""
    if not _levels_are_tests(task):
        return fit
    layout, levels = task.layout, task.layout.settings.levels
    has = layout.model.by_study(layout.settings.members.mT).sum(axis=2)[0] > 0
    shared = has.T.astype(float) @ has
    linked = shared > 0
    for _ in levels:
        linked = linked @ linked
    cautions = list(fit.cautions)
    if unlinked := task.named([pair for pair in task.pairs if not linked[pair]]):
        text = (
            f"No study, and no chain of studies, links these tests: {listed(unlinked, 6)}. Their comparison "
            "is confounded by whatever else differs between their studies."
        )
        cautions.append(Caution("unlinked", text))
    details = {
        "shared": shared,
        "linked": linked,
        "pairs": np.array(task.pairs),
        "direct": lambda: np.array([_direct(task, pair, has, refit) for pair in task.pairs]),
    }
    return evolve(fit, cautions=cautions, details=fit.details.including(details))


def _direct(task: Task, pair: tuple[int, int], has: Array, refit: Refit) -> Array:
    """The differences in the two rates, with their limits, from the studies that have both tests: (2, 3)."""
    layout, found = task.layout, np.full((2, 3), np.nan)
    both = layout.model.members[has[:, pair].all(axis=1)]
    rows = np.isin(np.arange(len(layout.tests)), both) & np.isin(layout.settings.study_levels[0], pair)
    if len(both) < LEAST_DIRECT:
        return found
    try:
        fit = refit(task.data.isel(study=rows), evolve(task.context, detailed=False, needs=()))
    except FitError, InputError:
        return found
    if np.any(fit.failure) or np.any(fit.unconverged) or not isinstance(fit.spread, Covariance):
        return found
    signs = [1 if level == layout.settings.levels[pair[0]] else -1 for level in fit.labels["level"]]
    df = fit.details.get("comparison_df", fit.spread.df)
    quantile = stdtrit(np.inf if df is None else df[0], (1 + task.context.level) / 2)
    for j, name in enumerate(ACCURACY):
        if fit.parameters[name].dims:
            margin = quantile * np.linalg.norm(fit.spread.values[name][:, 0] @ signs)
            found[j] = np.asarray(fit.parameters[name].value)[0] @ signs + np.array([0, -margin, margin])
    return found.clip(-1, 1)
