"""What the checks of all contracts have in common."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hmilkit.testing.cases import component_of

TOLERANCE = 1e-4


class ConformanceError(AssertionError):
    """A component breaks its contract."""


@dataclass(frozen=True)
class Check:
    """One check, bound to its subjects. Calling it raises `ConformanceError` if it fails."""

    function: Callable[..., None]
    subjects: tuple[Any, ...]

    @property
    def name(self) -> str:
        """Such as "mean-check_order_invariance"."""
        names = (component_of(subject).name for subject in self.subjects)
        return f"{'+'.join(names)}-{self.function.__name__}"

    def __call__(self) -> None:
        try:
            self.function(*self.subjects)
        except Exception as error:
            if len(self.subjects) > 1:  # name the one at fault, if it also fails alone
                for subject in self.subjects:
                    Check(self.function, (subject,))()
            cause = error if isinstance(error, ConformanceError) else f"{type(error).__name__}: {error}"
            raise ConformanceError(f"{self.name}: {cause}") from error


def require(holds: object, problem: str) -> None:
    """Fail with `problem` unless `holds`."""
    if not holds:
        raise ConformanceError(problem)


def require_close(actual: Any, expected: Any, problem: str) -> None:
    """Fail unless two arrays, or tensors without gradients, agree up to float32 rounding."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    require(actual.shape == expected.shape, f"{problem}: the shape is {actual.shape}, not {expected.shape}")
    gap = np.abs(actual - expected).max(initial=0)
    require(gap <= TOLERANCE * max(1, np.abs(expected).max(initial=0)), f"{problem} (by {gap:.2g})")


def remade_from_json(component: Any) -> Any:
    """A leaf or input made from its fields, as loading a model does."""
    try:
        text = json.dumps(asdict(component), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise ConformanceError(f"its fields must be JSON values: {error}") from error
    return type(component)(**json.loads(text))
