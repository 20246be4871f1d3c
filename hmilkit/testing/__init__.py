"""The conformance kit: named checks that a component keeps its contract, with or without pytest.

A subject is an `Aggregation` or `Layer` class, or a `LeafCase`, `InputCase` or `FormatCase`.
"""

from hmilkit.testing.cases import FormatCase, InputCase, LeafCase
from hmilkit.testing.checks import Check, ConformanceError
from hmilkit.testing.runner import check, checks_for, parametrize_with_checks

__all__ = [
    "Check",
    "ConformanceError",
    "FormatCase",
    "InputCase",
    "LeafCase",
    "check",
    "checks_for",
    "parametrize_with_checks",
]
