"""An imperfect reference standard. "Per ESS" is as for HSPROC.

dxeval's command also makes two refits and a report. JAGS only writes its draws.
"""

import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from harness import DXEVAL, PEERS, Case, Side, Timing, whole_process

import dxeval
from dxeval_meta import ImperfectReferenceScenario, MetaAnalysis
from dxeval_meta.agreement import PARAMETERS

CHAINS = 4
# JAGS's Monte Carlo error, on medians of rates.
TOLERANCE = 0.015
PRIORS = (
    "{reference_sensitivity: {type: beta, a: 14, b: 6}, reference_specificity: {type: beta, a: 200, b: 1}}"
)


def simulated(folder: Path, studies: int, seed: int) -> Path:
    scenario = ImperfectReferenceScenario(
        studies=studies,
        sensitivity=0.8,
        specificity=0.92,
        reference_sensitivity=0.7,
        reference_specificity=0.995,
        dependence_diseased=0.25,
    )
    data = MetaAnalysis().simulate(scenario, 1, np.random.default_rng(seed))
    path = folder / f"review_{studies}_{seed}.csv"
    cells = {cell: data[cell.lower()][0] for cell in ("TP", "FP", "FN", "TN")}
    pd.DataFrame(cells).astype(int).to_csv(path, index=False)
    return path


def spec_for(data: Path, folder: Path) -> Path:
    spec, estimator = folder / f"{data.stem}.yaml", f"{{type: imperfect_reference, priors: {PRIORS}}}"
    estimate = f"{{design: meta_analysis, data: '{data}', estimators: [{estimator}]}}"
    spec.write_text(f"seed: 1\nanalyses:\n  review:\n    estimate: {estimate}\n")
    return spec


def per_effective_draw(run: Timing, draws: np.ndarray) -> Timing:
    """The draws are those of `PARAMETERS`, and the answer is the medians of the five rates."""
    chains = draws.reshape(len(PARAMETERS), CHAINS, -1)
    least = array_stats.ess(chains, method="bulk").min()
    return Timing(run.cpu_seconds, np.median(chains[:5], axis=(1, 2)), run.megabytes, least)


def ours(data: Path, folder: Path, later: bool) -> Side:
    def measure() -> Timing:
        with tempfile.TemporaryDirectory() as scratch:
            env = {"XDG_CACHE_HOME": scratch, "MPLCONFIGDIR": str(folder / "matplotlib")}
            whole_process([sys.executable, "-c", "import matplotlib.font_manager"], env)
            command = [*DXEVAL, "run", spec_for(data, folder), "--out"]
            if later:
                whole_process([*command, f"{scratch}/before", "--no-report"], env)
            run = whole_process([*command, f"{scratch}/out"], env)
            draws = dxeval.load(f"{scratch}/out/results.nc").analyses[0].runs[0].fit.spread.values
            return per_effective_draw(run, np.array([draws[name] for name in PARAMETERS]))

    return measure


def jags(data: Path, folder: Path) -> Side:
    @cache
    def measure() -> Timing:
        run = whole_process(["Rscript", PEERS / "imperfect.R", data, folder / "draws.csv", 16_000])
        return per_effective_draw(run, pd.read_csv(folder / "draws.csv").to_numpy().T)

    return measure


def cases(folder: Path, size: str) -> Iterator[Case]:
    studies = {"small": 8, "typical": 29, "large": 60}[size]
    data = simulated(folder, studies, 1)
    peer = jags(data, folder)
    for which, target in (("first", None), ("later", 10)):
        yield Case(
            name=f"{studies} studies, {which} run, per ESS",
            ours=ours(data, folder, later=which == "later"),
            peer=peer,
            peer_name="JAGS",
            target=target,
            tolerance=TOLERANCE,
        )
