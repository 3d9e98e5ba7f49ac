"""Simulations whose studies each draw their own truth, beside the same with a fixed scenario."""

from harness import Case, python

import dxeval

REPLICATES = {"small": 1000, "typical": 5000, "large": 50_000}
RATE, PREVALENCE = {"type": "beta", "a": 45, "b": 8}, {"type": "beta", "a": 12, "b": 28}
TESTS = {"prevalence": 0.3, "sensitivity": [0.85, 0.9], "specificity": [0.8, 0.85]}
#: Each design's scenario, its uncertain rate, its estimand, and the share of the replicates that it gets.
DESIGNS = {
    "two_by_two": (
        {"n": 300, "prevalence": 0.3, "sensitivity": 0.85, "specificity": 0.8},
        "sensitivity",
        "sensitivity",
        1,
    ),
    "paired_tests": ({"n": 300, **TESTS, "verification": [0.4, 0.7, 1]}, "sensitivity.0", "sensitivity", 0.2),
    "meta_analysis": (
        {"studies": 12, "n": [50, 300], "prevalence": 0.3, "sensitivity": 0.85, "specificity": 0.8},
        "sensitivity",
        "sensitivity",
        0.1,
    ),
    "two_arm_trial": (
        {"n": 2000, **TESTS, "outcome": {"type": "binary", "healthy": [0.1, 0.12], "diseased": [0.5, 0.3]}},
        "sensitivity.0",
        "difference",
        0.1,
    ),
}


def simulation(design, scenario, estimand, replicates, uncertain=None):
    arguments = {
        "scenario": scenario,
        "estimands": [estimand],
        "replicates": replicates,
        "uncertain": uncertain,
    }
    return python(lambda: dxeval.simulate(design=design, seed=1, **arguments) and None, replicates)


def plan(uncertain=None):
    target = {"power": 0.8, "estimand": "sensitivity", "goal": 0.72}
    arguments = {"scenario": DESIGNS["two_by_two"][0], "target": target, "uncertain": uncertain}
    return python(lambda: dxeval.plan(design="two_by_two", seed=1, **arguments) and None)


def cases(folder, size):
    beside = {"peer_name": "A fixed scenario", "target": 0.33}
    for design, (scenario, rate, estimand, share) in DESIGNS.items():
        replicates = int(share * REPLICATES[size])
        yield Case(
            name=f"`{design}`, each of {replicates:,} replicates",
            ours=simulation(design, scenario, estimand, replicates, {rate: RATE, "prevalence": PREVALENCE}),
            peer=simulation(design, scenario, estimand, replicates),
            **beside,
        )
    if size == "typical":
        yield Case(
            name="`plan`", ours=plan({"sensitivity": RATE, "prevalence": PREVALENCE}), peer=plan(), **beside
        )
