"""Two connected endpoints, and peers in other processes."""

import os
import signal
import subprocess
import sys
import unittest

import numpy as np

import mprud

PATIENCE = 60

TARGET = """
import sys, mprud
endpoint = mprud.Endpoint()
region = endpoint.register(bytearray(1 << 20), remote_read=True, remote_write=True)
endpoint.listen()
print(endpoint.address, region.remote.to_bytes().hex(), flush=True)
sys.stdin.read()
"""


def noise(size, seed=1):
    return np.frombuffer(np.random.default_rng(seed).bytes(size), np.uint8).copy()


class Pair(unittest.TestCase):
    def setUp(self):
        self.here, self.there = self.open(), self.open()
        self.there.listen()
        self.out = self.here.connect(self.there.address, PATIENCE)
        self.back = self.there.accept(PATIENCE)

    def open(self, **options):
        endpoint = mprud.Endpoint(**options)
        self.addCleanup(endpoint.close, 0)
        return endpoint

    def offer(self, memory, **options):
        return self.there.register(memory, remote_read=True, remote_write=True, **options).remote

    def stopped_peer(self, endpoint=None):
        """A process that has been connected to and stopped, the connection, and its 1 MiB."""
        pipe = subprocess.PIPE
        process = subprocess.Popen([sys.executable, "-c", TARGET], stdin=pipe, stdout=pipe)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        address, remote = process.stdout.readline().decode().split()
        connection = (endpoint or self.here).connect(address, PATIENCE)
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        return process, connection, mprud.RemoteRegion.from_bytes(bytes.fromhex(remote))
