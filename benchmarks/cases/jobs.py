"""Whole jobs, from a file to its figures, beside an R script that draws the same ones with base graphics.

dxeval also checks the file, and writes a page, every table and a store.
"""

import numpy as np
import pandas as pd
from cases import bivariate, follow_up, markers, readers
from harness import PEERS, Case, command, whole_job

#: Studies of a review; patients of an ROC study; readers and their patients; patients of a cohort.
SIZES = {
    "small": (12, 250, (5, 100), 600),
    "typical": (35, 2500, (10, 300), 6000),
    "large": (350, 25_000, (20, 1500), 60_000),
}


def cases(folder, size):
    studies, patients, read, followed = SIZES[size]
    markers.patients(patients).to_csv(folder / "markers.csv", index=False)
    readers.readings(*read).to_csv(folder / "readings.csv", index=False)
    cohort = {"type": "cohort", "markers": ["risk"], "horizons": [4], "cause": 1, "competing": [2]}
    jobs = {
        "review": (
            f"A review of {studies} studies",
            "meta_analysis",
            bivariate.write_reviews(folder, studies),
            2,
        ),
        "roc_study": (
            f"Two markers in {patients:,} patients",
            {"type": "markers", "markers": ["a", "b"]},
            folder / "markers.csv",
            2,
        ),
        "readers": ("{} readers of {:,} patients".format(*read), "reader_study", folder / "readings.csv", 2),
        "cohort": (f"A cohort of {followed:,}", cohort, follow_up.write_cohort(folder, followed, 0.08), 1),
    }
    for job, (name, design, path, compared) in jobs.items():
        out = folder / job
        yield Case(
            name=name,
            ours=whole_job(
                out,
                {"design": design, "data": str(path)},
                answer=lambda _, out=out, rows=compared: pd.read_csv(out / "estimates.csv")["estimate"][
                    :rows
                ],
            ),
            peer=command(
                "Rscript",
                PEERS / "jobs.R",
                job,
                path,
                folder,
                answer=lambda output: np.array(output.splitlines()[-1].split(), dtype=float),
            ),
            peer_name="an R script",
            tolerance=0.005,
        )
    if size == "large":
        request = {"design": "meta_analysis", "data": str(bivariate.write_reviews(folder, 5000))}
        yield Case(name="A review of 5,000 studies", ours=whole_job(folder / "huge", request))
