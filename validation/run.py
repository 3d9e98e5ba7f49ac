"""Simulates every estimator, and writes a file of rows for each part into results/.

python validation/run.py [NAME ...] [--workers N]

The exit status is 1 if a 95% interval covers under 92%, or a 5% test rejects over 6.5% of true nulls,
or a one-sided 2.5% test over 3.5%, by more than two Monte Carlo standard errors.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import pandas as pd
from recording import extremes, percent, record

import dxeval

HERE = Path(__file__).parent
SCRIPTS = (
    "plans",
    "latent_fit",
    "groups",
    "cutoffs",
    "published",
    "calibration",
    "calibration_reference",
    "calibration_latent",
)
#: Settings that show why an option is not the default, or why a caution is given.
WARNINGS = ("delong", "wald", "size_three_readers", "unmodelled_dependence")
LEAST_COVERAGE, GREATEST_SIZE, GREATEST_ONE_SIDED = 0.92, 0.065, 0.035


def is_warning(name: str) -> bool:
    return name in WARNINGS or name.endswith("_ignored")


def row(rows: pd.DataFrame, replicates: int) -> tuple[dict[str, object], pd.DataFrame]:
    """One estimator in one analysis, and its values that are past a limit."""
    of = {
        name: rows[rows.measure == name].dropna(subset="value")
        for name in ("bias", "coverage", "rejection_rate")
    }
    tests = of["rejection_rate"]
    # Where only some nulls are true, the targets named false_ count the rejections of those.
    family_wise = tests.analysis.str.startswith("partial_null") & tests.target.str.startswith("false_")
    at_margin = tests.analysis.str.startswith("margin_") & (tests.target == "non_inferiority")
    sizes = tests[tests.analysis.str.startswith("size_") | family_wise | at_margin]
    # A bias's Monte Carlo error is the empirical SE over the root of the replicates.
    bias = (of["bias"].value / (of["bias"].mcse * of["bias"].n_used ** 0.5)).abs()[of["bias"].mcse > 0]
    cells = {
        "setting": rows.analysis.iloc[0],
        "estimator": rows.estimator.iloc[0],
        "replicates": replicates,
        "most_bias": round(bias.max(), 2),
        **extremes("coverage", of["coverage"].value),
        **extremes("size", sizes.value),
        "most_without_interval": percent(1 - of["coverage"].n_used.min() / replicates),
    }
    most = sizes.target.isin(["goal", "non_inferiority"]).map(
        {True: GREATEST_ONE_SIDED, False: GREATEST_SIZE}
    )
    low, high = of["coverage"].query("value < @LEAST_COVERAGE"), sizes[sizes.value > most]
    return cells, pd.concat(
        [low.assign(by=LEAST_COVERAGE - low.value), high.assign(by=(sizes.value - most)[high.index])]
    )


def simulation(name: str, workers: int) -> bool:
    result = dxeval.run(HERE / f"{name}.yaml", workers=workers)
    table, past = [], []
    for analysis in result.analyses:
        if analysis.error:
            print(f"{analysis.name}: {analysis.error}")
        for _, rows in analysis.performance.groupby("estimator", sort=False) if analysis.runs else ():
            cells, beyond = row(rows, analysis.request["replicates"])
            table.append(cells)
            past += [found for _, found in beyond.iterrows() if not is_warning(analysis.name)]
    record(name, table)
    print("\nPast a limit, with Monte Carlo standard errors:\n" if past else "", end="\n" if past else "")
    for found in past:
        where = ", ".join(
            str(value) for value in found.iloc[: list(found.index).index("measure")].dropna() if value != ""
        )
        print(f"- {where}: {100 * found.value:.1f}% ({100 * found.mcse:.1f})")
    return result.ok and all(found.by <= 2 * found.mcse for found in past)


def script(name: str, workers: int) -> bool:
    return not subprocess.run([sys.executable, HERE / f"{name}.py", "--workers", str(workers)]).returncode


def main() -> int:
    known = [*sorted(path.stem for path in HERE.glob("*.yaml")), *SCRIPTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(known))
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    passed = [
        (script if name in SCRIPTS else simulation)(name, options.workers) for name in options.names or known
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
