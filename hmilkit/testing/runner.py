"""Finds the checks for some subjects, and runs them."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from hmilkit.errors import PluginError, require_extra
from hmilkit.plugin.component import HOOKS, check_component
from hmilkit.testing.cases import component_of
from hmilkit.testing.checks import Check, ConformanceError

_IN_NETWORK = ("leaf", "aggregation", "layer")


def checks_for(*subjects: Any) -> list[Check]:
    """Each subject's own checks, then those of one model that holds all leaves, aggregations and layers."""
    checks = []
    in_network = []
    for subject in subjects:
        component = component_of(subject)
        check_component(component)
        if subject is component and component.kind not in ("aggregation", "layer"):
            case = f"{component.kind.title()}Case"
            raise PluginError(f"{component.__name__} needs examples: wrap it in hmilkit.testing.{case}")
        if component.kind in _IN_NETWORK:
            require_extra("train", "torch")
            in_network.append(subject)
        checks += _bound(HOOKS[component.kind].removeprefix("hmilkit_"), subject)
    return checks + (_bound("models", *in_network) if in_network else [])


def check(*subjects: Any) -> None:
    """Run every check, and raise one `ConformanceError` that lists those that failed."""
    failures = []
    for each in checks_for(*subjects):
        try:
            each()
        except ConformanceError as error:
            failures.append(error)
    if failures:
        raise ConformanceError("\n".join(map(str, failures))) from failures[0].__cause__


def parametrize_with_checks(*subjects: Any) -> Callable[[Any], Any]:
    """A pytest decorator that gives a test each check in turn, as its argument `check`."""
    import pytest

    return pytest.mark.parametrize("check", checks_for(*subjects), ids=lambda each: each.name)


def checks_in(module: ModuleType) -> list[Callable[..., None]]:
    """The functions named `check_...` in the module of one contract, in order."""
    return [function for name, function in vars(module).items() if name.startswith("check_")]


def _bound(module: str, *subjects: Any) -> list[Check]:
    """Modules are imported late, so that checking a format or an input needs no torch."""
    return [Check(function, subjects) for function in checks_in(import_module(f"hmilkit.testing.{module}"))]
