"""Rounds what is fitted on numbers, so that a stored centre or scale is no document's exact value."""

from math import floor, log10


def rounded(number: float, step: float) -> float:
    """`number` to the greatest power of ten that is at most `step`."""
    return round(float(number), -floor(log10(step))) + 0.0


def centre_and_scale(middle: float, spread: float) -> tuple[float, float]:
    """`middle` to within a quarter of `spread`, and `spread` to two digits."""
    return rounded(middle, spread / 2), rounded(spread, spread / 10)


def of_constant(number: float) -> tuple[float, float]:
    """A centre and scale for a number that never varied, which keep only its first two digits."""
    step = 10.0 ** floor(log10(max(abs(number) / 10, 1.0)))
    return rounded(number, step), step
