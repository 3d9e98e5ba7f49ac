"""Reasons to doubt a mixed model's fit of real data."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import xarray as xr
from scipy.special import chdtrc, expit

from dxeval import Array, Caution, Context, counted
from dxeval.reporting import p_phrase
from dxeval_meta.cautions import CASE_CONTROL, ignored_pairing
from dxeval_meta.mixed.fitting import Fitted
from dxeval_meta.mixed.freedom import FEW_STUDIES, freedom_of
from dxeval_meta.mixed.layout import ACCURACY, Layout
from dxeval_meta.mixed.quadrature import empirical_logits
from dxeval_meta.mixed.summaries import correlation, moments

_CONSTANT = Caution(
    "constant_difference",
    "The tests are taken to differ by the same amount in every study. If the difference varies, its "
    "interval is far too narrow. Leave out `difference: constant` to let it vary.",
)
_ONE_STUDY = Caution(
    "one_study",
    "One study says nothing of how studies differ. The model's intervals are an extrapolation to other "
    "settings, in which the prior supplies that variation.",
    "serious",
)
_BACKWARDS = Caution(
    "coded_backwards",
    "The test does worse than chance. Check that positive and negative are the right way round.",
    "serious",
)


def common_cautions(layout: Layout, data: xr.Dataset, context: Context) -> list[Caution]:
    cautions: list[Caution] = []
    if not layout.model.is_paired:
        cautions += ignored_pairing(data, context.design)
    elif not layout.model.nested:
        cautions.append(_CONSTANT)
    if _is_backwards(layout):
        cautions.append(_BACKWARDS)
    if "prevalence" in layout.outcomes and "prevalence" in context.needs:
        cautions.append(CASE_CONTROL)
    return cautions


def _is_backwards(layout: Layout) -> bool:
    """Whether the studies of some level have a negative log odds ratio on average."""
    successes, trials = layout.model.successes[0, :, :2], layout.model.trials[0, :, :2]
    # An arm with no patients has a logit of 0, and so adds nothing.
    logits, _ = empirical_logits(successes, trials)
    members = layout.settings.members[0].astype(float)
    studies = members @ (trials > 0)
    log_odds_ratio = (members @ logits / studies.clip(1)).sum(axis=1)
    return bool((studies.all(axis=1) & (log_odds_ratio < 0)).any())


def likelihood_cautions(layout: Layout, fitted: Fitted) -> list[Caution]:
    cautions = [*_heterogeneity(layout, fitted), *_boundaries(layout, fitted)]
    if (studies := fitted.freedom.studies[0]) < 5:
        text = (
            f"With {counted(int(studies), 'study', 'studies')}, the variation between studies is barely "
            "estimable."
        )
        if layout.model.is_paired:
            text += " For narrower intervals that ignore the pairing, fit `bivariate` with `by` the test."
        cautions.append(Caution("few_studies", text))
    if layout.model.is_paired:
        cautions += _flawless(layout, "half a patient was moved to the empty cell to give an estimate")
    return cautions


def posterior_cautions(layout: Layout) -> list[Caution]:
    model, levels = layout.model, layout.settings.levels
    by_level, cautions = freedom_of(layout, model).by_level[0], []
    for level, studies in zip(levels if layout.separate else [""], by_level, strict=False):
        rows = {"level": [level]} if level else {}
        if len(model.members) == 1:
            cautions.append(_ONE_STUDY)
        elif studies < FEW_STUDIES:
            text = (
                f"With {counted(int(studies), 'study', 'studies')}{level and f' of {level}'}, the "
                "intervals' width rests partly on a prior for how much studies differ. They are credible "
                "intervals. If the studies differ more than is usual, they are too narrow, and p-values "
                "too small."
            )
            cautions.append(Caution("few_studies", text, rows=rows))
    return [*cautions, *_flawless(layout, "the estimate depends on the prior")]


def _flawless(layout: Layout, consequence: str) -> Iterator[Caution]:
    model = layout.model
    for level, members in zip(layout.settings.levels or [""], layout.settings.members[0], strict=True):
        for j, name in enumerate(ACCURACY):
            right, patients = model.successes[0, members, j].sum(), model.trials[0, members, j].sum()
            if patients and right in (0, patients):
                text = (
                    f"Every study{level and f' of {level}'} has a {name} of {right / patients:.0%}, so "
                    f"{consequence}. Rely on its {'lower' if right else 'upper'} limit."
                )
                yield Caution("no_maximum", text, rows={"level": [level]} if level else {})


def _heterogeneity(layout: Layout, fitted: Fitted) -> Iterator[Caution]:
    """Pearson's test of each outcome that has no random effect."""
    model = fitted.model
    rates = expit(model.effects(fitted.coefficients, model.design)[0, ..., -1])
    for j in np.flatnonzero(~layout.random & fitted.usable[0]).tolist():
        seen = model.trials[0, :, j] > 0
        successes, trials, rate = model.successes[0, seen, j], model.trials[0, seen, j], rates[seen, j]
        statistic = ((successes - trials * rate) ** 2 / (trials * rate * (1 - rate))).sum()
        df = seen.sum() - model.regressors(j).sum()
        if df > 0 and (p := chdtrc(df, statistic)) < 0.05:
            name, own = layout.outcomes[j], successes / trials
            text = (
                f"The data reject one {name} for all studies: theirs run from {own.min():.0%} to "
                f"{own.max():.0%} (χ² = {statistic:.1f} on {df} df, {p_phrase(p)}). The intervals are too "
                f"narrow. Take {name} out of `fixed`."
            )
            yield Caution("not_homogeneous", text, "serious")


def _boundaries(layout: Layout, fitted: Fitted) -> Iterator[Caution]:
    covariances = moments(layout, fitted.coefficients)[1][0]
    for level, covariance in zip(
        layout.settings.levels if layout.separate else [""], covariances, strict=False
    ):
        if found := _on_boundary(covariance, layout.outcomes, layout.random & fitted.usable[0]):
            text = (
                f"The estimate is on the boundary{level and f' for {level}'}: {', and '.join(found)}. That "
                "is common with few or small studies. The summary point stands, but heterogeneity is poorly "
                "known."
            )
            yield Caution("boundary", text, rows={"level": [level]} if level else {})


def _on_boundary(covariance: Array, outcomes: tuple[str, ...], random: Array) -> list[str]:
    varying = np.diag(covariance) > 0
    found = [f"the variance of logit {name} is 0" for name in np.array(outcomes)[random & ~varying]]
    for j, k in combinations(np.flatnonzero(varying).tolist(), 2):
        if abs(rho := correlation(covariance, j, k)) == 1:
            found.append(f"the correlation of {outcomes[j]} and {outcomes[k]} is {rho:+.0f}")
    if not found and np.linalg.matrix_rank(covariance) < varying.sum():
        return ["each outcome's random effect is determined by the other two"]
    return found
