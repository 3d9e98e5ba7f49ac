"""Excel and OpenDocument files. The sheet is the one on which a row names the design's columns."""

import io
import marshal
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from attrs import evolve

from dxeval.errors import InputError, suggestion
from dxeval.tables import limits
from dxeval.tables.columns import Search, positions_named
from dxeval.tables.sheet import Header, Row, Sheet, find_header, sheet_under
from dxeval.tables.spellings import UNCALCULATED

#: How zip archives (xlsx, ods) and compound files (xls) begin.
SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_workbook(content: bytes, wanted: str | None, search: Search) -> Sheet:
    sheets, uncalculated = _unpack(content)
    names = [name for name, _, _ in sheets]
    if wanted is not None:
        sheets = [sheets[position] for position in positions_named(wanted, names)]
        if not sheets:
            raise InputError(f"There is no sheet {wanted!r}. {suggestion(wanted, names)}")
    headers = [find_header(rows, search) for _, _, rows in sheets]
    merits = [
        _merit(header, visible, rows) for header, (_, visible, rows) in zip(headers, sheets, strict=True)
    ]
    best = [position for position, merit in enumerate(merits) if merit == max(merits)]
    if not best:
        raise InputError("There is no table in it.")
    if len(best) > 1 and headers[best[0]].score[2]:
        rivals = [sheets[position][0] for position in best]
        raise InputError(
            f"The data could be on any of the sheets {', '.join(map(repr, rivals))}. "
            f"Say which: `data: {{path: ..., sheet: {rivals[0]!r}}}`."
        )
    position = max(best, key=lambda position: headers[position].merit)
    name, _, rows = sheets[position]
    for row, column in uncalculated.get(name, ()):
        rows += [[] for _ in range(row + 1 - len(rows))]
        rows[row] = [
            *rows[row][:column],
            *[""] * (column - len(rows[row])),
            UNCALCULATED,
            *rows[row][column + 1 :],
        ]
    sheet = sheet_under(headers[position], rows, search)
    return evolve(sheet, name=name if len(names) > 1 else "", uncalculated=bool(uncalculated.get(name)))


def _merit(header: Header, visible: bool, rows: list[Row]) -> tuple[int, ...]:
    """Sheets are rivals unless one has more of what matters: a further label or covariate does not decide."""
    required, additive, named = header.score
    has_data = named > 0 and len(rows) > header.position + 1
    return required, additive > 1, has_data, visible, 0 if required or additive > 1 else named


def _unpack(content: bytes) -> tuple[list[tuple[str, bool, list[Row]]], dict[str, list[tuple[int, int]]]]:
    """Each sheet's name, visibility and rows; and by sheet, the cells whose formulas have no value."""
    damaged = InputError(
        "This cannot be read as a workbook. It may be damaged, have a password, or be another kind of file."
    )
    if content.startswith(b"PK"):
        try:
            parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        except zipfile.BadZipFile, ValueError, NotImplementedError:
            raise damaged from None
        limits.check_bytes(sum(part.file_size for part in parts), "Unpacked, the workbook")
    # A few bytes can ask for billions of cells, and calamine then aborts the process that it runs in.
    script = Path(__file__).with_name("workbook_process.py")
    command = [sys.executable, "-P", str(script), str(limits.WORKBOOK_MEMORY), str(limits.SHEET_CELLS)]
    try:
        done = subprocess.run(command, input=content, capture_output=True, timeout=limits.WORKBOOK_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError(f"Reading it took over the limit of {limits.WORKBOOK_SECONDS} seconds.") from None
    if done.returncode and re.search(rb"(?i)memory|limit", done.stderr):
        raise InputError(
            f"The workbook is past the limit of {limits.WORKBOOK_MEMORY / 1e9:g} GB of memory, or of "
            f"{limits.SHEET_CELLS:,} cells a sheet. Delete any stray cells far from the table, or save the "
            "sheet as CSV."
        )
    if done.returncode:
        raise damaged
    return marshal.loads(done.stdout)
