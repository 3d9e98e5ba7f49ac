"""Coverage of the comparisons of groups, and the size of their tests, on two-by-two tables.

`simulate` draws one group, so this fits a batch of each and compares the batches.
"""

import sys

import numpy as np
from recording import extremes, record

import dxeval
from dxeval.core.structuring import structure
from dxeval.inference.subgroups import compare
from dxeval_paired import Proportions, TwoByTwo, TwoByTwoScenario

REPLICATES = 3000
NAMES = ["sensitivity", "specificity", "ppv", "lr_positive", "lr_negative", "youden"]
#: The patients in each group, and their shared sensitivity and specificity.
SETTINGS = [
    ([45, 70], 0.88, 0.93),
    ([60, 400], 0.72, 0.85),
    ([500, 350], 0.93, 0.8),
    ([50, 60, 55], 0.88, 0.93),
    ([40, 90, 200, 60, 120], 0.72, 0.85),
    ([500, 350, 700], 0.85, 0.8),
]


def main():
    design, rng = TwoByTwo(), np.random.default_rng(1)
    estimands, passed = structure(NAMES, tuple[dxeval.Estimand, ...]), True
    table = []
    for sizes, sensitivity, specificity in SETTINGS:
        fits = {}
        for n in sizes:
            scenario = TwoByTwoScenario(
                n=n, prevalence=0.35, sensitivity=sensitivity, specificity=specificity
            )
            context = dxeval.Context(design=design, rng=rng)
            fits[str(n)] = Proportions().fit(design.simulate(scenario, REPLICATES, rng), context)
        estimates, tests = compare(fits, estimands, 0.95, str(sizes[0]))
        coverage = []
        for rows in estimates.values():
            null, lower, upper = (
                1.0 * (rows.keys["contrast"] == "ratio"),
                rows.values["lower"],
                rows.values["upper"],
            )
            coverage += list(((lower <= null) & (null <= upper)).sum(axis=0) / (~np.isnan(lower)).sum(axis=0))
        size = (tests["heterogeneity"].values["p_value"] < 0.05).mean(axis=0)
        passed &= min(coverage) >= 0.92 and size.max() <= 0.065
        setting = ", ".join(map(str, sizes))
        table.append(
            {
                "patients": setting,
                "replicates": REPLICATES,
                **extremes("coverage", coverage),
                **extremes("size", size),
            }
        )
    record("groups", table)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
