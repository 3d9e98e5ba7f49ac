"""The domains of QUADAS-2 (Whiting and others 2011) and QUADAS-C (Yang and others 2021)."""

from typing import Literal, get_args

from attrs import frozen

DomainName = Literal[
    "bias_patient_selection",
    "bias_index_test",
    "bias_reference_standard",
    "bias_flow_and_timing",
    "applicability_patient_selection",
    "applicability_index_test",
    "applicability_reference_standard",
    "comparison_patient_selection",
    "comparison_index_test",
    "comparison_reference_standard",
    "comparison_flow_and_timing",
]
#: From the best to the worst.
JUDGEMENTS = ("low", "unclear", "high")
CONCERNS = {
    "bias": "Risk of bias",
    "applicability": "Applicability concerns",
    "comparison": "Risk of bias in the comparison",
}


@frozen
class Domain:
    """`concern` is a key of `CONCERNS`, and `topic` is such as "index test"."""

    concern: str
    topic: str

    @property
    def title(self) -> str:
        return f"{CONCERNS[self.concern]}, {self.topic}"


DOMAINS = {name: Domain(*name.replace("_", " ").split(" ", 1)) for name in get_args(DomainName)}
