"""The Ray actor between training workers and their caller. It stands alone, so that it loads no torch."""


class Mailbox:
    """Messages go one way, and the wish to stop goes the other."""

    def __init__(self) -> None:
        self._messages: list[bytes] = []
        self._stopping = False

    def post(self, message: bytes) -> bool:
        """Leave a message, and learn whether to stop."""
        self._messages.append(message)
        return self._stopping

    def collect(self, stopping: bool) -> list[bytes]:
        """Take the messages, and say whether to stop."""
        messages, self._messages, self._stopping = self._messages, [], stopping
        return messages
