"""Totals rows, recognised by name and by arithmetic. Where the two disagree, the user is asked."""

import re
from collections.abc import Collection, Sequence

import numpy as np
from attrs import frozen

from dxeval.arrays import Array
from dxeval.errors import InputError, Problem
from dxeval.tables.cells import Cells
from dxeval.tables.notation import Notation
from dxeval.tables.sheet import Sheet
from dxeval.tables.spellings import is_number, is_value
from dxeval.text import quoted

_TOTAL = (
    r"(?:grand |sub[- ]?)?total(?:s|e|es|t)?|totaal|totaux|sums?|summe|summa|suma|somme|somma|soma"
    r"|(?:ins)?gesamt(?:ergebnis|summe)?|razem|toplam|итого|всего|合计|合計|总计|總計|합계|σ|∑"
)
_SUMMARY = r"overall|pooled|combined|summary|all(?: studies| patients| trials)?|mean|median|average"
#: What may follow a label: "(95% CI)" or "(13 studies)", but not a year, which makes it a citation.
_TAIL = r"(?: ?\((?![^()]*\b(?:19|20)\d\d\b[a-z]?\))[^()]*\))?\W*"
_PLAIN_TOTAL = re.compile(rf"\W*(?:{_TOTAL}){_TAIL}", re.IGNORECASE)
_LABEL = re.compile(rf"\W*(?:{_TOTAL}|{_SUMMARY}){_TAIL}", re.IGNORECASE)
_MENTION = re.compile(rf"\b(?:{_TOTAL}|{_SUMMARY})\b", re.IGNORECASE)
_SUBTOTAL = re.compile(r"\bsub[- ]?total", re.IGNORECASE)
_CITATION = re.compile(r"\b(?:19|20)\d\d|\bet al\b")
#: Each suspect row is compared with sums over all rows, so a long table has only its last few looked at.
_MOST_COMPARISONS = 1_000_000
#: Nobody types subtotals into a longer table.
_MOST_TYPED_ROWS = 20_000


def totals_rows(
    sheet: Sheet, rows: Array, additive: Collection[int], named: Collection[int], notation: Notation
) -> Array:
    """Those of `rows` that are totals. The design's columns are `additive` or `named`."""
    if len(rows) < 2:
        return rows[:0]
    if not additive:
        at_ends = _labelled_at_the_ends(sheet, rows)
        return np.concatenate(
            [at_ends, _subtotals(sheet, np.delete(rows, rows.searchsorted(at_ends)), named)]
        )
    counts = np.column_stack([_counts(sheet.columns[position], notation)[rows] for position in additive])
    given = ~np.isnan(counts).all(axis=0)
    others = [cells for position, cells in enumerate(sheet.columns) if position not in additive]
    own = [sheet.columns[position] for position in sorted(named)]
    return rows[_Ledger(sheet, rows, counts[:, given], others, own).totals()] if given.any() else rows[:0]


def _counts(cells: Cells, notation: Notation) -> Array:
    counts = (
        cells.stored.astype(float) if cells.numeric else notation.numbers(cells, counts=True)[0][cells.codes]
    )
    return np.where(np.abs(counts) < 1e15, counts, np.nan)


def _labelled_at_the_ends(sheet: Sheet, rows: Array) -> Array:
    """Without counts to add, the label must be a plain "Total", or stand in a column of numbers."""
    totals = []
    if not all(cells.numeric for cells in sheet.columns):
        for row in np.union1d(rows[:1], rows[-5:]):
            cells, label = next((c, text) for c in sheet.columns if (text := c.text_at(row)))
            if _LABEL.fullmatch(label):
                rest = set(cells.texts[np.unique(cells.codes[rows[rows != row]])])
                numeric = all(not text or is_value(text) or _LABEL.fullmatch(text) for text in rest)
                if label not in rest and (numeric or _PLAIN_TOTAL.fullmatch(label)):
                    totals.append(row)
    return np.array(totals, dtype=int)


def _subtotals(sheet: Sheet, rows: Array, named: Collection[int]) -> Array:
    """Amid patients, "Total" in a first column of numbers. In one of words, it may be a kind of surgery."""
    cells = sheet.columns[0]
    if cells.numeric or len(rows) > _MOST_TYPED_ROWS:
        return rows[:0]
    totalling = cells.where(lambda text: _PLAIN_TOTAL.fullmatch(text) or _SUBTOTAL.match(text))
    marked = totalling[cells.codes[rows]]
    if not marked.any() or marked.all():
        return rows[:0]
    others = rows[~marked]
    if len(np.unique(cells.codes[others])) >= 10 and not cells.words[cells.codes[others]].any():
        return rows[marked]
    gaps = np.zeros(len(rows), dtype=bool)
    for position in named:
        gaps |= sheet.columns[position].blank(rows)
    if gaps[marked].all():
        row = rows[marked][0]
        raise _question(sheet.lines[row], cells.text_at(row), "looks like a total, and has empty cells")
    return rows[:0]


def _question(line: int, label: str, finding: str) -> InputError:
    message = (
        f"{quoted(label) if label else 'This row'} {finding}. If it is not data, delete it. "
        "If it is, read the table from a file, with `data: {path: ..., totals: false}`."
    )
    return InputError(Problem(message, line=int(line)))


@frozen(eq=False)
class _Ledger:
    """The data rows' counts, and the other columns, which may label them: the design's `own` before any."""

    sheet: Sheet
    rows: Array
    counts: Array
    others: Sequence[Cells]
    own: Sequence[Cells]

    @property
    def _last(self) -> slice:
        return slice(-max(3, _MOST_COMPARISONS // len(self.rows)), None)

    def totals(self) -> Array:
        labels = self._labels()
        named = labels != ""
        mentioned = np.array([bool(_MENTION.search(label)) for label in labels])
        nameless = ~named & named.any() if self.counts.shape[1] > 1 else self._bare()
        for cells in (cells for cells in self.others if not cells.numeric and nameless.any()):
            # Where named rows have the word too, "Overall" is a category.
            category = cells.where(_MENTION.search) & (cells.frequencies(self.rows[named & ~mentioned]) > 0)
            nameless &= ~category[cells.codes[self.rows]]
        suspects = np.flatnonzero(mentioned | nameless)[self._last]
        totals = np.zeros(len(self.rows), dtype=bool)
        # A total is no addend of another, wherever it stands.
        addends = np.array([not _LABEL.fullmatch(labels[row]) for row in suspects], dtype=bool)
        totals[suspects[~addends]] = True
        for row in suspects:
            totals[row] = True
            totals[row] = self._is_total(row, ~totals, labels[row])
        return self._with_unmarked_total(totals, labels)

    def _labels(self) -> Array:
        """Each row's cell in the column that best tells the rows apart, words before numbers."""

        def merit(cells: Cells) -> tuple[bool, int]:
            codes = np.unique(cells.codes[self.rows])
            words = int(cells.words[codes].sum()) if not cells.numeric else 0
            return words > len(self.rows) / 2, words or len(codes) - len(self.rows) * 2

        # Beside a single count, columns of numbers are results, and label nothing.
        choices = [cells for cells in self.others if self.counts.shape[1] > 1 or not cells.numeric]
        if not choices:
            return np.full(len(self.rows), "", dtype=object)
        cells = max(
            [cells for cells in choices if cells in self.own and merit(cells)[0]] or choices, key=merit
        )
        labels = cells.labels[cells.codes[self.rows]]
        # The word "Total" is often typed in the first column, whatever that holds.
        for row in np.flatnonzero(labels == "")[self._last]:
            column, first = next(
                ((c, text) for c in self.others if (text := c.text_at(self.rows[row]))), (cells, "")
            )
            is_category = (
                first in column.texts[column.codes[self.rows[cells.labels[cells.codes[self.rows]] != ""]]]
            )
            labels[row] = first if _LABEL.fullmatch(first) and not is_category else ""
        return labels

    def _bare(self) -> Array:
        """Rows with nothing but counts."""
        bare = np.full(len(self.rows), bool(self.others))
        for cells in self.others:
            bare[bare] = cells.blank(self.rows[bare])
        return bare

    def _is_total(self, row: int, data: Array, label: str) -> bool:
        given = ~np.isnan(self.counts[row])
        exact = bool(_LABEL.fullmatch(label))
        if not given.any():
            return exact
        own, counts = self.counts[row, given], np.nan_to_num(self.counts[:, given]) * data[:, None]
        sums, sizes = self._sums(row, counts, by_group=bool(label))
        # One column agrees by chance too often to overrule a name or a value.
        announced = bool(_MENTION.search(label)) and not _CITATION.search(label)
        telling = announced or given.sum() > 1 or not label
        if telling and ((sums == own).all(axis=1) & (sizes >= (1 if announced else 2))).any():
            return True
        if exact and _PLAIN_TOTAL.fullmatch(label) and (own >= counts.max(axis=0)).all():
            return True
        whole = counts.sum(axis=0)
        near = (np.abs(whole - own) <= 0.1 * whole).all() or (whole == own)[whole > 0].sum() >= 3
        # A subtotal goes stale when a study is added or corrected.
        close = (np.abs(sums - own).sum(axis=1) <= sums.sum(axis=1) / 3) & (sizes >= 2)
        stale = announced and given.sum() > 1 and (close.any() or _SUBTOTAL.search(label))
        if exact or stale or ((announced or not label) and near and counts.any(axis=1).sum() > 2):
            finding = "looks like a total or a summary, but is not the sum of other rows"
            raise _question(self.sheet.lines[self.rows[row]], label, finding)
        return False

    def _sums(self, row: int, counts: Array, by_group: bool) -> tuple[Array, Array]:
        """The sums that a total in this row might hold, and how many rows went into each."""
        tallied = np.column_stack([counts, counts.any(axis=1)])
        sums = [tallied[:row][::-1].cumsum(axis=0), tallied.sum(axis=0, keepdims=True)]
        if by_group:
            sums.append(tallied[row + 1 :].cumsum(axis=0))
            for cells in self.others if counts.shape[1] > 1 else ():
                groups = np.zeros((len(cells.texts), tallied.shape[1]))
                np.add.at(groups, cells.codes[self.rows], tallied)
                sums.append(groups)
        stacked = np.concatenate(sums)
        return stacked[:, :-1], stacked[:, -1]

    def _with_unmarked_total(self, totals: Array, labels: Array) -> Array:
        """A row that only its arithmetic marks out, where chance cannot explain it."""
        if self.counts.shape[1] < 2:
            return totals
        counts = np.nan_to_num(self.counts) * ~totals[:, None]
        halves = (2 * counts == counts.sum(axis=0)).all(axis=1) & (counts.sum(axis=1) >= 100)
        for row in np.flatnonzero(halves):
            if np.linalg.matrix_rank(counts) > 1:
                # The numbering of a sheet's rows is often filled down into its last one.
                numbered = is_number(labels[row]) and row == len(labels) - 1 and len(labels) > 3
                if labels[row] and not numbered:
                    finding = "is the exact sum of all the other rows"
                    raise _question(self.sheet.lines[self.rows[row]], labels[row], finding)
                totals[row] = True
        return totals
