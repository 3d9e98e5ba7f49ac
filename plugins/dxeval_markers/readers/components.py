"""Between the variances of Roe and Metz's latent ratings and those of the readers' AUCs (Hillis 2018)."""

import numpy as np
from scipy.special import fdtri, ncfdtr, ndtri

from dxeval import Array

#: Of AUCs. Cov1 is for one reader, Cov2 for one modality, and Cov3 for neither.
COMPONENTS = ("reader", "modality_reader", "error", "cov1", "cov2", "cov3")
#: Of latent ratings.
TERMS = ("reader", "modality_reader", "case", "modality_case", "reader_case", "error")
_CORRELATIONS = np.sin(_ANGLES := np.linspace(0, np.pi / 2, 1001))


def _covariances(aucs: Array, same_modality: bool) -> Array:
    """Of two comparisons of a case with a control, at each correlation of their latent gaps."""
    scores = ndtri(aucs)
    pairs = np.eye(len(aucs), dtype=bool) == (same_modality or len(aucs) == 1)
    a, b = (scores[side, None] for side in np.nonzero(pairs))
    middles = (_ANGLES[1:] + _ANGLES[:-1]) / 2
    density = np.exp(-(a**2 + b**2 - 2 * a * b * np.sin(middles)) / (2 * np.cos(middles) ** 2)) / (2 * np.pi)
    return np.cumulative_sum(density.mean(axis=0), include_initial=True) * _ANGLES[1]


def _error(
    table: Array, by_reader: float, by_case: Array, by_control: Array, sizes: tuple[float, float]
) -> Array:
    """The covariance of two AUCs, given their readers. Each `by_` is a share of variance in common."""
    cases, controls = sizes
    both, case, control, neither = (
        np.interp(by_reader + shared, _CORRELATIONS, table)
        for shared in (by_case + by_control, by_case, by_control, 0)
    )
    total = both + (controls - 1) * case + (cases - 1) * control - (cases + controls - 1) * neither
    return np.asarray(total / (cases * controls))


def implied(aucs: Array, terms: Array, spread: float, sizes: tuple[float, float]) -> Array:
    """The `COMPONENTS` that these `TERMS` give, with so many cases and controls."""
    reader, modality_reader, case, modality_case, reader_case, _ = terms
    total = 1 + spread**2 + 2 * (reader + modality_reader)
    within, across = _covariances(aucs, True), _covariances(aucs, False)
    alone, shared = 2 * (reader + modality_reader) / total, 2 * reader / total
    errors = [
        _error(table, by_reader, spread**2 * common / total, common / total, sizes)
        for table, by_reader, common in (
            (within, alone, 1),
            (across, shared, case + reader_case),
            (within, 0, case + modality_case),
            (across, 0, case),
        )
    ]
    of_reader = np.interp(shared, _CORRELATIONS, across)
    return np.array([of_reader, np.interp(alone, _CORRELATIONS, within) - of_reader, *errors])


def matching(aucs: Array, components: Array, sizes: tuple[float, float]) -> Array:
    """The `TERMS` that come nearest to these `COMPONENTS`, with cases and controls equally spread.

    The AUCs then fix the error variance. So Cov1 keeps its distance from that, which is what power rests on.
    """
    if not (np.isfinite(components).all() and ((aucs > 0) & (aucs < 1)).all()):
        return np.full(len(TERMS), np.nan)
    reader, modality_reader, error, cov1, cov2, cov3 = components
    within, across = _covariances(aucs, True), _covariances(aucs, False)
    shared = min(np.interp(reader, across, _CORRELATIONS), 0.9)
    alone = np.interp(np.interp(shared, _CORRELATIONS, across) + modality_reader, within, _CORRELATIONS)
    alone = np.clip(alone, shared, 0.95) if modality_reader > 0 else shared
    total, common = 2 / (1 - alone), np.linspace(0, 1, 401)

    def errors(table: Array, by_reader: float) -> Array:
        return _error(table, by_reader, common / total, common / total, sizes)

    for_reader = np.interp(errors(within, alone)[-1] - (error - cov1), errors(across, shared), common)
    case = min(np.interp(cov3, errors(across, 0), common), for_reader)
    unshared = np.interp(case, common, errors(across, 0)) + max(cov2 - cov3, 0)
    modality_case = np.clip(np.interp(unshared, errors(within, 0), common) - case, 0, 1 - for_reader)
    of_readers = np.array([shared, alone - shared]) * total / 2
    return np.r_[of_readers, case, modality_case, for_reader - case, 1 - for_reader - modality_case]


def power(components: Array, difference: float, readers: Array, growth: Array, level: float) -> Array:
    """For two modalities, with `growth` times the patients (Hillis, Obuchowski and Berbaum 2011)."""
    _, interaction, error, cov1, cov2, cov3 = components
    interaction, shared = max(interaction, 0), max(cov2 - cov3, 0)
    mean_square = interaction + (error - cov1 - shared) / growth
    whole = mean_square + readers * shared / growth
    df = np.minimum((readers - 1) * (whole / mean_square) ** 2, 1e6)
    return 1 - ncfdtr(1, df, np.minimum(readers * difference**2 / (2 * whole), 500), fdtri(1, df, level))
