"""What a table of real counts gives reason to doubt."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from dxeval import Caution, Context, Fit, counted
from dxeval.counting import Share
from dxeval_paired.cautions import coded_backwards, identical_tests, no_negatives
from dxeval_paired.counts import cells_of

_FEW = 10


def cautions_of(fit: Fit, data: xr.Dataset, context: Context) -> Iterator[Caution]:
    cells, tests = cells_of(data), list(fit.labels.get("test", ()))
    shares = {name: Share(*fit.details[name]) for name in ("sensitivity", "specificity")}
    sensitivity, specificity = (share.limits((1 - context.level) / 2, "mid_p") for share in shares.values())
    backwards = np.ravel(sensitivity.minus(specificity.complement()).upper < 0)
    yield from (coded_backwards(tests[position] if tests else "") for position in np.flatnonzero(backwards))
    patients = cells.counts[0].sum(axis=0)
    yield from no_negatives(patients, cells.results)
    yield from identical_tests(patients, cells.results, tests)
    for name, whom in (("sensitivity", "with"), ("specificity", "without")):
        share = shares[name]
        fewest = (share.df + 1 if share.clustered else share.total).min()
        if 0 < fewest < _FEW:
            text = f"{name.capitalize()} rests on {counted(fewest, 'patient')} {whom} the disease."
            yield Caution("few_patients", text)
    if unread := cells.total(~cells.readable).sum():
        text = (
            f"{counted(unread, 'indeterminate result is', 'indeterminate results are')} left out, so the "
            "estimates describe only results that could be read. The report's worst and best cases show "
            "what that hides."
        )
        yield Caution("indeterminate", text)
