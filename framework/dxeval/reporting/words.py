"""The names of columns and estimands, as words."""

_WORDS = {"ppv": "PPV", "npv": "NPV", "auc": "AUC", "roc": "ROC", "proc": "PROC", "lr": "LR", "sd": "SD"}


def heading(name: str) -> str:
    """An identifier as words."""
    words = " ".join(
        _WORDS.get(word, word) for word in name.removeprefix("scenario.").replace(".", "_").split("_")
    )
    return words if words == "n" else words[:1].upper() + words[1:]
