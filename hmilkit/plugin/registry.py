"""Finds plugins, and components by name. One broken plugin never stops the others."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from threading import RLock
from typing import Any, TypeVar

import pluggy

from hmilkit.display import printable
from hmilkit.errors import PluginError
from hmilkit.plugin import hooks
from hmilkit.plugin.component import HOOKS, Component

BUILT_IN = "hmilkit"
LOCAL = "local"

C = TypeVar("C", bound=type[Component])


@dataclass(frozen=True)
class Entry:
    """A registered class and the distribution that brought it."""

    component: Any
    distribution: str


@dataclass(frozen=True)
class Failure:
    """A plugin, or a part of one, that could not be used."""

    plugin: str
    distribution: str
    cause: str


class Registry:
    """Components by kind and name. A kind's hook runs when that kind is first needed."""

    def __init__(self) -> None:
        self.failures: list[Failure] = []
        self._manager = pluggy.PluginManager(hooks.GROUP)
        self._manager.add_hookspecs(hooks)
        self._distributions: dict[str, str] = {}
        self._entries: dict[str, list[Entry]] = {}
        self._lock = RLock()

    def discover(self) -> None:
        """Add the built-ins and every installed plugin."""
        self.add_plugin(import_module("hmilkit.builtin"), BUILT_IN, BUILT_IN)
        for point in entry_points(group=hooks.GROUP):
            distribution = point.dist.name if point.dist else point.module
            try:
                self.add_plugin(point.load(), point.value, distribution)
            except (Exception, SystemExit) as error:
                self.failures.append(Failure(point.value, distribution, _cause(error)))

    def add_plugin(self, plugin: object, name: str, distribution: str = LOCAL) -> None:
        """Add a module or object with hook implementations, before any component is looked up."""
        self._manager.register(plugin, name)
        self._distributions[name] = distribution
        marked = {caller.name for caller in self._manager.get_hookcallers(plugin) or ()}
        for hook in sorted(marked - set(HOOKS.values())):
            cause = f"unknown hook {hook}; the hooks are {', '.join(HOOKS.values())}"
            self.failures.append(Failure(name, distribution, cause))
        for hook in sorted(set(dir(plugin)) & set(HOOKS.values()) - marked):
            self.failures.append(Failure(name, distribution, f"{hook} lacks the @hookimpl decorator"))

    def register(self, component: C) -> C:
        """Add one class. Registering a name again, as a notebook cell does, replaces it."""
        _check(component, getattr(component, "kind", "component"))
        with self._lock:
            entries = self.entries(component.kind)
            for entry in [entry for entry in entries if entry.component.name == component.name]:
                if entry.component is component:
                    return component
                if entry.distribution != LOCAL:
                    raise PluginError(
                        f"the {component.kind} name '{component.name}' is taken by {entry.distribution}"
                    )
                entries.remove(entry)
            entries.append(Entry(component, LOCAL))
        return component

    def entries(self, kind: str) -> list[Entry]:
        """Every class of one kind: built-ins first, then by distribution name."""
        with self._lock:
            if kind not in self._entries:
                self._entries[kind] = self._call_hook(kind)
            return self._entries[kind]

    def components(self, kind: str) -> dict[str, Any]:
        """The class in force for each name."""
        in_force = {entry.component.name: entry.component for entry in reversed(self.entries(kind))}
        return dict(sorted(in_force.items()))

    def get(self, kind: str, name: str) -> Any:
        """The class called `name`."""
        known = self.components(kind)
        if name not in known:
            raise PluginError(
                f"there is no {kind} '{printable(str(name))}'; choose from {', '.join(known)}{self._hint()}"
            )
        return known[name]

    def describe(self, component: Any) -> dict[str, Any]:
        """How a saved model refers to a class."""
        kind = getattr(component, "kind", "layer")
        for entry in self.entries(kind):
            if entry.component is component:
                name, version = component.name, component.version
                return {"name": name, "version": version, "distribution": entry.distribution}
        raise PluginError(
            f"the {kind} {getattr(component, '__name__', component)} is not registered, so it cannot be "
            f"saved: subclass hmilkit.{kind.title()}, give it a name and pass it to hmilkit.register"
        )

    def find(self, kind: str, reference: dict[str, Any]) -> Any:
        """The very class that `describe` referred to, whatever else is installed."""
        name, distribution = printable(reference["name"]), printable(reference["distribution"])
        for entry in self.entries(kind):
            same_origin = distribution in (entry.distribution, LOCAL)
            if entry.component.name == name and same_origin:
                if entry.component.version != reference["version"]:
                    raise PluginError(
                        f"the model needs version {reference['version']} of the {kind} '{name}', but "
                        f"{entry.distribution} has version {entry.component.version}"
                    )
                return entry.component
        remedy = "pass its class to hmilkit.register" if distribution == LOCAL else f"install {distribution}"
        raise PluginError(f"the model needs the {kind} '{name}': {remedy}{self._hint()}")

    def _hint(self) -> str:
        return " (a plugin failed to load: see `hmilkit plugins`)" if self.failures else ""

    def _call_hook(self, kind: str) -> list[Entry]:
        def order(implementation: pluggy.HookImpl) -> tuple[bool, str, str]:
            distribution = self._distributions[implementation.plugin_name]
            return distribution != BUILT_IN, distribution, implementation.plugin_name

        entries: list[Entry] = []
        for implementation in sorted(getattr(self._manager.hook, HOOKS[kind]).get_hookimpls(), key=order):
            plugin = implementation.plugin_name
            distribution = self._distributions[plugin]
            try:
                components = [_check(component, kind) for component in implementation.function() or ()]
            except Exception as error:
                self.failures.append(Failure(plugin, distribution, f"{HOOKS[kind]}: {_cause(error)}"))
                continue
            for component in components:
                if rival := next((e for e in entries if e.component.name == component.name), None):
                    cause = f"the {kind} name '{component.name}' is taken by {rival.distribution}"
                    self.failures.append(Failure(plugin, distribution, cause))
                entries.append(Entry(component, distribution))
        return entries


def _check(component: Any, kind: str) -> Any:
    if not (isinstance(component, type) and issubclass(component, Component) and component.kind == kind):
        raise PluginError(f"{component!r} is not a subclass of the contract for a {kind}")
    if not isinstance(getattr(component, "name", None), str):
        raise PluginError(f"{component.__name__} needs a class attribute `name`")
    return component


def _cause(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


@cache
def default_registry() -> Registry:
    """The registry of this process, with the built-ins and every installed plugin."""
    registry = Registry()
    registry.discover()
    return registry


def register(component: C) -> C:
    """Register a format, input, leaf, aggregation or layer in this process. Works as a decorator."""
    return default_registry().register(component)
