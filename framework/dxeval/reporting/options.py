"""How the user wants a report to look."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from attrs import field, frozen

from dxeval.validators import between


@frozen(kw_only=True)
class ForestOptions:
    """The forest plot of a review's studies.

    Parameters
    ----------
    sort
        `sensitivity`, `specificity`, `study`, `size` or a column of the data. By default, as in the file.
    columns
        Columns of the data to show beside each study.
    """

    sort: str | None = None
    columns: tuple[str, ...] = ()

    @property
    def wanted(self) -> list[str]:
        """The columns of the data that it needs."""
        built_in = (None, "sensitivity", "specificity", "study", "size")
        return list(dict.fromkeys([*self.columns, *([] if self.sort in built_in else [str(self.sort)])]))


@frozen(kw_only=True)
class ReportOptions:
    """Precision, words and figures.

    Parameters
    ----------
    decimals
        Digits after the point, in every estimate. By default 1 in a percentage and 2 in anything else, or
        more where an interval is too narrow for that.
    percent
        Show shares of patients as percentages. True, unless `decimals` is given.
    labels
        Words to show in place of the names of tests, markers, groups, estimands and estimators.
    label_studies
        Name each study in ROC plots.
    """

    decimals: int | None = field(default=None, validator=between(0, 8))
    percent: bool | None = None
    labels: Mapping[str, str] = field(factory=dict)
    forest: ForestOptions = ForestOptions()
    label_studies: bool = False

    @property
    def in_percent(self) -> bool:
        return self.decimals is None if self.percent is None else self.percent


_CURRENT: ContextVar[ReportOptions | None] = ContextVar("report_options", default=None)
_WORDS: ContextVar[Mapping[str, str]] = ContextVar("words")


def word_for(identifier: str) -> str | None:
    """The user's label for one of the code's names, or else the design's. Only labels rename values."""
    return report_options().labels.get(identifier) or _WORDS.get({}).get(identifier)


def report_options() -> ReportOptions:
    """Those of the report that is being written."""
    return _CURRENT.get() or _DEFAULT


@contextmanager
def using(options: ReportOptions, words: Mapping[str, str]) -> Iterator[None]:
    with _CURRENT.set(options), _WORDS.set(words):
        yield


_DEFAULT = ReportOptions()
