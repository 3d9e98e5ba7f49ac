"""Finished blocks on disk, so that a killed run resumes. They hold plain arrays, and never code."""

import hashlib
import json
import sys
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from dxeval.core.provenance import versions
from dxeval.core.structuring import describe
from dxeval.files import written_whole
from dxeval.inference.rows import Rows
from dxeval.running.blocks import Block
from dxeval.running.outcomes import Outcome
from dxeval.running.seeding import digest


def path_of(block: Block, folder: Path) -> Path:
    """Named after all that decides its numbers, so that no other block can be taken for it."""
    experiment = block.experiment
    components = (block, experiment.design, *experiment.estimators, *experiment.estimands)
    code = [_source_hash(name) for name in sorted({type(c).__module__.split(".")[0] for c in components})]
    return folder / f"{digest(describe(block), versions(), code)}.npz"


@cache
def _source_hash(package: str) -> str:
    """A plugin under development changes without its version."""
    module = sys.modules[package]
    files = [
        file for folder in getattr(module, "__path__", ()) for file in sorted(Path(folder).rglob("*.py"))
    ]
    if not files and getattr(module, "__file__", None):
        files = [Path(str(module.__file__))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def save(outcomes: list[Outcome], path: Path) -> None:
    arrays: dict[str, np.ndarray] = {}

    def keep(array: np.ndarray) -> dict[str, object]:
        """Text goes into the index, with its codes as the array."""
        name, words = str(len(arrays)), None
        if array.dtype == object:
            codes, words = pd.factorize(array.ravel())
            array = codes.reshape(array.shape)
        arrays[name] = array
        return {"array": name, "words": None if words is None else list(words)}

    def columns(rows: Rows) -> list[dict[str, object]]:
        return [{name: keep(array) for name, array in part.items()} for part in (rows.keys, rows.values)]

    index = [
        [
            keep(o.failure),
            *({title: columns(rows) for title, rows in p.items()} for p in (o.estimates, o.tests)),
        ]
        for o in outcomes
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, index=json.dumps(index), **arrays)


def load(path: Path) -> list[Outcome] | None:
    """The block's outcomes, or None if they are absent or damaged."""
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file))
    except OSError, ValueError, EOFError, BadZipFile:
        return None

    def fetch(kept: dict[str, str]) -> np.ndarray:
        array = arrays[kept["array"]]
        return array if kept["words"] is None else np.array(kept["words"], dtype=object)[array]

    def rows(columns: list[dict[str, dict[str, str]]]) -> Rows:
        return Rows(*({name: fetch(kept) for name, kept in part.items()} for part in columns))

    return [
        Outcome(fetch(failure), *({title: rows(columns) for title, columns in p.items()} for p in parts))
        for failure, *parts in json.loads(str(arrays["index"]))
    ]
