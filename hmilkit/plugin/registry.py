"""Finds components by name, and by the references that saved models hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import EntryPoint
from threading import RLock
from typing import Any, TypeVar

from hmilkit.display import printable
from hmilkit.errors import PluginError
from hmilkit.plugin.component import Component, check_component
from hmilkit.plugin.discovery import Failure, Plugin, installed_plugins
from hmilkit.plugin.hooks import GROUP

BUILT_IN = "hmilkit"
LOCAL = "local"

C = TypeVar("C", bound=type[Component])


@dataclass(frozen=True)
class Entry:
    """A registered class and the distribution that brought it."""

    component: Any
    distribution: str


class Registry:
    """Components by kind and name. Plugins load, and a kind's hook runs, when that kind is first needed."""

    def __init__(self) -> None:
        self.failures: list[Failure] = []
        self._core = Plugin(EntryPoint(BUILT_IN, "hmilkit.builtin", GROUP), BUILT_IN, self.failures)
        self._built_in: dict[str, list[Entry]] = {}
        self._installed: dict[str, list[Entry]] = {}
        self._local: dict[tuple[str, str], Entry] = {}
        self._lock = RLock()

    def register(self, component: C) -> C:
        """Add one class. Registering a name again, as a notebook cell does, replaces it."""
        # No installed plugin is loaded here: its own module may be the caller, half imported.
        check_component(component)
        kind, name = component.kind, component.name
        taken = next((e.component for e in self._built_ins(kind) if e.component.name == name), None)
        if taken is None:
            self._local[kind, name] = Entry(component, LOCAL)
        elif taken is not component:
            raise PluginError(f"the {kind} name '{name}' is taken by {BUILT_IN}")
        return component

    @contextmanager
    def including(self, *components: type[Component]) -> Iterator[None]:
        """Register classes until the block ends."""
        before = dict(self._local)
        try:
            for component in components:
                self.register(component)
            yield
        finally:
            self._local = before

    def entries(self, kind: str) -> list[Entry]:
        """Every class of one kind: built in, then registered here, then installed, by distribution name."""
        with self._lock:
            if kind not in self._installed:
                self._installed[kind] = self._call_hooks(kind)
        local = [entry for (own, _), entry in list(self._local.items()) if own == kind]
        return [*self._built_ins(kind), *local, *self._installed[kind]]

    def components(self, kind: str) -> dict[str, Any]:
        """The class in force for each name, which is the first of `entries`."""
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
        kind = component.kind if isinstance(component, type) and issubclass(component, Component) else "layer"
        origins = [entry.distribution for entry in self.entries(kind) if entry.component is component]
        if origins:
            origin = min(origins, key=lambda distribution: distribution == LOCAL)
            return {"name": component.name, "version": component.version, "distribution": origin}
        raise PluginError(
            f"the {kind} {getattr(component, '__name__', component)} is not registered, so it cannot be "
            f"saved: subclass hmilkit.{kind.title()}, give it a name, and pass the class to hmilkit.register"
            + (" and, in place of a module or function, to layers=" if kind == "layer" else "")
        )

    def find(self, kind: str, reference: dict[str, Any]) -> Any:
        """The very class that `describe` referred to, whatever else is installed."""
        name, distribution = printable(reference["name"]), printable(reference["distribution"])
        for entry in self._built_ins(kind) if distribution == BUILT_IN else self.entries(kind):
            if (entry.component.name, entry.distribution) == (reference["name"], distribution):
                if entry.component.version != reference["version"]:
                    raise PluginError(
                        f"the model needs version {reference['version']!r} of the {kind} '{name}', but "
                        f"{entry.distribution} has version {entry.component.version}"
                    )
                return entry.component
        remedies = {LOCAL: "pass its class to hmilkit.register", BUILT_IN: "upgrade hmilkit"}
        remedy = remedies.get(distribution, f"install {distribution}")
        if failure := next((each for each in self.failures if each.distribution == distribution), None):
            remedy = f"{distribution} is installed, but failed: {printable(failure.cause)}"
        raise PluginError(f"the model needs the {kind} '{name}': {remedy}")

    def _hint(self) -> str:
        return " (a plugin failed to load: see `hmilkit plugins`)" if self.failures else ""

    @cached_property
    def plugins(self) -> list[Plugin]:
        """Every installed plugin, sound or not."""
        return installed_plugins(self.failures)

    def _built_ins(self, kind: str) -> list[Entry]:
        if kind not in self._built_in:
            self._built_in[kind] = [Entry(component, BUILT_IN) for component in self._core.components(kind)]
        return self._built_in[kind]

    def _call_hooks(self, kind: str) -> list[Entry]:
        owners = {claim: BUILT_IN for entry in self._built_ins(kind) for claim in _claims(entry.component)}
        entries = []
        for plugin in self.plugins:
            for component in plugin.components(kind):
                for claim in _claims(component):
                    if claim in owners:
                        plugin.report(f"{claim} is taken by {owners[claim]}")
                    owners.setdefault(claim, plugin.distribution)
                entries.append(Entry(component, plugin.distribution))
        return entries


def _claims(component: Any) -> list[str]:
    suffixes = [f"the suffix '{suffix}'" for suffix in getattr(component, "suffixes", ())]
    return [f"the {component.kind} name '{component.name}'", *suffixes]


@cache
def default_registry() -> Registry:
    """The registry of this process, with the built-ins and every installed plugin."""
    return Registry()


def register(component: C) -> C:
    """Register a format, input, leaf, aggregation or layer in this process. Works as a decorator."""
    return default_registry().register(component)
