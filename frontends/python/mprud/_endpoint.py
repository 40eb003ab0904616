"""An endpoint, and the devices that one could use."""

import asyncio
import atexit
import concurrent.futures
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from . import _c
from ._connection import Connection
from ._driver import Driver
from ._errors import InvalidError, c_string, check, seconds, whole_number
from ._link import Link
from ._region import Region, Registry
from ._transfer import require_may_wait

_MOST = (1 << 32) - 1


@dataclass(frozen=True)
class Device:
    """An address that an endpoint could use. `name` and `address` suit Endpoint's arguments."""

    name: str
    address: str
    is_rdma: bool
    mtu: int


def devices() -> list[Device]:
    """What the host has and the MPRUD_* variables allow, best first."""
    found = (_c.Device * check(_c.list_devices(None, None, 0)))()
    count = check(_c.list_devices(None, found, len(found)))
    return [
        Device(one.name.decode(), one.address.decode(), bool(one.is_rdma), one.mtu)
        for one in found[:count]
    ]


class Endpoint:
    """Owns a device, and serves any number of connections in the background.

    Any thread may use it and what it makes. It lasts until it is closed or the process exits.
    The arguments are the options of docs/api.md, and by default come from the MPRUD_* variables.
    """

    def __init__(
        self,
        device: str | None = None,
        *,
        addresses: str | Sequence[str] | None = None,
        port: int = 0,
        paths: int | None = None,
        mtu: int | None = None,
        peer_timeout: float | None = None,
        busy_poll: bool = False,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        options = _c.EndpointOptions(
            flags=_c.ENGINE_THREAD | (_c.BUSY_POLL if busy_poll else 0),
            port=whole_number("port", port, 0, 65535),
            adapter=b"python",
        )
        if device is not None:
            options.device = c_string("device", device)
        if addresses is not None:
            text = addresses if isinstance(addresses, str) else ",".join(addresses)
            options.addresses = c_string("addresses", text)
        if paths is not None:
            options.paths = whole_number("paths", paths, 1, _c.MAX_PATHS)
        if mtu is not None:
            options.mtu = whole_number("mtu", mtu, 256, _MOST)
        if peer_timeout is not None:
            if not 0 < (seconds("peer_timeout", peer_timeout) or 0) <= _MOST // 1000:
                raise InvalidError(
                    f"peer_timeout is {peer_timeout}; it must be above 0, and up to "
                    f"{_MOST // 1000} seconds"
                )
            options.peer_timeout_ms = math.ceil(peer_timeout * 1000)
        if settings is not None:
            if not isinstance(settings, Mapping):
                raise TypeError(f"settings must be a dict, not {type(settings).__name__}")
            text = " ".join(_spell(str(name), value) for name, value in settings.items())
            options.settings = c_string("settings", text)
        self._driver = Driver(options)
        self._registry = Registry(self._driver)
        self._address: str = _c.endpoint_address(self._driver.endpoint).decode()
        self._listens = False
        _open.add(self)

    @property
    def address(self) -> str:
        """What peers give to connect(), such as "udp://10.0.0.1:7000"."""
        return self._address

    def register(
        self,
        memory: object,
        *,
        remote_read: bool = False,
        remote_write: bool = False,
        zero_copy: bool = False,
    ) -> Region:
        """Takes anything contiguous with the buffer protocol, DLPack or the CUDA array interface.

        Peers have only the rights given here. With `zero_copy` their writes land with no copy,
        and you promise not to look at a block until told that it has been written.
        """
        flags = (
            (_c.REMOTE_READ if remote_read else 0)
            | (_c.REMOTE_WRITE if remote_write else 0)
            | (_c.ZERO_COPY_WRITES if zero_copy else 0)
        )
        return self._registry.register(memory, flags)

    def listen(self) -> None:
        """Takes connections from now on, for accept(). Until then they are rejected."""
        self._driver.listen()
        self._listens = True

    def accept(self, timeout: float | None = None) -> Connection:
        self._require_listening()
        return Connection(self._driver, self._driver.callers.take(timeout))

    async def accept_async(self) -> Connection:
        """No connection is lost if it is cancelled."""
        self._require_listening()
        return Connection(self._driver, await self._driver.callers.take_async())

    def connect(
        self, address: str, timeout: float | None = None, *, priority: int = 0
    ) -> Connection:
        """Waits for the peer's answer, by default up to the peer timeout."""
        require_may_wait()
        timeout = seconds("timeout", timeout)
        link = self._call(address, priority)
        connection = Connection(self._driver, link)
        try:
            link.opened.result(timeout)
        except BaseException as error:
            connection.abort()
            if isinstance(error, TimeoutError):
                raise TimeoutError(f"{address} did not answer within {timeout} s") from None
            raise
        return connection

    async def connect_async(self, address: str, *, priority: int = 0) -> Connection:
        """Looking up a host's name blocks the loop; an IP address does not."""
        link = self._call(address, priority)
        connection = Connection(self._driver, link)
        try:
            await link.opened
        except BaseException:
            connection.abort()
            raise
        return connection

    def counters(self) -> dict[str, int]:
        """The counters of docs/troubleshooting.md, over all connections that there have been."""
        return self._driver.counters(0)

    def explain(self) -> str:
        """As Connection.explain(), of the one that has sent most, even if that has closed."""
        return self._driver.explain(0)

    def close(self, timeout: float | None = 5.0) -> None:
        """Gives the connections that long to close, and aborts the rest. It frees all regions."""
        timeout = seconds("timeout", timeout)
        if self not in _open:
            return
        require_may_wait()
        try:
            with self._driver.lock:
                links = list(self._driver.links.values()) if timeout != 0 else []
                for link in links:
                    self._driver.disconnect(link)
            concurrent.futures.wait([link.ended for link in links], timeout)
        finally:
            self._free()

    def _free(self) -> None:
        with self._driver.lock:
            if self not in _open:
                return
            _open.remove(self)
        self._driver.stop()
        with self._registry.lock:
            self._driver.close()
            self._registry.release_all()
        self._driver.end_all()

    def __enter__(self) -> "Endpoint":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self.close(0)

    async def __aenter__(self) -> "Endpoint":
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        await asyncio.to_thread(self.__exit__, kind)

    def __repr__(self) -> str:
        return f"<mprud.Endpoint at {self.address}>"

    def _call(self, address: str, priority: int) -> Link:
        return self._driver.connect(
            c_string("address", address), whole_number("priority", priority, 0, 7)
        )

    def _require_listening(self) -> None:
        self._driver.require_open()
        if not self._listens:
            raise InvalidError("the endpoint does not listen; call listen() before peers connect")


def _spell(name: str, value: object) -> str:
    """Blanks part the library's settings. No error shows a value, since it may be a key."""
    text = ("on" if value else "off") if isinstance(value, bool) else str(value)
    if not re.fullmatch(r"\w+", name):
        raise InvalidError(f"settings has {name!r}, which is no name of a setting")
    if re.search(r"[\s\0]", text, re.ASCII):
        advice = {"key": "; use key_file", "key_file": "; use MPRUD_KEY_FILE"}.get(name.lower(), "")
        raise InvalidError(
            f"the setting {name} cannot hold a blank, line break or zero byte{advice}"
        )
    return f"{name}={text}"


_open: set[Endpoint] = set()


@atexit.register
def _close_all() -> None:
    """The engines must stop before Python frees the memory that they reach."""
    for endpoint in list(_open):
        endpoint.close(0)


def _disown_all() -> None:
    while _open:
        _open.pop()._driver.disown()


os.register_at_fork(after_in_child=_disown_all)
