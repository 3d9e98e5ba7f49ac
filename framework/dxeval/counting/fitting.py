"""From cells to a Fit, whose details hold the counts that its rule reads."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
from scipy.special import chdtrc

from dxeval.arrays import Array, note_where
from dxeval.core.fit import Covariance, Fit, Hypothesis, Parameter
from dxeval.counting.cells import DISEASED, NEGATIVE, POSITIVE, Cells
from dxeval.counting.rule import CountLimits
from dxeval.counting.scores import Pair, PredictivePair
from dxeval.counting.shares import Method, Share
from dxeval.stats.multiplicity import adjust_p, pairs

_EVERYONE = np.ones((1, 1, 1), dtype=bool)
_CALLS = {"ppv": POSITIVE, "npv": NEGATIVE}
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


def counted_fit(
    cells: Cells,
    names: Collection[str],
    tests: Sequence[str],
    dim: str = "test",
    versus: str | None = None,
    limits: Method = "mid_p",
) -> Fit:
    """Sensitivity, specificity and the other named proportions, along `dim`. One test needs no name."""
    masks = {
        name: own for name, own in _masks(cells).items() if name in (*names, "sensitivity", "specificity")
    }
    shares = {name: Share.of(cells, *own) for name, own in masks.items()}
    by_test = {name: bool(tests) and name != "prevalence" for name in shares}

    def shaped(name: str, values: Array) -> Array:
        return values if by_test[name] else values[..., 0]

    details = {name: shaped(name, share.stacked()) for name, share in shares.items()}
    details |= _paired_details(cells, masks) if len(tests) > 1 else {}
    named = {f"{tests[first]} vs {tests[second]}": (first, second) for first, second in pairs(tests, versus)}
    return Fit(
        {name: _parameter(name, Share(*details[name]), (dim,) if by_test[name] else ()) for name in shares},
        lambda: Covariance({name: shaped(name, root) for name, root in _roots(cells, masks, shares).items()}),
        labels=({dim: list(tests)} if tests else {}) | ({"pair": list(named)} if named else {}),
        hypotheses=dict(_equalities(details, list(named.values()), len(tests))) if named else {},
        compare=dim if named else "",
        details=details,
        intervals=CountLimits(limits=limits),
    )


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


def _paired_details(cells: Cells, shares: Mapping[str, tuple[Array, Array]]) -> dict[str, Array]:
    among = {"sensitivity": DISEASED, "specificity": ~DISEASED, "accuracy": _EVERYONE}
    details = {
        f"{name}_pairs": Pair.of(cells, own).stacked() for name, own in among.items() if name in shares
    }
    first, second = np.indices((cells.tests, cells.tests)).reshape(2, -1)
    if cells.total(~cells.readable).any():
        both = cells.readable[:, first] & cells.readable[:, second]
        for name in shares.keys() & {"sensitivity", "specificity", *_CALLS}:
            hit, base = (np.broadcast_to(mask, cells.right.shape)[..., first] for mask in shares[name])
            details[f"{name}_beside"] = Share.of(cells, hit, base & both).stacked()
    for name, call in _CALLS.items():
        # Kosinski's test is for independent patients.
        if name in shares and cells.cluster is None:
            both, right = (
                (cells.results[:, first] == call) & (cells.results[:, second] == call),
                cells.right[..., first],
            )
            details[f"{name}_overlap"] = np.stack([cells.total(both & right), cells.total(both & ~right)])
    return details


def _equalities(
    details: Mapping[str, Array], positions: Sequence[tuple[int, int]], tests: int
) -> Iterator[tuple[str, Hypothesis]]:
    """McNemar's and Kosinski's tests, with Holm's adjustment over each measure's pairs."""
    first, second = np.transpose(positions)
    columns = first * tests + second
    for name in ("sensitivity", "specificity", *_CALLS):
        if f"{name}_pairs" in details:
            pair = Pair(*details[f"{name}_pairs"][..., columns])
            score = pair.score("difference", 0)
            statistic, p_value = score**2, 2 * pair.tail_above(np.abs(score))
            note = "McNemar's test" + (", allowing for clusters." if np.isfinite(pair.df).any() else ".")
        elif f"{name}_overlap" in details:
            sides = (Share(*details[name][..., side]) for side in (first, second))
            if f"{name}_beside" in details:
                sides = (
                    Share(*details[f"{name}_beside"][..., side]) for side in (columns, second * tests + first)
                )
            statistic = PredictivePair(
                next(sides), next(sides), *details[f"{name}_overlap"][..., columns]
            ).statistic()
            p_value, note = chdtrc(1, statistic), "Kosinski's weighted generalised score test."
        else:
            continue
        adjusted = adjust_p(p_value, "holm") if len(positions) > 1 else None
        yield f"equal_{name}", Hypothesis(statistic, p_value, 1, adjusted, ("pair",), note)
