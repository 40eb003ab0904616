"""The exceptions, and which of them a status of the library becomes."""

import math
import numbers
import operator
import threading

from . import _c


class Error(Exception):
    """What all of this package's exceptions derive from."""


class InvalidError(Error, ValueError):
    """An argument or an MPRUD_* variable is wrong."""


class DeviceError(Error):
    """The device or the system refused, or memory ran out."""


class AccessError(Error):
    """The peer refused a block: its region is gone, too short or lacks that right."""


class ClosedError(Error, ConnectionError):
    """The endpoint, connection or region has been closed."""


class ConnectionLostError(Error, ConnectionError):
    """The connection has failed."""


class RejectedError(ConnectionLostError):
    """Nobody listens there, or the peer has another version of the protocol."""


class PeerTimeoutError(ConnectionLostError):
    """Nothing got through for the peer timeout."""


_CLASSES: dict[int, type[Error]] = {
    _c.ERR_INVALID: InvalidError,
    _c.ERR_DEVICE: DeviceError,
    _c.ERR_NOT_CONNECTED: ClosedError,
    _c.ERR_REJECTED: RejectedError,
    _c.ERR_VERSION: RejectedError,
    _c.ERR_AUTH: RejectedError,
    _c.ERR_TIMEOUT: PeerTimeoutError,
    _c.ERR_RESET: ConnectionLostError,
    _c.ERR_PROTOCOL: ConnectionLostError,
    _c.ERR_CANCELLED: ClosedError,
    _c.ERR_KEY: AccessError,
    _c.ERR_RANGE: AccessError,
    _c.ERR_ACCESS: AccessError,
}


def of_event(status: int, subject: str) -> Error:
    return _CLASSES.get(status, Error)(f"{subject}: {_c.strerror(status).decode()}")


def of_call(status: int) -> Error:
    return _CLASSES.get(status, Error)(_c.last_error().decode(errors="replace"))


def check(result: int) -> int:
    """Passes on what a call returned, unless that is a failure."""
    if result < 0:
        raise of_call(result)
    return result


def again(error: Error) -> Error:
    """A copy to raise, so that the tracebacks of several callers do not pile up in one."""
    return type(error)(*error.args)


def whole_number(name: str, value: int, least: int, most: int) -> int:
    """ctypes would cut a number down to its field in silence."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {type(value).__name__}") from None
    if not least <= number <= most:
        raise InvalidError(f"{name} is {number}; it must be from {least} to {most}")
    return number


def seconds(name: str, value: float | None) -> float | None:
    """None for no limit, which is also what math.inf means."""
    if value is None:
        return None
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number of seconds, not {type(value).__name__}")
    if math.isnan(value):
        raise InvalidError(f"{name} is nan; give seconds, or None for no limit")
    return float(value) if value < threading.TIMEOUT_MAX / 2 else None


def c_string(name: str, text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a str, not {type(text).__name__}")
    if "\0" in text:
        raise InvalidError(f"{name} is {text!r}, which has a zero byte")
    return text.encode()
