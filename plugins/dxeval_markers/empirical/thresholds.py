"""A marker at a given threshold, or within a band, is a binary test."""

from collections.abc import Collection

import numpy as np
from attrs import evolve

from dxeval import join_notes
from dxeval.counting import INDETERMINATE, Cells, Share, counted_fit
from dxeval_markers.roc.assembly import Assembly
from dxeval_markers.roc.patients import Patients

COUNTED = ("ppv", "npv", "accuracy", "prevalence")


def add_thresholds(found: Assembly, patients: Patients, names: Collection[str], versus: str | None) -> None:
    markers, results = (
        found.design.named(patients.names),
        np.full(patients.score.shape, INDETERMINATE, dtype=np.int8),
    )
    rules = np.full((1, len(markers)), "It has no threshold.", dtype=object)
    for position, marker in enumerate(markers):
        if marker.cut is not None:
            positive = marker.is_positive(patients.score[:, position])
            results[:, position] = np.where(patients.known[:, position], positive, INDETERMINATE)
            rules[0, position] = marker.rule(marker.cut, inclusive=marker.threshold is None)
    cells = Cells.count(results, patients.disease == 1, cluster=patients.cluster)
    found.include(fit := counted_fit(cells, names, patients.names, "marker", versus))
    has_cut = np.array([marker.cut is not None for marker in markers])
    for name, parameter in fit.parameters.items():
        if parameter.dims:
            note = join_notes(rules, np.where(has_cut, parameter.note, "").astype(object))
            found.parameters[name] = evolve(parameter, note=note)


def add_prevalence(found: Assembly, patients: Patients) -> None:
    results = np.zeros((len(patients.score), 1, patients.score.shape[-1]), dtype=np.int8)
    fit = counted_fit(
        Cells.count(results, patients.disease == 1, cluster=patients.cluster), ["prevalence"], []
    )
    assert fit.spread
    found.parameters["prevalence"] = fit.parameters["prevalence"]
    found.roots["prevalence"], found.details["prevalence"] = (
        fit.spread.values["prevalence"],
        fit.details["prevalence"],
    )


def add_bands(found: Assembly, patients: Patients) -> None:
    """Each band's share of the cases, over its share of the controls."""
    design, diseased = found.design, np.array([True, False])[:, None, None]
    shares = []
    for position, marker in enumerate(design.measured):
        value = marker.sign * patients.score[:, position]
        inside = np.stack([(low <= value) & (value < high) for low, high in design.bands.values()], axis=1)
        results = np.where(patients.known[:, [position]], inside, INDETERMINATE)
        cells = Cells.count(results, patients.disease == 1, cluster=patients.cluster)
        both = [
            Share.of(cells, cells.results == 1, among & cells.readable).stacked()
            for among in (diseased, ~diseased)
        ]
        shares.append(np.concatenate(both))
    found.details["interval_lr_shares"] = stacked = np.stack(shares, axis=2)
    ratios = Share(*stacked[:4]).value / Share(*stacked[4:]).value
    counts = np.frompyfunc("It has {:,.0f} with the disease and {:,.0f} without.".format, 2, 1)
    note = counts(stacked[0], stacked[4]) if len(ratios) == 1 else ""
    found.add(
        "interval_lr",
        ratios,
        compared=False,
        note=np.where(np.isnan(ratios), "Nobody is in this band.", note),
    )
    found.add("has_band", np.broadcast_to(design.has_band, ratios.shape))
    found.labels["band"] = list(design.bands)
