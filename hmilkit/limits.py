"""The stated limits on input. Past them, reading stops with a `LimitError`."""

MAX_DEPTH = 200
MAX_RECORD_BYTES = 2 * 1024**3
MAX_PATHS = 100_000
