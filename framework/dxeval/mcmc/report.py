"""What a report says about the chains."""

from collections.abc import Sequence

import pandas as pd

from dxeval.reporting.findings import Findings, doubt
from dxeval.reporting.numbers import format_label, format_number
from dxeval.reporting.sections import Citation, Listing

VEHTARI = Citation(
    "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner PC",
    2021,
    "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence of "
    "MCMC. Bayesian Analysis 16:667–718.",
)


def convergence(fits: Sequence[Findings]) -> list[str | Listing]:
    """For `Section.diagnostics`: a verdict on each fit that has `Posterior.details`, and its R-hats."""
    if not (fits := [each for each in fits if "rhat" in each.fit.details]):
        return []
    caption = f"R-hat and effective sample sizes (ESS).{doubt(each.run for each in fits)}"
    return [
        *map(_verdict, fits),
        Listing(caption, pd.concat(map(_table, fits), ignore_index=True), name="convergence"),
    ]


def _name(found: Findings) -> str:
    return f"{found.called} for {format_label(found.group)}" if found.group else found.called


def _table(found: Findings) -> pd.DataFrame:
    details = found.fit.details
    columns = {
        "Fit": _name(found),
        "Parameter": details["hyperparameter"],
        "R-hat": [f"{rhat:.3f}" for rhat in details["rhat"]],
        "Bulk ESS": [f"{size:,.0f}" for size in details["bulk_ess"]],
        "Tail ESS": [f"{size:,.0f}" for size in details["tail_ess"]],
    }
    return pd.DataFrame(columns)


def _verdict(found: Findings) -> str:
    attempts, divergent = (found.fit.details[key][0] for key in ("attempts", "divergent"))
    when = f" at attempt {attempts}, with smaller steps" if attempts > 1 else ""
    diverged = f"{format_number(100 * divergent, 1)}% of transitions" if divergent else "No transition"
    return f"{_name(found)}: {found.run.unconverged or f'The chains converged{when}.'} {diverged} diverged."
