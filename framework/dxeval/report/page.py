"""The report: one HTML page that needs nothing else."""

import base64
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import jinja2
from attrs import frozen

from dxeval.core.cautions import Caution
from dxeval.core.registry import PluginWarning
from dxeval.files import figure_prefix
from dxeval.inference.analysis import Analysis
from dxeval.inference.record import Record
from dxeval.report import assembly, listings
from dxeval.reporting.sections import Chart, Listing, Section


@frozen
class Page:
    """The HTML, and each figure's files by name."""

    html: str
    figures: dict[str, bytes]


def named_charts(analysis: Analysis, section: Section) -> Iterator[tuple[str, Chart]]:
    """Each chart, with a name that is safe for a file, and unique whatever its case."""
    taken: set[str] = set()
    for chart in (item for item in (*section.figures, *section.diagnostics) if isinstance(item, Chart)):
        name = stem = figure_prefix(analysis.name) + re.sub(r"\W+", "_", chart.name)[:40]
        while name.lower() in taken:
            name = f"{stem}_{len(taken) + 1}" if name == stem else f"{name}_"
        taken.add(name.lower())
        yield name, chart


def build(record: Record, spec: str, formats: Sequence[str] = ("svg",)) -> Page:
    from dxeval.report.figures import render

    files, parts = dict[str, bytes](), []
    for analysis in record.analyses:
        section, images, alerts = assembly.assemble(analysis), {}, assembly.alerts(analysis)
        for name, chart in named_charts(analysis, section):
            try:
                rendered = render(chart, formats)
            except Exception as error:
                # The numbers stand without a figure, and a long fit must not be lost to one.
                alerts.append(f"The figure {name} could not be drawn: {assembly.located(error)}")
                warnings.warn(alerts[-1], PluginWarning, stacklevel=1)
                continue
            files |= {f"{name}.{suffix}": content for suffix, content in rendered.items()}
            images[chart] = base64.b64encode(rendered["svg"]).decode()
        parts.append(_part(analysis, section, alerts) | {"images": images})
    return Page(_templates().get_template("page.html").render(record=record, parts=parts, spec=spec), files)


def notebook(record: Record) -> str:
    """The answers and tables, without the figures."""
    parts = [_part(a, assembly.assemble(a), assembly.alerts(a)) for a in record.analyses]
    return _templates().get_template("notebook.html").render(record=record, parts=parts)


def _part(analysis: Analysis, section: Section, alerts: list[str]) -> dict[str, Any]:
    return {
        "analysis": analysis,
        "section": section,
        "alerts": alerts,
        "cautions": [*assembly.cautions(analysis), *(Caution("report", text) for text in section.cautions)],
        "notes": [note for note in assembly.notes(analysis) if note not in section.cautions],
        "references": sorted({getattr(each, "entry", each) for each in section.references}),
        "parameters": listings.parameters(analysis),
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
    environment.filters["as_text"] = listings.as_text
    environment.tests |= {
        "chart": lambda x: isinstance(x, Chart),
        "listing": lambda x: isinstance(x, Listing),
    }
    environment.tests["numeric"] = lambda cell: bool(re.match(r"[−<>∞\d]", cell)) and len(cell) < 45
    return environment
