"""Registered memory, and what a peer needs to reach it."""

import concurrent.futures
import struct
import threading
from ctypes import byref, c_void_p
from dataclasses import dataclass, field
from typing import NoReturn

from . import _c
from ._driver import Driver
from ._errors import ClosedError, InvalidError, check, whole_number
from ._memory import Memory, locate
from ._transfer import require_may_wait

_LAYOUT = struct.Struct("<QQ")


@dataclass(frozen=True)
class RemoteRegion:
    """Names a peer's region. Whoever has it, and is connected, has the region's rights."""

    key: int = field(repr=False)
    nbytes: int

    def __post_init__(self) -> None:
        for name in ("key", "nbytes"):
            whole_number(name, getattr(self, name), 1, (1 << 64) - 1)

    def to_bytes(self) -> bytes:
        return _LAYOUT.pack(self.key, self.nbytes)

    @classmethod
    def from_bytes(cls, data: bytes) -> "RemoteRegion":
        if len(data) != _LAYOUT.size:
            raise InvalidError(f"a remote region has {_LAYOUT.size} bytes, not {len(data)}")
        return cls(*_LAYOUT.unpack(data))


class Registry:
    """The regions of one endpoint. It has a lock of its own, because pinning takes long."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.lock = threading.RLock()
        self._held: dict[int, Memory] = {}

    def register(self, source: object, flags: int) -> "Region":
        self.driver.require_open()
        memory = locate(source)
        handle = c_void_p()
        try:
            options = _c.RegionOptions(flags=flags | _flags_of(memory, flags))
            with self.lock:
                self.driver.require_open()
                check(
                    _c.region_register(
                        self.driver.endpoint,
                        memory.address,
                        memory.nbytes,
                        byref(options),
                        byref(handle),
                    )
                )
                self._held[handle.value or 0] = memory
                return Region(self, handle.value or 0, memory, _c.region_key(handle))
        finally:
            if not handle:
                memory.release()

    def free(self, handle: int) -> None:
        with self.lock:
            if handle in self._held:
                _c.region_destroy(handle)
                self._held.pop(handle).release()

    def release_all(self) -> None:
        """Once the library's endpoint has been closed."""
        while self._held:
            self._held.popitem()[1].release()


def _flags_of(memory: Memory, rights: int) -> int:
    if memory.nbytes == 0:
        raise InvalidError("the array is empty; register at least one byte")
    if memory.read_only and rights & _c.REMOTE_WRITE:
        raise InvalidError("the memory is read-only, so peers cannot write to it")
    return (_c.READ_ONLY if memory.read_only else 0) | (_c.GPU_MEMORY if memory.on_gpu else 0)


class Region:
    """Memory from Endpoint.register(). Its object is kept until it or its endpoint is closed."""

    def __init__(self, registry: Registry, handle: int, memory: Memory, key: int) -> None:
        self._registry = registry
        self._handle = handle
        self._memory = memory
        self._remote = RemoteRegion(key, memory.nbytes)
        self._is_closed = False

    @property
    def nbytes(self) -> int:
        return self._memory.nbytes

    @property
    def remote(self) -> RemoteRegion:
        """For peers. Pass it by to_bytes(), or pickled."""
        return self._remote

    def close(self) -> None:
        """Waits for the local transfers that use it. Afterwards nothing touches the memory."""
        self._close(waits=True)

    def _close(self, waits: bool) -> None:
        driver = self._registry.driver
        if driver.is_inherited:
            return
        with driver.lock:
            if self._is_closed:
                return
            users = driver.users_of(self._handle)
            if users and waits:
                require_may_wait()
            self._is_closed = True
        try:
            if waits:
                concurrent.futures.wait(users)
        finally:
            for link in driver.users_of(self._handle).values():
                driver.abort(link, ClosedError("a region was closed in mid-transfer"))
            self._registry.free(self._handle)

    def __enter__(self) -> "Region":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._close(waits=kind is None)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Region stays in its process; give peers its region.remote")

    def __repr__(self) -> str:
        return f"<mprud.Region of {self.nbytes} bytes>"
