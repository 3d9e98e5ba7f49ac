"""What the report needs of one fit."""

from functools import cached_property
from typing import Literal

import pandas as pd
from attrs import frozen

from dxeval.reporting import Findings, format_label
from dxeval_paired.counts import Counts
from dxeval_paired.lr_test.appraisal import SHOWN


def unit(measure: str) -> Literal["plain", "share"]:
    return "plain" if measure.startswith("lr_") else "share"


@frozen(eq=False)
class PairedFindings(Findings):
    @cached_property
    def counts(self) -> Counts:
        return Counts.of(self.data)

    @property
    def names(self) -> list[str]:
        return self.data["test_label"].values.tolist()

    @property
    def labels(self) -> list[str]:
        return list(map(format_label, self.names))

    @property
    def lead(self) -> str:
        return f"{format_label(self.group)}: " if self.group else ""

    @property
    def identified(self) -> bool:
        return not self.counts.blind.any()

    @property
    def partial(self) -> bool:
        return bool(self.counts.unverified.any())

    def version(self, name: str) -> pd.DataFrame:
        """One of the details, with a row for each test and a column for each measure."""
        return pd.DataFrame(self.fit.details[name].T, self.names, SHOWN)
