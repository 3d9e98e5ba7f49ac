"""What the report says about the nonparametric estimate."""

from dxeval import Section
from dxeval.reporting import Citation

UNO = Citation(
    "Uno H, Cai T, Tian L, Wei LJ",
    2007,
    "Evaluating prediction rules for t-year survivors with censored regression models. Journal of the "
    "American Statistical Association 102:527–537.",
)
BLANCHE = Citation(
    "Blanche P, Dartigues JF, Jacqmin-Gadda H",
    2013,
    "Estimating and comparing time-dependent areas under receiver operating characteristic curves for "
    "censored event times with competing risks. Statistics in Medicine 32:5381–5397.",
)
SECTION = Section(
    assumptions=["For the nonparametric estimate, censoring is independent of events and markers."],
    methods=(
        "The nonparametric estimate weighted patients by the inverse of the Kaplan–Meier probability of "
        f"remaining uncensored ({UNO}; {BLANCHE}). Where it is 0 or 1, its interval rests on exact binomial "
        "limits."
    ),
    references=[UNO, BLANCHE],
)
