"""The accuracy that a hazard ratio implies under proportional hazards (Yue 2017, section 2.2).

With log hazard ratio β, a patient with marker y survives to t with probability exp(−exp(h + βy)).
Time enters only through the *baseline* h = log H₀(t), which is −∞ at t = 0. Working with h keeps
every limit exact. Arguments are flat batches of one length.
"""

from functools import partial

import numpy as np
from attrs import frozen
from scipy.special import exprel

from dxeval import Array, newton
from dxeval_prognosis.hazards.distributions import Distribution, Quadrature, reweighted

# Values of h + βy over which a patient's risk turns from nothing to certainty.
_TURNS = np.array([-22, -14, -9, -5.5, -3, -1.25, 0, 1, 2, 2.8, 3.6])
# Nodes worked on at once: few enough to stay in the processor's cache.
_CHUNK = 30_000
# Cohort survival of exp(−10⁸) stands in for anything lower.
_LARGEST_LOG_HAZARD = np.log(1e8)


def log_survival(predictor: Array, baseline: Array) -> Array:
    """log P(T > t | y), where `predictor` is βy."""
    return -np.exp(np.clip(baseline + predictor, -300, 700))


def log_case_weight(predictor: Array, baseline: Array, incident: bool) -> Array:
    """log P(T ≤ t | y), or the log density of T at t, less a term that is the same for every y."""
    if incident:
        return predictor + log_survival(predictor, baseline)
    hazard = np.exp(np.clip(baseline + predictor, -40, 40))
    return np.minimum(predictor, -baseline) + np.log(-np.expm1(-hazard) / np.minimum(hazard, 1))


def first_events(hazard: Array, competing: Array) -> tuple[Array, Array, Array]:
    """From two causes' hazards over successive steps (first axis), the chance of each cause in each step.

    Also the chance of reaching each step free of both. Within a step, the two hazards keep one ratio.
    """
    both = hazard + competing
    reached = np.exp(-np.cumulative_sum(both, axis=0, include_initial=True)[:-1])
    exposure = reached * exprel(-both)
    return hazard * exposure, competing * exposure, reached


@frozen(eq=False)
class _Groups:
    """The marker's distribution among cases and among controls."""

    cells: Quadrature
    cases: Array
    controls: Array
    log_risk: Array
    log_survival: Array


def _groups(
    marker: Distribution,
    log_hr: Array,
    baseline: Array,
    control_baseline: Array,
    incident: bool,
    positivity: Array,
) -> _Groups:
    slope, at_case, at_control = log_hr[:, None], baseline[:, None], control_baseline[:, None]

    def case(values: Array) -> Array:
        return log_case_weight(slope * values, at_case, incident)

    def control(values: Array) -> Array:
        return log_survival(slope * values, at_control)

    baselines = [at_case] if baseline is control_baseline else [at_case, at_control]
    with np.errstate(all="ignore"):
        landmarks = np.hstack([(_TURNS - level) / slope for level in baselines])
    cells = marker.cells([case, control], landmarks, positivity)
    cases, log_cases = reweighted(cells.log_shares, case(cells.values))
    controls, log_controls = reweighted(cells.log_shares, control(cells.values))
    return _Groups(cells, cases, controls, np.minimum(log_cases + baseline, 0), log_controls)


def _chunks(marker: Distribution, size: int) -> list[slice]:
    step = max(_CHUNK // marker.size, 1)
    return [slice(start, start + step) for start in range(0, size, step)]


def _below(by_cell: Array) -> Array:
    """The share under each boundary between cells, from exactly 0 to exactly 1."""
    running = np.cumulative_sum(by_cell, axis=-1, include_initial=True)
    return running / running[:, -1:]


def _at_cuts(below: Array, cuts: Array) -> Array:
    whole = np.minimum(cuts.astype(int), below.shape[-1] - 2)
    low, high = np.take_along_axis(below, whole, -1), np.take_along_axis(below, whole + 1, -1)
    return low + (cuts - whole) * (high - low)


def accuracy(
    marker: Distribution,
    log_hr: Array,
    baseline: Array,
    positivity: Array,
    incident: bool = False,
    static_baseline: Array | None = None,
) -> dict[str, Array]:
    """The AUC, and sensitivity and specificity when the highest `positivity` of the cohort are positive.

    Controls survive to the time of `static_baseline`, if it is given, and else to that of `baseline`.
    `prevalence` is P(T ≤ t), and has a meaning only for cumulative cases.
    """
    parts = []
    for part in _chunks(marker, len(log_hr)):
        level = baseline[part]
        control_level = level if static_baseline is None else static_baseline[part]
        groups = _groups(marker, log_hr[part], level, control_level, incident, positivity)
        outranks = groups.cells.outranks
        cases = groups.cases.reshape(len(level), -1, len(outranks))
        controls = groups.controls.reshape(cases.shape)
        cases_by_cell = np.einsum("bcn->bc", cases)
        cases_below, controls_below = _below(cases_by_cell), _below(np.einsum("bcn->bc", controls))
        between_cells = np.vecdot(cases_by_cell, controls_below[:, :-1])
        within_cells = np.einsum("bcn,bcn->b", cases @ outranks, controls)
        parts.append(
            {
                "auc": np.clip(between_cells + within_cells, 0, 1),
                "sensitivity": 1 - _at_cuts(cases_below, groups.cells.cuts),
                "specificity": _at_cuts(controls_below, groups.cells.cuts),
                "prevalence": np.exp(groups.log_risk),
            }
        )
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def cohort_log_hazard(marker: Distribution, log_hr: Array, baseline: Array) -> tuple[Array, Array]:
    """log(−log S(t)) for the whole cohort, and its derivative in the baseline, which must be finite."""
    log_hazard, derivative = np.empty_like(baseline), np.empty_like(baseline)
    for part in _chunks(marker, len(log_hr)):
        level = baseline[part]
        groups = _groups(marker, log_hr[part], level, level, False, np.empty(0))
        risk = np.exp(groups.log_risk).clip(1e-20, 0.5)
        early = groups.log_risk + np.log(-np.log1p(-risk) / risk)
        log_hazard[part] = np.where(risk < 0.5, early, np.log(np.maximum(-groups.log_survival, 0.5)))
        relative = log_hr[part, None] * groups.cells.values + (level - log_hazard[part])[:, None]
        with np.errstate(divide="ignore"):
            terms = np.where(groups.controls > 1e-100, np.log(groups.controls) + relative, -np.inf)
        derivative[part] = np.exp(terms).sum(axis=-1)
    return log_hazard, derivative


def _mismatch(
    marker: Distribution, log_hr: Array, target: Array, baseline: Array, members: Array
) -> tuple[Array, Array, Array]:
    log_hazard, derivative = cohort_log_hazard(marker, log_hr[members], baseline[:, 0])
    gap = target[members] - log_hazard
    # Where survival is flat in the baseline, an unbounded step would leave the range of floats.
    derivative = np.maximum(derivative, np.abs(gap) / (10 + 10 * np.abs(baseline[:, 0])) + 1e-12)
    return -(gap**2), gap[:, None], derivative[:, None, None]


def baseline_of_cohort(marker: Distribution, log_hr: Array, log_hazard: Array) -> Array:
    """The baseline at which the whole cohort's log(−log S(t)) is `log_hazard`."""
    baseline = np.full(len(log_hr), -np.inf)
    started = log_hazard > -np.inf
    if started.any():
        target, slope = np.minimum(log_hazard[started], _LARGEST_LOG_HAZARD), log_hr[started]
        start = (target - slope * marker.median)[:, None]
        solution = newton(partial(_mismatch, marker, slope, target), start, tolerance=1e-21)
        # A skewed marker can put the root beyond what floats resolve, but only where all have the event
        # or none has. There every accuracy is at its limit, and getting close is enough.
        allowed = np.maximum(np.maximum(target - np.log(40), -30 - target), 1e-6)
        baseline[started] = np.where(-solution.merit < allowed**2, solution.coefficients[:, 0], np.nan)
    return baseline
