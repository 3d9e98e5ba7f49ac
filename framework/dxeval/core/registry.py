"""Finds components by name, among the installed plugins and those registered by hand."""

import warnings
from functools import cache
from importlib.metadata import entry_points

import pluggy
from attrs import Factory, define

from dxeval.core import hooks
from dxeval.core.interfaces import Component, Design, Estimand, Estimator
from dxeval.core.rules import IntervalRule
from dxeval.errors import InputError, suggestion

#: What a spec names.
KINDS = (Design, Estimand, Estimator)
#: Those, and what only a store names.
NAMED = (*KINDS, IntervalRule)


class PluginWarning(UserWarning):
    """A plugin could not be loaded, or has a fault that spoils no number."""


@define
class Registry:
    manager: pluggy.PluginManager
    #: For each kind and name, the classes that claim it, by the plugin that owns each.
    claims: dict[tuple[type, str], dict[str, type]] = Factory(dict)
    broken: list[str] = Factory(list)
    versions: dict[str, str] = Factory(dict)

    def add(self, plugin: object, owner: str) -> None:
        others = self.manager.get_plugins()
        self.manager.register(plugin, owner)
        for components in self.manager.subset_hook_caller("dxeval_components", others)():
            for component in components:
                self.claim(component, owner)

    def claim(self, component: type[Component], owner: str) -> None:
        if not isinstance(getattr(component, "name", None), str):
            raise TypeError(
                f'{component.__name__} needs the class attribute name = "...", with no annotation.'
            )
        self.claims.setdefault((kind_of(component), component.name), {})[owner] = component

    def names(self, kind: type) -> list[str]:
        return sorted(name for claimed, name in self.claims if claimed is kind)

    def find[C: Component](self, kind: type[C], name: str) -> type[C]:
        owners = self.claims.get((kind, name), {})
        owners = {
            owner: cls for owner, cls in owners.items() if not getattr(cls, "gives_way", False)
        } or owners
        noun = kind.__name__.lower()
        if not owners:
            hints = [suggestion(name, self.names(kind)), *self.broken]
            raise InputError(f"There is no {noun} {name!r}. {' '.join(hints)}")
        if len(set(owners.values())) > 1:
            raise InputError(f"The {noun} {name!r} is defined by {' and by '.join(owners)}. Remove one.")
        return next(iter(owners.values()))


def kind_of(component: type) -> type:
    for kind in NAMED:
        if issubclass(component, kind):
            return kind
    raise TypeError(f"{component.__name__} is not a Design, an Estimand, an Estimator or an IntervalRule.")


@cache
def registry() -> Registry:
    """The installed plugins, loaded one by one so that a broken one does not stop the rest."""
    found = Registry(pluggy.PluginManager("dxeval"))
    found.manager.add_hookspecs(hooks)
    seen = set()
    for entry in entry_points(group="dxeval"):
        try:
            found.add(entry.load(), entry.value)
            if entry.dist and entry.dist not in seen:
                seen.add(entry.dist)
                found.versions[entry.dist.name] = entry.dist.version
        except (Exception, SystemExit) as error:
            found.broken.append(f"The plugin {entry.name} ({entry.value}) failed to load: {error!r}.")
            warnings.warn(found.broken[-1], PluginWarning, stacklevel=1)
    return found


def register[C: Component](component: type[C]) -> type[C]:
    """Make a component known by its name without packaging it. Works as a class decorator.

    Registering a class of the same module and name again, as when a notebook cell is rerun, replaces it.
    """
    registry().claim(component, f"{component.__module__}.{component.__qualname__}")
    return component
