"""How often a plan's Monte Carlo interval holds the exact size, on curves of power that are known."""

import sys
from functools import partial

import numpy as np
from recording import percent, record
from scipy.special import ndtr

from dxeval.verbs.search import smallest_size

SEARCHES = 400
#: A standardised effect, the SD of the doubt about it, the target, and the replicates at each size.
SETTINGS = [
    (0.12, 0, 0.85, 1000),
    (0.35, 0, 0.8, 200),
    (0.25, 0.04, 0.8, 1000),
    (0.18, 0.06, 0.85, 1000),
    (0.15, 0.1, 0.8, 1000),
    (0.12, 0.11, 0.8, 500),
]


def assurance(size, effect, doubt):
    """Of a one-sided z test at 2.5%."""
    return ndtr((effect * np.sqrt(size) - 1.96) / np.sqrt(1 + size * doubt**2))


def succeeds(size, replicates, seed, effect, doubt):
    return np.random.default_rng([seed, size]).random(replicates) < assurance(size, effect, doubt)


def main():
    table, sizes = [], np.arange(1, 1_000_000)
    for effect, doubt, target, replicates in SETTINGS:
        exact = sizes[assurance(sizes, effect, doubt) >= target][0]
        studies = (partial(succeeds, seed=seed, effect=effect, doubt=doubt) for seed in range(SEARCHES))
        found = [smallest_size(each, target, 100, (3, 1_000_000), replicates) for each in studies]
        table.append(
            {"effect": effect, "doubt": doubt, "target": target, "replicates": replicates, "size": exact}
            | {
                "searches": SEARCHES,
                "coverage": percent(np.mean([f.lower <= exact <= f.upper for f in found])),
            }
        )
    record("plans", table)
    return 0 if min(row["coverage"] for row in table) >= 92 else 1


if __name__ == "__main__":
    sys.exit(main())
