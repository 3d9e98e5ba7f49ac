"""New values at dotted paths, such as `marker.sd` or `sensitivity.0`."""

from collections.abc import Mapping
from typing import Any

import attrs

from dxeval.core.structuring import describe
from dxeval.errors import InputError


def with_values(holder: Any, changes: Mapping[str, Any], as_written: bool = False) -> Any:
    """A component or a scenario with all the changes made at once, since it checks its fields together.

    With `as_written`, the changes are a spec's values, and so is the result, which is yet to be structured.
    """
    if "" in changes:
        # A spec may give a list of one as a number.
        return (changes[""],) if isinstance(holder, tuple) and not as_written else changes[""]
    inner: dict[str, dict[str, Any]] = {}
    for path, value in changes.items():
        head, _, rest = path.partition(".")
        inner.setdefault(head, {})[rest] = value
    if not inner:
        return holder
    if attrs.has(type(holder)):
        if as_written:
            return with_values(describe(holder), changes, as_written)
        parts = {each.alias: getattr(holder, each.name) for each in attrs.fields(type(holder)) if each.init}
        return type(holder)(**with_values(parts, changes))
    if isinstance(holder, list | tuple):
        parts = {str(position): item for position, item in enumerate(holder)}
        if inner.keys() <= parts.keys():
            return tuple(with_values(parts, changes, as_written).values())
    if isinstance(holder, str):
        holder = {"type": holder}
    if not isinstance(holder, Mapping):
        raise InputError(f"`vary` cannot reach {next(iter(inner))!r}: what holds it has no such part.")
    changed = {head: with_values(holder.get(head, {}), own, as_written) for head, own in inner.items()}
    return {**holder, **changed}
