"""Prognosis: time-dependent accuracy from a hazard ratio and from patient rows."""

import json
import sys

import numpy as np
import pandas as pd
from harness import DXEVAL, PEERS, Case, command, python, r

import dxeval

# Patients; the grid's hazard ratios and horizons; published markers; simulated cohorts.
SIZES = {
    "small": (1_000, (5, 200), 2, 50),
    "typical": (100_000, (10, 500), 5, 500),
    "large": (1_000_000, (25, 2_000), 50, 5_000),
}
HORIZON = 2.0
# Nested quadrature is slow enough that it gets every so-many values of the grid, and is scored for each.
PEER_VALUES = 100
# At its default, and fastest, tolerance, integrate() is at times off by 5e-4 without a warning.
INTEGRATE_ERROR = 1e-3


def cases(folder, size):
    patients, grid, markers, replicates = SIZES[size]
    yield auc_grid(folder, *grid)
    yield published(folder, markers)
    yield from patient_rows(folder, patients)
    yield simulation(replicates)


def auc_grid(folder, ratios, horizons):
    log_hr, times = np.linspace(0.2, 1.5, ratios), np.linspace(0.05, 4, horizons)
    step = ratios * horizons // PEER_VALUES + 1
    sample = pd.MultiIndex.from_product([log_hr, times], names=["log_hr", "hazard"]).to_frame()[::step]
    sample.to_csv(path := folder / "auc_grid.csv", index=False)

    def ours():
        return dxeval.evaluate(
            design={"type": "cohort", "horizons": times},
            scenario={
                "hazard_ratio": 1,
                "marker": {"type": "normal", "sd": 1},
                "survival": {"type": "generalized_weibull", "of": "reference", "at": 0, "scale": 1},
            },
            vary={"hazard_ratio": np.exp(log_hr)},
            estimands=["auc"],
        ).estimates["estimate"][::step]

    return Case(
        name=f"Grid of {ratios * horizons:,} AUCs, for each value",
        ours=python(ours, work=ratios * horizons),
        peer=r("prognosis_integrate.R", path),
        peer_name="R, nested integrate()",
        target=50,
        tolerance=INTEGRATE_ERROR,
    )


def published(folder, markers):
    ratios, times = np.linspace(1.3, 2.6, markers), [1, 3, 5]
    rows = pd.DataFrame(
        {"marker": [f"Marker {i + 1}" for i in range(markers)], "hazard_ratio": ratios, "per": "SD"}
    ).assign(lower=ratios / 1.2, upper=ratios * 1.2)
    limits = np.log(rows[["hazard_ratio", "lower", "upper"]].to_numpy())
    wanted = [(log_hr, time / 4 * np.log(2)) for three in limits for time in times for log_hr in three]
    pd.DataFrame(wanted, columns=["log_hr", "cohort_hazard"]).to_csv(
        path := folder / "published.csv", index=False
    )

    def ours():
        found = dxeval.estimate(
            design={
                "type": "published_hazard_ratio",
                "horizons": times,
                # The peer takes the marker's SD as known.
                "n": 10**9,
                "survival": {"type": "median", "of": "cohort", "time": 4},
            },
            data=rows,
            estimators=["hr_to_roc"],
            estimands=["auc"],
        ).estimates
        return found[found["contrast"] == ""][["estimate", "lower", "upper"]].to_numpy().ravel()

    return Case(
        name=f"hr_to_roc, {markers} published markers with intervals",
        ours=python(ours, work=len(wanted)),
        peer=r("prognosis_integrate.R", path),
        peer_name="R, uniroot() and nested integrate()",
        tolerance=INTEGRATE_ERROR,
    )


def cohort(patients, rng):
    marker = rng.normal(size=patients)
    onset, end = rng.exponential(4 * np.exp(-0.8 * marker)), rng.uniform(0, 8, patients)
    return pd.DataFrame({"time": np.minimum(onset, end), "event": (onset <= end).astype(int), "x": marker})


def scikit_survival(rows):
    from sksurv.metrics import cumulative_dynamic_auc
    from sksurv.util import Surv

    outcome = Surv.from_arrays(rows["event"] == 1, rows["time"])
    return cumulative_dynamic_auc(outcome, outcome, rows["x"], [HORIZON])[0]


def patient_rows(folder, patients):
    rows = cohort(patients, np.random.default_rng(patients))
    rows.to_csv(path := folder / "cohort.csv", index=False)
    design = {"type": "cohort", "markers": ["x"], "horizons": [HORIZON]}

    def ours(estimator):
        request = {"design": design, "data": rows, "estimators": [estimator], "estimands": ["auc"]}
        return python(lambda: dxeval.estimate(**request).estimates["estimate"])

    def whole_command(estimator):
        request = {"design": design, "data": path.name, "estimators": [estimator]}
        spec, out = folder / f"{estimator}.yaml", folder / estimator
        spec.write_text(json.dumps({"analyses": {"cohort": {"estimate": request}}}))
        return command(
            *DXEVAL, "run", spec, "--out", out, "--no-report",
            answer=lambda _: pd.read_csv(out / "estimates.csv")["estimate"],
        )  # fmt: skip

    yield Case(
        name=f"ipcw with standard errors, {patients:,} patients",
        ours=ours("ipcw"),
        peer=python(lambda: scikit_survival(rows)),
        peer_name="scikit-survival, no standard errors",
        target=5 if patients >= 100_000 else 2,
    )
    yield Case(
        name=f"ipcw, command line, {patients:,} patients",
        ours=whole_command("ipcw"),
        peer=command(sys.executable, PEERS / "prognosis_sksurv.py", path, HORIZON, answer=float),
        peer_name="scikit-survival script",
    )
    yield Case(
        name=f"hr_to_roc with standard errors and checks, {patients:,} patients",
        ours=ours("hr_to_roc"),
        peer=r("prognosis_coxph.R", path, HORIZON),
        peer_name="R survival, no standard errors",
    )
    yield Case(
        name=f"hr_to_roc, command line, {patients:,} patients",
        ours=whole_command("hr_to_roc"),
        peer=command(
            "Rscript",
            PEERS / "prognosis_coxph.R",
            path,
            HORIZON,
            answer=lambda text: json.loads(text)["answer"],
        ),
        peer_name="R survival script",
    )


def simulation(replicates):
    def ours():
        performance = dxeval.simulate(
            design={"type": "cohort", "horizons": [HORIZON]},
            scenario={
                "n": 300,
                "hazard_ratio": np.exp(0.8),
                "marker": {"type": "normal", "sd": 1},
                "survival": {"type": "generalized_weibull", "of": "reference", "at": 0, "scale": 4},
                "accrual": 8,
                "follow_up": 0,
            },
            estimators=["ipcw"],
            replicates=replicates,
            seed=1,
        ).performance
        return performance[performance["measure"] == "mean"]["value"]

    def peer():
        rng = np.random.default_rng(1)
        return np.mean([scikit_survival(cohort(300, rng)) for _ in range(PEER_VALUES)])

    return Case(
        name=f"ipcw, {replicates:,} simulated cohorts of 300, for each",
        ours=python(ours, work=replicates),
        peer=python(peer, work=PEER_VALUES, memory=False),
        peer_name="scikit-survival in a loop",
        tolerance=0.01,
    )
