"""Sensitivity at a specificity, as a mixture over which control sets the threshold."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from dxeval import Array
from dxeval.stats import Ranking, covariance_root, pick
from dxeval_markers.roc.assembly import Assembly

#: The mixture is cut off at so many SDs of the threshold's rank, and thinned to so many parts.
_REACH, _MOST_PARTS = 7.5, 300


class Height(NamedTuple):
    """Of one marker. The mixture is (hits, misses and weights; replicate, rate, part)."""

    mixture: Array
    exceeds: Array
    note: Array


def height(
    ranking: Ranking, cases: Array, controls: Array, rates: Array, most_controls: int, words: tuple[str, str]
) -> Height:
    """The groups are masks (replicate, row). `words` name the measure and the one that is fixed."""
    m, n = cases.sum(axis=1)[:, None, None], controls.sum(axis=1)[:, None, None]
    (cases_above, cases_from), (controls_above, controls_from) = ranking.above(cases), ranking.above(controls)
    # Each control's place from the top, and the cases that it lets through.
    downward = ranking.order[:, ::-1]
    place = np.empty(cases.shape, dtype=int)
    np.put_along_axis(place, downward, np.cumsum(pick(controls, downward), axis=1), axis=1)
    passed = cases_above + (cases_from - cases_above) * (place - controls_above) / (
        controls_from - controls_above + 1
    )
    hits = np.repeat(m[:, 0], cases.shape[1] + 2, axis=1).astype(float)
    np.put_along_axis(hits, np.where(controls, place, 0), passed, axis=1)
    hits[:, 0] = 0
    half = int(_REACH * np.sqrt(most_controls * np.max(rates * (1 - rates)))) + 6
    steps = np.arange(-half, half + 1, 1 + 2 * half // _MOST_PARTS)
    ranks = np.round(n * rates[:, None]).astype(int) + steps
    weights = _binomial(ranks, n, rates[:, None]) + _binomial(ranks - 1, n, rates[:, None])
    found = np.take_along_axis(hits[:, None], ranks.clip(0, hits.shape[1] - 1), axis=-1)
    weights = np.where((m > 1) & (n > 1), weights / weights.sum(axis=-1, keepdims=True), np.nan)
    exceeds = controls_from[:, None] <= np.floor(n * rates[:, None] + 1e-9)
    note = np.full(ranks.shape[:2], "", dtype=object)
    if len(cases) == 1:
        note[0] = [_note(rate, cases_from[0] / m.item(), controls_from[0], n.item(), words) for rate in rates]
    return Height(np.stack([found, m - found, weights]), exceeds, note)


def _binomial(count: Array, size: Array, chance: Array) -> Array:
    logs = (
        gammaln(size + 1)
        - gammaln(count + 1)
        - gammaln(size - count + 1)
        + xlogy(count, chance)
        + xlog1py(size - count, -chance)
    )
    return np.where((count >= 0) & (count <= size), np.exp(logs), 0)


def _note(rate: float, found: Array, false: Array, controls: int, words: tuple[str, str]) -> str:
    """Why the lower limit is near 0; and if ties hide this point, its neighbours."""
    said, reached = [], false <= controls * rate + 1e-9
    if controls < (needed := int(np.ceil(np.log(0.05) / np.log1p(-rate)))):
        whom = "without" if words[0] == "sensitivity" else "with"
        said.append(
            f"With under {needed} patients {whom} the disease, this {words[1]} cannot be assured, so the "
            "lower limit is near 0."
        )
    if not reached.all():
        before, after = (found[reached].max(initial=0), false[reached].max(initial=0)), false[~reached].min()
        beyond = found[false == after].min()
        if beyond > before[0] and before[1] < controls * rate - 1e-9:
            said.append(
                f"Ties hide this point. The thresholds beside it give a {words[0]} of {before[0]:.1%} at a "
                f"{words[1]} of {1 - before[1] / controls:.1%}, and {beyond:.1%} at "
                f"{1 - after / controls:.1%}."
            )
    return " ".join(said)


def add_heights(
    found: Assembly, name: str, values: Array, heights: list[Height], cases: Array, controls: Array
) -> None:
    """Two markers are correlated through the cases within the parts, and the controls between them."""
    hits, misses, weights = mixture = np.stack([each.mixture for each in heights], axis=2)
    means = (hits + 0.5) / (hits + misses + 1)
    within = np.vecdot(weights, means * (1 - means) / (hits + misses + 2))
    between = np.vecdot(weights, (means - np.vecdot(weights, means)[..., None]) ** 2)
    exceeds = np.stack([each.exceeds for each in heights], axis=2)
    roots = [
        covariance_root(_correlation(exceeds, among[:, None])).swapaxes(-1, -2) * np.sqrt(variance)
        for among, variance in ((cases, within), (controls, between))
    ]
    df, note = cases.sum(axis=-1)[..., None] - 1.0, np.stack([each.note for each in heights], axis=1)
    found.add(name, values, np.concatenate(roots), df=df, note=note)
    found.details[f"{name}_mixture"] = mixture


def _correlation(exceeds: Array, among: Array) -> Array:
    """Between markers, from (replicate, rate, marker, row). It is 0 where it is undefined."""
    markers = exceeds.shape[2]
    if markers == 1:
        return np.ones((*exceeds.shape[:3], 1))
    # One rate at a time, to spare memory. Counts this small are exact in single precision.
    masked = ((own & among[:, 0]).astype(np.float32) for own in exceeds.swapaxes(0, 1))
    both = np.stack([own @ own.swapaxes(-1, -2) for own in masked], axis=1).astype(float)
    each = np.diagonal(both, 0, -2, -1) / np.sqrt(among.sum(axis=-1))
    products = both - each[..., None] * each[..., None, :]
    lengths = np.sqrt(np.diagonal(products, 0, -2, -1))
    scale = lengths[..., None] * lengths[..., None, :]
    return np.where(np.eye(markers), 1, np.where(scale > 1e-4, products / scale, 0))
