"""A transfer as operations of the library."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass

from . import _c
from ._blocks import Columns
from ._errors import Error, InvalidError
from ._transfer import Transfer

RUN_BLOCKS = 128
MAX_MESSAGE = 16 << 20
ENDS_RUN = 1  # The context of a run's last operation.


@dataclass(slots=True, eq=False)
class Run:
    """Operations that are posted together. Only the last makes an event if it succeeds."""

    batch: "Batch"
    kind: int
    flags: int
    region: int | None
    base: int
    key: int
    offsets: Sequence[int]
    addresses: Sequence[int]
    lengths: Sequence[int]
    # It waits until the batch's blocks have ended, and is dropped if one has failed.
    is_notification: bool = False

    def post(self, queue: ctypes.c_void_p, connection: int, operation: _c.Operation) -> int:
        post, pointer, base = _c.post, ctypes.byref(operation), self.base
        operation.kind = self.kind
        operation.flags = self.flags | _c.QUIET
        operation.connection = connection
        operation.context = 0
        operation.buffer_region = self.region
        operation.key = self.key
        left = len(self.lengths)
        for offset, address, length in zip(self.offsets, self.addresses, self.lengths, strict=True):
            operation.buffer_data = base + offset
            operation.buffer_length = length
            operation.address = address
            left -= 1
            if not left:
                operation.flags = self.flags
                operation.context = ENDS_RUN
            status: int = post(queue, pointer)
            if status:
                return status
        return _c.OK


class Batch:
    __slots__ = ("error", "message", "runs_left", "transfer")

    def __init__(self) -> None:
        self.transfer = Transfer()
        self.error: Error | None = None
        self.message = b""
        self.runs_left = 0

    def cut_blocks(self, kind: int, region: int, base: int, key: int, blocks: Columns) -> list[Run]:
        here, there, lengths = blocks
        if 0 < len(lengths) <= RUN_BLOCKS:
            return [Run(self, kind, 0, region, base, key, here, there, lengths)]
        runs = []
        for first in range(0, len(lengths), RUN_BLOCKS):
            cut = slice(first, first + RUN_BLOCKS)
            runs.append(Run(self, kind, 0, region, base, key, here[cut], there[cut], lengths[cut]))
        return runs

    def cut_message(self, message: bytes, is_notification: bool) -> list[Run]:
        """A message goes as sends of up to 16 KiB. An immediate says that more of it follows."""
        if isinstance(message, str):
            raise TypeError("a message is bytes, not a str; encode it")
        try:
            self.message = memoryview(message).tobytes()
        except TypeError:
            raise TypeError(f"a message must be bytes, not {type(message).__name__}") from None
        size = len(self.message)
        if size > MAX_MESSAGE:
            raise InvalidError(
                f"the message has {size} bytes; the most is {MAX_MESSAGE}, so register and write it"
            )
        base = ctypes.cast(ctypes.c_char_p(self.message), ctypes.c_void_p).value or 0
        runs = []
        for first in range(0, max(size, 1), _c.MAX_INJECT):
            length = min(size - first, _c.MAX_INJECT)
            flags = _c.INJECT | (_c.IMMEDIATE if first + length < size else 0)
            runs.append(Run(self, _c.SEND, flags, None, base, 0, (first,), (0,), (length,)))
        runs[0].is_notification = is_notification
        return runs

    def finish(self) -> None:
        if self.error is None:
            self.transfer.set_result(None)
        else:
            self.transfer.set_exception(self.error)
