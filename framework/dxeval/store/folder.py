"""The output folder. Only files that dxeval itself wrote there are ever replaced or removed."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile

import pandas as pd
from attrs import frozen

from dxeval.errors import InputError
from dxeval.files import figure_prefix, replace_together, write_whole
from dxeval.inference.record import TABLES, Record

STORE, REPORT = "results.nc", "report.html"
_MANIFEST = ".dxeval.json"
_OF_THE_REPORT = re.compile(r"figures/[^/\\]+\.(svg|pdf|png)|tables/[^/\\]+\.csv")
_SUBFOLDERS = ("figures", "tables")
_FIXED_NAMES = (STORE, REPORT, *(f"{table}.csv" for table in TABLES))


@frozen
class Folder:
    path: Path

    def checkpoints(self, spec: Path) -> Path:
        """Each spec that writes here has its own."""
        return self.path / ".dxeval-blocks" / _hash(os.fsencode(spec.resolve()))[:12]

    def written(self) -> dict[str, list[str]]:
        """For each file of an earlier run, its hash; or two, if that run was cut short while replacing it."""
        try:
            listed = {
                name: list(known) for name, known in json.loads((self.path / _MANIFEST).read_text()).items()
            }
        except OSError, ValueError, TypeError, AttributeError:
            return {}
        return {
            name: known
            for name, known in listed.items()
            if name in _FIXED_NAMES or _OF_THE_REPORT.fullmatch(name)
        }

    def check(self, analyses: Iterable[str], inputs: Iterable[Path], report: bool) -> None:
        """Refuse, before any work is done, what `write` would refuse afterwards."""
        folders = (*(self.path / each for each in _SUBFOLDERS), self.path, *self.path.parents)
        if any(folder.exists() and not folder.is_dir() for folder in folders):
            raise InputError(f"A file stands where the folder {self.path} must go. Choose another --out.")
        nearest = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        try:
            TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise InputError(
                f"Nothing can be written in {nearest}: {error.strerror}. Choose another --out."
            ) from None
        prefixes = tuple(
            f"{each}/{figure_prefix(name)}" for name in analyses for each in _SUBFOLDERS if report
        )
        present = (f"{each}/{file.name}" for each in _SUBFOLDERS for file in self.path.glob(f"{each}/*"))
        names = [name for name in _FIXED_NAMES if report or name != REPORT]
        names += [name for name in present if name.startswith(prefixes) and _OF_THE_REPORT.fullmatch(name)]
        sources, ours = {path.resolve() for path in inputs}, self.written()
        for name in names:
            if (self.path / name).resolve() in sources:
                raise InputError(
                    f"{self.path / name} is an input, and would be replaced. Choose another --out."
                )
            self._refuse_unless(name, ours.get(name, []))

    def write(self, files: Mapping[str, bytes], keep: str = "") -> None:
        """Put all the files in place or none, and remove those of an earlier run that they outdate."""
        earlier = self.written()
        current = {name: [_hash(content)] for name, content in files.items()}
        either = earlier | {name: [*earlier.get(name, []), *known] for name, known in current.items()}
        for name in files:
            self._refuse_unless(name, either[name])
        # The list of our files is in place before any of them.
        replace_together(
            {
                self.path / name: content
                for name, content in {_MANIFEST: json.dumps(either).encode(), **files}.items()
            }
        )
        for name in earlier.keys() - current.keys():
            if name == keep:
                current[name] = earlier[name]
            elif self._holds(name, earlier[name]):
                try:
                    (self.path / name).unlink()
                except OSError:
                    current[name] = earlier[name]  # It is open elsewhere. The next run removes it.
        write_whole(self.path / _MANIFEST, json.dumps(current, sort_keys=True).encode())

    def _holds(self, name: str, hashes: list[str]) -> bool:
        return (self.path / name).is_file() and _hash((self.path / name).read_bytes()) in hashes

    def _refuse_unless(self, name: str, hashes: list[str]) -> None:
        if (self.path / name).exists() and not self._holds(name, hashes):
            raise InputError(
                f"{self.path / name} was edited, or was not written by dxeval, and would be replaced. "
                "Move it, or choose another --out."
            )


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def csv_files(record: Record) -> dict[str, bytes]:
    tables = {name: getattr(record, name) for name in TABLES}
    return {f"{name}.csv": csv_bytes(table) for name, table in tables.items() if len(table)}


def csv_bytes(table: pd.DataFrame) -> bytes:
    """Excel takes a file for UTF-8 only if it has a byte-order mark."""
    columns = [column if column.dtype.kind in "iuf" else column.map(_inert) for _, column in table.items()]
    header = [str(_inert(name)) for name in table.columns]
    inert = pd.concat(columns, axis=1) if columns else table
    return inert.to_csv(index=False, header=header).encode("utf-8-sig")


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]", cell) else cell
