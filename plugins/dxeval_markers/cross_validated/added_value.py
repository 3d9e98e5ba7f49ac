"""The likelihood-ratio test of nested logistic models, with Bartlett's correction (Cordeiro 1983)."""

from itertools import permutations

import numpy as np
from scipy.special import chdtrc, expit

from dxeval import Array, Hypothesis
from dxeval.stats import logistic_regression
from dxeval_markers.roc.assembly import Assembly


def add_nested_tests(found: Assembly, matrices: list[Array], ill: Array, names: list[str]) -> None:
    """For each model, given as (term, patient), that holds another."""
    fits = [logistic_regression(matrix, ill, np.ones((1, len(ill)))) for matrix in matrices]
    ranks = [np.linalg.matrix_rank(matrix) for matrix in matrices]
    tests = {}
    for larger, smaller in permutations(range(len(names)), 2):
        df = ranks[larger] - ranks[smaller]
        if (
            df > 0
            and np.linalg.matrix_rank(np.vstack([matrices[larger], matrices[smaller]])) == ranks[larger]
        ):
            risk = expit(fits[smaller].coefficients[0] @ matrices[smaller])
            excess = _excess(matrices[larger], risk) - _excess(matrices[smaller], risk)
            gain = max(2 * (fits[larger].merit[0] - fits[smaller].merit[0]), 0)
            # Near separation the expansion fails, and must not make the test bolder.
            tests[f"{names[larger]} against {names[smaller]}"] = gain, df, np.clip(1 + excess / df, 1, 2)
    if not tests:
        return
    statistic, dfs, factor = np.array(list(tests.values())).T[:, None]
    notes = [
        f"Likelihood ratio, with Bartlett's correction. Without it, p is {plain:.2g}."
        for plain in chdtrc(dfs, statistic)[0]
    ]
    found.labels["nested"] = list(tests)
    found.hypotheses["added_value"] = Hypothesis(
        statistic,
        chdtrc(dfs, statistic / factor),
        dfs,
        dims=("nested",),
        note=np.array([notes], dtype=object),
    )


def _excess(matrix: Array, risk: Array) -> float:
    """How far the mean of twice the gain over the true `risk` exceeds the number of terms."""
    variance = risk * (1 - risk)
    third, fourth = variance * (1 - 2 * risk), variance * (1 - 6 * variance)
    sizes, directions = np.linalg.eigh((matrix * variance) @ matrix.T)
    kept = sizes > 1e-10 * sizes.max()
    white = (directions[:, kept] / np.sqrt(sizes[kept])).T @ matrix
    leverage = (white**2).sum(axis=0)
    skew = sum((((white * (third * term)) @ white.T) ** 2).sum() for term in white)
    return float(((white @ (third * leverage)) ** 2).sum() / 4 + skew / 6 - fourth @ leverage**2 / 4)
