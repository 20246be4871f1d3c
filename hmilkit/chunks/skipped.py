"""The report of the records that a pass skipped."""

import logging
from dataclasses import dataclass, field

from hmilkit.display import counted

KEPT_MESSAGES = 10

log = logging.getLogger("hmilkit")


@dataclass(slots=True)
class Skipped:
    """How many records were skipped, and the messages of the first few."""

    count: int = 0
    messages: list[str] = field(default_factory=list)

    def add(self, message: str) -> None:
        """Count one skipped record."""
        self.count += 1
        if len(self.messages) < KEPT_MESSAGES:
            self.messages.append(message)

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        more = self.count - len(self.messages)
        title = f"skipped {counted(self.count, 'bad record')}"
        return "\n  ".join([title, *self.messages, *([f"and {more:,} more"] if more else [])])
