"""A script that turns a workbook on standard input into rows on standard output, under a memory cap."""

import contextlib
import io
import marshal
import re
import sys
import zipfile
from typing import Any

from defusedxml import ElementTree
from python_calamine import (
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)


def _plain(cell: Any) -> float | str:
    if type(cell) in (float, str):
        return cell
    return cell.value if isinstance(cell, CellError) else str(cell)


def _uncalculated(content: bytes) -> dict[str, list[tuple[int, int]]]:
    """By sheet, the cells of an xlsx file whose formula has no value, or only its writer's stand-in of 0."""
    archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    if archive is None or "xl/workbook.xml" not in archive.namelist():
        return {}
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    flagged = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/xl/") for link in links}
    found = {}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        xml = archive.read(parts[next(value for name, value in sheet.items() if name.endswith("}id"))])
        cells = ElementTree.fromstring(xml).iterfind(".//{*}c[{*}f]") if re.search(rb"[<:]f[ >]", xml) else ()
        found[sheet.get("name", "")] = [
            _place(cell.get("r", "A1"))
            for cell in cells
            if cell.findtext("{*}v", "") in (["0", ""] if flagged else [""]) and cell.get("t") != "str"
        ]
    return found


def _place(reference: str) -> tuple[int, int]:
    """The row and the column of a cell such as AB12, from 0."""
    letters = reference.rstrip("0123456789")
    column = sum(26**power * (ord(letter) - 64) for power, letter in enumerate(reversed(letters)))
    return int(reference[len(letters) :]) - 1, column - 1


def _rows(workbook: CalamineWorkbook, name: str, most_cells: int) -> list[list[float | str]]:
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = workbook.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > most_cells:
        raise MemoryError
    rows = [list(map(_plain, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    # A cell merged down several rows applies to each of them.
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


if __name__ == "__main__":
    memory, most_cells = map(int, sys.argv[1:])
    with contextlib.suppress(ImportError, ValueError, OSError):  # not every system has such caps
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    content = sys.stdin.buffer.read()
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [
        (about.name, about.visible == SheetVisibleEnum.Visible, _rows(workbook, about.name, most_cells))
        for about in workbook.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet
    ]
    marshal.dump((sheets, _uncalculated(content)), sys.stdout.buffer)
