"""Paired tests: simulated cells against a plain R loop, and files of patients."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from attrs import asdict, evolve
from harness import DXEVAL, Case, command, python, r

import dxeval
from dxeval.tables import read_table
from dxeval_paired import LRTest, PairedScenario, PairedTests
from dxeval_paired.counts import patterns

SCENARIO = PairedScenario(
    n=500,
    prevalence=0.3,
    sensitivity=(0.85, 0.85, 0.85),
    specificity=(0.8, 0.8, 0.8),
    correlation=0.2,
    verification=(0.05, 0.25, 0.4, 0.7),
)
DESIGN = PairedTests(tests=("a", "b", "c"))
REPLICATES = {"small": 500, "typical": 5_000, "large": 50_000}
PATIENTS = {"small": 500, "typical": 5_000, "large": 50_000}
TARGETS = {"wald": 10, "score": 4}


def cases(folder: Path, size: str) -> Iterator[Case]:
    replicates = REPLICATES[size]
    for statistic, target in TARGETS.items():
        yield Case(
            name=f"simulate lr_test, {statistic}, 3 tests, {replicates:,} samples",
            ours=python(partial(rejection_rate, statistic, replicates)),
            peer=r("paired.R", "simulate", statistic, 3, SCENARIO.n, replicates, *SCENARIO.chances.ravel()),
            peer_name="R loop",
            target=target if size != "small" else 2,
            # Four standard errors: the two sides draw their own samples.
            tolerance=4 * np.sqrt(2 * 0.07 * 0.93 / replicates),
        )
    yield Case(
        name=f"simulate lr_test with intervals, 3 tests, {replicates // 5:,} samples",
        ours=python(partial(simulate, "score", replicates // 5, ["lr_positive", "lr_negative"])),
    )

    patients = PATIENTS[size]
    file = write_patients(folder, patients)
    yield Case(name=f"estimate lr_test, {patients:,} patients", ours=python(partial(estimate, file)))
    spec = folder / "paired.yaml"
    design = {"type": DESIGN.name, "tests": DESIGN.tests}
    analysis = {"estimate": {"design": design, "data": file.name, "estimators": ["lr_test"]}}
    spec.write_text(json.dumps({"seed": 1, "analyses": {"paired": analysis}}))
    yield Case(
        name=f"dxeval run, lr_test, {patients:,} patients, no report",
        ours=command(*DXEVAL, "run", spec, "--out", folder / "paired", "--no-report"),
    )

    if size == "large":
        file = write_patients(folder, 1_000_000)
        whole = python(partial(estimate, file))
        yield Case(
            name="estimate lr_test, 1,000,000 patients",
            ours=whole,
            peer=r("paired.R", "estimate", file),
            peer_name="R, read.csv and no intervals",
        )
        yield Case(
            name="estimate lr_test, 1,000,000 patients: share spent reading",
            ours=whole,
            peer=python(partial(read, file)),
            peer_name="dxeval's reader alone",
            target=0.5,
        )


def simulate(statistic: str, replicates: int, estimands: list[str]) -> dxeval.Result:
    return dxeval.simulate(
        design="paired_tests",
        scenario=asdict(SCENARIO),
        estimators=[{"type": "lr_test", "statistic": statistic}],
        estimands=estimands,
        replicates=replicates,
        seed=1,
    )


def rejection_rate(statistic: str, replicates: int) -> float:
    rows = simulate(statistic, replicates, []).performance
    return rows["value"][(rows["target"] == "global") & (rows["measure"] == "rejection_rate")].item()


def estimate(file: Path) -> list[float]:
    """The score statistic and each test's LR+."""
    result = dxeval.estimate(design=DESIGN, data=file, estimators=[LRTest()], seed=1)
    ratios = result.estimates["estimate"][result.estimates["estimand"] == "lr_positive"]
    return [result.tests["statistic"].iloc[0], *ratios.iloc[:3]]


def read(file: Path) -> None:
    table = read_table(file, DESIGN)
    for name in (*DESIGN.tests, DESIGN.disease):
        table.binary(name)


def write_patients(folder: Path, patients: int) -> Path:
    chances = evolve(SCENARIO, sensitivity=(0.9, 0.85, 0.8)).chances[0, :, 0]
    drawn = np.random.default_rng(patients).choice(chances.size, patients, p=chances.ravel())
    status, pattern = np.unravel_index(drawn, chances.shape)
    rows = pd.DataFrame(patterns(3)[pattern].astype(int), columns=list(DESIGN.tests))
    rows["disease"] = np.array(["1", "0", ""])[status]
    rows.to_csv(file := folder / f"patients_{patients}.csv", index=False)
    return file
