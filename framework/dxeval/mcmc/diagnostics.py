"""Whether chains can be trusted, by the measures of Vehtari and others (2021)."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from attrs import frozen

from dxeval.arrays import Array

MOST_RHAT = 1.01
MOST_DIVERGENT = 0.005
LEAST_BULK_ESS = 1000
LEAST_ESS = 400


@frozen(eq=False)
class Diagnostics:
    """R-hat and the effective sample sizes of each named number, and the share of divergent transitions."""

    names: list[str]
    rhat: Array
    bulk_ess: Array
    tail_ess: Array
    divergent: float
    draws: int

    @classmethod
    def of(cls, values: Mapping[str, Array], chains: int, divergent: float = 0.0) -> Self:
        """From named draws, shaped (draw, ...), one chain after another."""
        from arviz_stats.base import array_stats

        numbers = {
            f"{name}{list(index) if index else ''}": each[:, *index]
            for name, each in values.items()
            for index in np.ndindex(each.shape[1:])
        }
        draws = np.array(list(numbers.values()), dtype=float).reshape(len(numbers), chains, -1)
        with np.errstate(all="ignore"):
            return cls(
                list(numbers),
                array_stats.rhat(draws),
                array_stats.ess(draws, method="bulk"),
                array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
                divergent,
                draws[0].size,
            )

    def shortfalls(self) -> list[str]:
        """What falls short, in words. Whoever asks for few draws is held to the usual 400 effective ones."""
        wanted = np.clip(self.draws // 4, LEAST_ESS, LEAST_BULK_ESS)
        rhat, bulk, tail = self.rhat.max(), self.bulk_ess.min(), self.tail_ess.min()
        checks = {
            f"R-hat is {rhat:.3f}, above {MOST_RHAT}": rhat <= MOST_RHAT,
            f"bulk ESS is {bulk:.0f}, under {wanted:,}": bulk >= wanted,
            f"tail ESS is {tail:.0f}, under {LEAST_ESS}": tail >= LEAST_ESS,
            f"{self.divergent:.2%} of transitions diverged, over {MOST_DIVERGENT:.1%}": (
                self.divergent <= MOST_DIVERGENT
            ),
        }
        return [words for words, passed in checks.items() if not passed]
