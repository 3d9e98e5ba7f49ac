"""What both designs call things."""

from dxeval import Analysis, Vocabulary

CASE_CONTROL = (
    "Patients were sampled by disease status, so predictive values and accuracy need a prevalence from "
    "elsewhere."
)
#: What results that could not be read are usually called.
UNREAD = ("indeterminate", "inconclusive", "equivocal", "uninterpretable")
#: Of a proportion, by their option.
LIMITS = {
    "mid_p": "mid-p limits, and exact limits at 0% and 100%",
    "wilson": "Wilson's score limits",
    "clopper_pearson": "Clopper–Pearson's exact limits",
}
_WORDS = {
    "global": "equal accuracy of all the tests",
    "equal_lr_positive": "equal LR+, after the global test",
    "equal_lr_negative": "equal LR−, after the global test",
    "relative_lr_positive": "ratio of LR+",
    "relative_lr_negative": "ratio of LR−",
    "two_by_two": "two-by-two table",
    "goodness_of_fit": "the model fits",
    "dependence_diseased": "dependence in the diseased",
    "dependence_healthy": "dependence in the healthy",
    "kappa": "Cohen's κ",
}
_WITH_INDETERMINATE = {
    "sensitivity_worst_case": "worst-case sensitivity",
    "sensitivity_best_case": "best-case sensitivity",
    "specificity_worst_case": "worst-case specificity",
    "specificity_best_case": "best-case specificity",
    "yield_diseased": "yield with disease",
    "yield_healthy": "yield without disease",
    "yield": "yield",
}


def vocabulary(analysis: Analysis) -> Vocabulary:
    return Vocabulary(_WORDS | _WITH_INDETERMINATE, shares=list(_WITH_INDETERMINATE))
