"""The model's part of the report."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched

import numpy as np

from dxeval import Analysis, Array, Chart, Draws, Listing, Section, listed
from dxeval.mcmc import VEHTARI, convergence
from dxeval.reporting import Citation, doubt, format_label, format_percent
from dxeval_meta.agreement import DEPENDENCES, SDS, STUDY_RATES
from dxeval_meta.hsproc.summaries import interval
from dxeval_meta.imperfect.figures import Belief, draw_points, draw_priors, priors_size
from dxeval_meta.imperfect.priors import prior_interval
from dxeval_meta.imperfect.summaries import by_reference
from dxeval_meta.report.series import Series, answer, joined, listing

_REFITS = {"no_dependence": "No dependence", "perfect_reference": "Reference taken as perfect"}
_PANELS_A_PAGE = 10
_ASSUMPTIONS = (
    "The imperfect-reference model corrects for the reference standard's errors. What it finds of those "
    "errors, and of the dependence between the two tests, comes mostly from the priors and from assuming "
    "that logits vary normally between studies.",
    "It does not apply if the reference standard includes the index test, or was used only to resolve "
    "discordant results. The unseen condition that both tests respond to is taken to be the disease.",
)
_REFERENCES = (
    Citation(
        "Chu H, Chen S, Louis TA",
        2009,
        "Random effects models in a meta-analysis of the accuracy of two diagnostic tests without a gold "
        "standard. Journal of the American Statistical Association 104:512–523.",
    ),
    Citation(
        "Dendukuri N, Schiller I, Joseph L, Pai M",
        2012,
        "Bayesian meta-analysis of the accuracy of a test for tuberculous pleuritis in the absence of a gold "
        "standard reference. Biometrics 68:1285–1293.",
    ),
    VEHTARI,
)


def section(analysis: Analysis, kind: type) -> Section | None:
    if not (fits := Series.of(analysis, kind)):
        return None
    sensitivity, specificity = (
        format_percent(*each) for each in _points(fits[0])[_REFITS["perfect_reference"]]
    )
    return Section(
        answer=answer(fits[0], STUDY_RATES[:2]),
        remark=f"With the reference standard taken as perfect, sensitivity would be {sensitivity} and "
        f"specificity {specificity}.",
        tables=[_assumptions_table(fits), _priors_table(fits)],
        figures=[chart for each in fits for chart in _charts(each, named=len(fits) > 1)],
        diagnostics=convergence(fits),
        assumptions=_ASSUMPTIONS,
        methods=_methods(fits),
        references=_REFERENCES,
    )


def _points(fitted: Series) -> dict[str, Array]:
    """Sensitivity and specificity with their limits, under each set of assumptions."""
    details = fitted.fit.details
    points = {"Main analysis": np.array([fitted.interval(rate) for rate in STUDY_RATES[:2]])}
    return points | {label: details[name][:, :3] for name, label in _REFITS.items() if name in details}


def _unconverged(fitted: Series) -> list[str]:
    details = fitted.fit.details
    return [label for name, label in _REFITS.items() if name in details and not details[name][0, 3]]


def _assumptions_table(fits: Sequence[Series]) -> Listing:
    rows = []
    for each in fits:
        for label, (sensitivity, specificity) in _points(each).items():
            cells = {
                "Assumption": f"{label} (not converged)" if label in _unconverged(each) else label,
                "Sensitivity": format_percent(*sensitivity),
                "Specificity": format_percent(*specificity),
            }
            rows.append((each, each.group, cells))
    caption = (
        "How the summary point depends on what is assumed of the reference standard, with "
        f"{fits[0].confidence} credible intervals. Dependence means that both tests tend to err in the same "
        "patients."
    )
    return listing(caption, rows, "reference_assumptions")


def _draws(fitted: Series) -> Draws:
    assert isinstance(fitted.fit.spread, Draws)
    return fitted.fit.spread


def _beliefs(fitted: Series) -> Iterator[Belief]:
    priors, draws = fitted.estimator.priors, _draws(fitted).values
    references = list(fitted.fit.labels.get("reference", [""]))
    for rate, reference, values in by_reference(draws, references):
        title = (
            f"{rate.removeprefix('reference_').capitalize()} of {format_label(reference) or 'the reference'}"
        )
        yield Belief(title, priors.of_reference(rate, reference), values)
    for name in (name for name in DEPENDENCES if name in draws):
        yield Belief(
            f"Dependence in the {name.removeprefix('dependence_')}", priors.dependence, draws[name].ravel()
        )


def _priors_table(fits: Sequence[Series]) -> Listing:
    rows, level = [], fits[0].analysis.level
    for each in fits:
        for title, prior, draws in _beliefs(each):
            cells = {"Parameter": title, "Prior": str(prior or "fixed at 1")}
            if prior:
                cells["Before the data"] = format_percent(*prior_interval(prior, level))
                cells["After the data"] = format_percent(*interval(draws, level))
            rows.append((each, each.group, cells))
    caption = (
        f"Priors beside posteriors: medians with {fits[0].confidence} intervals. Where the two are alike, "
        "the studies added little to the prior. Dependence is a share of the largest possible."
    )
    return listing(caption, rows, "priors_and_posteriors")


def _charts(fitted: Series, named: bool) -> Iterator[Chart]:
    whose = f" ({joined(fitted.called, fitted.group)})" if named else ""
    of_refits = " A refit shown here has not converged." if _unconverged(fitted) else ""
    doubtful = doubt([fitted.run]) or of_refits
    yield Chart(
        "corrected_summary",
        f"The summary point under each assumption{whose}, with {fitted.confidence} credible intervals. Open "
        "circles are the studies against their reference standard, uncorrected, and sized by "
        f"sample.{doubtful}",
        partial(draw_points, fitted, _points(fitted)),
        (6.5, 4.3),
    )
    for some in batched((each for each in _beliefs(fitted) if each.prior), _PANELS_A_PAGE, strict=False):
        yield Chart(
            "priors_and_posteriors",
            f"What was assumed of the reference standard, and what is believed after the data{whose}."
            f"{doubt([fitted.run])}",
            partial(draw_priors, some),
            priors_size(len(some)),
        )


def _methods(fits: Sequence[Series]) -> str:
    sharing: dict[str, list[str]] = {}
    for each in fits:
        sharing.setdefault(_settings(each), []).append(joined(each.called, each.group))
    return " ".join(
        [
            "Studies were pooled with a Bayesian latent class model that allows for errors of the reference "
            "standard (Chu and others 2009; Dendukuri and others 2012). Counts were multinomial. The logits "
            "of sensitivity and specificity were bivariate normal between studies, and logit prevalence "
            "independently normal.",
            *(
                f"For {listed(names)}: {text}" if len(sharing) > 1 else text
                for text, names in sharing.items()
            ),
            "Convergence was judged by rank-normalised R-hat, bulk and tail effective sample sizes (Vehtari "
            "and others 2021) and divergent transitions. Estimates are posterior medians with central "
            f"{fits[0].confidence} credible intervals.",
        ]
    )


def _settings(fitted: Series) -> str:
    estimator, draws, details = fitted.estimator, _draws(fitted), fitted.fit.details
    sharing: dict[str, list[str]] = {}
    for title, prior, _ in _beliefs(fitted):
        sharing.setdefault(str(prior or "fixed at 1"), []).append(title[0].lower() + title[1:])
    words = {rate: rate for rate in STUDY_RATES[:3]} | {"correlation": "(correlation + 1)/2"}
    words |= {sd: f"the SD of logit {sd[3:].replace('_', ' ')}" for sd in SDS if sd in draws.values}
    for name, word in words.items():
        sharing.setdefault(str(getattr(estimator.priors, name)), []).append(word)
    varied = "varied normally on the logit scale" if estimator.reference_varies else "did not vary"
    erred = "independently" if estimator.dependence == "none" else "with positive dependence"
    thinned = f", keeping one transition in {details['thinning'][0]}" if details["thinning"][0] > 1 else ""
    return (
        f"A reference's accuracy {varied} between studies, and the two tests erred {erred}, given the "
        "disease. Priors were "
        f"{'; '.join(f'{prior} for {listed(names)}' for prior, names in sharing.items())}. Hamiltonian "
        f"Monte Carlo (BlackJAX) gave {draws.chains} chains of "
        f"{len(draws.values['sensitivity']) // draws.chains:,} draws after {details['warmup'][0]:,} warm-up "
        f"transitions{thinned}."
    )
