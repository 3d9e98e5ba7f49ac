"""A result as plain text. Users' text can neither style a terminal nor command it."""

from rich.cells import cell_len, set_cell_size

from dxeval.inference.analysis import Analysis
from dxeval.inference.record import Record
from dxeval.report import assembly, listings
from dxeval.reporting.options import ReportOptions
from dxeval.reporting.sections import Listing
from dxeval.text import paragraph, printable

_LEADS = {"serious": "SERIOUS: ", "moderate": "Caution: ", "minor": ""}


def summary(record: Record, options: ReportOptions) -> str:
    parts = [printable(record.title)] if record.title else []
    for analysis in record.analyses:
        with assembly.in_words_of(analysis, options):
            parts += _analysis(analysis)
    return "\n\n".join(parts)


def _analysis(analysis: Analysis) -> list[str]:
    design = analysis.request.get("design", {}).get("type")
    title = printable(
        f"{analysis.name}: {analysis.verb}, {design}" if design else f"{analysis.name}: {analysis.verb}"
    )
    parts = [f"{title}\n{'=' * cell_len(title)}"]
    parts += [paragraph(alert, "! ") for alert in assembly.alerts(analysis)]
    parts += [table(listings.shortened(listing)) for listing in listings.results(analysis)]
    if cautions := assembly.cautions(analysis):
        parts.append("\n".join(paragraph(f"{_LEADS[each.severity]}{each.text}", "* ") for each in cautions))
    if notes := assembly.notes(analysis):
        parts.append("\n".join(paragraph(note, "- ") for note in notes))
    return parts


def table(listing: Listing) -> str:
    columns = [[printable(c) for c in (name, *cells)] for name, cells in listings.as_text(listing).items()]
    widths = [max(map(cell_len, column)) for column in columns]
    header, *rows = zip(*columns, strict=True)
    lines = [header, ["-" * width for width in widths], *rows]
    body = ["  ".join(map(set_cell_size, line, widths, strict=True)).rstrip() for line in lines]
    return "\n".join([listing.caption, *body, *map(paragraph, listing.footnotes)])
