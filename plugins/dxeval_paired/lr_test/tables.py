"""The report's tables."""

import numpy as np
import pandas as pd

from dxeval import Listing, format_number, format_p
from dxeval.reporting import format_intervals
from dxeval_paired.lr_test.appraisal import SHOWN
from dxeval_paired.lr_test.findings import RATIOS, PairedFindings
from dxeval_paired.parameters import WORDS


def heading(name: str) -> str:
    return WORDS[name][0].upper() + WORDS[name][1:]


def accuracy_table(found: PairedFindings) -> Listing:
    if found.identified:
        columns = {name: format_intervals(found.rows(name)) for name in SHOWN}
        corrected = ", corrected for verification" if found.partial else ""
        caption = f"Accuracy{corrected} ({found.confidence} interval)."
    else:
        least, most = (found.version(end).map(format_number) for end in ("least", "most"))
        columns = {name: list(least[name] + " to " + most[name]) for name in SHOWN}
        caption = (
            "Bounds on accuracy, whatever the disease status in the patterns where nobody was verified. "
            "They do not allow for sampling error."
        )
    return Listing(
        found.lead + caption, pd.DataFrame({"Test": found.names} | {heading(n): columns[n] for n in SHOWN})
    )


def pairwise_table(found: PairedFindings) -> Listing:
    parts, at_odds = [], False
    for measure, (ratio, hypothesis) in RATIOS.items():
        tested, rows = found.tests(hypothesis), found.rows(ratio)
        excludes_one = ((rows["lower"] > 1) | (rows["upper"] < 1)).to_numpy()
        at_odds |= bool((tested["p_value"][excludes_one] >= 1 - found.analysis.level).any())
        columns = {
            "Measure": measure,
            "Pair": tested["pair"].tolist(),
            f"Ratio ({found.confidence} interval)": format_intervals(rows),
            "z": tested["statistic"].tolist(),
            "p": list(map(format_p, tested["p_value"])),
            "Adjusted p": list(map(format_p, tested["p_adjusted"])),
        }
        parts.append(pd.DataFrame(columns))
    caption = "Pairwise comparisons. An adjusted p-value is never below that of the global test."
    if at_odds:
        caption += " Intervals and tests use different methods, and disagree here: go by the adjusted p."
    return Listing(found.lead + caption, pd.concat(parts, ignore_index=True))


def screening_table(found: PairedFindings) -> Listing:
    """The ratios that survive when only the patients with no positive result go unverified."""
    columns = {
        "Pair": found.rows("relative_sensitivity")["pair"].tolist(),
        "Ratio of sensitivities": format_intervals(found.rows("relative_sensitivity")),
        "Ratio of false positive rates": format_intervals(found.rows("relative_false_positive_rate")),
    }
    caption = f"Ratios that need only the patients with a positive result ({found.confidence} interval)."
    return Listing(found.lead + caption, pd.DataFrame(columns))


def robustness_table(found: PairedFindings) -> Listing:
    versions = {
        "As reported": pd.DataFrame(
            {name: found.rows(name)["estimate"].to_numpy() for name in SHOWN}, found.names
        )
    }
    changes = []
    if found.partial:
        versions["Verified patients only"] = found.version("uncorrected")
        changes.append("if the unverified are ignored, which biases them")
    if found.identified:
        versions["One more diseased"] = found.version("nudged")
        changes.append("with one more diseased patient in the thinnest pattern")
    rows = [
        {"Test": test, "Analysis": version} | {heading(name): values.loc[test, name] for name in SHOWN}
        for test in found.names
        for version, values in versions.items()
        if values.loc[test].notna().any()
    ]
    return Listing(f"{found.lead}The estimates {', and '.join(changes)}.", pd.DataFrame(rows))


def counts_table(found: PairedFindings) -> Listing:
    counts = found.counts
    cells = np.flatnonzero(counts.patients[0])[::-1]
    columns = {"Diseased": counts.diseased, "Healthy": counts.healthy}
    if found.partial:
        columns["Not verified"] = counts.unverified
    labels = counts.cell_labels(found.names, found.data["stratum_label"].values.tolist())
    rows = pd.DataFrame({"Results": [labels[cell] for cell in cells]})
    rows = rows.assign(**{name: values[0, cells].astype(int) for name, values in columns.items()})
    if found.partial:
        rows["Verified"] = [f"{share:.0%}" for share in counts.verified[0, cells] / counts.patients[0, cells]]
    return Listing(f"{found.lead}Patients by pattern of results.", rows)
