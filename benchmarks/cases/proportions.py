"""One two-by-two table against an R script with epiR, and simulated tables against R loops."""

import numpy as np
import pandas as pd
from harness import DXEVAL, PEERS, Case, command, python, r

import dxeval

COUNTS = {"TP": 143, "FP": 29, "FN": 17, "TN": 411}
SCENARIO = {"n": 220, "prevalence": 0.27, "sensitivity": 0.84, "specificity": 0.91}
RATES = ["sensitivity", "specificity"]


def coverage(limits):
    estimators = [{"type": "proportions", "limits": limits}]
    found = dxeval.simulate(
        design="two_by_two",
        scenario=SCENARIO,
        estimators=estimators,
        estimands=RATES,
        replicates=100_000,
        seed=1,
    )
    return found.performance.query("measure == 'coverage'").value.to_numpy()


def lesions(count):
    rng = np.random.default_rng(1)
    disease = rng.random(count) < 0.3
    results = {name: rng.random(count) < np.where(disease, 0.85, 0.1) for name in "ab"}
    return pd.DataFrame({"patient": np.arange(count) // 3, "disease": disease, **results})


def cases(folder, size):
    if size == "small":
        spec = folder / "table.yaml"
        spec.write_text(
            "analyses:\n  table:\n    estimate:\n      design: two_by_two\n"
            f"      data: {COUNTS}\n      estimators: [{{type: proportions, limits: clopper_pearson}}]\n"
        )

        def ours(output):
            rows = pd.read_csv(folder / "table/estimates.csv", encoding="utf-8-sig")
            return rows[["estimate", "lower", "upper"]][:2].to_numpy().T.ravel()

        for name, option, more in (("no report", ["--no-report"], []), ("with its report", [], [folder])):
            yield Case(
                name=f"One table, whole command, {name}",
                ours=command(*DXEVAL, "run", spec, "--out", folder / "table", *option, answer=ours),
                peer=command(
                    "Rscript",
                    PEERS / "two_by_two.R",
                    *COUNTS.values(),
                    *more,
                    answer=lambda output: np.array(output.split()[-6:], dtype=float),
                ),
                peer_name="Rscript with epiR",
                tolerance=1e-6,
            )
    if size == "typical":
        for limits, method, replicates in (("mid_p", "uniroot", 20_000), ("clopper_pearson", "epiR", 2000)):
            yield Case(
                name=f"100,000 simulated tables, {limits}",
                ours=python(lambda limits=limits: coverage(limits), work=100_000),
                peer=r("two_by_two_loop.R", method, replicates, *SCENARIO.values()),
                peer_name=f"an R loop with {method}",
                target=20,
                tolerance=0.015,
            )
    if size == "large":
        data, design = lesions(1_000_000), {"type": "paired_tests", "tests": ["a", "b"], "cluster": "patient"}
        yield Case(
            name="Two tests on 1,000,000 lesions",
            ours=python(lambda: dxeval.estimate(design=design, data=data) and None),
        )
