"""What can be registered, and for how long it is kept."""

import array
import ctypes
import mmap
import weakref

import numpy as np
from pair import PATIENCE, Pair

import mprud
from mprud import _memory


class OnlyDlpack:
    def __init__(self, tensor):
        self.__dlpack__ = tensor.__dlpack__
        self.__dlpack_device__ = tensor.__dlpack_device__


class Versioned:
    """DLPack 1.0, which Debian's NumPy lacks: a header of 32 bytes before the same tensor."""

    def __init__(self, tensor, major=1, flags=0, device=1):
        self.old = tensor.__dlpack__()
        self.made = (ctypes.c_uint64 * 10)(major, 0, 0, flags)
        ctypes.memmove(
            ctypes.byref(self.made, 32), _memory._open_capsule(self.old, b"dltensor"), 48
        )
        self.made[4] -= 256
        self.made[5] = device
        self.made[9] = 256  # The offset.

    def __dlpack__(self, *, max_version, copy):
        make = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
        return make(("PyCapsule_New", ctypes.pythonapi))(self.made, b"dltensor_versioned", None)

    def __dlpack_device__(self):
        return self.made[5], 0


class CudaArray:
    def __init__(self, **interface):
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": (3, 5),
            "typestr": "<f2",
            "data": (4096, False),
            **interface,
        }


class MemoryTest(Pair):
    def fill(self, target):
        """Has the peer write all of it, and returns what that wrote."""
        remote = self.offer(target)
        written = bytes(range(1, remote.nbytes + 1))
        self.out.write(self.here.register(written), remote).result(PATIENCE)
        return written

    def test_buffers(self):
        for target in (
            bytearray(24),
            array.array("d", [0] * 3),
            mmap.mmap(-1, 24),
            (ctypes.c_int * 6)(),
            memoryview(bytearray(40))[8:32],
            np.zeros((2, 3, 2), np.float16),
            np.zeros(3, "datetime64[s]"),  # As bfloat16, it has no format.
            np.zeros((4, 3), np.float64)[1:2],
        ):
            written = self.fill(target)
            found = target.tobytes() if isinstance(target, np.ndarray) else bytes(target)
            self.assertEqual((len(written), found), (24, written))

    def test_dlpack_of_both_versions(self):
        for wrap in (OnlyDlpack, Versioned):
            whole = np.zeros((3, 2, 5), np.int32)
            written = self.fill(wrap(whole[1]))
            self.assertEqual(whole.tobytes(), bytes(40) + written + bytes(40))

    def test_the_cuda_array_interface_is_read(self):
        for interface in ({}, {"strides": None}, {"strides": (10, 2)}):
            found = _memory.locate(CudaArray(**interface))
            self.assertEqual((found.address, found.nbytes, found.on_gpu), (4096, 30, True))
        self.assertTrue(_memory.locate(CudaArray(data=(4096, True))).read_only)
        self.assertTrue(_memory.locate(Versioned(np.zeros(1), device=2)).on_gpu)

    def test_what_cannot_be_registered_is_named(self):
        square = np.zeros((4, 4))
        for source, words in (
            (square.T, "not contiguous"),
            (square[:, :2], "not contiguous"),
            (square[::-1], "not contiguous"),
            (OnlyDlpack(square.T), "not contiguous"),
            (CudaArray(strides=(2, 6)), "not contiguous"),
            (CudaArray(mask=square), "mask"),
            (bytearray(), "empty"),
            (b"fixed", "read-only"),
            (Versioned(square, flags=1), "read-only"),
            (Versioned(square, flags=2), "a copy"),
            (Versioned(square, major=2), "DLPack 2"),
            (Versioned(square, device=10), "type 10"),
            (np.array([None]), "Python objects"),
        ):
            self.assertRaisesRegex(mprud.InvalidError, words, self.offer, source)
        self.assertRaisesRegex(TypeError, "cannot register a list", self.offer, [1, 2])

    def test_memory_is_kept_until_its_region_or_endpoint_closes(self):
        for wrap in (lambda tensor: tensor, OnlyDlpack):
            for closes_region in (True, False):
                endpoint, tensor = self.open(), np.zeros(10)
                region, kept = endpoint.register(wrap(tensor)), weakref.ref(tensor)
                del tensor
                self.assertIsNotNone(kept())
                (region if closes_region else endpoint).close()
                self.assertIsNone(kept())
                region.close()

    def test_a_buffer_cannot_move_while_registered(self):
        memory = bytearray(10)
        with self.here.register(memory) as region:
            self.assertRaises(BufferError, memory.extend, b"more")
        memory.extend(b"more")
        with self.assertRaisesRegex(mprud.ClosedError, "region has been closed"):
            self.out.write(region, self.offer(bytearray(10)))
