import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dxeval import InputError
from dxeval.tables import delimited

HEADER = ["study", "cutoff", "TP", "FP", "FN", "TN"]
NAMES = st.lists(st.sampled_from([*"ab,;|\"'/ 1", "Pérez", "Öz", "Peña", "O’Neil"]), max_size=8).map(
    lambda parts: " ".join(f"Study {''.join(parts)}".split())
)
CUTOFFS = st.integers(-(10**7), 10**7).map(lambda number: number / 100)
# With odd counts and never two other rows, no row is the sum of the others.
COUNTS = st.integers(0, 5000).map(lambda number: 2 * number + 1)
TABLES = st.lists(st.tuples(NAMES, CUTOFFS, *[COUNTS] * 4), min_size=1, max_size=7).filter(
    lambda rows: len(rows) % 2
)
DIALECTS = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "decimal": st.sampled_from(".,"),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
        "end": st.sampled_from(["\n", "\r\n", "\r"]),
    }
)
CELLS = [
    "1",
    "0",
    "007",
    "2.5",
    "2,5",
    "1.000",
    "1,234",
    "",
    "NA",
    "-",
    "yes",
    "True",
    "Total",
    "TP",
    "é",
    "1e999",
]
CELLS += ['"a,b"', '"a\nb"', '"', " 3 ", "inf", "5%", "9" * 30, "\n", ",", ";", "nan"]


def assert_reads_back(table, rows):
    for name, expected in zip(HEADER, zip(*rows, strict=True), strict=True):
        assert tuple((table.counts if name.isupper() else table.values)(name)) == expected


def everything_in(table):
    found = {"account": table.account(), "lines": table.lines}
    for name in table.names:
        for method in (table.text, table.numbers, table.counts, table.binary, table.values):
            found[name, method.__name__] = "refused"
            with contextlib.suppress(InputError):
                found[name, method.__name__] = method(name)
    return found


@settings(max_examples=150)
@given(TABLES, DIALECTS, st.permutations(range(6)), st.sampled_from([[], [["Table 1, counts; all"], []]]))
def test_text_reads_back_equal(read, save, rows, dialect, order, title):
    shuffled = [[row[position] for position in order] for row in [HEADER, *rows]]
    assert_reads_back(read(save(title + shuffled, "csv", **dialect)), rows)


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods", "dta", "parquet"])
@settings(max_examples=8)
@given(rows=TABLES)
def test_other_formats_read_back_equal(read, save, kind, rows):
    assert_reads_back(read(save([HEADER, *rows], kind), name=f"data.{kind}"), rows)


@pytest.mark.parametrize("kind", ["csv", "xlsx", "xls", "ods", "dta", "parquet"])
@pytest.mark.filterwarnings("ignore::UnicodeWarning")
def test_damage_never_gives_a_traceback(read, save, kind):
    content = save([HEADER, ["A", 1.5, 10, 5, 2, 40], ["B", 2.5, 20, 7, 3, 60]], kind)
    rng, refused = np.random.default_rng(1), 0
    for trial in range(10 if kind in ("xlsx", "xls", "ods") else 100):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(len(damaged), size=3)] = rng.integers(256, size=3)
        try:
            everything_in(
                read(
                    damaged[: rng.integers(len(damaged)) if trial % 3 == 0 else None].tobytes(),
                    name=f"data.{kind}",
                )
            )
        except InputError:
            refused += 1
    assert refused


@settings(max_examples=200)
@given(
    st.sampled_from(",;"),
    st.lists(st.sampled_from(["1", "0", "2.5", '"2,5"', "", "yes"]), min_size=3, max_size=3),
    st.lists(st.lists(st.sampled_from(CELLS), min_size=3, max_size=3), max_size=3),
    st.booleans(),
)
def test_large_files_are_read_as_small_ones_are(read, named, separator, usual, odd, counted):
    content = "\n".join(separator.join(row) for row in [["x", "y", "z"], usual, usual, *odd, usual])
    results = []
    for size in (3, 250):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(delimited, "HEAD_ROWS", size)
            try:
                results.append(everything_in(read(content, named("x", "y", count="y" if counted else None))))
            except InputError as error:
                results.append({"error": str(error)})
    assert results[0].keys() == results[1].keys()
    for name, expected in results[1].items():
        compare = assert_allclose if np.asarray(expected).dtype.kind == "f" else assert_array_equal
        compare(results[0][name], expected, err_msg=str(name))


def test_a_large_file_keeps_its_text(read, named):
    table = read("Title\nid;x;site\n" + "".join(f'{n:05};{n},5;"a;b"\n' for n in range(5000)), named("x"))
    assert_array_equal(table.numbers("x"), np.arange(5000) + 0.5)
    assert (table.text("id")[7], table.text("site")[7], table.lines[7]) == ("00007", "a;b", 10)


@pytest.mark.parametrize("row", [300, 2**18, 2**18 + 1])
def test_a_long_row_and_a_short_one_do_not_cancel_in_a_large_file(read, named, row):
    rows = ["1,2,3"] * 270_000
    rows[row], rows[-5] = "1,2,3,4", "1,2"
    with pytest.raises(InputError, match=f"line {row + 2}: This row has 4 cells"):
        read("\n".join(["x,y,z", *rows]), named("x"))
