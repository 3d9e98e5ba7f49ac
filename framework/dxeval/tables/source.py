"""A file of data, and the options that settle what the file leaves open."""

from collections.abc import Mapping
from typing import Literal

from attrs import field, frozen


@frozen(kw_only=True)
class Source:
    """A file of data. The options are needed only when dxeval asks for them.

    Parameters
    ----------
    path
        The file, relative to the spec.
    sheet
        The name of the sheet that holds the data.
    decimal
        The decimal mark, which settles whether 1,234 is about one or about a thousand.
    encoding
        The encoding of a text file whose labels come out garbled, such as `cp1250` or `shift_jis`.
    columns
        Which of the file's columns is meant by each of the design's: `{study: First author}`.
    totals
        Whether to look for totals rows. Turn it off if a real row is taken for one.
    """

    path: str
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    columns: Mapping[str, str] = field(factory=dict)
    totals: bool = True
