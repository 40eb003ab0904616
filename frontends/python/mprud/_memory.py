"""Finds an object's bytes, by the buffer protocol, DLPack or the CUDA array interface."""

import ctypes
import math
from collections.abc import Callable, Sequence
from ctypes import POINTER, Structure, c_char_p, c_int, c_int32, c_int64, c_ssize_t, c_void_p
from dataclasses import dataclass
from typing import Any

from ._errors import InvalidError


@dataclass(frozen=True)
class Memory:
    """The bytes stay where they are until release() is called."""

    address: int
    nbytes: int
    read_only: bool
    on_gpu: bool
    release: Callable[[], object]


def locate(source: Any) -> Memory:
    if getattr(getattr(source, "dtype", None), "hasobject", False):
        raise InvalidError("the array holds Python objects, which mean nothing to another process")
    has_dlpack = hasattr(source, "__dlpack__") and hasattr(source, "__dlpack_device__")
    if _has_buffer(source):
        try:
            return _of_buffer(source)
        except (BufferError, TypeError):
            # Some libraries have one type for all devices, and refuse a buffer of a GPU's array.
            if not has_dlpack:
                raise
    if has_dlpack:
        return _of_dlpack(source)
    if hasattr(source, "__cuda_array_interface__"):
        return _of_cuda_array(source)
    raise TypeError(
        f"cannot register a {type(source).__name__}; it needs the buffer protocol, DLPack or "
        "the CUDA array interface"
    )


def _require_dense(shape: Sequence[int], strides: Sequence[int], item: int) -> None:
    """Any other layout would arrive with its items in another order, or overwrite its gaps."""
    step = item
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        if extent > 1 and stride != step and 0 not in shape:
            raise InvalidError(
                f"the array of shape {tuple(shape)} is not contiguous in C's order; register the "
                "array that it is a view of, or a contiguous copy"
            )
        step *= extent


def _python(name: str, result: Any, *arguments: Any) -> Any:
    """Other packages set the types of ctypes.pythonapi's own attributes."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


class _Buffer(Structure):
    _fields_ = (
        ("buf", c_void_p),
        ("obj", c_void_p),
        ("len", c_ssize_t),
        ("itemsize", c_ssize_t),
        ("readonly", c_int),
        ("ndim", c_int),
        ("format", c_char_p),
        ("shape", POINTER(c_ssize_t)),
        ("strides", POINTER(c_ssize_t)),
        ("suboffsets", c_void_p),
        ("internal", c_void_p),
    )


_WITH_STRIDES = 0x18  # And no format, which types such as bfloat16 lack.
_has_buffer = _python("PyObject_CheckBuffer", c_int, ctypes.py_object)
_get_buffer = _python("PyObject_GetBuffer", c_int, ctypes.py_object, POINTER(_Buffer), c_int)
_release_buffer = _python("PyBuffer_Release", None, POINTER(_Buffer))


def _of_buffer(source: object) -> Memory:
    view = _Buffer()
    _get_buffer(source, view, _WITH_STRIDES)
    try:
        if view.strides:
            _require_dense(view.shape[: view.ndim], view.strides[: view.ndim], view.itemsize)
    except InvalidError:
        _release_buffer(view)
        raise
    return Memory(
        view.buf or 0, view.len, bool(view.readonly), False, lambda: _release_buffer(view)
    )


class _Tensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_ctx", c_void_p),
        ("deleter", c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_READ_ONLY, _COPIED, _PADDED = 1, 2, 4
# DLPack's CPU, CUDA, pinned and managed memory.
_IS_ON_GPU = {1: False, 2: True, 3: False, 13: True}
_is_capsule = _python("PyCapsule_IsValid", c_int, ctypes.py_object, c_char_p)
_open_capsule = _python("PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)


def _of_dlpack(source: Any) -> Memory:
    try:
        capsule = source.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:  # Before DLPack 1.0 it takes neither.
        capsule = source.__dlpack__()
    flags = 0
    if _is_capsule(capsule, b"dltensor_versioned"):
        versioned = _VersionedTensor.from_address(_open_capsule(capsule, b"dltensor_versioned"))
        if versioned.major != 1:
            raise InvalidError(f"the tensor has DLPack {versioned.major}; only 1 is known")
        tensor, flags = versioned.tensor, versioned.flags
    else:
        tensor = _Tensor.from_address(_open_capsule(capsule, b"dltensor"))
    if flags & _COPIED:
        raise InvalidError("the tensor gave a copy of itself, which transfers would not reach")
    if tensor.device_type not in _IS_ON_GPU:
        raise InvalidError(
            f"the tensor is on a device of DLPack's type {tensor.device_type}; move it to the "
            "host or a CUDA GPU"
        )
    shape = tensor.shape[: tensor.ndim]
    if tensor.strides:
        _require_dense(shape, tensor.strides[: tensor.ndim], 1)
    bits = (max(tensor.bits, 8) if flags & _PADDED else tensor.bits) * tensor.lanes
    # A capsule that nobody has consumed keeps its tensor, and lets go of it when it is freed.
    return Memory(
        (tensor.data or 0) + tensor.byte_offset,
        (math.prod(shape) * bits + 7) // 8,
        bool(flags & _READ_ONLY),
        _IS_ON_GPU[tensor.device_type],
        [capsule].clear,
    )


def _of_cuda_array(source: Any) -> Memory:
    interface = source.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise InvalidError("the array has a mask; register its data and its mask apart")
    item = int(interface["typestr"][2:].partition("[")[0])
    if interface.get("strides") is not None:
        _require_dense(interface["shape"], interface["strides"], item)
    address, read_only = interface["data"]
    nbytes = math.prod(interface["shape"]) * item
    return Memory(address, nbytes, bool(read_only), True, [source].clear)
