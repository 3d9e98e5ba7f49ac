"""The report's tables."""

import numpy as np
import pandas as pd

from dxeval import Listing, format_p
from dxeval.reporting import format_column, format_intervals, format_label, heading
from dxeval_paired.lr_test.appraisal import SHOWN
from dxeval_paired.lr_test.findings import PairedFindings, unit


def bounds_table(found: PairedFindings) -> Listing:
    least, most = (found.version(end) for end in ("least", "most"))
    columns = {
        heading(name): [
            f"{low} to {high}" for low, high in zip(_shown(least[name]), _shown(most[name]), strict=True)
        ]
        for name in SHOWN
    }
    caption = (
        "Bounds on accuracy, whatever the disease status in the patterns where nobody was verified. "
        "They do not allow for sampling error."
    )
    return Listing(found.lead + caption, pd.DataFrame({"Test": found.labels} | columns), name="bounds")


def _shown(values: pd.Series) -> list[str]:
    """Of one measure, which names the series."""
    return format_column([(value, 0, 1) for value in values], unit(str(values.name)), limits=False)


def convention_table(found: PairedFindings) -> list[Listing]:
    if "wald" not in found.fit.details:
        return []
    statistic, df, p_value = found.fit.details["wald"]
    row = {
        "χ²": "" if np.isnan(statistic) else f"{statistic:.2f}",
        "df": format_label(df),
        "p": format_p(p_value),
    }
    caption = f"{found.lead}For comparison with other software: the conventional Wald test of equal accuracy"
    reason = "It can reject far too often when few patients are verified in some patterns."
    return [Listing(caption, pd.DataFrame([row]), [reason], name="conventional")]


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
    stacked = pd.concat(versions).swaplevel().loc[found.names].dropna(how="all")
    rows = pd.DataFrame(
        [(format_label(test), version) for test, version in stacked.index], columns=["Test", "Analysis"]
    )
    rows = rows.assign(**{heading(name): _shown(stacked[name]) for name in SHOWN})
    return Listing(f"{found.lead}The estimates {', and '.join(changes)}.", rows, name="robustness")


def counts_table(found: PairedFindings) -> Listing:
    counts = found.counts
    cells = np.flatnonzero(counts.patients[0])[::-1]
    columns = {"Diseased": counts.diseased, "Healthy": counts.healthy}
    if found.partial:
        columns["Not verified"] = counts.unverified
    labels = counts.cell_labels(found.labels, found.data["stratum_label"].values.tolist())
    rows = pd.DataFrame({"Results": [labels[cell] for cell in cells]})
    rows = rows.assign(**{name: values[0, cells].astype(int) for name, values in columns.items()})
    if found.partial:
        rows["Verified"] = [f"{share:.0%}" for share in counts.verified[0, cells] / counts.patients[0, cells]]
    return Listing(f"{found.lead}Patients by pattern of results.", rows, name="patterns")
