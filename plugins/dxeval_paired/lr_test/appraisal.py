"""How far a fit of real data can be trusted, and the other versions of it that the report shows."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import xarray as xr
from attrs import evolve

from dxeval import Caution, Fit, Hypothesis
from dxeval.reporting import p_phrase
from dxeval_paired.accuracy import accuracy
from dxeval_paired.cautions import coded_backwards, identical_tests, no_negatives
from dxeval_paired.counts import Counts
from dxeval_paired.lr_test.bounds import bounds
from dxeval_paired.lr_test.hypotheses import hypotheses

SHOWN = ("sensitivity", "specificity", "lr_positive", "lr_negative")
# A change in sensitivity, from one patient, that a reader should hear of at once.
_FRAGILE = 0.03
_WALD = (
    "The global test is a Wald test, which can reject far too often when few patients are verified in some "
    "patterns. The score test does not."
)


def appraised(
    fit: Fit,
    data: xr.Dataset,
    counts: Counts,
    level: float,
    tests_of: Callable[[Counts], Mapping[str, Hypothesis]],
    is_wald: bool,
) -> Fit:
    """The details `uncorrected`, `nudged`, `least` and `most` are shaped (measure, test)."""
    tests = data["test_label"].values.tolist()
    cells = counts.cell_labels(tests, data["stratum_label"].values.tolist())
    thinnest, nudged = _one_more_diseased(counts)
    limits, verified_only = bounds(counts), evolve(counts, unverified=np.zeros_like(counts.unverified))
    details = {
        "uncorrected": np.concatenate(list(accuracy(verified_only, SHOWN).values())),
        "nudged": np.concatenate(list(accuracy(nudged, SHOWN).values())),
        "least": np.concatenate([limits[name][0] for name in SHOWN]),
        "most": np.concatenate([limits[name][1] for name in SHOWN]),
    }
    anything = bounds(counts, assume_nothing=True)
    details["assuming_nothing"] = np.hstack([np.concatenate(anything[name]) for name in SHOWN[:2]])
    cautions = [*_oddities(counts, tests), *_backwards(fit, tests, level)]
    if counts.blind.any():
        cautions += _blind(counts, cells, is_wald)
    else:
        before, after = np.asarray(fit.parameters["sensitivity"].value)[0], details["nudged"][0]
        test = int(np.nan_to_num(np.abs(after - before)).argmax())
        moves = f"the sensitivity of {tests[test]} from {before[test]:.1%} to {after[test]:.1%}"
        fragile = abs(after[test] - before[test]) >= _FRAGILE
        if "global" in fit.hypotheses:
            was, now = fit.hypotheses["global"].p_value[0], tests_of(nudged)["global"].p_value[0]
            change = "still give" if p_phrase(was) == p_phrase(now) else f"go from {p_phrase(was)} to"
            moves += f"; the global test would {change} {p_phrase(now)}"
            fragile |= (was < 1 - level) != (now < 1 - level)
        finding = (
            f"The thinnest pattern is {cells[thinnest]}, with {counts.verified[0, thinnest]:,.0f} of "
            f"{counts.patients[0, thinnest]:,.0f} patients verified. One more diseased patient there would "
            f"move {moves}."
        )
        details["thinnest"] = np.array([finding], dtype=object)
        cautions += [Caution("fragile", f"These results are fragile. {finding}")] if fragile else []
    if not is_wald and len(tests) > 1:
        wald = hypotheses(counts.as_if_random(), "wald", "wald", "none", None)["global"]
        details["wald"] = np.concatenate([wald.statistic, np.ravel(wald.df), wald.p_value])
    if is_wald and len(tests) > 1:
        cautions.append(Caution("wald_test", _WALD, "minor", {"hypothesis": ["global"]}))
    return evolve(fit, cautions=cautions, details=details)


def _one_more_diseased(counts: Counts) -> tuple[int, Counts]:
    """The thinnest cell of a batch of one, and the counts had one more patient there proved diseased.

    The thinnest is that whose verified patients each stand for the most; among equals, the smallest.
    """
    verified, patients = counts.verified[0], counts.patients[0]
    cell = int(np.lexsort((verified, np.where(verified > 0, verified / patients.clip(1), np.inf)))[0])
    moved = np.arange(len(verified)) == cell
    return cell, evolve(
        counts, diseased=counts.diseased + moved, unverified=(counts.unverified - moved).clip(0)
    )


def _blind(counts: Counts, cells: list[str], is_wald: bool) -> Iterator[Caution]:
    named = [
        f"{cells[cell]} (n = {counts.patients[0, cell]:,.0f})" for cell in np.flatnonzero(counts.blind[0])
    ]
    more = [f"and {len(named) - 5} more"] if len(named) > 5 else []
    yield Caution(
        "nobody_verified",
        f"Nobody was verified among the patients with these results: {'; '.join(named[:5] + more)}. "
        "Sensitivity, specificity and the likelihood ratios are unidentified, and have only bounds.",
        rows={"estimand": SHOWN},
    )
    if (counts.blind & counts.discordant).any() and not is_wald:
        text = (
            "The global test loses power, because nobody was verified in some patterns where tests disagree."
        )
        yield Caution("low_power", text, rows={"hypothesis": ["global"]})


def _oddities(counts: Counts, tests: list[str]) -> Iterator[Caution]:
    patients = counts.patients[0]
    yield from no_negatives(patients, counts.results)
    if counts.unverified.any() and not counts.healthy.any():
        text = (
            "Every verified patient is diseased, so the unverified are taken to be diseased too. "
            "If an empty cell means no disease, write 0 in it."
        )
        yield Caution("no_healthy", text, "serious")
    yield from identical_tests(patients, counts.results, tests)


def _backwards(fit: Fit, tests: list[str], level: float) -> Iterator[Caution]:
    """Tests whose LR+ has its whole interval below 1."""
    doubtful = np.asarray(fit.parameters["lr_positive"].value)[0] < 1
    if doubtful.any() and fit.spread:
        doubtful &= (fit.spread.values["lr_positive"][:, 0] < 1).mean(axis=0) > (1 + level) / 2
    yield from map(coded_backwards, np.array(tests)[doubtful].tolist())
