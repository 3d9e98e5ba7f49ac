"""Brings a record from an earlier format up to date. No number changes."""

from contextlib import suppress

from attrs import evolve

from dxeval.core.interfaces import Context, needs_of
from dxeval.errors import InputError
from dxeval.inference.analysis import Analysis
from dxeval.inference.performance import lost_replicates
from dxeval.inference.record import Record
from dxeval.inference.runs import Run
from dxeval.running.seeding import stream
from dxeval.specs.document import plain_values
from dxeval.specs.writing import shareable_spec


def from_format_1(record: Record) -> Record:
    """It has the spec as it was typed, and neither cautions nor all the details that reports now read."""
    spec = record.spec and shareable_spec(plain_values(record.spec)[0])
    analyses = [evolve(each, runs=[_appraised(run, each) for run in each.runs]) for each in record.analyses]
    analyses = [
        evolve(each, general_cautions=list(lost_replicates(each.performance, each.request["replicates"])))
        if each.verb == "simulate" and each.runs
        else each
        for each in analyses
    ]
    return evolve(record, analyses=analyses, spec=spec)


def _appraised(run: Run, analysis: Analysis) -> Run:
    if run.fit and run.data is not None and not run.failure and run.estimator in analysis.estimators:
        with suppress(InputError):  # The plugin is not installed.
            context = Context(
                design=analysis.design,
                rng=stream(analysis.seed),
                needs=needs_of(analysis.estimands),
                level=analysis.level,
            )
            fit = analysis.estimators[run.estimator].appraise(run.fit, run.data, context)
            cautioned = {caution.text for caution in fit.cautions}
            return evolve(run, fit=evolve(fit, notes=[note for note in fit.notes if note not in cautioned]))
    return run
