"""What the package uses of <mprud/mprud.h>. A test compares it with the header."""

import ctypes
import os
from ctypes import (
    Structure,
    c_char,
    c_char_p,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

OK = 0
ERR_INVALID = -1
ERR_DEVICE = -3
ERR_NOT_CONNECTED = -4
ERR_REJECTED = -5
ERR_VERSION = -6
ERR_TIMEOUT = -7
ERR_RESET = -8
ERR_PROTOCOL = -9
ERR_TRUNCATED = -10
ERR_CANCELLED = -11
ERR_KEY = -12
ERR_RANGE = -13
ERR_ACCESS = -14
ERR_NOT_FOUND = -16
ERR_AUTH = -17

ENGINE_THREAD = 1 << 24
BUSY_POLL = 1 << 25

GPU_MEMORY = 1 << 15
REMOTE_READ = 1 << 16
REMOTE_WRITE = 1 << 17
READ_ONLY = 1 << 20
ZERO_COPY_WRITES = 1 << 21

SEND = 1
RECEIVE = 2
WRITE = 3
READ = 4
CONNECT_REQUEST = 64
CONNECTED = 65
CLOSED = 66

IMMEDIATE = 1 << 8
QUIET = 1 << 9
INJECT = 1 << 10

WHOLE_BUFFERS = 1 << 22
SHARE_RECEIVES = 1 << 28

MAX_ADDRESS = 4352
MAX_EXPLANATION = 16384
MAX_INJECT = 16384
MAX_PATHS = 64


class _Sized(Structure):
    def __init__(self, **fields: object) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **fields)


class EndpointOptions(_Sized):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("device", c_char_p),
        ("addresses", c_char_p),
        ("port", c_uint32),
        ("paths", c_uint32),
        ("mtu", c_uint32),
        ("peer_timeout_ms", c_uint32),
        ("max_connections", c_uint32),
        ("max_operations", c_uint32),
        ("settings", c_char_p),
        ("adapter", c_char_p),
        ("bulk_connections", c_uint64),
    )


class Device(Structure):
    _fields_ = (
        ("name", c_char * 80),
        ("address", c_char * 48),
        ("is_rdma", c_uint32),
        ("mtu", c_uint32),
        ("reserved", c_uint64 * 7),
    )


class RegionOptions(_Sized):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("base", c_uint64),
        ("key", c_uint64),
    )


class Event(Structure):
    _fields_ = (
        ("kind", c_uint16),
        ("flags", c_uint16),
        ("status", c_int32),
        ("connection", c_uint64),
        ("context", c_uint64),
        ("length", c_uint64),
        ("value", c_uint64),
        ("data", c_void_p),
        ("reserved", c_uint64 * 2),
    )


class ConnectionOptions(_Sized):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("context", c_uint64),
        ("private_data", c_char_p),
        ("private_length", c_uint32),
        ("priority", c_uint32),
        ("pool", c_uint64),
    )


class Path(Structure):
    _fields_ = (
        ("up", c_uint64),
        ("round_trip_ns", c_uint64),
        ("window_bytes", c_uint64),
        ("datagrams_sent", c_uint64),
        ("bytes_sent", c_uint64),
        ("datagrams_lost", c_uint64),
        ("probes_sent", c_uint64),
        ("ecn_marks", c_uint64),
        ("relabels", c_uint64),
        ("failures", c_uint64),
        ("returns", c_uint64),
        ("reserved", c_uint64 * 5),
    )


class Operation(_Sized):
    _fields_ = (
        ("struct_size", c_uint32),
        ("kind", c_uint16),
        ("flags", c_uint16),
        ("connection", c_uint64),
        ("context", c_uint64),
        ("buffer_data", c_void_p),
        ("buffer_length", c_size_t),
        ("buffer_region", c_void_p),
        ("parts", c_void_p),
        ("part_count", c_uint32),
        ("immediate", c_uint32),
        ("key", c_uint64),
        ("address", c_uint64),
        ("operand", c_uint64),
        ("expected", c_uint64),
        ("pool", c_uint64),
    )


# A wheel has the library here, and an installed tree a link to it.
_PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "libmprud.so.1")
try:
    _library = ctypes.CDLL(_PATH)
except OSError as error:
    raise ImportError(f"{error}; install the package as docs/python.md says") from error


def _declare(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_library, "mprud_" + name)
    function.restype = result
    function.argtypes = arguments
    return function


_P = c_void_p
_version = _declare("version", c_char_p)
strerror = _declare("strerror", c_char_p, c_int)
last_error = _declare("last_error", c_char_p)
list_devices = _declare("list_devices", c_int, _P, _P, c_int)
endpoint_open = _declare("endpoint_open", c_int, _P, _P)
endpoint_close = _declare("endpoint_close", None, _P)
endpoint_address = _declare("endpoint_address", c_char_p, _P)
region_register = _declare("region_register", c_int, _P, _P, c_size_t, _P, _P)
region_destroy = _declare("region_destroy", None, _P)
region_key = _declare("region_key", c_uint64, _P)
queue_open = _declare("queue_open", c_int, _P, c_uint32, _P)
queue_descriptor = _declare("queue_descriptor", c_int, _P, _P)
queue_wake = _declare("queue_wake", c_int, _P)
listen = _declare("listen", c_int, _P)
connect = _declare("connect", c_int, _P, c_char_p, _P, _P)
accept = _declare("accept", c_int, _P, c_uint64, _P)
reject = _declare("reject", c_int, _P, c_uint64, _P, c_size_t)
disconnect = _declare("disconnect", c_int, _P, c_uint64)
abort = _declare("abort", c_int, _P, c_uint64)
peer_address = _declare("peer_address", c_int, _P, c_uint64, _P)
counter = _declare("counter", c_int, _P, c_uint64, c_char_p, _P)
counter_name = _declare("counter_name", c_char_p, c_uint32)
paths = _declare("paths", c_int, _P, c_uint64, _P, c_int)
explain = _declare("explain", c_int, _P, c_uint64, _P, c_int)

# These two never wait here. So they keep the GIL, which a busy thread would not give back for
# milliseconds, and take their arguments as ctypes objects, with no conversion.
_with_gil = ctypes.PyDLL(_PATH)
post = _with_gil.mprud_post
poll = _with_gil.mprud_poll
AT_ONCE = c_int64(0)


def version() -> str:
    return str(_version().decode())
