"""What an estimator gave for some replicates, and how several batches of that become one."""

from collections.abc import Mapping, Sequence

import numpy as np
from attrs import frozen

from dxeval.arrays import Array
from dxeval.inference.rows import Rows


@frozen(eq=False)
class Outcome:
    """What one estimator gave for a block. If every replicate failed, there may be no rows."""

    failure: Array
    estimates: Mapping[str, Rows]
    tests: Mapping[str, Rows]

    @classmethod
    def of(cls, parts: Sequence[Outcome]) -> Outcome:
        """Several batches as one."""
        if len(parts) == 1:
            return parts[0]
        failure = np.concatenate([each.failure for each in parts])
        return cls(failure, _joined(parts, "estimates"), _joined(parts, "tests"))

    def first(self, replicates: int) -> Outcome:
        estimates, tests = (
            {title: rows.first(replicates) for title, rows in named.items()}
            for named in (self.estimates, self.tests)
        )
        return Outcome(self.failure[:replicates], estimates, tests)


def _joined(outcomes: Sequence[Outcome], part: str) -> dict[str, Rows]:
    """The "estimates" or "tests" of one estimator's blocks, as one batch."""
    by_block = [getattr(outcome, part) for outcome in outcomes]
    joined = {}
    for title in dict.fromkeys(title for named in by_block for title in named):
        model = _every_row([named[title] for named in by_block if title in named])
        pieces = [
            _matched(named.get(title), model, each.failure)
            for named, each in zip(by_block, outcomes, strict=True)
        ]
        values = {name: np.concatenate([piece[name] for piece in pieces]) for name in model.values}
        joined[title] = Rows(model.keys, values)
    return joined


def _every_row(blocks: Sequence[Rows]) -> Rows:
    """Each row that any block has, with the values of one replicate."""
    if all(_same_rows(blocks[0], rows) for rows in blocks):
        return blocks[0]
    stacked = Rows.stack([rows.first(1) for rows in blocks])
    last = {identity: row for row, identity in enumerate(stacked.identities())}
    return stacked.where(np.array(list(last.values())))


def _same_rows(first: Rows, second: Rows) -> bool:
    return first is second or (
        first.values.keys() == second.values.keys() and first.identities() == second.identities()
    )


def _matched(rows: Rows | None, model: Rows, failure: Array) -> Mapping[str, Array]:
    """A block's values in the model's rows. A row that the block lacks is a failure, not an omission."""
    if rows and _same_rows(rows, model):
        return rows.values
    shape = (len(failure), len(model))
    values = {name: np.full(shape, np.nan) for name in model.values}
    values["note"] = np.broadcast_to(failure[:, None], shape).copy()
    if rows:
        positions = {identity: row for row, identity in enumerate(model.identities())}
        places = [positions[identity] for identity in rows.identities()]
        for name, column in rows.values.items():
            values[name][:, places] = column
    return values
