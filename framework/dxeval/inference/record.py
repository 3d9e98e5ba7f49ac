"""Finished analyses, with what is needed to repeat them."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from attrs import field, frozen

from dxeval.core.provenance import versions
from dxeval.errors import InputError, suggestion
from dxeval.inference.analysis import Analysis
from dxeval.inference.frames import tidy

TABLES = ("estimates", "parameters", "tests", "performance", "cautions")


@frozen(eq=False, repr=False)
class Record:
    """
    Parameters
    ----------
    spec
        The spec that was run, if there was one, without any rows of data or absolute paths.
    options
        The spec's `report`.
    """

    analyses: Sequence[Analysis]
    title: str = ""
    spec: str = ""
    versions: Mapping[str, str] = field(factory=versions)
    options: Mapping[str, Any] = field(factory=dict)

    def __getitem__(self, name: str) -> Analysis:
        named = {analysis.name: analysis for analysis in self.analyses}
        if name not in named:
            raise InputError(f"There is no analysis {name!r}. {suggestion(name, named)}")
        return named[name]

    @property
    def ok(self) -> bool:
        """Whether every analysis was fitted, and converged."""
        return all(analysis.ok for analysis in self.analyses)

    @property
    def has_results(self) -> bool:
        return any(run.has_values for analysis in self.analyses for run in analysis.runs)

    @property
    def estimates(self) -> pd.DataFrame:
        """The estimands and their comparisons."""
        return together([analysis.estimates for analysis in self.analyses])

    @property
    def parameters(self) -> pd.DataFrame:
        """The models' own parameters."""
        return together([analysis.parameters for analysis in self.analyses])

    @property
    def tests(self) -> pd.DataFrame:
        """The hypothesis tests."""
        return together([analysis.tests for analysis in self.analyses])

    @property
    def performance(self) -> pd.DataFrame:
        """What the simulations measured."""
        return together([analysis.performance for analysis in self.analyses])

    @property
    def cautions(self) -> pd.DataFrame:
        """The reasons to doubt each analysis, the most severe first."""
        frames = [analysis.cautions for analysis in self.analyses]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    @property
    def replicates(self) -> pd.DataFrame:
        """Each simulated replicate's estimates and tests."""
        return together([analysis.replicates for analysis in self.analyses])


def together(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    filled = [frame for frame in frames if len(frame)]
    if len(filled) < 2:
        return filled[0] if filled else pd.DataFrame()
    joined = pd.concat(filled, ignore_index=True)
    return tidy({name: c if c.dtype.kind in "iuf" else c.fillna("") for name, c in joined.items()})
