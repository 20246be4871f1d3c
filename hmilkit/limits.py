"""The stated limits on input. Past them, reading stops with a `LimitError`."""

MAX_DEPTH = 200
MAX_RECORD_BYTES = 2 * 1024**3
MAX_PATHS = 100_000

MAX_EXPANSION = 100
FREE_EXPANSION_BYTES = 8 * 1024**2
"""What XML's entities and defaults may grow to before `MAX_EXPANSION` times the input applies."""
