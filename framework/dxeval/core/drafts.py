"""What a design proposes for a file, when `dxeval init` asks."""

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import field, frozen

#: Stands in a spec for what only the user can say.
FILL_IN = "FILL_IN"


@frozen
class Explained:
    """A value of a drafted spec, and the comment above it."""

    value: Any
    comment: str


@frozen(kw_only=True)
class Draft:
    """
    Parameters
    ----------
    evidence
        About how many of the file's columns point to this design. With 0, they do not fit it.
    options
        The design's. A value may be `Explained`, and may hold `FILL_IN`.
    arguments
        Likewise the verb's other keys, such as `estimators`.
    missing
        The design's columns that the user must point to.
    hints
        Comments on what else could be asked for.
    """

    evidence: int
    options: Mapping[str, Any] = field(factory=dict)
    arguments: Mapping[str, Any] = field(factory=dict)
    missing: Sequence[str] = ()
    hints: Sequence[str] = ()
