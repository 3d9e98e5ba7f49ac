"""The two hooks. Built-in plugins use exactly these."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from dxeval.core.interfaces import Component
    from dxeval.inference.analysis import Analysis
    from dxeval.reporting.sections import Section

hookspec = pluggy.HookspecMarker("dxeval")
hookimpl = pluggy.HookimplMarker("dxeval")


@hookspec
def dxeval_components() -> Iterable[type[Component]]:
    """Give the plugin's designs, estimands and estimators."""
    return ()


@hookspec
def dxeval_report(analysis: Analysis) -> Section | Sequence[Section] | None:
    """Give figures and text for an analysis, or None if it is not the plugin's concern."""
