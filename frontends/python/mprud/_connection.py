"""A connection: batches of writes and reads, and messages."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, fields

from . import _c
from ._batch import Batch, Run
from ._blocks import Block, Columns, columns
from ._driver import Driver
from ._errors import ClosedError, InvalidError, again, check, seconds
from ._link import Link
from ._region import Region, RemoteRegion
from ._transfer import Transfer

Part = tuple[Region, RemoteRegion, Iterable[Block] | None]


@dataclass(frozen=True)
class Path:
    """The outgoing direction of one path, with the counters of docs/troubleshooting.md."""

    up: int
    round_trip_ns: int
    window_bytes: int
    datagrams_sent: int
    bytes_sent: int
    datagrams_lost: int
    probes_sent: int
    ecn_marks: int
    relabels: int
    failures: int
    returns: int


class Connection:
    """From Endpoint.connect() or accept(). Its transfers take effect and end in the order made."""

    def __init__(self, driver: Driver, link: Link) -> None:
        self._driver = driver
        self._link = link

    @property
    def peer(self) -> str:
        """The peer's address."""
        return self._link.peer

    def write(
        self,
        local: Region,
        remote: RemoteRegion,
        blocks: Iterable[Block] | None = None,
        *,
        notify: bytes | None = None,
    ) -> Transfer:
        """Begins to copy the blocks, or else the whole region, to the peer.

        The peer receives `notify` as a message once all are in place, and never if one fails.
        """
        return self._move(_c.WRITE, ((local, remote, blocks),), notify)

    def read(
        self,
        local: Region,
        remote: RemoteRegion,
        blocks: Iterable[Block] | None = None,
        *,
        notify: bytes | None = None,
    ) -> Transfer:
        """As write(), but from the peer."""
        return self._move(_c.READ, ((local, remote, blocks),), notify)

    def write_many(self, parts: Iterable[Part], *, notify: bytes | None = None) -> Transfer:
        """One batch over several regions, such as layers. Each part is (local, remote, blocks)."""
        return self._move(_c.WRITE, parts, notify)

    def read_many(self, parts: Iterable[Part], *, notify: bytes | None = None) -> Transfer:
        """As write_many(), but from the peer."""
        return self._move(_c.READ, parts, notify)

    def send(self, message: bytes) -> Transfer:
        """Begins to send a copy of up to 16 MiB. It ends when the peer's endpoint has that."""
        batch = Batch()
        return self._submit(batch, batch.cut_message(message, is_notification=False), [])

    def receive(self, timeout: float | None = None) -> bytes:
        """The next message or notification. After the last, it raises why the connection ended."""
        self._require_own()
        return self._link.inbox.take(timeout)

    async def receive_async(self) -> bytes:
        """As receive(). No message is lost if it is cancelled."""
        self._require_own()
        return await self._link.inbox.take_async()

    def counters(self) -> dict[str, int]:
        """The counters of docs/troubleshooting.md, while it is open."""
        with self._driver.lock:
            self._require_open()
            return self._driver.counters(self._link.number)

    def paths(self) -> list[Path]:
        """There are none once it has been idle for a second."""
        found = (_c.Path * _c.MAX_PATHS)()
        with self._driver.lock:
            self._require_open()
            count = check(_c.paths(self._driver.endpoint, self._link.number, found, len(found)))
        return [Path(*(getattr(path, f.name) for f in fields(Path))) for path in found[:count]]

    def explain(self) -> str:
        """Why it sends no faster, while it is open: a sentence, and a line for each path."""
        with self._driver.lock:
            self._require_open()
            return self._driver.explain(self._link.number)

    def close(self, timeout: float | None = None) -> None:
        """Lets the transfers end, and then the connection. If it is not done in time, it aborts."""
        timeout = seconds("timeout", timeout)
        if self._driver.is_inherited:
            return
        self._driver.disconnect(self._link)
        try:
            self._link.ended.exception(timeout)
        finally:
            self.abort()

    async def close_async(self) -> None:
        """As close(). If it is cancelled, it aborts."""
        if self._driver.is_inherited:
            return
        self._driver.disconnect(self._link)
        try:
            await asyncio.gather(self._link.ended, return_exceptions=True)
        finally:
            self.abort()

    def abort(self) -> None:
        """Ends it at once. Its open transfers fail, and may have taken effect in part."""
        self._driver.abort(self._link, ClosedError(f"the connection to {self.peer} was aborted"))

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self.abort()

    async def __aenter__(self) -> "Connection":
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        if kind is None:
            await self.close_async()
        else:
            self.abort()

    def __repr__(self) -> str:
        return f"<mprud.Connection to {self.peer}>"

    def _require_own(self) -> None:
        if self._driver.is_inherited:
            self._driver.require_open()

    def _require_open(self) -> None:
        self._driver.require_open()
        if self._link.failure is not None:
            raise again(self._link.failure)

    def _move(self, kind: int, parts: Iterable[Part], notify: bytes | None) -> Transfer:
        batch = Batch()
        runs: list[Run] = []
        regions: list[Region] = []
        for part in parts:
            try:
                local, remote, blocks = part
            except (TypeError, ValueError):
                raise InvalidError(
                    f"part {len(regions)} is not (local, remote, blocks); blocks may be None"
                ) from None
            checked = self._check(kind, local, remote, blocks)
            runs += batch.cut_blocks(
                kind, local._handle, local._memory.address, remote.key, checked
            )
            regions.append(local)
        if notify is not None:
            runs += batch.cut_message(notify, is_notification=True)
        return self._submit(batch, runs, regions)

    def _check(
        self, kind: int, local: Region, remote: RemoteRegion, blocks: Iterable[Block] | None
    ) -> Columns:
        if not isinstance(local, Region):
            raise TypeError(f"local is a {type(local).__name__}; pass what register() returns")
        if not isinstance(remote, RemoteRegion):
            raise TypeError(f"remote is a {type(remote).__name__}; pass the peer's region.remote")
        if local._registry.driver is not self._driver:
            raise InvalidError("the local region is another endpoint's; register it here too")
        if kind == _c.READ and local._memory.read_only:
            raise InvalidError("the local region is read-only, so a read cannot fill it")
        if blocks is not None:
            return columns(blocks, local.nbytes, remote.nbytes)
        if local.nbytes != remote.nbytes:
            raise InvalidError(
                f"the local region has {local.nbytes} bytes and the remote one {remote.nbytes}; "
                "name the blocks to copy"
            )
        return (0,), (0,), (local.nbytes,)

    def _submit(self, batch: Batch, runs: list[Run], regions: list[Region]) -> Transfer:
        batch.runs_left = len(runs)
        with self._driver.lock:
            for region in regions:
                if region._is_closed:
                    raise ClosedError("the local region has been closed")
            self._driver.submit(self._link, runs)
        if not runs:
            batch.finish()
        return batch.transfer
