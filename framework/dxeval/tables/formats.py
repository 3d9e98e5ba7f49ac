"""From a file to a sheet. A file's first bytes say what it is, since its suffix often does not."""

import io
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import pandas as pd
from attrs import evolve

from dxeval.errors import DxevalError, InputError, suggestion
from dxeval.tables import limits
from dxeval.tables.cells import cells_of, labelled_cells
from dxeval.tables.columns import Search
from dxeval.tables.delimited import read_delimited
from dxeval.tables.sheet import Sheet, sheet_of_frame
from dxeval.tables.source import Source
from dxeval.tables.workbooks import SIGNATURES, read_workbook

Reader = Callable[[bytes], pd.DataFrame]

#: PDF, gzip (and so R's files), RTF, XML and HTML.
_FOREIGN = (b"%PDF", b"\x1f\x8b", b"{\\rtf", b"<?xml", b"<html", b"<!DOCTYPE", b"<table")


#: By suffix: what messages call it, how it starts, and its reader in pyreadstat.
_STATISTICAL = {
    ".dta": ("a Stata file", (b"<stata_dta>",), "read_dta"),
    ".sav": ("an SPSS file", (b"$FL2", b"$FL3"), "read_sav"),
    ".sas7bdat": ("a SAS file", (bytes(12) + b"\xc2\xea\x81\x60",), "read_sas7bdat"),
    ".xpt": ("a SAS transport file", (b"HEADER RECORD*******LIB",), "read_xport"),
}


def load(path: Path) -> bytes:
    try:
        if path.is_file():
            limits.check_bytes(path.stat().st_size)
            return path.read_bytes()
        if path.exists():
            raise InputError("This is not a file.")
        near = suggestion(path.name, (other.name for other in path.parent.glob("*")))
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"The file cannot be opened: {getattr(error, 'strerror', error)}.") from None
    hint = f" {near}" if near.startswith("Did") else ""
    raise InputError(f"There is no such file in {path.parent.absolute()}.{hint}")


def read_sheet(content: bytes, source: Source, search: Search, own: Mapping[str, Reader]) -> Sheet:
    suffix = Path(source.path).suffix.lower()
    if not content:
        raise InputError("The file is empty.")
    if content.startswith(SIGNATURES) and suffix not in own:
        return read_workbook(content, source.sheet, search)
    if source.sheet is not None:
        raise InputError("This is not a workbook, so it has no `sheet`.")
    if suffix in own:
        return _read_with(lambda content: _sheet(own[suffix](content)), content, f"a {suffix} file")
    if content.startswith(b"PAR1") or suffix == ".parquet":
        return _read_with(_read_parquet, content, "a Parquet file")
    by_start = (each for each in _STATISTICAL.values() if content.startswith(each[1]))
    if statistical := next(by_start, _STATISTICAL.get(suffix)):
        kind, _, reader = statistical
        return _read_with(partial(_read_labelled, reader), content, kind)
    if content.startswith(_FOREIGN):
        suffixes = (".csv", ".xlsx", ".xls", ".ods", *_STATISTICAL, ".parquet", *own)
        known = ", ".join(each.lstrip(".") for each in suffixes)
        raise InputError(f"This kind of file cannot be read. Save the table as one of: {known}.")
    return read_delimited(content, source, search)


def _read_with(reader: Callable[[bytes], Sheet], content: bytes, kind: str) -> Sheet:
    try:
        return reader(content)
    except DxevalError:
        raise
    except Exception as error:  # a parser given damaged bytes may raise anything
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"This cannot be read as {kind}: {reason!r}") from error


def _sheet(frame: pd.DataFrame) -> Sheet:
    limits.check_shape(*frame.shape)
    return sheet_of_frame(frame)


def _read_labelled(reader: str, content: bytes) -> Sheet:
    import pyreadstat

    read = getattr(pyreadstat, reader)
    _, about = read(io.BytesIO(content), metadataonly=True)
    limits.check_shape(about.number_rows or 0, about.number_columns)
    frame, about = read(io.BytesIO(content))
    singles = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    sheet = _sheet(frame.astype(dict.fromkeys(singles, "float32")).infer_objects())
    # SPSS can label text too, which is read as it stands.
    labels = {
        name: own
        for name, own in about.variable_value_labels.items()
        if about.readstat_variable_types[name] != "string"
    }
    columns = [
        labelled_cells(cells_of(frame[name].astype(float)), labels[name]) if name in labels else cells
        for name, cells in zip(frame, sheet.columns, strict=True)
    ]
    described = zip(columns, about.column_labels, strict=True)
    return evolve(sheet, columns=[evolve(cells, description=text or "") for cells, text in described])


def _read_parquet(content: bytes) -> Sheet:
    try:
        from pyarrow import BufferReader, parquet
    except ImportError:
        raise InputError("Reading Parquet needs the extra 'parquet': pip install pyarrow") from None
    about = parquet.read_metadata(BufferReader(content))
    groups = [about.row_group(number) for number in range(about.num_row_groups)]
    limits.check_shape(sum(group.num_rows for group in groups), about.num_columns)
    limits.check_bytes(sum(group.total_byte_size for group in groups), "Unpacked, the file")
    # As dictionaries, a long text that many rows share is held once.
    table = parquet.ParquetFile(BufferReader(content), read_dictionary=about.schema.names).read(
        use_threads=False
    )
    table.validate(full=True)
    return _sheet(table.to_pandas(use_threads=False))
