"""The columns that a design looks for, and how a header is matched to them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

from attrs import field, frozen

from dxeval.tables.spellings import tidy

_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|%|, ?n$")
_RATE = re.compile(r"%|percent|rate|fraction|proportion", re.IGNORECASE)


@frozen
class Column:
    """A column that a design looks for. It is found whatever its case, spacing and punctuation.

    Parameters
    ----------
    name
        The name by which the design asks the table for it.
    synonyms
        Other names that it may have in a file.
    required
        Whether a table without it is refused.
    doc
        What it holds.
    additive
        Whether it holds counts, by which a totals row is recognised.
    """

    name: str
    synonyms: tuple[str, ...] = ()
    required: bool = True
    doc: str = ""
    additive: bool = False


#: The four counts of a two-by-two table.
CELL_COLUMNS = tuple(
    Column(
        truth[0] + result[0],
        (f"{truth} {result}", f"{truth} {result}s", f"{truth} {result[:3]}", f"n {truth[0]}{result[0]}"),
        doc=f"{truth.capitalize()} {result}s.",
        additive=True,
    )
    for truth, result in (
        ("true", "positive"),
        ("false", "positive"),
        ("false", "negative"),
        ("true", "negative"),
    )
)


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A name without case, spacing or punctuation. Signs stay, since CD4+ is not CD4-."""
    name = unicodedata.normalize("NFKC", tidy(name)).casefold().replace("−", "-")
    kept = "".join(c for c in name if c.isalnum() or c in "+<>=≤≥%" or unicodedata.category(c)[0] == "M")
    if not kept:
        return name
    return f"{kept}-" if name.endswith("-") else kept


@lru_cache(maxsize=4096)
def bare_key(name: str) -> str:
    """The key without units or an abbreviation in brackets."""
    return key(_ASIDE.sub("", unicodedata.normalize("NFKC", name)))


@frozen(eq=False)
class Search:
    """A design's columns, with the headers that the user chose for some of them."""

    columns: Sequence[Column]
    chosen: Mapping[str, str] = field(factory=dict)

    @cached_property
    def _spellings(self) -> dict[str, Column]:
        spellings = {key(name): column for column in self.columns for name in column.synonyms}
        spellings |= {key(column.name): column for column in self.columns}
        return spellings | {key(self.chosen[c.name]): c for c in self.columns if c.name in self.chosen}

    def recognise(self, header: str) -> Column | None:
        """The column that this header could name."""
        if len(header) > 200:
            return None
        if column := self._spellings.get(key(header)):
            return column
        column = self._spellings.get(bare_key(header))
        return None if column and column.additive and _RATE.search(header) else column

    def score(self, row: Sequence[str]) -> tuple[int, int, int]:
        """How many required columns, columns of counts, and columns in all, a row names."""
        named = {
            c.name: c for cell in row if cell.strip("0123456789.,- ") and (c := self.recognise(cell))
        }.values()
        return sum(c.required for c in named), sum(c.additive for c in named), len(named)

    def candidates(self, headers: Sequence[str]) -> dict[str, list[int]]:
        """For each of the design's columns, the positions of the headers that name it best."""
        recognised = [self.recognise(header) for header in headers]
        names, taken = {column.name for column in self.columns}, set(map(key, self.chosen.values()))
        found = {}
        for column in self.columns:
            own = key(column.name)
            ranks = {}
            for position, header in enumerate(headers):
                owner = recognised[position]
                if owner is None or key(owner.name) != own or key(header) in taken:
                    continue
                if header in names and header != column.name:
                    continue
                rank = (key(header) not in self._spellings,)
                # Two sets of counts are never told apart by their spelling.
                ranks[position] = (
                    rank if column.additive else (*rank, key(header) != own, header != column.name)
                )
            found[column.name] = [position for position in ranks if ranks[position] == min(ranks.values())]
        return found


def distinct_names(headers: Sequence[str]) -> list[str]:
    """Headers with the empty ones named by position, and the repeated ones numbered."""
    totals, seen = Counter(headers), Counter[str]()
    names = []
    for position, header in enumerate(headers, 1):
        seen[header] += 1
        numbered = f"{header} ({seen[header]})" if totals[header] > 1 else header
        names.append(numbered if header else f"column {position}")
    return names


def positions_named(name: str, names: Sequence[str]) -> list[int]:
    """Where a name that the user gave is found: exactly, else by its key, else without brackets."""
    exact = [position for position, other in enumerate(names) if other == name]
    return (
        exact
        or [position for position, other in enumerate(names) if key(other) == key(name)]
        or [position for position, other in enumerate(names) if bare_key(other) == key(name)]
    )
