"""Coverage of the accuracy that a published hazard ratio implies, with and without the study's `n`."""

import numpy as np
from recording import percent, record
from scipy.special import ndtri

import dxeval

REPLICATES, HORIZON, HAZARD, RATIO, POSITIVITY = 300, 5.0, 0.08, 2.5, 0.3
MEASURES = ["auc", "sensitivity", "specificity", "ppv", "npv"]


def implied(row: dict, survival: float, n: int | None = None):
    curve = {"type": "landmark", "of": "cohort", "time": HORIZON, "survival": survival}
    design = {"type": "published_hazard_ratio", "horizons": [HORIZON], "survival": curve, "n": n}
    return dxeval.estimate(design=design, data=[{"marker": "x", **row}], estimands=MEASURES).estimates


def paper(n: int, rng: np.random.Generator) -> tuple[dict, float]:
    """What a study with constant hazards and complete follow-up to the horizon would print."""
    positive = rng.random(n) < POSITIVITY
    time = rng.exponential(1 / (HAZARD * RATIO**positive))
    events, exposure = (np.bincount(positive, each) for each in (time < HORIZON, time.clip(max=HORIZON)))
    ratio, reach = np.divide(*(events / exposure)[::-1]), np.exp(ndtri(0.975) * np.sqrt((1 / events).sum()))
    row = {"hr": ratio, "lower": ratio / reach, "upper": ratio * reach, "positivity": positive.mean()}
    return row, np.mean(time >= HORIZON)


def main() -> int:
    survival = np.exp(-HAZARD * HORIZON * np.array([1, RATIO])) @ [1 - POSITIVITY, POSITIVITY]
    truth = implied({"hr": RATIO, "positivity": POSITIVITY}, survival)["estimate"]
    table, passed = [], True
    for n in (150, 1000):
        papers = [paper(n, np.random.default_rng([n, each])) for each in range(REPLICATES)]
        for given in (None, n):
            found = [implied(*each, given) for each in papers]
            coverage = np.mean(
                [(each["lower"] <= truth) & (truth <= each["upper"]) for each in found], axis=0
            )
            table.append(
                {
                    "patients": n,
                    "n_given": bool(given),
                    **dict(zip(MEASURES, map(percent, coverage), strict=True)),
                }
            )
            passed &= not given or coverage.min() >= 0.92 - 2 * np.sqrt(0.92 * 0.08 / REPLICATES)
    record("published", table)
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
