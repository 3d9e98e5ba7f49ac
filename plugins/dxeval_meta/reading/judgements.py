"""QUADAS judgements, from whichever columns hold them."""

import re
from collections import defaultdict

import numpy as np

from dxeval import Array, InputError, Table, in_yaml, listed
from dxeval_meta.quadas import DOMAINS, JUDGEMENTS

_TOPICS = {
    "patient_selection": r"(patients?|participants?) ?selection|selection of patients|included patients|ps",
    "index_test": r"index( ?tests?)?|it(?! (has|is)\b)",
    "reference_standard": r"ref(erence)?( ?(standard|std|test))?|rs",
    "flow_and_timing": r"(patient )?flow( ?(and)? ?timing)?|ft",
}
#: The first that a name has is taken, since QUADAS-C judges a risk of bias too.
_CONCERNS = {
    "comparison": r"quadas ?c|qc|comparison|comparative",
    "applicability": r"applicability|applic|app|ac|concerns?",
    "bias": r"risk ?of ?bias|bias|rob|risk",
}
_FILLER = r"quadas|q|domain|d|\d|of|in|the|for|about|regarding|judge?ment|cat"
#: RevMan, and sheets made from the QUADAS-2 form, name a judgement by the question that it answers.
_QUESTIONS = {
    "comparison": r".*\bcould .* introduced bias in the comparison\b.*",
    "applicability": r".*\b(is|are) there concerns? that .* (review )?question\b.*",
    "bias": r".*\bcould .* introduced bias\b.*",
}
_METADTA = re.compile(r"(rob[ ._](ps|it|rs|ft)|ac[ ._](ps|it|rs))(\.cat)?", re.IGNORECASE)
_CODES = {"1": "low", "2": "high", "3": "unclear"}
_WORD = re.compile(r"(low|high|unclear|[lhu])( risk( of bias)?| concerns?)?")
_BLANK = {"", "-", "–", "—", "not applicable", "not assessed"}


def domain_named(header: str) -> str:
    """The domain that a column's name stands for, or "". It must say both what is judged, and where."""
    text = _in_words(header)
    topics = [name for name, pattern in _TOPICS.items() if _has(pattern, text)]
    concern = next((name for name, pattern in _QUESTIONS.items() if re.fullmatch(pattern, text)), "")
    if not concern:
        known = "|".join([*_TOPICS.values(), *_CONCERNS.values(), _FILLER])
        if re.sub(rf"\b({known})\b", "", text).strip():
            return ""
        concern = next((name for name, pattern in _CONCERNS.items() if _has(pattern, text)), "")
    return name if len(topics) == 1 and (name := f"{concern}_{topics[0]}") in DOMAINS else ""


def _in_words(header: str) -> str:
    """Both "RoB_IndexTest" and "robIndexTest" become "rob index test"."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header.replace("RoB", "Rob "))
    return " ".join(re.findall(r"[^\W\d_]+|\d+", parted.casefold()))


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(rf"\b({pattern})\b", text))


def _judged(table: Table, column: str) -> Array:
    """Each cell as a judgement, "" if it is blank, or "?" if it is neither. The column stays unused."""
    codes = _CODES if _METADTA.fullmatch(table.header(column)) else {}

    def meaning(cell: str | float) -> str:
        text = cell.casefold() if isinstance(cell, str) else "" if np.isnan(cell) else f"{cell:g}"
        if found := _WORD.fullmatch(text.replace("_", " ")):
            return next(word for word in JUDGEMENTS if word.startswith(found[1]))
        return "" if text in _BLANK else codes.get(text, "?")

    cells = table.text(column) if codes else table.peek(column)
    return np.array([meaning(cell) for cell in cells], dtype=object)


def _holds_judgements(table: Table, column: str) -> bool:
    """Whether at least half of its filled cells in the whole file do, so that any others are slips."""
    words = _judged(table.whole, column)
    judged, others = int(np.isin(words, JUDGEMENTS).sum()), int((words == "?").sum())
    return table.coding(column) != {} and judged >= max(others, 1)


def _columns(table: Table) -> dict[str, str]:
    """The column of each domain. Of several that disagree, only one with the standard name is taken."""
    candidates = defaultdict(list)
    for column in table.names:
        if (domain := domain_named(column)) and _holds_judgements(table, column):
            candidates[domain].append(column)
    found = {}
    for domain in filter(candidates.__contains__, DOMAINS):
        if len({tuple(_judged(table.whole, column)) for column in candidates[domain]}) == 1:
            found[domain] = candidates[domain][0]
        elif domain in candidates[domain]:
            found[domain] = domain
    return found


def judgements_of(table: Table) -> dict[str, Array]:
    """By domain, each row's judgement or ""."""
    judgements, checked = {}, table.gathering()
    for domain, column in _columns(table).items():
        judgements[domain] = words = _judged(table, column)
        cells, header = table.text(column), table.header(column)
        codes = ", nor 1, 2 or 3" if _METADTA.fullmatch(header) else ""
        for cell in dict.fromkeys(cells[words == "?"]):
            message = (
                f"{cell!r} is not low, high or unclear{codes}. Correct it, or leave it empty. If the column "
                f"holds no QUADAS judgements, give the design `coding: {{{in_yaml(header)}: {{}}}}`."
            )
            checked.refuse(cells == cell, column, message)
    if checked.faults():
        raise InputError(*checked.faults())
    return judgements


def with_standard_judgements(table: Table) -> Table:
    """So that `where`, `by` and covariates find each domain under its standard name, in plain words.

    The user's own columns stay, but a judgement that one spells in several ways becomes the plain word.
    """
    derived, columns = {}, _columns(table)
    for domain, words in judgements_of(table).items():
        cells = table.categories(columns[domain])
        uniform = np.full(len(table), "", dtype=object)
        for word in set(words) - {""}:
            spellings = set(cells[words == word])
            uniform[words == word] = spellings.pop() if len(spellings) == 1 else word
        if (uniform != cells).any():
            derived[columns[domain]] = uniform
        if not table.has(domain):
            derived[domain] = words
    return table.derived(derived) if derived else table


def unread_judgements(table: Table) -> list[str]:
    """A note on the columns that seem meant as judgements, but were not taken for any."""
    found, topics = _columns(table), "|".join(_TOPICS.values())

    def is_unread(column: str) -> bool:
        if domain := domain_named(column):
            return domain not in found and table.coding(column) != {} and not table.whole.blank(column).all()
        return _has(topics, _in_words(column)) and _holds_judgements(table, column)

    unread = [repr(table.header(column)) for column in table.names if is_unread(column)]
    note = (
        f"Not read as QUADAS judgements: {listed(unread, 11)}. Each domain needs one column, with a name "
        "such as bias_index_test or applicability_index_test, and the words low, high and unclear."
    )
    return [note] if unread else []
