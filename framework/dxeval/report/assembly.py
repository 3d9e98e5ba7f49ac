"""Puts the plugins' sections and the framework's together, for one analysis."""

import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from attrs import evolve

from dxeval.core.cautions import Caution
from dxeval.core.registry import PluginWarning, registry
from dxeval.errors import InputError
from dxeval.files import without_folders
from dxeval.inference.analysis import Analysis
from dxeval.inference.runs import Run
from dxeval.inference.study_columns import with_columns
from dxeval.inference.variants import first_variant, varied
from dxeval.report import claims, grids, listings, overview
from dxeval.report.conventions import conventional
from dxeval.report.defaults import default_section
from dxeval.report.planning import planning_section
from dxeval.report.scenarios import scenario_table
from dxeval.report.simulation import simulation_section
from dxeval.reporting.numbers import format_label
from dxeval.reporting.options import ReportOptions, report_options, using
from dxeval.reporting.sections import Section
from dxeval.reporting.words import capitalised, place, vocabulary_of
from dxeval.text import listed

_LIBRARIES = {"numpy", "pandas", "scipy", "xarray", "matplotlib"}
_OWN_SECTIONS = {"simulate": simulation_section, "plan": planning_section}


def alerts(analysis: Analysis) -> list[str]:
    """Why this analysis gives exit status 1."""
    found = [analysis.error]
    for run in analysis.runs:
        name = capitalised(place(run.names, run.names))
        found.append(run.failure and f"{name} failed. {run.failure}")
        found.append(run.unconverged and f"{name} has NOT CONVERGED, so do not rely on it. {run.unconverged}")
    return list(filter(None, found))


def notes(analysis: Analysis) -> list[str]:
    """The data's and the fits' notes."""
    said = [(note, run) for run in analysis.runs if run.fit for note in run.fit.notes]
    return [*analysis.notes, *_attributed(said, analysis).values()]


def cautions(analysis: Analysis) -> list[Caution]:
    """Each once, the most severe first."""
    said = [(each.text, run) for run in analysis.runs if run.fit for each in run.fit.cautions]
    named, distinct = _attributed(said, analysis), {each.text: each for each in analysis.all_cautions}
    return [evolve(each, text=named.get(text, text)) for text, each in distinct.items()]


def _attributed(said: Sequence[tuple[str, Run]], analysis: Analysis) -> dict[str, str]:
    """Each sentence as it is shown. One that not every fit says begins with whose it is."""
    fitted, shown = [run for run in analysis.runs if run.fit], {}
    for text in dict.fromkeys(text for text, _ in said):
        owners = [run for own, run in said if own == text]
        titles = dict.fromkeys(run.estimator for run in owners)
        in_all_groups = len(owners) == sum(run.estimator in titles for run in fitted)
        names = titles if in_all_groups else [_whose(run, analysis) for run in owners]
        lead = capitalised("; ".join(map(format_label, names)))
        shown[text] = text if len(owners) == len(fitted) else f"{lead}: {text}"
    return shown


def _whose(run: Run, analysis: Analysis) -> str:
    several = len({each.estimator for each in analysis.runs}) > 1
    return place(run.names, run.names if several else run.key)


@contextmanager
def in_words_of(analysis: Analysis, options: ReportOptions) -> Iterator[None]:
    """With the analysis's own words in force, under the user's."""
    suggested = vocabulary_of(analysis, options.labels)
    # A marker or a group that happens to be called "global" must not get the words for that hypothesis.
    words = {
        name: suggested.pop(name)
        for name in list(suggested)
        if name.isidentifier() and name not in analysis.estimators
    }
    with using(evolve(options, labels={**suggested, **options.labels}), words):
        yield


def assemble(analysis: Analysis) -> Section:
    """All that the page shows, except the alerts and the table of parameters."""
    if not analysis.runs:
        return Section()
    if own := _OWN_SECTIONS.get(analysis.verb):
        section = _merged([own(analysis), *_from_plugins(analysis)])
        return evolve(section, tables=[*section.tables, *listings.performance(analysis)])
    main = first_variant(with_columns(analysis, report_options().forest.wanted))
    section = _merged(_from_plugins(main))
    if not (section.answer and section.figures and section.methods):
        default = default_section(main)
        parts = ("answer", "figures", "methods")
        section = evolve(
            section, **{part: getattr(section, part) or getattr(default, part) for part in parts}
        )
    shown = grids.grids(analysis)
    estimates, comparisons = grids.tables(analysis, shown)
    if estimates:
        estimates[-1] = evolve(
            estimates[-1], footnotes=[*estimates[-1].footnotes, *listings.curves(analysis)]
        )
    grouped, varies = "by" in analysis.request, bool(varied(analysis))
    charts = overview.overview_chart(analysis, shown[0]) if shown and (grouped or varies) else []
    methods = " ".join([section.methods, *overview.methods(analysis)])
    section = evolve(section, figures=[*charts, *section.figures], methods=methods)
    if grouped:
        section = evolve(section, answer=overview.groups_answer(main) or section.answer, remark="")
    remark = claims.claims_remark(main) or (
        overview.range_across(analysis, "analyses") if varies else section.remark
    )
    if not remark and not grouped and len(main.estimators) > 1:
        remark = overview.range_across(main, "methods")
    assumed = [scenario_table(analysis)] if "scenario" in analysis.request else []
    tables = [*estimates, *claims.claims_table(analysis), *comparisons, *listings.own_tests(main)]
    return evolve(
        section,
        remark=" ".join(filter(None, [remark, "" if grouped else section.tipping])),
        tables=[*tables, *section.tables],
        diagnostics=[*conventional(main), *section.diagnostics, *assumed],
    )


def _from_plugins(analysis: Analysis) -> list[Section]:
    """Of the estimators' answers, only that of the one named first is kept."""
    hooks = registry().manager.hook.dxeval_report.get_hookimpls()
    general = [part for hook in hooks for part in _asked(hook.function, hook.plugin_name, analysis)]
    if analysis.verb != "estimate":
        return sorted(general, key=lambda part: part.closing)
    makers = {estimator.section: estimator.name for estimator in analysis.estimators.values()}
    made = {make: _asked(make, name, analysis) for make, name in makers.items()}
    own = [part for parts in made.values() for part in parts]
    described = {
        title
        for title, each in analysis.estimators.items()
        if any(part.methods for part in made[each.section])
    }
    titles = list(dict.fromkeys(run.estimator for run in analysis.runs))
    if described and (others := [title for title in titles if title not in described]):
        own.append(Section(methods=f"The data were also analysed with {listed(map(format_label, others))}."))
    if missing := [title for title in titles if title not in analysis.estimators]:
        own.append(
            _left_out(
                f"The words and figures of {listed(missing)} are left out, as a plugin is missing.", analysis
            )
        )
    first = next((part for part in own if part.answer), None)
    own = [part if part is first else evolve(part, answer="", remark="") for part in own]
    return sorted([*general, *own], key=lambda part: part.closing)


def _asked(make: Callable[[Analysis], Any], owner: str, analysis: Analysis) -> list[Section]:
    try:
        given = make(analysis)
    except Exception as error:
        # The numbers stand without a plugin's words, and a long fit must not be lost to them.
        if isinstance(error, InputError):
            given = _left_out(
                f"Some words and figures are left out, as a plugin is missing. {error}", analysis
            )
        else:
            given = _left_out(f"{owner} could not add to this report: {located(error)}", analysis)
    return [given] if isinstance(given, Section) else list(filter(None, given or ()))


def _left_out(reason: str, analysis: Analysis) -> Section:
    warnings.warn(f"{analysis.name}: {reason}", PluginWarning, stacklevel=1)
    return Section(cautions=[reason])


def located(error: Exception) -> str:
    """An error in a plugin's code, with the last line of it that was run outside the usual libraries."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not _LIBRARIES & set(Path(frame.filename).parts)] or frames
    return f"{without_folders(repr(error))}, at line {own[-1].lineno} of {Path(own[-1].filename).name}."


def _merged(sections: Sequence[Section]) -> Section:
    lists: dict[str, Any] = {
        part: list(dict.fromkeys(item for section in sections for item in getattr(section, part)))
        for part in ("cautions", "figures", "tables", "diagnostics", "assumptions", "references")
    }
    return Section(
        answer=" ".join(filter(None, (section.answer for section in sections))),
        remark=" ".join(filter(None, (section.remark for section in sections))),
        tipping=next(filter(None, (section.tipping for section in sections)), ""),
        methods=" ".join(filter(None, (section.methods for section in sections))),
        **lists,
    )
