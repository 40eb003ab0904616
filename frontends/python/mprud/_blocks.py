"""Lists of blocks: making them from page tables, and checking them."""

import operator
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

from ._errors import InvalidError, whole_number

Block = tuple[int, int, int]
"""The offset in the local region, the offset in the remote one, and the length, all in bytes."""

Columns = tuple[Sequence[int], Sequence[int], Sequence[int]]


def pages(page_bytes: int, local: Iterable[int], remote: Iterable[int]) -> list[Block]:
    """The blocks that pair page local[i] with page remote[i]."""
    size = whole_number("page_bytes", page_bytes, 1, 1 << 63)
    ours, theirs = _listed(local), _listed(remote)
    if len(ours) != len(theirs):
        raise InvalidError(f"there are {len(ours)} local pages and {len(theirs)} remote ones")
    index = operator.index
    pairs = zip(ours, theirs, strict=True)
    return [(index(here) * size, index(there) * size, size) for here, there in pairs]


def columns(blocks: Iterable[Block], local_bytes: int, remote_bytes: int) -> Columns:
    """Copies the three numbers of all blocks, which must lie within their regions."""
    rows = _listed(blocks)
    if not rows:
        return (), (), ()
    try:
        if len(rows) == 1:  # A third of the time that columns take.
            offset, address, length = array("Q", tuple(rows[0]))
            if offset + length <= local_bytes and address + length <= remote_bytes:
                return (offset,), (address,), (length,)
        here, there, lengths = (array("Q", column) for column in zip(*rows, strict=True))
        if (
            max(map(operator.add, here, lengths)) <= local_bytes
            and max(map(operator.add, there, lengths)) <= remote_bytes
        ):
            return here, there, lengths
    except (TypeError, ValueError, OverflowError):
        pass
    faults = ((index, _fault(row, local_bytes, remote_bytes)) for index, row in enumerate(rows))
    index, fault = next((found for found in faults if found[1]), (0, "is not a sequence"))
    raise InvalidError(f"block {index}, {rows[index]!r}, {fault}")


def _listed(items: Any) -> list[Any]:
    """An array's own list is far quicker than its items one by one."""
    return list(items.tolist() if hasattr(items, "tolist") else items)


def _fault(block: Any, local_bytes: int, remote_bytes: int) -> str | None:
    try:
        here, there, length = map(operator.index, block)
    except (TypeError, ValueError):
        return "is not three whole numbers: local offset, remote offset and length"
    if min(here, there, length) < 0:
        return "has a negative number"
    if here + length > local_bytes:
        return f"ends outside the local region of {local_bytes} bytes"
    if there + length > remote_bytes:
        return f"ends outside the remote region of {remote_bytes} bytes"
    return None
