"""An HSPROC fit's series, with its name and its curve."""

from functools import cached_property

from attrs import frozen

from dxeval import Array
from dxeval_meta.report.series import Series, joined


@frozen(eq=False)
class PosteriorSeries(Series):
    @property
    def full_name(self) -> str:
        """Among all the HSPROC series of the analysis."""
        return joined(self._title_if_needed, self.label)

    @property
    def fit_name(self) -> str:
        return joined(self._title_if_needed, self.group)

    @property
    def _title_if_needed(self) -> str:
        alike = [each for each in self.analysis.estimators.values() if each.name == self.estimator.name]
        return self.called if len(alike) > 1 else ""

    @cached_property
    def curve(self) -> tuple[Array, Array]:
        """Its own studies' range of false positive rates, and the median, lower and upper sensitivity."""
        rows = self.rows("curve_sensitivity")
        rows = rows[self.spans(rows["fpr"].to_numpy(float))]
        return rows["fpr"].to_numpy(float), rows[["estimate", "lower", "upper"]].to_numpy().T
