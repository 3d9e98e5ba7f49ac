"""The design `published_hazard_ratio`: markers as papers print them."""

import re
from collections.abc import Mapping
from typing import Literal

import numpy as np
import xarray as xr
from attrs import field, frozen

from dxeval import Array, Draft, InputError, Survey, Table, suggestion, validators
from dxeval_prognosis.hazards.conversion import HazardModel
from dxeval_prognosis.hazards.distributions import Discrete, Gaussian
from dxeval_prognosis.reading import drafts
from dxeval_prognosis.reading.papers import COLUMNS, NUMBERS, read_numbers
from dxeval_prognosis.survival import Survival
from dxeval_prognosis.timing import MOST_MARKERS, OverTime

_FEWEST = 10

_FINE_GRAY = re.compile(r"\bsd?hr\b|sub.?(distribution|hazard)|fine.{1,5}gray", re.IGNORECASE)


@frozen(kw_only=True)
class PublishedHazardRatio(OverTime):
    """Markers as papers print them, one in each row. A continuous marker is taken to be normal.

    Parameters
    ----------
    survival
        One curve for all markers. With several markers it must be the cohort's.
    curves
        Instead of `survival`, a curve for each marker by name, such as its own reference group's.
    n
        The study's patients, for markers with none in a column `n`. By default, the fewest that each
        hazard ratio's interval permits, which makes intervals wider than they need be.
    interval_level
        The level of the intervals in the columns `lower` and `upper`.
    allow_adjusted
        Convert adjusted hazard ratios too, although they do not describe a marker on its own.
    competing_risks
        If an event competes, which kind the hazard ratios are. `subdistribution` ones convert, with one minus
        the cumulative incidence as `survival`. `cause_specific` ones do not.
    """

    name = "published_hazard_ratio"
    row_dim = "marker"
    fixed_columns = COLUMNS
    default_estimands = ("auc", "sensitivity", "specificity", "ppv", "npv")

    survival: Survival | None = None
    curves: Mapping[str, Survival] = field(factory=dict)
    n: int | None = field(default=None, validator=validators.between(_FEWEST, 10**9))
    interval_level: float = field(default=0.95, validator=validators.inside(0, 1))
    allow_adjusted: bool = False
    competing_risks: Literal["subdistribution", "cause_specific"] | None = None

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if (self.survival is None) == (not self.curves):
            raise InputError("Give either `survival`, for all markers, or `curves`, with one for each.")
        if self.competing_risks == "cause_specific":
            raise InputError(
                "A cause-specific hazard ratio does not fix who has the event, without that of the "
                "competing event. Use a subdistribution hazard ratio, or `evaluate` a cohort scenario that "
                "has `competing`."
            )
        if self.competing_risks:
            self.refuse_other_definitions()

    @property
    def definition_sentence(self) -> str:
        if not self.competing_risks:
            return super().definition_sentence
        return (
            f"{super().definition_sentence} The hazard ratios are of the subdistribution, so those with a "
            "competing event are controls too."
        )

    def curve(self, marker: str) -> Survival:
        return self.survival or self.curves[marker]

    @classmethod
    def draft(cls, survey: Survey) -> Draft:
        return drafts.papers(survey, cls)

    def select(self, table: Table) -> Table:
        if len(table) > MOST_MARKERS:
            raise InputError(f"Give at most {MOST_MARKERS} markers.")
        if len(table) > 1 and self.survival and self.survival.of == "reference":
            raise InputError(
                "Each marker has a reference group of its own, so one reference curve cannot serve several. "
                "Give the cohort's survival, or each marker's curve under `curves`."
            )
        return table

    def read(self, table: Table) -> xr.Dataset:
        if _FINE_GRAY.search(table.header("hazard_ratio")) and not self.competing_risks:
            raise InputError(
                "These look like subdistribution hazard ratios. Give the design `competing_risks: "
                "subdistribution`, and one minus the cumulative incidence as `survival`."
            )
        names = table.text("marker")
        table.refuse(names == "", "marker", "The marker's name is missing.")
        repeated = np.array([name in names[:row] for row, name in enumerate(names)])
        table.refuse(repeated, "marker", "An earlier row has the same name.")
        for name in names if self.curves else ():
            if name not in self.curves:
                raise InputError(f"`curves` has none for {name!r}. {suggestion(name, self.curves)}")
        columns = read_numbers(table, self.interval_level)
        _check_hazard_ratios(table, columns)
        table.refuse(columns["n"] < _FEWEST, "n", f"This must be the study's patients, at least {_FEWEST}.")
        columns["n"] = np.where(np.isnan(columns["n"]), self.n or np.nan, columns["n"])
        columns["steps_in_sd"] = _steps_in_sd(table, columns)
        self._check_locations(table, names, columns)
        table.refuse(
            (columns["adjusted"] == 1) & (not self.allow_adjusted),
            "hazard_ratio",
            "An adjusted hazard ratio does not describe the marker on its own. Give the unadjusted one, "
            "or insist with `allow_adjusted: true`.",
        )
        variables = {name: (("replicate", "marker"), values[None]) for name, values in columns.items()}
        return xr.Dataset({**variables, "marker_label": ("marker", names)})

    def _check_locations(self, table: Table, names: Array, columns: Mapping[str, Array]) -> None:
        """A threshold or a reference value must be placed within the marker's distribution."""
        binary, mean, sd = ~np.isnan(columns["positivity"]), columns["mean"], columns["sd"]
        curves = [self.curve(name) for name in names]
        at = np.array([curve.at for curve in curves], dtype=float)
        by_reference = ~binary & np.array([curve.of == "reference" for curve in curves])
        table.refuse(
            binary & (np.abs(at) > 0), "marker", "Its reference group is the negative one. Leave out `at`."
        )
        table.refuse(
            by_reference & np.isnan(at),
            "marker",
            "Say, with `at`, which value its reference curve refers to.",
        )
        for value, wanted in (
            (at, by_reference),
            (columns["threshold"], ~binary & ~np.isnan(columns["threshold"])),
        ):
            unplaced = wanted & (value != mean) & np.isnan(mean + sd)
            table.refuse(
                unplaced, "marker", "A threshold or a reference value needs the marker's mean and sd."
            )
        far = ~binary & (np.abs(columns["threshold"] - mean) > 6 * sd)
        table.refuse(far, "threshold", "This is over 6 SD from the mean, so everyone is on one side of it.")

    def model(self, row: Mapping[str, float], marker: str) -> HazardModel:
        """A row as a model in which high is risky. A continuous marker is in SDs from its mean."""
        sign, curve = -1 if row["hazard_ratio"] < 1 else 1, self.curve(marker)
        log_hr = abs(np.log(row["hazard_ratio"])) * row["steps_in_sd"]
        if not np.isnan(positivity := row["positivity"]):
            risky = positivity if sign > 0 else 1 - positivity
            distribution = Discrete(np.array([0.0, 1.0]), np.array([1 - risky, risky]))
            # The paper's reference group stays the reference group when the coding is reversed.
            return HazardModel(distribution, log_hr, curve, float(sign < 0), risky)
        reference, threshold = np.nan_to_num(
            sign * (np.array([curve.at, row["threshold"]], dtype=float) - row["mean"]) / row["sd"]
        )
        normal = Gaussian(0, 1)
        return HazardModel(normal, log_hr, curve, reference, normal.share_above(threshold))


def rows_of(data: xr.Dataset, replicate: int = 0) -> dict[str, dict[str, float]]:
    """Each marker's numbers, by its name."""
    columns = {
        # A store of format 1 has no n.
        name: data[name].values[replicate] if name in data else np.full(data.sizes["marker"], np.nan)
        for name in (*NUMBERS, "steps_in_sd", "adjusted")
    }
    return {
        str(marker): {name: float(values[row]) for name, values in columns.items()}
        for row, marker in enumerate(data["marker_label"].values)
    }


def _check_hazard_ratios(table: Table, columns: Mapping[str, Array]) -> None:
    ratio, lower, upper = columns["hazard_ratio"], columns["lower"], columns["upper"]
    table.refuse(np.isnan(ratio), "hazard_ratio", "The hazard ratio is missing.")
    table.refuse(ratio <= 0, "hazard_ratio", "A hazard ratio above 0 is needed, not its logarithm.")
    table.refuse(
        np.isnan(lower) != np.isnan(upper), "hazard_ratio", "Give both `lower` and `upper`, or neither."
    )
    table.refuse(lower <= 0, "lower", "A hazard ratio's limit must be above 0.")
    outside = (ratio < lower) | (ratio > upper) | (lower == upper)
    table.refuse(outside, "hazard_ratio", "This must lie between `lower` and a higher `upper`.")


def _steps_in_sd(table: Table, columns: Mapping[str, Array]) -> Array:
    """How many of the steps that the hazard ratio is for make one SD. For a binary marker, 1."""
    positivity, sd = columns["positivity"], columns["sd"]
    binary = ~np.isnan(positivity)
    table.refuse(
        (positivity <= 0) | (positivity >= 1), "positivity", "This must be a proportion above 0 and below 1."
    )
    table.refuse(sd <= 0, "sd", "A standard deviation must be above 0.")
    per_sd, per = np.zeros(len(table), dtype=bool), np.full(len(table), np.nan)
    if table.has("per"):
        per_sd = np.array(
            [text.lower().replace(" ", "") in ("sd", "1sd", "persd") for text in table.text("per")]
        )
        per[~per_sd] = table.keep(~per_sd, "per SD").numbers("per")
        table.refuse((per <= 0) | np.isinf(per), "per", "This must be SD, or a number of units above 0.")
    table.refuse(
        binary & (per_sd | ~np.isnan(per) | ~np.isnan(sd)),
        "positivity",
        "A marker is either binary, with `positivity`, or continuous, with `per` and `sd`.",
    )
    table.refuse(
        ~binary & ~per_sd & np.isnan(sd),
        "hazard_ratio",
        "A hazard ratio says nothing without the marker's spread. For a binary marker, add a column "
        "`positivity`, with the share of patients who have it. For a continuous one, add the columns `sd` "
        "and `per`, or write SD under `per`.",
    )
    table.refuse(
        ~binary & ~per_sd & np.isnan(per) & (sd != 1),
        "hazard_ratio",
        "Say what this is for, in a column `per`: SD, or a number of units such as 1 or 10.",
    )
    return np.where(np.isnan(per), 1, sd / per)
