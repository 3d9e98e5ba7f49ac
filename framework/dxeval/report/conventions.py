"""The conventional intervals, for a reader who compares ours with other software's."""

from collections.abc import Iterator

from attrs import evolve

from dxeval.inference.analysis import Analysis
from dxeval.inference.tabulation import estimate_rows
from dxeval.report.grids import grids, tables
from dxeval.reporting.numbers import format_label
from dxeval.reporting.sections import Listing


def conventional(analysis: Analysis) -> Iterator[Listing]:
    """A table for the first estimator that departs from convention."""
    for title, estimator in analysis.estimators.items():
        fits = [
            (run, run.fit) for run in analysis.runs if run.estimator == title and run.fit and not run.failure
        ]
        found = [(run, convention) for run, fit in fits if (convention := estimator.convention(fit))]
        runs = [
            evolve(
                run, estimates=estimate_rows(each.fit, analysis.estimands, analysis.level, analysis.versus)
            )
            for run, each in found
        ]
        other = evolve(analysis, runs=runs, comparisons=(), data=analysis.data[:1])
        if runs and (shown := tables(other, grids(other)[:1])[0]):
            whose = f" ({format_label(title)})" if len(analysis.estimators) > 1 else ""
            caption = f"For comparison with other software: the conventional {found[0][1].name}{whose}"
            yield Listing(caption, shown[0].rows, [found[0][1].reason], name="conventional")
            return
