"""Runs the benchmarks: python benchmarks/run.py [MODULE ...] [--size SIZE] [--match TEXT]

A module that is run whole replaces its file in results/.
"""

import argparse
import compileall
import importlib
import tempfile
from pathlib import Path

import pandas as pd
from harness import Case

SIZES = ("small", "typical", "large")
MODULES = sorted(path.stem for path in (Path(__file__).parent / "cases").glob("*.py"))


def figures(value: float) -> float:
    return float(f"{value:.3g}")


def row(case: Case) -> dict[str, object]:
    """Seconds are for each unit of work. The ratio is the peer's over ours."""
    ours = case.ours()
    cells = {
        "case": case.name,
        "seconds": figures(ours.seconds / ours.work),
        "megabytes": figures(ours.megabytes),
    }
    if not case.peer:
        return cells
    peer = case.peer()
    ratio = (peer.seconds / peer.work) / (ours.seconds / ours.work)
    return cells | {
        "peer": case.peer_name,
        "peer_seconds": figures(peer.seconds / peer.work),
        "ratio": figures(ratio),
        "target": case.target,
        "met": None if case.target is None else ratio >= case.target,
        "same_answer": case.agrees(ours, peer),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", help=", ".join(MODULES))
    parser.add_argument("--size", choices=SIZES, action="append")
    parser.add_argument("--match", default="", help="only the cases whose name holds this")
    options = parser.parse_args()
    # pip has compiled the peers, but not an editable install, and Python may be told not to.
    for source in ("framework", "plugins"):
        compileall.compile_dir(Path(__file__).parents[1] / source, quiet=1)
    for name in options.modules or MODULES:
        module = importlib.import_module(f"cases.{name}")
        print(f"\n{module.__doc__.splitlines()[0]}\n")
        rows = []
        for size in options.size or SIZES:
            with tempfile.TemporaryDirectory() as folder:
                for case in module.cases(Path(folder), size):
                    if options.match in case.name:
                        rows.append(row(case))
                        print(*(f"{key}: {value}" for key, value in rows[-1].items()), sep="; ", flush=True)
        if not options.size and not options.match:
            pd.DataFrame(rows).to_csv(Path(__file__).parent / "results" / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
