"""Moves tensors and other memory between processes, over many paths, on RDMA NICs or UDP.

An Endpoint registers memory as Regions and makes Connections. A connection writes and reads
batches of blocks, and each batch is a Transfer, which can be waited for or awaited.
"""

from ._blocks import Block, pages
from ._c import version as _version
from ._connection import Connection, Path
from ._endpoint import Device, Endpoint, devices
from ._errors import (
    AccessError,
    ClosedError,
    ConnectionLostError,
    DeviceError,
    Error,
    InvalidError,
    PeerTimeoutError,
    RejectedError,
)
from ._region import Region, RemoteRegion
from ._transfer import Transfer

__version__ = _version()

__all__ = [
    "AccessError",
    "Block",
    "ClosedError",
    "Connection",
    "ConnectionLostError",
    "Device",
    "DeviceError",
    "Endpoint",
    "Error",
    "InvalidError",
    "Path",
    "PeerTimeoutError",
    "Region",
    "RejectedError",
    "RemoteRegion",
    "Transfer",
    "devices",
    "pages",
]
