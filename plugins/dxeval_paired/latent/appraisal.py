"""What a latent class fit of real data gives reason to doubt."""

from collections.abc import Iterator
from math import comb

import numpy as np
from attrs import evolve
from scipy.special import betainc, ndtr

from dxeval import Array, Caution, Fit, listed
from dxeval.reporting import p_phrase
from dxeval_paired.cautions import identical_tests, no_negatives
from dxeval_paired.counts import pairs, patterns, share
from dxeval_paired.latent.identifiability import priors_needed, unidentified
from dxeval_paired.latent.model import RATES, LatentModel
from dxeval_paired.latent.priors import LatentPriors

#: A one-sided chance, shared among all the pairs that are looked at.
_CLEAR = 0.005
LATENT = Caution(
    "latent_class",
    "There is no reference standard. “Disease” here is the latent class that best explains why the tests "
    "agree, and it need not be the clinical disease.",
    "minor",
)


def called(row: tuple[str, str]) -> str:
    """A row of the model, within a sentence."""
    name, label = row
    if name not in RATES:
        return f"the dependence of {label} in the {name.removeprefix('dependence_')}"
    return f"the {name} {'in' if name == 'prevalence' else 'of'} {label}" if label else f"the {name}"


def agreement(counts: Array, expected: Array | None) -> dict[str, Array]:
    """For each pair of tests, the patients in whom they agree. Nothing, unless the fit can be checked."""
    if expected is None:
        return {}
    results = patterns(counts.shape[1].bit_length() - 1)
    first, second = pairs(results.shape[1])
    agree = results[:, first] == results[:, second]
    return {
        "observed_agreement": counts.sum(axis=0) @ agree,
        "expected_agreement": expected.sum(axis=0) @ agree,
    }


def cautions_of(
    fit: Fit, model: LatentModel, priors: LatentPriors, counts: Array, values: Array
) -> Iterator[Caution]:
    """`counts` are (population, pattern), and `values` are the draws."""
    patients, results, known = counts.sum(axis=0), patterns(len(model.tests)), priors.informative(model)
    yield from no_negatives(patients, results)
    yield from (
        evolve(each, severity="serious", rows={}) for each in identical_tests(patients, results, model.tests)
    )
    yield from _opposed_tests(model, patients, results)
    yield from _poor_fit(fit, model, patients.sum())
    yield from _alike_prevalences(model, known, values)
    yield from _contradicted_priors(model, priors.shapes(model), known, values)
    yield from _reliance_on_priors(model)
    yield LATENT


def _reliance_on_priors(model: LatentModel) -> Iterator[Caution]:
    if resting := unidentified(model, np.zeros(len(model.rows), dtype=bool)):
        which = "any of the estimates" if resting == model.rows else listed(list(map(called, resting)))
        text = (
            f"The data alone cannot determine {which}. More patients would not end the reliance on the "
            "priors, so try others that an expert could hold."
        )
        yield Caution("rests_on_priors", text)


def _opposed_tests(model: LatentModel, patients: Array, results: Array) -> Iterator[Caution]:
    """Tests that are better than chance are positively correlated, whatever their accuracy."""
    centred = results - patients @ results / patients.sum()
    products = centred.T * patients @ centred
    correlation = share(products, np.sqrt(np.outer(np.diag(products), np.diag(products))))
    opposed = ndtr(correlation * np.sqrt(patients.sum())) < _CLEAR / comb(len(model.tests), 2)
    if opposed.any():
        against = opposed.sum(axis=1)
        suspects = [test for test, count in zip(model.tests, against, strict=True) if count == against.max()]
        finding = (
            f"{suspects[0]} tends to be positive when the other tests are negative, so it"
            if len(suspects) == 1
            else f"Of {listed(suspects)}, one tends to be positive when another is negative, so one"
        )
        yield Caution("coded_backwards", f"{finding} may be coded backwards. Check the columns.", "serious")


def _poor_fit(fit: Fit, model: LatentModel, patients: int) -> Iterator[Caution]:
    check = fit.hypotheses.get("goodness_of_fit")
    if not check or not check.p_value < 0.05:
        return
    observed, expected = fit.details["observed_agreement"], fit.details["expected_agreement"]
    worst = share(observed - expected, np.sqrt((expected * (1 - expected / patients)).clip(0))).argmax()
    first, second = (model.tests[each[worst]] for each in pairs(len(model.tests)))
    lead = (
        f" Agreement is furthest above what it expects for {first} and {second}: consider `dependent`."
        if len(model.tests) > 2
        else ""
    )
    varying = ", or their accuracy may differ between the populations" if len(model.populations) > 1 else ""
    text = (
        f"The model does not fit: the deviance is {check.statistic:.1f} on {check.df} degrees of freedom "
        f"({p_phrase(float(check.p_value))}). Tests may err together{varying}, and the estimates may then be "
        f"biased.{lead}"
    )
    yield Caution("poor_fit", text, "serious" if check.p_value < 0.01 else "moderate")


def _alike_prevalences(model: LatentModel, known: Array, values: Array) -> Iterator[Caution]:
    count = len(model.populations)
    if count == 1:
        return
    first, second = pairs(count)
    higher = (values[first] > values[second]).mean(axis=1)
    if np.minimum(higher, 1 - higher).min() < _CLEAR / len(higher):
        return
    text = "The populations' prevalences are not clearly different."
    merged = evolve(model, populations=("",))
    if priors_needed(merged, np.concatenate([[known[:count].any()], known[count:]])):
        consequence = " The model is identified only if they differ, so its estimates may mean little."
        yield Caution("alike_prevalences", text + consequence, "serious")
    else:
        yield Caution("alike_prevalences", f"{text} The model does not rely on a difference.", "minor")


def _contradicted_priors(model: LatentModel, shapes: Array, known: Array, values: Array) -> Iterator[Caution]:
    below = betainc(*shapes[..., 0], np.median(values, axis=1))
    if rows := [called(model.rows[row]) for row in np.flatnonzero(known & (np.abs(below - 0.5) > 0.475))]:
        text = (
            f"The data and the priors disagree: the estimate is outside the prior's central 95% for "
            f"{listed(rows)}. Check the priors, and how the tests are coded."
        )
        yield Caution("prior_conflict", text)
