"""Areas with their covariance (DeLong and others 1988; Obuchowski 1997), and the test that they are equal."""

import numpy as np
from scipy.special import chdtrc, fdtrc

from dxeval import Array, Hypothesis, note_where
from dxeval.stats import covariance_root
from dxeval_markers.roc.assembly import Assembly
from dxeval_markers.roc.patients import Patients
from dxeval_markers.roc.summaries import effective_size


def add_area(
    found: Assembly, name: str, values: Array, influence: Array, patients: Patients, wald: bool
) -> None:
    """`values` are (replicate, marker), and `influence` (replicate, marker, row)."""
    cases, controls = patients.sizes
    constant = np.fmax.reduce(patients.score, axis=-1) == np.fmin.reduce(patients.score, axis=-1)
    lone = np.minimum(cases, controls) < 2
    ill = patients.disease[:, None] == 1
    if patients.cluster is None:
        both = influence @ influence.swapaxes(1, 2)
        of_cases = np.where(ill, influence, 0) @ influence.swapaxes(1, 2)
        parts, across = (of_cases, both - of_cases), 0
    else:
        x, y = (patients.by_cluster(np.where(mask, influence, 0)) for mask in (ill, ~ill))
        parts, product = (x @ x.swapaxes(1, 2), y @ y.swapaxes(1, 2)), x @ y.swapaxes(1, 2)
        across = (product + product.swapaxes(1, 2)) * x.shape[-1] / (x.shape[-1] - 1)
    scaled = [
        part * _outer(np.sqrt(size / (size - 1))) for part, size in zip(parts, (cases, controls), strict=True)
    ]
    covariance = scaled[0] + scaled[1] + across
    note = np.where(
        constant, "The marker has one value.", note_where(lone, "A group of one gives no interval.")
    )
    size = np.where(constant | lone, np.nan, effective_size(name, cases, controls, found.design))
    found.add(name, values, covariance_root(covariance), size, note=note)
    if len(patients.names) < 2:
        return
    fewest = [np.minimum(size[:, :, None], size[:, None]) - 1 for size in (cases, controls)]
    gaps = [
        np.diagonal(part, 0, 1, 2)[:, :, None] + np.diagonal(part, 0, 1, 2)[:, None] - 2 * part
        for part in scaled
    ]
    welch = (gaps[0] + gaps[1]) ** 2 / (gaps[0] ** 2 / fewest[0] + gaps[1] ** 2 / fewest[1])
    found.details[f"{name}_pair_df"] = (welch if patients.cluster is None else np.minimum(*fewest))[None]
    if name == "auc":
        dfs = [df.min(axis=(1, 2)) for df in fewest]
        df = np.inf if wald else None if patients.cluster is None else np.minimum(*dfs)
        found.hypotheses["equal_auc"] = equality(values, covariance, df, list(zip(scaled, dfs, strict=True)))


def _outer(values: Array) -> Array:
    return values[:, :, None] * values[:, None]


def equality(
    values: Array, covariance: Array, df: Array | float | None, parts: list[tuple[Array, Array]]
) -> Hypothesis:
    """An F test, or with infinite `df` a χ². With None, Krishnamoorthy and Yu's (2004) from the `parts`."""
    contrasts = np.diff(np.eye(values.shape[1]), axis=0)
    usable = np.isfinite(covariance).all(axis=(1, 2)) & np.isfinite(values).all(axis=1)
    variance = contrasts @ np.nan_to_num(covariance, posinf=0) @ contrasts.T
    sizes, directions = np.linalg.eigh(variance)
    # Markers that rank everyone alike leave only rounding error in a contrast.
    kept = sizes > 1e-10 * np.nan_to_num(np.trace(covariance, axis1=1, axis2=2), posinf=0)[:, None]
    inverse = (directions * np.where(kept, 1 / sizes, 0)[:, None]) @ directions.swapaxes(1, 2)
    rank, gaps = np.where(usable & kept.any(axis=1), kept.sum(axis=1), np.nan), values @ contrasts.T
    statistic = np.einsum("ri,rij,rj->r", gaps, inverse, gaps) + 0 * rank
    untested = "There is no test, as the differences show no variation."
    if df is not None and np.isinf(df).all():
        return Hypothesis(
            statistic, chdtrc(rank, statistic), rank, note=np.where(np.isnan(rank), untested, "DeLong's χ².")
        )
    if df is None:
        shares = [(contrasts @ part @ contrasts.T @ inverse, own) for part, own in parts]
        spread = sum((np.einsum("rij,rji->r", m, m) + np.einsum("rii->r", m) ** 2) / own for m, own in shares)
        df = rank * (rank + 1) / spread
    below = df - rank + 1
    ratio = np.where(below > 0, statistic * below / (df * rank), np.nan)
    note = "F, with {:.1f} degrees of freedom in the denominator. The usual χ² test gives p = {:.2g}."
    notes = np.frompyfunc(note.format, 2, 1)(below, chdtrc(rank, statistic))
    return Hypothesis(ratio, fdtrc(rank, below, ratio), rank, note=np.where(np.isnan(ratio), untested, notes))
