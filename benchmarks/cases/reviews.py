"""The network model against glmmTMB, and the posterior for few studies against JAGS and glmer.

The posterior's work is its precision: one over the mean squared error of its four limits. Ours is measured
against a run with 32 times the draws.
"""

import json

import numpy as np
import pandas as pd
from cases.bivariate import ACCURACY, POPULATION, simulated_means, write_reviews
from harness import DXEVAL, PEERS, Case, command, python, r

import dxeval
from dxeval_meta import Bivariate, NetworkScenario
from dxeval_meta.mixed.posterior import posterior_of

NETWORKS = {"small": (2, 12), "typical": (6, 60), "large": (10, 400)}
FEW = {"small": 2, "typical": 4, "large": 7}


def write_network(folder, tests, studies):
    rng, names = np.random.default_rng(studies), [f"T{number}" for number in range(tests)]
    pattern = [
        names[:2],
        *(rng.choice(names, rng.integers(1, min(tests, 3) + 1), replace=False).tolist() for _ in range(29)),
    ]
    rates = {rate: dict(zip(names, rng.uniform(0.7, 0.93, tests), strict=True)) for rate in ACCURACY}
    data = NetworkScenario(**rates, studies=studies, pattern=pattern, test_sd=0.4, n=POPULATION["n"]).draw(
        1, rng
    )
    frame = pd.DataFrame(
        {cell.upper(): data[cell].values[0].astype(int) for cell in ("tp", "fp", "fn", "tn")}
    )
    frame.assign(study=data["study_label"].values, test=dxeval.unpack_covariates(data)["test"][0]).to_csv(
        path := folder / "network.csv", index=False
    )
    return path


def rates_in(estimates):
    return estimates[estimates["contrast"].fillna("") == ""]["estimate"].to_numpy()


def posterior(path):
    return dxeval.estimate(
        design="meta_analysis", data=path, estimands=[f"logit_{rate}" for rate in ACCURACY]
    )


def limits(path):
    return posterior(path).estimates[["lower", "upper"]].to_numpy().ravel()


def precision(path):
    draws = posterior_of(Bivariate().layout(posterior(path).analyses[0].data[0]), 2**19).draws[:, 0, :2]
    return 1 / np.mean((limits(path) - np.quantile(draws, [0.025, 0.975], axis=0).T.ravel()) ** 2)


def cases(folder, size):
    tests, studies = NETWORKS[size]
    path, name = write_network(folder, tests, studies), f"{tests} tests in {studies} studies"
    request = {"design": "meta_analysis", "estimators": ["network"], "estimands": ACCURACY, "versus": "T0"}
    ours = python(lambda: rates_in(dxeval.estimate(**request, data=path).estimates))
    yield Case(
        name=f"network, {name}", ours=ours, peer=r("network.R", path), peer_name="glmmTMB", tolerance=0.002
    )

    spec, out = folder / "network.yaml", folder / "network"
    spec.write_text(json.dumps({"analyses": {"review": {"estimate": request | {"data": path.name}}}}))
    yield Case(
        name=f"network, whole command, {name}",
        ours=command(
            *DXEVAL,
            "run",
            spec,
            "--out",
            out,
            "--no-report",
            answer=lambda _: rates_in(pd.read_csv(out / "estimates.csv")),
        ),
        peer=command(
            "Rscript", PEERS / "network.R", path, "once", answer=lambda output: json.loads(output)["answer"]
        ),
        peer_name="glmmTMB",
        tolerance=0.002,
    )

    few = write_reviews(folder, FEW[size])
    yield Case(
        name=f"posterior, {FEW[size]} studies, at equal precision",
        ours=python(lambda: limits(few), work=precision(few)),
        peer=r("few_studies.R", few),
        peer_name="JAGS",
        target=20,
        tolerance=0.03,
    )
    yield Case(
        name=f"posterior, simulation, {FEW[size]} studies",
        ours=python(lambda: simulated_means(FEW[size], 300), work=300),
        peer=r("glmer.R", write_reviews(folder, FEW[size], 60), "bivariate"),
        peer_name="glmer",
        tolerance=0.03,
    )
