"""Any model's results as the report sees them: one series for each fit and level."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from dxeval import Analysis, Array, Listing
from dxeval.reporting import (
    Findings,
    asked_rows,
    capitalised,
    counts_in_words,
    doubt,
    format_label,
    sample_of,
    stated,
)
from dxeval_meta.studies import fpr_grid


@frozen(eq=False)
class Series(Findings):
    """One summary point and curve. `position` is that of its `level` in the fit."""

    level: str = ""
    position: int = 0

    @classmethod
    def of(cls, analysis: Analysis, kind: type = object) -> list[Self]:
        """A covariate of prevalence alone leaves one summary point, and a lone study gives none."""
        series = []
        for found in (each for each in super().of(analysis, kind) if "members" in each.fit.details):
            varies = any(found.fit.parameters[name].dims for name in ("sensitivity", "specificity"))
            levels = found.fit.labels["level"] if varies else [""]
            series += [evolve(found, level=str(level), position=n) for n, level in enumerate(levels)]
        return series

    def rows(self, estimand: Any, **labels: Any) -> pd.DataFrame:
        return super().rows(estimand, **labels | ({"level": self.level} if self.level else {}))

    def differences(self, estimands: Sequence[str]) -> pd.DataFrame:
        """Between the levels of its own fit: each row is `level` minus `versus`."""
        alone = evolve(self.analysis, runs=[self.run], comparisons=())
        return alone.derive(estimands).query("contrast == 'difference'")

    @property
    def label(self) -> str:
        return joined(self.group, self.name)

    @property
    def name(self) -> str:
        """Within its group."""
        return self.level or self.fit.details["only_level"][0]

    @cached_property
    def studies(self) -> Array:
        """Which studies are at its level."""
        members = self.fit.details["members"].astype(bool)
        pooled = len(members) > 1 and not self.level
        return np.ones_like(members[0]) if pooled else members[self.position]

    @property
    def shares_studies(self) -> bool:
        """Whether another level has the same studies, as the values of a numeric covariate do."""
        return bool(self.level and self._alike.sum() > 1)

    @property
    def shows_studies(self) -> bool:
        """Of levels that share their studies, the first draws them."""
        return not self._alike[: self.position].any()

    @property
    def _alike(self) -> Array:
        return (self.fit.details["members"] == self.studies).all(axis=1)

    def spans(self, fpr: Array) -> Array:
        """Whether each false positive rate is within those that its own studies observed."""
        seen = fpr_grid(self.data.isel(study=self.studies), detailed=True)
        return (fpr >= seen[0]) & (fpr <= seen[-1])


@frozen(eq=False)
class AtThreshold(Series):
    """One point of a model that gives accuracy at any threshold."""

    threshold: float = np.nan

    @classmethod
    def of(cls, analysis: Analysis, kind: type = object) -> list[Self]:
        return [
            cls(
                analysis,
                found.run,
                found.fit,
                found.data,
                level=str(level),
                position=position,
                threshold=threshold,
            )
            for found in Findings.of(analysis, kind)
            for threshold in found.fit.details.get("featured", ())
            for position, level in enumerate(found.fit.labels.get("level", [""]))
        ]

    def rows(self, estimand: Any, **labels: Any) -> pd.DataFrame:
        return super().rows(estimand, **{"threshold": self.threshold} | labels)

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.level, f"{self.fit.details['rule'][0]} {self.threshold:g}"]))

    @cached_property
    def studies(self) -> Array:
        return self.fit.details["level_rows"][self.position].astype(bool)


def joined(*parts: str) -> str:
    return ", ".join(format_label(part) for part in parts if part)


def answer(first: Series, preferred: Sequence[str]) -> str:
    """What one model gives for the measures that were asked for, or for the `preferred` among them."""
    analysis = first.analysis
    clauses = stated(analysis, asked_rows(analysis, first.title, preferred), "level")
    if not clauses:
        points = analysis.derive(["sensitivity", "specificity"])
        clauses = stated(analysis, points[points["estimator"] == first.title], "level")
    doubtful = ", which has not converged" if first.run.unconverged else ""
    lone = f" for {first.label}" if len(first.fit.labels.get("level", ())) < 2 and first.label else ""
    return f"From {counted_in(first)} ({first.called}{doubtful}),{lone} {clauses}."


def counted_in(first: Series) -> str:
    """The studies and patients that a model used."""
    sample = sample_of(first.analysis)
    if sample and not np.all(used := first.fit.details.get("used", True)):
        tally = first.analysis.design.tally(first.data.isel(study=np.flatnonzero(used)))
        return counts_in_words({name: count.item() for name, count in tally.items()})
    return sample or "these studies"


def chosen_prevalences(analysis: Analysis) -> list[float]:
    """Those that the estimands name, a curve's first."""
    estimands = sorted(analysis.estimands, key=lambda estimand: estimand.name != "proc_curve")
    values = (value for estimand in estimands for value in estimand.grid().get("prevalence", ()))
    return list(dict.fromkeys(values))


def listing(caption: str, rows: Sequence[tuple[Series, str, dict[str, Any]]], name: str) -> Listing:
    """One table for several fits. Each row comes with its series, and a label for it."""
    several = len({each.title for each, _, _ in rows}) > 1
    labelled = any(label for _, label, _ in rows)
    table = [
        ({"Estimator": capitalised(each.called)} if several else {})
        | ({"For": format_label(label)} if labelled else {})
        | cells
        for each, label, cells in rows
    ]
    return Listing(
        caption + doubt(each.run for each, _, _ in rows), pd.DataFrame(table).fillna("–"), name=name
    )
