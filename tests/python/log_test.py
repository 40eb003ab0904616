"""MPRUD_LOG, as a program's user reads it."""

import os
import re
import subprocess
import sys
import unittest

PROGRAM = """
import contextlib, mprud
here, there = mprud.Endpoint(), mprud.Endpoint()
with contextlib.suppress(mprud.RejectedError):
    here.connect(there.address, 60)
there.listen()
connection = here.connect(there.address, 60)
connection.send(b"hello").result(60)
there.accept(60).abort()
with contextlib.suppress(mprud.ConnectionLostError):
    connection.receive(60)
print(there.address)
"""


class LogTest(unittest.TestCase):
    def test_peers_are_told_apart_and_neither_a_rejection_nor_an_exit_is_an_error(self):
        command, variables = [sys.executable, "-c", PROGRAM], os.environ | {"MPRUD_LOG": "info"}
        run = subprocess.run(command, env=variables, text=True, capture_output=True, check=True)
        peer = re.escape(run.stdout.strip())
        self.assertEqual(
            re.findall(rf" (\w+): connection \d+ with {peer}: ([a-z ]+)", run.stderr),
            [("info", "rejected"), ("info", "connected"), ("info", "closed by the peer")],
        )
