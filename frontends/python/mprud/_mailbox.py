"""A queue from an endpoint's thread to threads and coroutines."""

import asyncio
import contextlib
import threading
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from ._errors import Error, again, seconds
from ._transfer import require_may_wait

T = TypeVar("T")


class Mailbox(Generic[T]):
    """A waiter is only woken, and takes its item itself. So one that gives up loses nothing."""

    def __init__(self, awaited: str) -> None:
        self.weight = 0  # Of the items that wait.
        self._awaited = awaited
        self._items: deque[tuple[T, int]] = deque()
        self._end: Error | None = None
        self._changed = threading.Condition()
        self._wakers: set[Callable[[], object]] = set()

    def put(self, item: T, weight: int = 1) -> None:
        with self._changed:
            self._items.append((item, weight))
            self.weight += weight
            self._wake()

    def end(self, error: Error) -> None:
        """It is raised once all items have been taken."""
        with self._changed:
            self._end = self._end or error
            self._wake()

    def take(self, timeout: float | None) -> T:
        timeout = seconds("timeout", timeout)
        with self._changed:
            if not self._is_ready() and timeout != 0:
                require_may_wait()
            if not self._changed.wait_for(self._is_ready, timeout):
                raise TimeoutError(f"{self._awaited} did not come within {timeout} s")
            return self._pop()

    async def take_async(self) -> T:
        loop = asyncio.get_running_loop()
        woken = asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # The loop has been closed.
                loop.call_soon_threadsafe(woken.set)

        try:
            while True:
                with self._changed:
                    if self._is_ready():
                        return self._pop()
                    woken.clear()
                    self._wakers.add(wake)
                await woken.wait()
        finally:
            with self._changed:
                self._wakers.discard(wake)

    def _is_ready(self) -> bool:
        return bool(self._items) or self._end is not None

    def _pop(self) -> T:
        if not self._items and self._end is not None:
            raise again(self._end)
        item, weight = self._items.popleft()
        self.weight -= weight
        return item

    def _wake(self) -> None:
        self._changed.notify_all()
        while self._wakers:
            self._wakers.pop()()
