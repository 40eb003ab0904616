"""The future of a batch or a message."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Generator
from typing import Any

from ._errors import seconds


class EventThread(threading.Thread):
    """An endpoint's thread, which ends its transfers and so runs their callbacks."""


def require_may_wait() -> None:
    if isinstance(threading.current_thread(), EventThread):
        raise RuntimeError("a transfer's callback must not wait, as nothing ends until it returns")


class Transfer(concurrent.futures.Future[None]):
    """Call result(), or await it. It cannot be cancelled, and goes on if a wait is given up."""

    def __init__(self) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()

    def result(self, timeout: float | None = None) -> None:
        """Waits for the end, and raises the failure if it is one, or else TimeoutError."""
        if error := self.exception(timeout):
            raise error

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if not self.done():
            require_may_wait()
        try:
            return super().exception(seconds("timeout", timeout))
        except concurrent.futures.TimeoutError:
            raise TimeoutError(f"the transfer has not ended after {timeout} s") from None

    def __await__(self) -> Generator[Any, None, None]:
        return asyncio.wrap_future(self).__await__()
