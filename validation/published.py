"""Coverage of the accuracy that a published hazard ratio implies, with and without the study's `n`."""

from collections.abc import Iterator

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


#: Patients, the hazard ratio per SD, the hazard at the mean, and the study's end.
CONTINUOUS = {"continuous": (350, 1.8, 0.08, 5), "strong_continuous_long_follow_up": (250, 2.7, 0.12, 30)}


def implied(row: dict, survival: float, n: int | None = None, measures: list = MEASURES):
    curve = {"type": "landmark", "of": "cohort", "time": HORIZON, "survival": survival}
    design = {"type": "published_hazard_ratio", "horizons": [HORIZON], "survival": curve, "n": n}
    return dxeval.estimate(design=design, data=[{"marker": "x", **row}], estimands=measures).estimates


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


def continuous_paper(setting: tuple, rng: np.random.Generator) -> tuple[dict, float]:
    """Cox's ratio for one SD of the study's own patients."""
    n, true_ratio, hazard, end = setting
    marker = rng.normal(size=n)
    onset = rng.exponential(1 / (hazard * true_ratio**marker))
    rows = {"x": marker / marker.std(ddof=1), "time": onset.clip(max=end), "event": 1 * (onset < end)}
    design = {"type": "cohort", "markers": ["x"], "horizons": [HORIZON / 2]}
    fitted = dxeval.estimate(design=design, data=rows, estimators=["hr_to_roc"], estimands=["hazard_ratio"])
    ratio, lower, upper = fitted.estimates[["estimate", "lower", "upper"]].iloc[0]
    return {"hr": ratio, "lower": lower, "upper": upper, "per": "SD"}, np.mean(onset > HORIZON)


def studies() -> Iterator[tuple[str, int, tuple[dict, float], list, list]]:
    """Each setting's name, size, true row and survival, papers and measures."""
    for name, setting in SETTINGS.items():
        n, positivity, ratio, hazard, *_ = setting
        survival = np.exp(-hazard * HORIZON * np.array([1, ratio])) @ [1 - positivity, positivity]
        papers = [paper(setting, np.random.default_rng([n, each])) for each in range(REPLICATES)]
        yield name, n, ({"hr": ratio, "positivity": positivity}, survival), papers, MEASURES
    for name, setting in CONTINUOUS.items():
        n, ratio, hazard, _ = setting
        survival = np.exp(-hazard * HORIZON * ratio ** ndtri((np.arange(10_000) + 0.5) / 10_000)).mean()
        papers = [continuous_paper(setting, np.random.default_rng([n, each])) for each in range(REPLICATES)]
        yield name, n, ({"hr": ratio, "per": "SD"}, survival), papers, ["auc"]


def main() -> int:
    table, passed = [], True
    for name, n, true, papers, measures in studies():
        truth = implied(*true, measures=measures)["estimate"]
        for given in (None, n):
            found = [implied(*each, given, measures) for each in papers]
            coverage = np.mean(
                [(each["lower"] <= truth) & (truth <= each["upper"]) for each in found], axis=0
            )
            shares = dict(zip(measures, map(percent, coverage), strict=True))
            table.append({"setting": name, "patients": n, "n_given": bool(given), **shares})
            passed &= coverage.min() >= 0.92 - 2 * np.sqrt(0.92 * 0.08 / REPLICATES)
    record("published", table)
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
