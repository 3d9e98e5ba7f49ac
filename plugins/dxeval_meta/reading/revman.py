"""RevMan 5 files of diagnostic test accuracy reviews."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import pandas as pd

from dxeval import InputError
from dxeval_meta.reading.judgements import domain_named

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

#: A column's values by the IDs of a study and a test. A test of None stands for all the study's tests.
type Values = dict[tuple[str | None, str | None], str]

#: RevMan keeps a judgement as it does the answer to a signalling question, where yes is favourable.
_JUDGEMENTS = {"YES": "low", "NO": "high", "UNKNOWN": "unclear"}
_ANSWERS = {"YES": "yes", "NO": "no", "UNKNOWN": "unclear"}


def read_rm5(content: bytes) -> pd.DataFrame:
    """A row for each test in each study: test, study, TP, FP, FN, TN, covariates and quality items."""
    from defusedxml import DefusedXmlException, ElementTree

    try:
        review = ElementTree.fromstring(content)
    except DefusedXmlException as error:
        raise InputError("It declares XML entities, which no RevMan file does.") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"It is not a RevMan 5 file: {error}.") from error

    names = {each.attrib["ID"]: each.get("NAME") or _name(each) for each in review.iterfind(".//*[@ID]")}
    entries = [(test, entry) for test in review.iter("TEST") for entry in test.iter("TEST_DATA_ENTRY")]
    if not entries:
        raise InputError("It holds no test accuracy data. Is it a RevMan 5 review of a diagnostic test?")
    table = pd.DataFrame(
        {"test": _name(test), "study": names.get(entry.get("STUDY_ID"), entry.get("STUDY_ID"))}
        | {cell: entry.get(cell) for cell in ("TP", "FP", "FN", "TN")}
        for test, entry in entries
    )
    keys = [(entry.get("STUDY_ID"), test.get("ID")) for test, entry in entries]
    for name, values in (*_covariates(review, names), *_quality(review, names)):
        # A covariate may well be called "Test".
        while name.casefold() in map(str.casefold, table.columns):
            name += " covariate"
        table[name] = [values.get((study, test), values.get((study, None))) for study, test in keys]
    return table


def _name(element: Element) -> str:
    return " ".join((element.findtext("NAME") or "").split())


def _covariates(review: Element, names: Mapping[str, str]) -> Iterator[tuple[str, Values]]:
    """An entry has a value, or refers to a category."""
    for covariate in review.iter("COVARIATE"):
        values: Values = {}
        for entry in covariate.iterfind(".//*[@STUDY_ID]"):
            value = entry.get("CATEGORY_ID") or entry.get("VALUE", "")
            values[entry.get("STUDY_ID"), entry.get("TEST_ID")] = names.get(value, value)
        yield _name(covariate), values


def _quality(review: Element, names: Mapping[str, str]) -> Iterator[tuple[str, Values]]:
    """QUADAS-2 judgements get their standard names, and other items keep theirs."""
    results = {entry.get("RESULT") for entry in review.iter("QUALITY_ITEM_DATA_ENTRY")}
    # Every item starts as unclear, so such a review has not been assessed.
    if results <= {"UNKNOWN"}:
        return
    tests = {_name(test).casefold(): test.get("ID") for test in review.iter("TEST")}
    for item in review.iter("QUALITY_ITEM"):
        domain, groups = domain_named(_name(item)), item.findall("QUALITY_ITEM_DATA_ENTRY_GROUP")
        columns: dict[str, Values] = defaultdict(dict)
        for entry in item.iterfind("QUALITY_ITEM_DATA/QUALITY_ITEM_DATA_ENTRY"):
            column, result = domain or _name(item), entry.get("RESULT", "")
            group = names.get(entry.get("GROUP_ID", ""), "") if len(groups) > 1 else ""
            # The file does not say which tests are in a group, unless it is named after one.
            if group and group.casefold() not in tests:
                column += f" for {group}"
            key = entry.get("STUDY_ID"), tests.get(group.casefold())
            columns[column][key] = (_JUDGEMENTS if domain else _ANSWERS).get(result, result)
        yield from columns.items()
