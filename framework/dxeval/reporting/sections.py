"""What a plugin gives the report. All text is plain text; the framework escapes and lays it out."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from attrs import frozen

from dxeval.reporting.citations import Citation

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@frozen(eq=False)
class Chart:
    """A figure, drawn only when it is shown.

    Parameters
    ----------
    name
        Names its files, after the analysis.
    draw
        Draws on an empty Figure that has the house style and a constrained layout.
    size
        Width and height in inches. The page is 6.5 wide.
    """

    name: str
    caption: str
    draw: Callable[[Figure], object]
    size: tuple[float, float] = (6.5, 4.2)


@frozen(eq=False)
class Listing:
    """A table. Floats are shown to three significant digits; anything else as it is.

    Parameters
    ----------
    name
        Names its CSV file, after the analysis. By default, the caption's first words.
    """

    caption: str
    rows: pd.DataFrame
    footnotes: Sequence[str] = ()
    name: str = ""


@frozen(kw_only=True)
class Section:
    """A plugin's part of one analysis. The framework adds the tables of estimates, tests and parameters.

    Parameters
    ----------
    answer
        One sentence of plain words, with the counts and the numbers.
    remark
        A second sentence. It gives way to one on a goal, a margin or variants.
    tipping
        One sentence on where the conclusion would change, if an assumption were wrong. It follows the remark.
    cautions
        Shown right under the answer, on the page alone. A `Caution` on the fit reaches every output.
    figures
        The main figure first.
    methods
        A paragraph for a paper, on what was actually run.
    closing
        Whether it comes after the sections of the estimators. Otherwise a hook's section comes before them.
    """

    answer: str = ""
    remark: str = ""
    tipping: str = ""
    cautions: Sequence[str] = ()
    figures: Sequence[Chart] = ()
    tables: Sequence[Listing] = ()
    diagnostics: Sequence[str | Chart | Listing] = ()
    assumptions: Sequence[str] = ()
    methods: str = ""
    references: Sequence[str | Citation] = ()
    closing: bool = False
