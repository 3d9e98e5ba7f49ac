"""From a table, long or wide, to a rating for each modality, reader and patient."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from dxeval import Array, FitError, InputError, Measurement, Table, counted, suggestion
from dxeval_markers.readers.scenario import MOST_READINGS

if TYPE_CHECKING:
    from dxeval_markers.readers.design import ReaderStudy

#: The name of the only modality.
READERS = "readers"
_MOST_MODALITIES, _NAMED = 30, 4
_PATIENTS = ("patient", "patient_id", "subject", "subject_id")


class Coded(NamedTuple):
    """For each reading, a position among the `names`."""

    codes: Array
    names: list[str]


class Readings(NamedTuple):
    """`rating` is (arm, reader, case). Any algorithm is the first arm, alike for each reader."""

    rating: Array
    arms: list[str]
    readers: list[str]
    disease: Array
    cluster: Array | None


def readings(design: ReaderStudy, table: Table) -> Readings:
    count = len(table)
    has_cases = table.has(design.case)
    case = (
        _coded(table, design.case)
        if has_cases
        else Coded(np.arange(count), [f"in row {n}" for n in table.lines])
    )
    disease = table.binary(design.disease)
    table.refuse(np.isnan(disease), design.disease, "Every case needs its result of the reference standard.")
    advice = (
        " If cases and controls, or each patient's lesions, are each numbered from 1, give each its own "
        "number."
    )
    disease = _of_each_case(table, design.disease, disease, case, advice)
    if len(np.unique(disease[~np.isnan(disease)])) < 2:
        raise FitError("A reader study needs patients with the disease and patients without it.")
    cluster = None
    if design.cluster:
        cluster = _of_each_case(table, design.cluster, _coded(table, design.cluster).codes, case)
    elif not design.independent:
        _refuse_lesions(design, table, case)
    modality, reader, rating, rows = _long(design, table)
    cases = Coded(case.codes[rows], case.names)
    if not design.standalone:
        return Readings(
            _crossed(modality, reader, cases, rating), modality.names, reader.names, disease, cluster
        )
    if design.standalone not in reader.names or len(reader.names) < 2:
        hint = suggestion(design.standalone, reader.names)
        raise InputError(
            f"`standalone` must name one reader among several, and not {design.standalone!r}. {hint}"
        )
    own = reader.codes == reader.names.index(design.standalone)
    modality, reader = (_among(each, ~own) for each in (modality, reader))
    people = _crossed(modality, reader, Coded(cases.codes[~own], case.names), rating[~own])
    # A file may repeat the algorithm's rating beside each modality.
    distinct = pd.DataFrame({"case": cases.codes[own], "rating": rating[own]}).dropna().drop_duplicates()
    if distinct["case"].duplicated().any():
        raise InputError(
            f"{design.standalone} has two ratings of one case. An algorithm gives one, so pick its rows "
            "with `where`."
        )
    zeros = np.zeros(len(distinct), dtype=int)
    algorithm = _crossed(
        Coded(zeros, [READERS]),
        Coded(zeros, [design.standalone]),
        Coded(distinct["case"].to_numpy(), case.names),
        distinct["rating"].to_numpy(),
    )
    whole = np.concatenate([algorithm.repeat(len(reader.names), axis=1), people])
    return Readings(whole, [design.standalone, *modality.names], reader.names, disease, cluster)


def _coded(table: Table, name: str, fold_case: bool = False) -> Coded:
    codes, names = pd.factorize(table.categories(name) if fold_case else table.text(name))
    table.refuse((names == "")[codes], name, "This cell is empty, so the reading cannot be placed.")
    return Coded(codes, list(names))


def _ratings(table: Table, name: str) -> Array:
    values = Measurement(column=name).values(table)
    steps = pd.unique(values[values <= 5])
    if (
        table.coding(name) is None
        and len(steps) <= 6
        and set(pd.unique(values[values > 5])) in ({8}, {9}, {8, 9})
    ):
        message = (
            "This stands apart from a scale that ends at 5 or less, so it may mean no reading. If it is a "
            "rating, give the column an empty `coding`."
        )
        table.refuse(values > 5, name, message)
    return values


def _refuse_lesions(design: ReaderStudy, table: Table, case: Coded) -> None:
    for name in _PATIENTS:
        if table.has(name) and not (
            table.has(design.case) and table.header(design.case) == table.header(name)
        ):
            patients = np.unique(table.identities(name))
            if patients.min() >= 0 and len(patients) < len(case.names):
                raise InputError(
                    f"{len(case.names):,} cases have only {len(patients):,} values of "
                    f"{table.header(name)!r}. If they are lesions, give the design `cluster: "
                    f"{table.header(name)}`; if not, `independent: true`."
                )


def _among(coded: Coded, kept: Array) -> Coded:
    codes, used = pd.factorize(coded.codes[kept])
    return Coded(codes, [coded.names[position] for position in used])


def _of_each_case(table: Table, name: str, values: Array, case: Coded, advice: str = "") -> Array:
    found = np.empty(len(case.names), dtype=values.dtype)
    found[case.codes[::-1]] = values[::-1]
    if (changed := np.abs(found[case.codes] - values) > 0).any():
        which = case.names[case.codes[changed.argmax()]]
        table.refuse(changed, name, f"Case {which} has another value in an earlier row.{advice}")
    return found


def _long(design: ReaderStudy, table: Table) -> tuple[Coded, Coded, Array, Array]:
    """Each reading's modality, reader, rating and row."""
    rows, columns = np.arange(len(table)), design.rating_columns
    modality = (
        _coded(table, design.modality, True) if table.has(design.modality) else Coded(0 * rows, [READERS])
    )
    rating = np.concatenate([_ratings(table, name) for name in columns])
    if not design.readers:
        return modality, _coded(table, design.reader, True), rating, rows
    if isinstance(design.readers, Mapping):
        places = [
            (at, f"reader {n}")
            for at, own in enumerate(design.readers.values())
            for n in range(1, len(own) + 1)
        ]
        places += [(0, design.standalone)] if design.standalone else []
        modality = Coded(np.repeat([at for at, _ in places], len(rows)), list(design.readers))
        columns = [reader for _, reader in places]
    else:
        modality = Coded(np.tile(modality.codes, len(columns)), modality.names)
    codes, names = pd.factorize(np.array(columns, dtype=object))
    return modality, Coded(codes.repeat(len(rows)), list(names)), rating, np.tile(rows, len(columns))


def _crossed(modality: Coded, reader: Coded, case: Coded, rating: Array) -> Array:
    shape = tuple(len(each.names) for each in (modality, reader, case))
    if np.prod(shape, dtype=float) > MOST_READINGS or shape[0] > _MOST_MODALITIES:
        raise InputError(
            f"There are {shape[0]:,} modalities, {shape[1]:,} readers and {shape[2]:,} cases. The limits "
            f"are {_MOST_MODALITIES} modalities and {MOST_READINGS:,} readings."
        )
    given = ~np.isnan(rating)
    places = np.ravel_multi_index((modality.codes, reader.codes, case.codes), shape)[given]
    counts = np.bincount(places, minlength=np.prod(shape)).reshape(shape)

    def named(mask: Array) -> str:
        each = [
            f"reader {reader.names[j].removeprefix('reader ')}, case {case.names[k]}"
            + ("" if modality.names == [READERS] else f", modality {modality.names[i]}")
            for i, j, k in np.argwhere(mask)[:_NAMED]
        ]
        return "; ".join(each) + ("; and so on" if mask.sum() > _NAMED else "")

    if (repeated := counts > 1).any():
        raise InputError(
            f"Some readings are there more than once ({repeated.sum():,}): {named(repeated)}. If a column "
            "tells them apart, name it with `modality`. Give each lesion its own `case`, and its patient "
            "with `cluster`."
        )
    if (missing := counts == 0).any():
        raise InputError(
            f"The study lacks {counted(int(missing.sum()), 'reading')}: {named(missing)}. Every reader "
            "must rate every case in every modality; split-plot designs are not covered. Leave out those "
            "cases or readers with `where`."
        )
    crossed = np.empty(shape)
    crossed.flat[places] = rating[given]
    return crossed
