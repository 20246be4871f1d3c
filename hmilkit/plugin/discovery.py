"""Loads plugins and calls their hooks. One broken plugin, hook or class never stops the others."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points

import pluggy

from hmilkit.errors import PluginError
from hmilkit.plugin import hooks
from hmilkit.plugin.component import HOOKS, check_component


@dataclass(frozen=True)
class Failure:
    """A plugin, or a part of one, that could not be used."""

    plugin: str
    distribution: str
    cause: str


class Plugin:
    """The module or object that an entry point names. What goes wrong in it is added to `failures`."""

    def __init__(self, point: EntryPoint, distribution: str, failures: list[Failure]) -> None:
        self.name, self.distribution, self._failures = point.value, distribution, failures
        self.hooks: dict[str, pluggy.HookImpl] = {}
        self.loaded = False
        with self._reporting():
            self._load(point.load())
            self.loaded = True

    def components(self, kind: str) -> list[type]:
        """The sound classes that the hook for `kind` returns."""
        returned: list[type] = []
        sound: list[type] = []
        if hook := self.hooks.get(HOOKS[kind]):
            with self._reporting(f"{HOOKS[kind]}: "):
                returned = list(hook.function() or ())  # type: ignore[call-overload]
        for component in returned:
            with self._reporting(f"{HOOKS[kind]}: "):
                check_component(component, kind)
                sound.append(component)
        return sound

    def report(self, cause: str) -> None:
        """Add a failure of this plugin."""
        self._failures.append(Failure(self.name, self.distribution, cause))

    def _load(self, plugin: object) -> None:
        manager = pluggy.PluginManager(hooks.GROUP)
        manager.add_hookspecs(hooks)
        manager.register(plugin, self.name)
        self.hooks = {hook.name: hook.get_hookimpls()[0] for hook in manager.get_hookcallers(plugin) or ()}
        named = {
            name for name in dir(plugin) if name.startswith("hmilkit_") and callable(getattr(plugin, name))
        }
        for name in sorted(named | self.hooks.keys()):
            if name not in HOOKS.values():
                self.report(f"unknown hook {name}; the hooks are {', '.join(HOOKS.values())}")
            elif name not in self.hooks:
                self.report(f"{name} lacks the @hookimpl decorator")

    @contextmanager
    def _reporting(self, place: str = "") -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, PluginError) else f"{type(error).__name__}: {error}"
            self.report(place + " ".join(cause.split()))


def installed_plugins(failures: list[Failure]) -> list[Plugin]:
    """The plugin of each entry point, in an order that does not depend on how they were installed."""
    points = sorted(
        (_distribution_of(point), point.value, point) for point in entry_points(group=hooks.GROUP)
    )
    return [Plugin(point, distribution, failures) for distribution, _, point in points]


def _distribution_of(point: EntryPoint) -> str:
    """The name as pip compares it, since build tools differ in how they spell it."""
    return re.sub(r"[-_.]+", "-", (point.dist and point.dist.name) or point.module).lower()
