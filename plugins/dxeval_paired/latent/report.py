"""What the report says of a latent class model."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv

from dxeval import Analysis, Array, Chart, Listing, Section, counted, listed, series_style
from dxeval.mcmc import convergence
from dxeval.reporting import (
    Citation,
    Findings,
    asked_rows,
    by_first_estimator,
    capitalised,
    doubt,
    format_column,
    format_label,
    legend_below,
    p_phrase,
    panels,
    panels_size,
    sample_of,
    stated,
    wrapped,
)
from dxeval_paired.counts import Counts, pairs
from dxeval_paired.latent.appraisal import called
from dxeval_paired.latent.model import LatentModel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FIGURES, _MOST_PATTERNS, _BINS = 4, 64, 100
HUI = Citation(
    "Hui SL, Walter SD", 1980, "Estimating the error rates of diagnostic tests. Biometrics 36:167–171."
)
JOSEPH = Citation(
    "Joseph L, Gyorkos TW, Coupal L",
    1995,
    "Bayesian estimation of disease prevalence and the parameters of diagnostic tests in the absence of a "
    "gold standard. American Journal of Epidemiology 141:263–272.",
)
DENDUKURI = Citation(
    "Dendukuri N, Joseph L",
    2001,
    "Bayesian approaches to modeling the conditional dependence between multiple diagnostic tests. "
    "Biometrics 57:158–167.",
)


def section(analysis: Analysis, kind: type) -> Section | None:
    if not (every := Findings.of(analysis, kind)):
        return None
    first = every[0]
    clauses = stated(analysis, asked_rows(analysis, first.title, ("sensitivity", "specificity")), "test")
    models = list({each.title: each for each in every}.values())
    checked = [each for each in every if "observed_agreement" in each.fit.details]
    return Section(
        answer=f"In {sample_of(analysis)} with no reference standard, {clauses}." if clauses else "",
        remark="These are judged against a latent class, which need not be the clinical disease.",
        figures=[_figure(each, number, every) for number, each in enumerate(every[:_MOST_FIGURES], 1)],
        tables=[_beside_priors(every), *_patterns(by_first_estimator(every))],
        diagnostics=[
            *(_verdict(each, every) for each in every),
            *([_agreement(checked, every)] if checked else []),
            *convergence(every),
        ],
        assumptions=list(_assumptions(models)),
        methods=" ".join(_methods(models)),
        references=[HUI, JOSEPH, *([DENDUKURI] if any(each.estimator.dependent for each in every) else [])],
    )


def _model(found: Findings) -> LatentModel:
    model: LatentModel = found.estimator.model(found.data, found.analysis.design)
    return model


def _name(found: Findings, every: Sequence[Findings]) -> str:
    """Empty if there is only one fit."""
    return ", ".join(filter(None, (found.called, format_label(found.group)))) if len(every) > 1 else ""


def _naming(found: Findings, every: Sequence[Findings]) -> dict[str, str]:
    return {"Fit": name} if (name := _name(found, every)) else {}


def _parameters(found: Findings) -> Iterator[tuple[str, Array, Array]]:
    """Each one's name, its prior's shapes and its draws."""
    model, spread = _model(found), found.fit.spread
    assert spread
    draws = np.column_stack([spread.values[name][:, 0] for name in model.dims]).T
    names = [
        capitalised(called((name, format_label(label))).removeprefix("the ")) for name, label in model.rows
    ]
    return zip(names, found.estimator.priors.shapes(model)[..., 0].T, draws, strict=True)


def _beside_priors(every: Sequence[Findings]) -> Listing:
    level = every[0].analysis.level
    points, rows = [0.5, (1 - level) / 2, (1 + level) / 2], []
    for found in every:
        for name, (a, b), draws in _parameters(found):
            before, after = format_column([betaincinv(a, b, points), np.quantile(draws, points)], "share")
            prior = "Uniform" if a == b == 1 else f"Beta({a:.4g}, {b:.4g})"
            rows.append(
                _naming(found, every) | {"Parameter": name, "Prior": prior, "Before": before, "After": after}
            )
    caption = (
        f"Priors and posteriors: medians, with {every[0].confidence} intervals, before and after the data."
    )
    footnote = "Where the two are alike, the study has added little to what was assumed."
    return Listing(caption + doubt(each.run for each in every), pd.DataFrame(rows), [footnote], name="priors")


def _figure(found: Findings, number: int, every: Sequence[Findings]) -> Chart:
    shown, name = list(_parameters(found)), _name(found, every)
    across = 3 if len(shown) <= 9 else 4
    caption = f"Each parameter's prior and posterior (shaded){name and f' ({name})'}.{doubt([found.run])}"
    size = (panels_size(len(shown), across)[0], 0.5 + 1.5 * np.ceil(len(shown) / across))
    return Chart(f"priors_{number}" if number > 1 else "priors", caption, partial(_draw, shown, across), size)


def _draw(shown: Sequence[tuple[str, Array, Array]], across: int, figure: Figure) -> None:
    edges, colour = np.linspace(0, 1, _BINS + 1), series_style(0)["color"]
    percent = 100 * edges.repeat(2)[1:-1]
    for axes, (name, (a, b), draws) in zip(panels(figure, len(shown), across), shown, strict=True):
        after, before = np.histogram(draws, edges)[0] / len(draws), np.diff(betainc(a, b, edges))
        axes.fill_between(percent, after.repeat(2), color=colour, alpha=0.6, linewidth=0, label="Posterior")
        axes.plot(50 * (edges[1:] + edges[:-1]), before, "--", color="0.15", linewidth=1, label="Prior")
        axes.set_title(wrapped(name, 84 // across), fontsize="small")
        axes.set(xlim=(0, 100), ylim=(0, None), yticks=[], xlabel="%")
    legend_below(figure)


def _patterns(groups: Sequence[Findings]) -> list[Listing]:
    rows = []
    for found in groups:
        model, counts = _model(found), Counts.of(found.data)
        populations = [format_label(each) for each in model.labels.get("population", [""])]
        labels = counts.cell_labels(list(map(format_label, model.tests)), populations)
        rows += [
            ({"Group": format_label(found.group)} if found.group else {})
            | {"Results": label, "Patients": f"{count:,.0f}"}
            for label, count in zip(labels, counts.patients[0], strict=True)
            if count
        ]
    listing = Listing("Patients by their results", pd.DataFrame(rows), name="patterns")
    return [listing] if len(rows) <= _MOST_PATTERNS else []


def _verdict(found: Findings, every: Sequence[Findings]) -> str:
    name, tests = _name(found, every), found.tests("goodness_of_fit")
    if not len(tests):
        text = "No degrees of freedom remain, so the data cannot check the model's assumptions."
    else:
        check = tests.iloc[0]
        text = (
            f"The deviance is {check['statistic']:.1f} on {counted(check['df'], 'degree')} of freedom "
            f"({p_phrase(check['p_value'])}). A small p-value shows a wrong model; a large one does not "
            "show a right one."
        )
    return f"{name}: {text}" if name else text


def _agreement(checked: Sequence[Findings], every: Sequence[Findings]) -> Listing:
    rows = []
    for found in checked:
        tests, details = list(map(format_label, found.fit.labels["test"])), found.fit.details
        rows += [
            _naming(found, every)
            | {"Tests": f"{tests[first]} and {tests[second]}", "Observed": f"{observed:,.0f}"}
            | {"Expected": f"{expected:,.1f}"}
            for first, second, observed, expected in zip(
                *pairs(len(tests)), details["observed_agreement"], details["expected_agreement"], strict=True
            )
        ]
    footnote = "Expected at the maximum of the likelihood. More agreement than that suggests shared errors."
    return Listing(
        "Patients in whom each pair of tests agrees", pd.DataFrame(rows), [footnote], name="agreement"
    )


def _assumptions(models: Sequence[Findings]) -> Iterator[str]:
    yield (
        "Each patient is in one of two classes. The one in which the tests are on the whole more often "
        "positive is called diseased. It is whatever the tests detect in common."
    )
    for found in models:
        dependent = [format_label(pair) for pair in _model(found).labels.get("dependent_pair", ())]
        which = f" ({found.called})" if len(models) > 1 else ""
        if dependent:
            yield (
                f"Within a class, the only tests that may err together are {'; and '.join(dependent)}{which}."
            )
        else:
            yield f"Within a class, the tests err independently{which}. Shared errors would flatter them."
    if "population" in models[0].fit.labels:
        yield "Each test has the same sensitivity and specificity in every population."
    yield (
        "Patients are independent, and were not chosen by their results. No test's result was used to decide "
        "another's."
    )


def _methods(models: Sequence[Findings]) -> Iterator[str]:
    first = models[0]
    yield (
        f"With no reference standard, accuracy was estimated by a Bayesian latent class model ({HUI}; "
        f"{JOSEPH}), with the beta priors that are tabulated. The sum of the tests' Youden indices was "
        "constrained to be positive."
    )
    if dependent := [each.called for each in models if each.estimator.dependent]:
        where = f" in the fit called {listed(dependent)}" if len(models) > 1 else ""
        yield f"Dependent tests had a positive covariance within each class{where} ({DENDUKURI})."
    yield (
        f"Estimates are posterior medians with {first.confidence} credible intervals, from Hamiltonian Monte "
        "Carlo. Convergence was judged by rank-normalised R-hat and effective sample sizes."
    )
    if any(each.fit.hypotheses for each in models):
        yield (
            "The fit was checked by the deviance at the maximum of the likelihood, against a χ² distribution "
            "scaled to the deviances of tables that were drawn from the fitted model."
        )
