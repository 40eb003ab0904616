"""Arrays in the memory of a mock of the CUDA driver, on which the processor faults."""

import ctypes

import numpy as np
from memory_test import CudaArray, Versioned
from pair import PATIENCE, Pair, noise

import mprud

MOCK = ctypes.CDLL("tests/python/libgpu_array.so")
MOCK.AllocateOnGpu.restype = ctypes.c_void_p


class GpuArray:
    def __init__(self, content):
        self.size = content.size
        self.address = MOCK.AllocateOnGpu(content.ctypes, ctypes.c_size_t(self.size))

    def by_interface(self):
        return CudaArray(shape=(self.size,), typestr="|u1", data=(self.address, False))

    def by_dlpack(self):
        tensor = Versioned(np.zeros(self.size, np.uint8), device=2)
        tensor.made[4] = self.address - tensor.made[9]
        return tensor

    def look(self):
        content = np.zeros(self.size, np.uint8)
        MOCK.LookAtGpu(ctypes.c_void_p(self.address), content.ctypes)
        return content


class GpuTest(Pair):
    def test_pages_go_from_gpu_to_gpu_and_back_to_the_host(self):
        for size in (8, 32768, 300001):
            content, copy = noise(3 * size), np.zeros(3 * size, np.uint8)
            source, target = GpuArray(content), GpuArray(copy)
            local, remote = (
                self.here.register(source.by_dlpack()),
                self.offer(target.by_interface()),
            )
            self.out.write(local, remote, mprud.pages(size, [0, 1, 2], [2, 0, 1]), notify=b"in")
            self.assertEqual(self.back.receive(PATIENCE), b"in")
            self.assertTrue((target.look() == np.roll(content, -size)).all())
            self.out.read(self.here.register(copy), remote).result(PATIENCE)
            self.out.read(local, remote).result(PATIENCE)
            self.assertTrue((copy == target.look()).all() and (copy == source.look()).all())

    def test_an_address_that_is_no_gpus_is_refused(self):
        self.assertRaisesRegex(mprud.Error, "GPU", self.here.register, CudaArray())
