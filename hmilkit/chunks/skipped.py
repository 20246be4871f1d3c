"""The report of the records that a pass skipped."""

import logging
import warnings
from dataclasses import dataclass, field

from hmilkit.display import counted
from hmilkit.errors import UnreadWarning

KEPT_MESSAGES = 10

log = logging.getLogger("hmilkit")


@dataclass(slots=True)
class Skipped:
    """How many records were skipped, and the messages of the first few."""

    count: int = 0
    messages: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """A message for each file whose rest was not read. Each is one in `count`, however much it held."""

    def add(self, message: str) -> None:
        """Count one skipped record."""
        self.count += 1
        if len(self.messages) < KEPT_MESSAGES:
            self.messages.append(message)

    def add_unread(self, message: str) -> None:
        """Note the unread rest of a file, and warn of the first few."""
        self.unread.append(message)
        if len(self.unread) <= KEPT_MESSAGES:
            warnings.warn(message, UnreadWarning, stacklevel=2)

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        more = self.count - len(self.messages)
        title = f"skipped {counted(self.count, 'bad record')}"
        if self.unread:
            title += f", and left the rest of {counted(len(self.unread), 'file')} unread"
        return "\n  ".join([title, *self.messages, *([f"and {more:,} more"] if more else [])])
