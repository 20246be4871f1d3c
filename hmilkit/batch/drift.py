"""Counts, by path, of the values that a model could not use."""

from threading import Lock
from typing import Any

from hmilkit.display import counted, printable

NEW, WRONG, MISSING, UNSEEN = KINDS = ("new_paths", "wrong_kinds", "missing", "unseen")
OTHER_PATHS = "(other paths)"

_MOST_NEW_PATHS = 1000
_LONGEST_NAME = 500
_SHOWN = 5
_TITLES = {NEW: "new paths", WRONG: "wrong kinds", MISSING: "missing values", UNSEEN: "unseen categories"}

Findings = list[tuple[str, str, int]]
"""What one batch met: kind of drift, path and count."""


class Drift:
    """`new_paths`, `wrong_kinds`, `missing` and `unseen` each map a path to a count. Safe between threads.

    Past 1,000 new paths, further ones are counted together.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self.reset()

    def reset(self) -> None:
        """Start counting again."""
        with self._lock:
            self.documents = 0
            self.new_paths: dict[str, int] = {}
            self.wrong_kinds: dict[str, int] = {}
            self.missing: dict[str, int] = {}
            self.unseen: dict[str, int] = {}

    def add(self, documents: int, findings: Findings) -> None:
        """Count one batch."""
        with self._lock:
            self.documents += documents
            for kind, path, count in findings:
                counts = getattr(self, kind)
                if kind == NEW:
                    path = path[:_LONGEST_NAME]
                    path = path if path in counts or len(counts) < _MOST_NEW_PATHS else OTHER_PATHS
                counts[path] = counts.get(path, 0) + count

    def to_json(self) -> dict[str, Any]:
        """A snapshot of the counts."""
        with self._lock:
            return {"documents": self.documents} | {kind: dict(getattr(self, kind)) for kind in KINDS}

    def __reduce__(self) -> tuple[Any, ...]:
        return Drift, (), self.to_json()

    def __bool__(self) -> bool:
        return any(getattr(self, kind) for kind in KINDS)

    def __str__(self) -> str:
        snapshot = self.to_json()
        lines = [f"{'drift' if self else 'no drift'} in {counted(snapshot['documents'], 'document')}"]
        for kind in KINDS:
            if ranked := sorted(snapshot[kind].items(), key=lambda entry: (-entry[1], entry[0])):
                shown = ", ".join(f"{printable(path)} ({count:,})" for path, count in ranked[:_SHOWN])
                more = f" and {len(ranked) - _SHOWN:,} more" if len(ranked) > _SHOWN else ""
                lines.append(f"  {_TITLES[kind]}: {shown}{more}")
        return "\n".join(lines)

    __repr__ = __str__
