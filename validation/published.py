"""Coverage of the accuracy that a published hazard ratio implies, with and without the study's `n`."""

import numpy as np
from recording import percent, record
from scipy.special import ndtri

import dxeval
from dxeval import stats

REPLICATES, HORIZON = 400, 5.0
MEASURES = ["auc", "sensitivity", "specificity", "ppv", "npv"]
#: Patients, positivity, the hazard ratio, the negatives' hazard, that of dropout, and the study's end.
SETTINGS = {
    "small": (150, 0.3, 2.5, 0.08, 0, 5),
    "large": (1000, 0.3, 2.5, 0.08, 0, 5),
    "rare_marker_long_follow_up": (400, 0.08, 4, 0.12, 0, 30),
    "half_drop_out": (500, 0.5, 0.55, 0.2, 0.2, 5),
}


def implied(row: dict, survival: float, n: int | None = None):
    curve = {"type": "landmark", "of": "cohort", "time": HORIZON, "survival": survival}
    design = {"type": "published_hazard_ratio", "horizons": [HORIZON], "survival": curve, "n": n}
    return dxeval.estimate(design=design, data=[{"marker": "x", **row}], estimands=MEASURES).estimates


def paper(setting: tuple, rng: np.random.Generator) -> tuple[dict, float]:
    """What a study with constant hazards would print."""
    n, positivity, true_ratio, hazard, dropout, end = setting
    positive = rng.random(n) < positivity
    onset = rng.exponential(1 / (hazard * true_ratio**positive))
    time = np.minimum(onset, rng.exponential(1 / dropout, n) if dropout else np.inf).clip(max=end)
    events, exposure = (np.bincount(positive, each) for each in (time == onset, time))
    ratio, reach = np.divide(*(events / exposure)[::-1]), np.exp(ndtri(0.975) * np.sqrt((1 / events).sum()))
    row = {"hr": ratio, "lower": ratio / reach, "upper": ratio * reach, "positivity": positive.mean()}
    return row, stats.product_limit((time == onset)[time.argsort()])[np.sum(time < HORIZON)]


def main() -> int:
    table, passed = [], True
    for name, setting in SETTINGS.items():
        n, positivity, ratio, hazard, *_ = setting
        survival = np.exp(-hazard * HORIZON * np.array([1, ratio])) @ [1 - positivity, positivity]
        truth = implied({"hr": ratio, "positivity": positivity}, survival)["estimate"]
        papers = [paper(setting, np.random.default_rng([n, each])) for each in range(REPLICATES)]
        for given in (None, n):
            found = [implied(*each, given) for each in papers]
            coverage = np.mean(
                [(each["lower"] <= truth) & (truth <= each["upper"]) for each in found], axis=0
            )
            shares = dict(zip(MEASURES, map(percent, coverage), strict=True))
            table.append({"setting": name, "patients": n, "n_given": bool(given), **shares})
            passed &= coverage.min() >= 0.92 - 2 * np.sqrt(0.92 * 0.08 / REPLICATES)
    record("published", table)
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
