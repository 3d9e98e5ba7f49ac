"""The latent class model against JAGS, for each effective draw of its worst rate.

Neither side is charged for starting up. Only dxeval is charged for diagnostics and its tables.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from attrs import evolve
from harness import Case, python, r
from ruamel.yaml import YAML

import dxeval
from dxeval_paired import LatentScenario
from dxeval_paired.counts import patterns

SPECS = Path(__file__).parents[2] / "specs"
RATES = ["prevalence", "sensitivity", "specificity"]
SIMULATED = {
    "typical": LatentScenario(
        n=900, prevalence=(0.05, 0.7), sensitivity=(0.95, 0.9), specificity=(0.98, 0.95)
    ),
    "large": LatentScenario(
        n=4000,
        prevalence=0.2,
        sensitivity=(0.4, 0.7, 0.6, 0.5, 0.9),
        specificity=(0.99, 0.9, 0.98, 0.97, 0.7),
    ),
}


def request_of(size):
    if size == "small":
        given = YAML(typ="safe").load(SPECS / "latent_class.yaml")["analyses"]["strongyloides"]["estimate"]
        return given | {"data": SPECS / given["data"], "estimators": given["estimators"][:1]}
    tests = list("abcde"[: SIMULATED[size].tests])
    results = pd.DataFrame(patterns(len(tests)), columns=tests)
    counts = SIMULATED[size].counts(tests, 1, np.random.default_rng(1))[0]
    return {
        "design": {"type": "paired_tests", "tests": tests, "disease": None, "count": "n", "strata": ["site"]},
        "data": pd.concat([results.assign(site=site, n=own) for site, own in enumerate(counts)]),
        "estimators": ["latent_class"],
    }


def cases(folder, size):
    request = request_of(size) | {"estimands": RATES, "seed": 1}
    analysis = dxeval.estimate(**request).analyses[0]
    (estimator,), data = analysis.estimators.values(), analysis.data[0]
    model, counts = estimator.model(data, analysis.design), data["unverified"].values[0]
    shapes = estimator.priors.shapes(model)[:, len(counts) :, 0]
    given = {"counts": counts, "results": patterns(len(model.tests)), "shapes": shapes}
    (folder / "latent.json").write_text(json.dumps({name: each.tolist() for name, each in given.items()}))

    def medians():
        return dxeval.estimate(**request).estimates.query("contrast == ''")["estimate"].to_numpy()

    def jags():
        timing = r("latent.R", folder / "latent.json", folder / "draws.csv")()
        draws = pd.read_csv(folder / "draws.csv").to_numpy().T
        least = array_stats.ess(draws.reshape(len(draws), 4, -1), method="bulk").min()
        return evolve(timing, answer=np.median(draws, axis=1), work=least)

    yield Case(
        name=f"{len(model.tests)} tests, {counts.sum():,} patients, per ESS",
        ours=python(medians, work=analysis.runs[0].fit.details["bulk_ess"].min()),
        peer=jags,
        peer_name="JAGS",
        target=1,
        tolerance=0.005,
    )
