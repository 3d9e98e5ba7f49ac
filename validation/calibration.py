"""Simulation-based calibration of HSPROC (Talts and others 2018).

Each review is simulated from parameters drawn from the priors, and then fitted with those priors. If the
sampler is right, the true value's rank among the posterior draws is uniform.
"""

import argparse
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from recording import percent, record
from scipy.special import expit
from scipy.stats import chisquare

from dxeval import Array, Context
from dxeval_meta import HSPROC, HSPROCScenario, MetaAnalysis
from dxeval_meta.hsproc import Exponential, HalfNormal, Normal, Priors

MEANS = {
    "theta": Normal(mean=-1.5, sd=1.0),
    "mu_alpha": Normal(mean=2.5, sd=1.0),
    "logit_prevalence": Normal(mean=-1.0, sd=0.7),
}
SPREADS = {name: HalfNormal(sd=0.8) for name in ("sigma_theta", "sigma_alpha", "sigma_prevalence")}
SHAPE, SLOPE = Exponential(), Normal(sd=0.7)
PRIORS = Priors(**MEANS, **SPREADS, beta=SHAPE, gamma=SLOPE)
#: The number of studies, the range of their sizes, and whether they have a covariate.
SETTINGS = {
    "10 studies of 50 to 500": (10, (50, 500), False),
    "5 studies of 15 to 60": (5, (15, 60), False),
    "12 studies, with a covariate": (12, (30, 300), True),
}
BINS = 10
FALSE_ALARM = 0.001


def ranks(replicate: int, setting: int) -> tuple[dict[str, float], bool]:
    """The share of draws below each true value, and whether the fit converged."""
    studies, sizes, grouped = list(SETTINGS.values())[setting]
    rng = np.random.default_rng([setting, replicate])
    true = {name: rng.normal(prior.mean, prior.sd) for name, prior in MEANS.items()}
    true |= {name: abs(rng.normal(0, prior.sd)) for name, prior in SPREADS.items()}
    true["beta"] = rng.exponential(1 / SHAPE.rate)
    on_accuracy, on_threshold = rng.normal(0, SLOPE.sd, 2) * grouped
    # The intercepts' priors hold at the covariate's mean, which is a half.
    true["mu_alpha"] -= on_accuracy / 2
    true["theta"] -= on_threshold / 2
    scenario = HSPROCScenario(
        studies=studies,
        n=sizes,
        prevalence=expit(true["logit_prevalence"]),
        group_effect=(on_accuracy, on_threshold) if grouped else None,
        **{name: value for name, value in true.items() if name != "logit_prevalence"},
    )
    design = MetaAnalysis()
    if grouped:
        true |= {"gamma_alpha": on_accuracy, "gamma_theta": on_threshold}
    else:
        point = design.truth(scenario, ()).parameters
        true |= {rate: point[rate].value.item() for rate in ("sensitivity", "specificity")}
    estimator = HSPROC(priors=PRIORS, covariates=("group",) if grouped else ())
    fit = estimator.fit(design.simulate(scenario, 1, rng), Context(design=design, rng=rng, detailed=False))
    if fit.failure[0]:
        return {}, False
    return {
        name: share_below(fit.spread.values[name], true[name], rng) for name in true
    }, not fit.unconverged[0]


def share_below(draws: Array, value: float, rng: np.random.Generator) -> float:
    """Ties, as when a specificity rounds to 1, are broken at random."""
    return np.mean(draws < value) + rng.uniform() * np.mean(draws == value)


def main(
    name: str, settings: Sequence[str], ranks: Callable[..., tuple[dict[str, float], bool]], replicates: int
) -> int:
    parser = argparse.ArgumentParser(description="Simulation-based calibration.")
    parser.add_argument("--replicates", type=int, default=replicates, help="for each setting")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    table = []
    with ProcessPoolExecutor(options.workers, mp_context=get_context("spawn")) as pool:
        for setting, label in enumerate(settings):
            found = list(pool.map(partial(ranks, setting=setting), range(options.replicates), chunksize=10))
            fitted = [shares for shares, _ in found if shares]
            for parameter in fitted[0]:
                shares = np.array([each[parameter] for each in fitted])
                table.append(
                    {
                        "setting": label,
                        "parameter": parameter,
                        "replicates": len(found),
                        "converged": sum(ok for _, ok in found),
                    }
                    | {f"in_{level}": percent(np.mean(abs(shares - 0.5) < level / 200)) for level in (50, 95)}
                    | {"p_uniform": float(f"{chisquare(np.histogram(shares, BINS, (0, 1))[0]).pvalue:.3g}")}
                )
    record(name, table)
    return int(min(row["p_uniform"] for row in table) * len(table) < FALSE_ALARM)


if __name__ == "__main__":
    raise SystemExit(main("calibration", list(SETTINGS), ranks, 300))
