"""The estimator `proportions`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from attrs import evolve, frozen
from scipy.special import chdtrc

from dxeval import (
    Array,
    BinomialLimits,
    Context,
    Convention,
    Covariance,
    Design,
    Estimator,
    Fit,
    FitError,
    Hypothesis,
    Parameter,
    note_where,
)
from dxeval.stats import adjust_p
from dxeval_paired.cells import DISEASED, NEGATIVE, POSITIVE, Cells
from dxeval_paired.proportions.rule import CountLimits
from dxeval_paired.proportions.scores import Pair, PredictivePair
from dxeval_paired.proportions.shares import Method, Share

if TYPE_CHECKING:
    from dxeval import Analysis, Section

_EVERYONE = np.ones((1, 1, 1), dtype=bool)
_CALLS = {"ppv": POSITIVE, "npv": NEGATIVE}
#: They depend on how many patients with the disease were sampled.
_OF_A_COHORT = ("ppv", "npv", "accuracy", "prevalence")
WITH_INDETERMINATE = (
    *("sensitivity_worst_case", "sensitivity_best_case", "yield_diseased"),
    *("specificity_worst_case", "specificity_best_case", "yield_healthy", "yield"),
)
_EMPTY = {
    "sensitivity": "There is no result from a patient with the disease.",
    "specificity": "There is no result from a patient without the disease.",
    "ppv": "No result is positive.",
    "npv": "No result is negative.",
}


@frozen(kw_only=True)
class Proportions(Estimator):
    """Accuracy from counts, when every patient had the reference standard. Nothing in it is random.

    Parameters
    ----------
    limits
        Of each proportion. Likelihood ratios and comparisons of groups are built from these.
    """

    name = "proportions"
    called = "observed proportions"
    gives_way = True
    designs = ("two_by_two", "paired_tests")

    limits: Method = "mid_p"

    def supplies(self, design: Design) -> Collection[str]:
        cohort = () if getattr(design, "case_control", False) else _OF_A_COHORT
        return ("sensitivity", "specificity", *cohort, *WITH_INDETERMINATE)

    def check(self, data: xr.Dataset, design: Design) -> None:
        if getattr(design, "disease", "") is None:
            raise FitError("Without a reference standard there is no accuracy. Use the estimator agreement.")
        if "unverified" in data and data["unverified"].values.any():
            raise FitError(
                "Some patients were not verified, and leaving them out would bias the answer. "
                "Use the estimator lr_test, which corrects for that."
            )

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        self.check(data, context.design)
        cells, tests = Cells.of(data), data["test_label"].values.tolist() if "test_label" in data else []
        masks = _masks(cells)
        wanted = {"sensitivity", "specificity", *context.needs, *_CALLS}
        if context.detailed:
            wanted |= {*_OF_A_COHORT, *(WITH_INDETERMINATE if cells.total(~cells.readable).any() else ())}
        masks = {name: masks[name] for name in self.supplies(context.design) if name in wanted}
        shares = {name: Share.of(cells, *own) for name, own in masks.items()}
        by_test = {name: bool(tests) and name != "prevalence" for name in shares}

        def shaped(name: str, values: Array) -> Array:
            return values if by_test[name] else values[..., 0]

        details = {name: shaped(name, share.stacked()) for name, share in shares.items()}
        details |= _paired_details(cells, shares) if len(tests) > 1 else {}
        pairs = _pairs(tests, context.versus)
        return Fit(
            {
                name: _parameter(name, Share(*details[name]), ("test",) if by_test[name] else ())
                for name in shares
            },
            lambda: Covariance(
                {name: shaped(name, root) for name, root in _roots(cells, masks, shares).items()}
            ),
            labels=({"test": tests} if tests else {}) | ({"pair": list(pairs)} if pairs else {}),
            hypotheses=dict(_equalities(details, list(pairs.values()), len(tests))) if pairs else {},
            compare="test" if pairs else "",
            details=details,
            intervals=CountLimits(limits=self.limits),
        )

    def appraise(self, fit: Fit, data: xr.Dataset, context: Context) -> Fit:
        from dxeval_paired.proportions.appraisal import cautions_of

        return evolve(fit, cautions=list(cautions_of(fit, data, context)))

    def convention(self, fit: Fit) -> Convention | None:
        if Share(*fit.details["sensitivity"]).clustered:
            return None
        reason = (
            "Clopper–Pearson's limits for proportions are wider than they need be. Wald's, for ratios and "
            "differences, cover too seldom in small samples."
        )
        return Convention(
            evolve(fit, intervals=BinomialLimits(throughout=True)), "exact and Wald intervals", reason
        )

    @staticmethod
    def section(analysis: Analysis) -> Section | None:
        from dxeval_paired.proportions.report import section

        return section(analysis, Proportions)


def _masks(cells: Cells) -> dict[str, tuple[Array, Array]]:
    """For each proportion, what counts as a hit, and among whom."""
    right, readable = cells.right, cells.readable
    masks = {name: (right, cells.results == call) for name, call in _CALLS.items()}
    masks |= {
        "accuracy": (right, readable),
        "prevalence": (DISEASED, _EVERYONE),
        "yield": (readable, _EVERYONE),
    }
    for name, status, among in (("sensitivity", "diseased", DISEASED), ("specificity", "healthy", ~DISEASED)):
        masks[name] = (right, among & readable)
        masks[f"{name}_worst_case"] = (right, among)
        masks[f"{name}_best_case"] = (right | ~readable, among)
        masks[f"yield_{status}"] = (readable, among)
    return masks


def _parameter(name: str, share: Share, dims: tuple[str, ...]) -> Parameter:
    note = note_where(share.total == 0, _EMPTY.get(name, "There is no such patient."))
    if share.clustered:
        note = np.where(share.df == 0, "One patient's lesions give no interval.", note)
    df = share.df if share.clustered else None
    return Parameter(
        share.value, dims, "logit", note, listed=False, df=df, effective_size=share.total / share.effect
    )


@np.errstate(all="ignore")
def _roots(
    cells: Cells, masks: Mapping[str, tuple[Array, Array]], shares: Mapping[str, Share]
) -> dict[str, Array]:
    """Each cell's or patient's influence, for standard errors and for other plugins' estimands."""
    roots = {}
    for name, (hit, among) in masks.items():
        share = shares[name]
        hit, among = (
            np.broadcast_to(each, (2, len(cells.results), share.hits.shape[1]))
            for each in (hit & among, among)
        )
        if cells.cluster is None:
            residuals = hit[:, :, None] - among[:, :, None] * share.value
            spread = np.sqrt(cells.counts).transpose(1, 2, 0)[..., None] * residuals
            roots[name] = spread.reshape(-1, *share.hits.shape) / share.total
        else:
            residuals = cells.by_patient(hit) - share.value[:, None] * cells.by_patient(among)
            roots[name] = residuals.swapaxes(0, 1) * np.sqrt((share.df + 1) / share.df) / share.total
    joined = np.nan_to_num(np.concatenate(list(roots.values()), axis=-1), posinf=0, neginf=0)
    if len(joined) > 4 * joined.shape[-1]:
        # The same covariance, from far fewer rows.
        joined = np.linalg.qr(joined.swapaxes(0, 1), mode="r").swapaxes(0, 1)
    ends = np.cumsum([root.shape[-1] for root in roots.values()])[:-1]
    return dict(zip(roots, np.split(joined, ends, axis=-1), strict=True))


def _paired_details(cells: Cells, shares: Collection[str]) -> dict[str, Array]:
    among = {"sensitivity": DISEASED, "specificity": ~DISEASED, "accuracy": _EVERYONE}
    details = {
        f"{name}_pairs": Pair.of(cells, own).stacked() for name, own in among.items() if name in shares
    }
    first, second = np.indices((cells.tests, cells.tests)).reshape(2, -1)
    for name, call in _CALLS.items():
        # Kosinski's test is for independent patients.
        if name in shares and cells.cluster is None:
            both, right = (
                (cells.results[:, first] == call) & (cells.results[:, second] == call),
                cells.right[..., first],
            )
            details[f"{name}_overlap"] = np.stack([cells.total(both & right), cells.total(both & ~right)])
    return details


def _pairs(tests: Sequence[str], versus: str | None) -> dict[str, tuple[int, int]]:
    pairs: Any = combinations(range(len(tests)), 2)
    if versus in tests:
        pairs = [(position, tests.index(versus)) for position, name in enumerate(tests) if name != versus]
    return {f"{tests[first]} vs {tests[second]}": (first, second) for first, second in pairs}


def _equalities(
    details: Mapping[str, Array], pairs: Sequence[tuple[int, int]], tests: int
) -> Iterator[tuple[str, Hypothesis]]:
    """McNemar's and Kosinski's tests, with Holm's adjustment over each measure's pairs."""
    first, second = np.transpose(pairs)
    columns = first * tests + second
    for name in ("sensitivity", "specificity", *_CALLS):
        if f"{name}_pairs" in details:
            pair = Pair(*details[f"{name}_pairs"][..., columns])
            score = pair.score("difference", 0)
            statistic, p_value = score**2, 2 * pair.tail_above(np.abs(score))
            note = "McNemar's test" + (", allowing for clusters." if np.isfinite(pair.df).any() else ".")
        elif f"{name}_overlap" in details:
            sides = (Share(*details[name][..., side]) for side in (first, second))
            statistic = PredictivePair(
                next(sides), next(sides), *details[f"{name}_overlap"][..., columns]
            ).statistic()
            p_value, note = chdtrc(1, statistic), "Kosinski's weighted generalised score test."
        else:
            continue
        adjusted = adjust_p(p_value, "holm") if len(pairs) > 1 else None
        yield f"equal_{name}", Hypothesis(statistic, p_value, 1, adjusted, ("pair",), note)
