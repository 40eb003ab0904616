"""What the driver knows of one connection."""

from collections import deque

from ._batch import Run
from ._errors import Error
from ._mailbox import Mailbox
from ._transfer import Transfer

MAX_UNREAD = 64 << 20
_COST_OF_MESSAGE = 128  # About what Python spends on one, beside its bytes.


class Link:
    def __init__(self, number: int, peer: str) -> None:
        self.number = number
        self.peer = peer
        self.waiting: deque[Run] = deque()
        self.posted: deque[Run] = deque()
        self.operations = 0  # Of the posted runs.
        self.inbox: Mailbox[bytes] = Mailbox(f"a message from {peer}")
        self.opened = Transfer()
        self.ended = Transfer()
        self.is_closing = False
        self.failure: Error | None = None  # Once it is set, nothing more is posted.
        self._begun = bytearray()

    def deliver(self, piece: bytes, has_more: bool) -> bool:
        """False if too much is unread."""
        if self.inbox.weight + len(self._begun) + len(piece) > MAX_UNREAD:
            return False
        if has_more:
            self._begun += piece
            return True
        message = bytes(self._begun) + piece
        self._begun.clear()
        self.inbox.put(message, len(message) + _COST_OF_MESSAGE)
        return True
