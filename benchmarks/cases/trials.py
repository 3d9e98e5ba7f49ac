"""Diagnostic trials: fits against delicatessen, and resamples against refits with statsmodels."""

import json
import runpy
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve
from harness import DXEVAL, PEERS, Case, command, python

import dxeval
from dxeval_trials import (
    SNMM,
    BinaryOutcome,
    Chances,
    Confounder,
    DiscordantTrial,
    ExponentialOutcome,
    Hazards,
    IntentionToTreat,
    NormalOutcome,
    PerProtocol,
    TrialScenario,
    TwoArmTrial,
)

COMPLIANCE = Chances(healthy=(0.85, 0.8), diseased=(0.6, 0.7))
ACCURACY = {"sensitivity": (0.75, 0.88), "specificity": (0.8, 0.9)}
SCENARIO = TrialScenario(
    prevalence=0.35,
    outcome=NormalOutcome(sd=0.25, healthy=(1.6, 1.5), diseased=(1.2, 1.7)),
    test_compliance=COMPLIANCE,
    treatment_compliance=COMPLIANCE,
    confounder=Confounder(outcome=0.1, test=0.5, treatment=0.5),
    **ACCURACY,
)
EVENTS = BinaryOutcome(healthy=(0.15, 0.2), diseased=(0.6, 0.3))
PATIENTS = {"small": 1_000, "typical": 10_000, "large": 100_000}
TWO_ARM = TwoArmTrial()


def cases(folder: Path, size: str) -> Iterator[Case]:
    peers = runpy.run_path(str(PEERS / "trials_by_hand.py"))
    n, typical = PATIENTS[size], size == "typical"
    # A confounder that an estimator does not list costs a second fit, which has a case of its own.
    confounded = draw(TWO_ARM, n)
    table, events, discordant = (
        rows.drop(columns="confounder")
        for rows in (confounded, draw(TWO_ARM, n, outcome=EVENTS), draw(DiscordantTrial(), n))
    )
    for name, rows, covariates in (("snmm", table, []), ("snmm, a covariate", confounded, ["confounder"])):
        yield Case(
            name=f"estimate {name}, {n:,} patients",
            ours=python(partial(estimate, rows, SNMM(covariates=tuple(covariates)))),
            peer=python(partial(peers["with_delicatessen"], rows, covariates), memory=False),
            peer_name="delicatessen",
            target=20 if typical else 2,
        )
    resampled = SNMM(intervals="bootstrap", resampling="multinomial", resamples=2000)
    for kind, rows in (("continuous", table), ("binary", events)):
        yield Case(
            name=f"bootstrap snmm, {kind} outcome, 2,000 resamples of {n:,} patients",
            ours=python(lambda rows=rows: estimate(rows, resampled)[0], work=2000),
            peer=python(partial(peers["with_statsmodels"], rows, 8), work=8, memory=False),
            peer_name="statsmodels",
            target=100 if typical else 2,
        )
    yield censored(n)
    noise = pd.DataFrame(np.random.default_rng(3).normal(size=(n, 100))).add_prefix("x")
    others = {
        "snmm, log link": (events, SNMM(link="log")),
        "snmm, disease imputed": (table, SNMM(**ACCURACY), TwoArmTrial(disease=None)),
        "snmm, discordant design": (discordant, SNMM(), DiscordantTrial()),
        "snmm, an unlisted confounder": (confounded, SNMM()),
        "snmm, 100 unused columns": (table.join(noise), SNMM()),
        "itt": (table, IntentionToTreat()),
        "per_protocol": (table, PerProtocol()),
    }
    for name, arguments in others.items():
        yield Case(name=f"estimate {name}, {n:,} patients", ours=python(partial(estimate, *arguments)))
    yield Case(name=f"simulate snmm, 200 trials of {n:,}", ours=python(partial(simulate, n, SNMM(), 200)))
    if typical:
        yield Case(
            name="simulate snmm, 20 trials of 10,000 with 1,000 resamples (a fiftieth of the thesis's study)",
            ours=python(partial(simulate, n, evolve(resampled, resamples=1000), 20), memory=False),
        )

    estimators = [{"type": "snmm", "covariates": "confounder"}, "itt", "per_protocol"]
    yield whole_command(
        folder, confounded, estimators, f"dxeval run, three estimators, {n:,} patients, no report"
    )
    if size != "small":
        further = {f"x{i}": x for i, x in enumerate(np.random.default_rng(2).normal(size=(4, 10 * n)))}
        estimators = [{"type": "snmm", "covariates": ["confounder", *further]}]
        name = f"dxeval run, snmm with five covariates, {10 * n:,} patients, no report"
        yield whole_command(folder, draw(TWO_ARM, 10 * n).assign(**further), estimators, name)


def censored(n: int) -> Case:
    """The same patients, with and without their times."""
    table = draw(
        TwoArmTrial(horizon=5),
        n,
        outcome=ExponentialOutcome(healthy=(0.03, 0.04), diseased=(0.2, 0.08)),
        dropout=Hazards(healthy=(0.03, 0.1), diseased=(0.25, 0.06)),
        follow_up=(4, 9),
        confounder=None,
    ).drop(columns=["outcome", "censored"])

    def fit(rows: pd.DataFrame, **options: Any) -> None:
        """The two answers differ, so neither is returned."""
        estimate(rows, SNMM(), TwoArmTrial(outcome="event", **options))

    return Case(
        name=f"estimate snmm, censored outcome, {n:,} patients",
        ours=python(partial(fit, table, time="follow_up", horizon=5)),
        peer=python(partial(fit, table.drop(columns="follow_up"))),
        peer_name="dxeval, uncensored",
        target=0.5,
    )


def draw(design: Any, n: int, **changes: Any) -> pd.DataFrame:
    data = design.simulate(evolve(SCENARIO, n=n, **changes), 1, np.random.default_rng(n))
    columns = {name: values.values for name, values in data.items() if "column" not in values.attrs}
    return pd.DataFrame({name: v[0] for name, v in (columns | dxeval.unpack_covariates(data)).items()})


def estimate(table: pd.DataFrame, estimator: Any, design: Any = TWO_ARM) -> list[float]:
    result = dxeval.estimate(
        design=design, data=table, estimators=[estimator], estimands=["difference"], seed=1
    )
    return [result.estimates.estimate[0], result.estimates.se[0]]


def simulate(n: int, estimator: SNMM, replicates: int) -> pd.DataFrame:
    return dxeval.simulate(
        design=TWO_ARM,
        scenario=evolve(SCENARIO, n=n, confounder=None),
        estimators=[estimator],
        estimands=["difference"],
        replicates=replicates,
        seed=1,
    ).performance


def whole_command(folder: Path, table: pd.DataFrame, estimators: list[Any], name: str) -> Case:
    stem = folder / f"trial_{len(table)}_{len(estimators)}"
    table.round(4).to_csv(stem.with_suffix(".csv"), index=False)
    analysis = {"estimate": {"design": TWO_ARM.name, "data": f"{stem.name}.csv", "estimators": estimators}}
    stem.with_suffix(".yaml").write_text(json.dumps({"seed": 1, "analyses": {"trial": analysis}}))
    return Case(
        name=name, ours=command(*DXEVAL, "run", stem.with_suffix(".yaml"), "--out", stem, "--no-report")
    )
