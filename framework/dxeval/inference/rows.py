"""Tidy rows for a batch: labels are attached once, here, and pandas only at the very end."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from attrs import evolve, frozen

from dxeval.arrays import Array
from dxeval.errors import InputError, suggestion


def label_array(labels: Sequence[Any] | Array) -> Array:
    """Numbers as they are, and anything else as text."""
    array = np.asarray(labels)
    return array if array.dtype.kind in "iuf" else np.array([str(label) for label in labels], dtype=object)


def stack_columns(tables: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """One table after another, along the last axis. A column that a table lacks is blank there."""
    if len(tables) == 1:
        return dict(tables[0])
    shapes = [next(iter(table.values())).shape for table in tables]
    examples = {name: column for table in tables for name, column in table.items()}
    examples |= {name: column for table in tables for name, column in table.items() if column.dtype == object}
    return {
        name: np.concatenate(
            [
                table[name] if name in table else _blank(example, shape)
                for table, shape in zip(tables, shapes, strict=True)
            ],
            axis=-1,
        )
        for name, example in examples.items()
    }


def _blank(example: Array, shape: tuple[int, ...]) -> Array:
    return np.full(shape, "", dtype=object) if example.dtype == object else np.full(shape, np.nan)


@frozen(eq=False)
class Rows:
    """The rows of one estimand or hypothesis: `keys` shaped (row,) and `values` shaped (replicate, row)."""

    keys: Mapping[str, Array]
    values: Mapping[str, Array]

    @classmethod
    def flatten(cls, labels: Mapping[str, Array], values: Mapping[str, Any], replicates: int) -> Self:
        """From values that broadcast to (replicate, *dimensions of `labels`)."""
        shape = tuple(len(label) for label in labels.values())
        positions = np.indices(shape).reshape(len(shape), -1) if shape else ()
        columns = {
            name: np.asarray(value, dtype=object if name == "note" else float)
            for name, value in values.items()
        }
        return cls(
            {dim: label[at] for (dim, label), at in zip(labels.items(), positions, strict=True)},
            {
                name: np.broadcast_to(column, (replicates, *shape)).reshape(replicates, -1)
                for name, column in columns.items()
            },
        )

    @classmethod
    def stack(cls, parts: Sequence[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        keys = stack_columns([{"": np.zeros(len(part)), **part.keys} for part in parts])
        del keys[""]
        return cls(keys, stack_columns([part.values for part in parts]))

    def __len__(self) -> int:
        return next(iter(self.values.values())).shape[1]

    def labelled(self, **labels: Any) -> Self:
        """With the same further keys on every row."""
        added = {name: label_array([label]).repeat(len(self)) for name, label in labels.items()}
        return evolve(self, keys={**self.keys, **added})

    def having(self, key: Mapping[str, Any]) -> Rows:
        """The rows with these keys, which are then dropped."""
        kept = np.all([np.ones(len(self), bool), *(self.keys[name] == key[name] for name in key)], axis=0)
        return Rows({name: own for name, own in self.keys.items() if name not in key}, self.values).where(
            kept
        )

    def first(self, replicates: int) -> Rows:
        return Rows(self.keys, {name: values[:replicates] for name, values in self.values.items()})

    def where(self, kept: Array) -> Rows:
        return Rows(
            *({name: own[..., kept] for name, own in part.items()} for part in (self.keys, self.values))
        )

    def matching(self, picks: Mapping[str, Any]) -> Array:
        """Positions of the rows with these keys. Comparisons count only if a pick asks for one."""
        chosen = np.ones(len(self), dtype=bool)
        if "contrast" in self.keys and not picks.keys() & {"contrast", "versus"}:
            chosen = self.keys["contrast"] == ""
        for name, wanted in picks.items():
            if name not in self.keys:
                raise InputError(f"There is no dimension {name!r}. {suggestion(name, self.keys)}")
            labels = self.keys[name]
            same = labels == (str(wanted) if labels.dtype == object else wanted)
            if not same.any():
                raise InputError(
                    f"No {name} is {wanted!r}. {suggestion(wanted, filter(None, map(str, labels)))}"
                )
            chosen = chosen & same
        return np.flatnonzero(chosen)

    def varying(self, positions: Array) -> list[str]:
        """The keys that tell these rows apart."""
        return [name for name, labels in self.keys.items() if len(set(map(str, labels[positions]))) > 1]

    def identities(self) -> list[frozenset[tuple[str, Any]]]:
        """What each row is about, so that an estimate can meet its truth."""
        columns = {name: column.tolist() for name, column in self.keys.items()}
        return [
            frozenset(
                (name, column[row])
                for name, column in columns.items()
                if column[row] == column[row] and column[row] != ""
            )
            for row in range(len(self))
        ]
