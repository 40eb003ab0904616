"""MPRUD_KEY and MPRUD_METRICS."""

import http.client
import os
import socket
import time
import unittest
from unittest import mock

from pair import PATIENCE

import mprud


class VariablesTest(unittest.TestCase):
    def open(self, **variables):
        with mock.patch.dict(os.environ, variables):
            endpoint = mprud.Endpoint()
        self.addCleanup(endpoint.close, 0)
        return endpoint

    def test_only_the_same_key_connects(self):
        there = self.open(MPRUD_KEY="sesame")
        there.listen()
        sent = self.open(MPRUD_KEY="sesame").connect(there.address, PATIENCE).send(b"hello")
        self.assertEqual(there.accept(PATIENCE).receive(PATIENCE), b"hello")
        sent.result(PATIENCE)
        for key in ("barley", ""):
            with self.assertRaisesRegex(mprud.RejectedError, "give both the same MPRUD_KEY"):
                self.open(MPRUD_KEY=key).connect(there.address, PATIENCE)

    def test_an_endpoint_is_scraped(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.open(MPRUD_METRICS=f"{port}-{port}")
        page, deadline = "", time.monotonic() + PATIENCE
        while "mprud_bytes_sent_total" not in page and time.monotonic() < deadline:
            scraper = http.client.HTTPConnection("127.0.0.1", port, PATIENCE)
            scraper.request("GET", "/metrics")
            page = scraper.getresponse().read().decode()
            scraper.close()
        self.assertRegex(page, rf'mprud_bytes_sent_total{{pid="{os.getpid()}".*}} 0')
