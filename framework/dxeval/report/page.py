"""The report: one HTML page that needs nothing else."""

import base64
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd
from attrs import frozen

from dxeval.core.cautions import Caution
from dxeval.core.registry import PluginWarning
from dxeval.errors import UnknownFigure, suggestion
from dxeval.files import figure_prefix
from dxeval.inference.analysis import Analysis
from dxeval.inference.record import Record
from dxeval.inference.variants import first_variant
from dxeval.report import assembly, listings
from dxeval.reporting.numbers import format_label
from dxeval.reporting.options import ReportOptions
from dxeval.reporting.sections import Chart, Listing, Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@frozen
class Page:
    """The HTML, and by the names of their files, each figure's bytes and each table's text."""

    html: str
    figures: dict[str, bytes]
    tables: dict[str, pd.DataFrame]


def _named[T: Chart | Listing](
    analysis: Analysis, items: Iterable[Any], kind: type[T]
) -> Iterator[tuple[str, T]]:
    """Each of one kind, with a name that is safe for a file, and unique whatever its case."""
    taken: set[str] = set()
    for item in (item for item in items if isinstance(item, kind)):
        words = item.name or "_".join(re.findall(r"\w+", item.caption.lower())[:5])
        name = stem = figure_prefix(analysis.name) + re.sub(r"\W+", "_", words)[:40]
        number = 1
        while name.lower() in taken:
            name = f"{stem}_{(number := number + 1)}"
        taken.add(name.lower())
        yield name, item


def drawn_figures(record: Record, options: ReportOptions) -> dict[str, Figure]:
    from dxeval.report.figures import draw

    drawn: dict[str, Figure] = {}
    for analysis in record.analyses:
        with assembly.in_words_of(analysis, options):
            section = assembly.assemble(analysis)
            charts = _named(analysis, (*section.figures, *section.diagnostics), Chart)
            drawn |= {name: draw(chart) for name, chart in charts}
    return drawn


def build(
    record: Record, spec: str, options: ReportOptions, formats: Sequence[str], edited: Mapping[str, Figure]
) -> Page:
    """A figure in `edited` stands in for the one of that name."""
    from dxeval.report.figures import render

    files, tables, parts, names = dict[str, bytes](), dict[str, pd.DataFrame](), [], []
    for analysis in record.analyses:
        with assembly.in_words_of(analysis, options):
            part = _part(analysis)
            section, part["images"] = part["section"], {}
            for name, chart in _named(analysis, (*section.figures, *section.diagnostics), Chart):
                names.append(name)
                try:
                    rendered = render(edited.get(name, chart), formats)
                except Exception as error:
                    # The numbers stand without a figure, and a long fit must not be lost to one.
                    part["alerts"].append(f"The figure {name} could not be drawn: {assembly.located(error)}")
                    warnings.warn(part["alerts"][-1], PluginWarning, stacklevel=1)
                    continue
                files |= {f"{name}.{suffix}": content for suffix, content in rendered.files.items()}
                part["images"][chart] = (base64.b64encode(rendered.files["svg"]).decode(), rendered.width)
        every = _named(analysis, (*section.tables, *section.diagnostics, *part["parameters"]), Listing)
        tables |= {f"{name}.csv": _for_file(listing) for name, listing in every}
        parts.append(part)
    if unknown := [name for name in edited if name not in names]:
        raise UnknownFigure(f"The report has no figure {unknown[0]!r}. {suggestion(unknown[0], names)}")
    return Page(
        _templates().get_template("page.html").render(record=record, parts=parts, spec=spec), files, tables
    )


def _for_file(listing: Listing) -> pd.DataFrame:
    """Numbers stay whole, and the footnotes follow the rows."""
    rows = listing.rows.map(lambda cell: cell.replace("\n", "; ") if isinstance(cell, str) else cell)
    notes = [[note, *[""] * (rows.shape[1] - 1)] for note in listing.footnotes]
    return pd.DataFrame(
        [*rows.astype(object).to_numpy().tolist(), *notes], columns=rows.columns, dtype=object
    )


def notebook(record: Record, options: ReportOptions) -> str:
    """The answers and tables, without the figures."""
    parts = []
    for analysis in record.analyses:
        with assembly.in_words_of(analysis, options):
            parts.append(_part(analysis))
    return _templates().get_template("notebook.html").render(record=record, parts=parts)


def _part(analysis: Analysis) -> dict[str, Any]:
    section: Section = assembly.assemble(analysis)
    return {
        "analysis": analysis,
        "title": format_label(analysis.name),
        "section": section,
        "alerts": assembly.alerts(analysis),
        "cautions": [*assembly.cautions(analysis), *(Caution("report", text) for text in section.cautions)],
        "notes": [note for note in assembly.notes(analysis) if note not in section.cautions],
        "references": sorted({getattr(each, "entry", each) for each in section.references}),
        "parameters": listings.parameters(first_variant(analysis)),
    }


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dxeval.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"as_text": listings.as_text, "shortened": listings.shortened}
    environment.tests |= {
        "chart": lambda x: isinstance(x, Chart),
        "listing": lambda x: isinstance(x, Listing),
    }
    environment.tests["numeric"] = lambda cell: bool(re.match(r"[−<>∞\d]", cell)) and len(cell) < 45
    return environment
