"""What the report calls things."""

from typing import TYPE_CHECKING

from dxeval import Vocabulary
from dxeval.reporting import Citation

if TYPE_CHECKING:
    from dxeval_markers.design import Markers

#: One sentence of the methods, with its sources.
Sentence = tuple[str, list[Citation]]
SCORE_INTERVAL = "a score interval of our own, which allows for atypical patients who were not seen"
_WORDS = {
    "markers": "markers against a reference standard",
    "sensitivity_at_specificity": "sensitivity",
    "specificity_at_sensitivity": "specificity",
    "interval_lr": "likelihood ratio",
    "cutoff": "cut-off",
    "brier": "Brier score",
    "treat_all": "net benefit of treating all",
    "mcclish_area": "McClish's standardised area",
    "apparent_youden": "Youden's index before correction",
    "added_value": "no added value",
}


def vocabulary(design: Markers) -> Vocabulary:
    fixed = {"specificity": design.specificities, "sensitivity": design.sensitivities}
    labels = {
        f"at_{name} {rate:.6g}": f"at {100 * rate:.6g}% {name}"
        for name, rates in fixed.items()
        for rate in rates
    }
    if part := design.partial:
        measure = "sensitivity" if part.swapped else "specificity"
        labels["partial_auc"] = f"partial AUC over {measure} above {100 * (1 - part.width):.6g}%"
    return Vocabulary(_WORDS | labels)
