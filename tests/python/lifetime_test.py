"""Opening, closing, and peers that fail."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
from pair import PATIENCE, Pair, noise

import mprud

MANY = [(0, 0, 100)] * 20000  # More than an endpoint has room for.


class LifetimeTest(Pair):
    def test_bad_options_are_named(self):
        for options, words in (
            ({"port": 1 << 32}, "port is 4294967296"),
            ({"paths": 0}, "paths is 0"),
            ({"peer_timeout": float("nan")}, "peer_timeout is nan"),
            ({"addresses": ["127.0.0.1", "no"]}, "'no'"),
            ({"device": "udp\0x"}, "zero byte"),
            ({"settings": {"tclas": 4}}, "tclass"),
        ):
            self.assertRaisesRegex(mprud.InvalidError, words, mprud.Endpoint, **options)
        self.assertRaisesRegex(mprud.Error, "absent0", mprud.Endpoint, "absent0")
        self.assertRaisesRegex(mprud.InvalidError, "nowhere", self.here.connect, "nowhere")
        self.assertRaisesRegex(mprud.InvalidError, "listen", self.here.accept)

    def test_options_take_effect(self):
        (device,) = mprud.devices()
        self.assertEqual((device.name, device.address), ("udp", "127.0.0.1"))
        endpoint = self.open(paths=2, mtu=1024, settings={"ecn": False, "idle_after": "never"})
        connection = endpoint.connect(self.there.address, PATIENCE)
        self.assertEqual((len(connection.paths()), connection.counters()["mtu"]), (2, 1024))

    def test_an_endpoint_that_does_not_listen_rejects(self):
        self.assertRaises(mprud.RejectedError, self.there.connect, self.here.address, PATIENCE)

    def test_closing_first_carries_out_what_was_begun(self):
        for closed in ("region", "connection", "endpoint"):
            endpoint = self.open()
            connection, back = endpoint.connect(self.there.address), self.there.accept(PATIENCE)
            source, target = noise(3000 * 100), np.zeros(3000 * 100, np.uint8)
            region = endpoint.register(source)
            blocks = mprud.pages(100, range(3000), range(3000))
            transfer = connection.write(region, self.offer(target), blocks, notify=b"last")
            {"region": region, "connection": connection, "endpoint": endpoint}[closed].close()
            transfer.result(0)
            self.assertTrue((source == target).all())
            self.assertEqual(back.receive(PATIENCE), b"last")
            if closed != "region":
                self.assertRaises(mprud.ClosedError, back.receive, PATIENCE)
                self.assertRaises(mprud.ClosedError, connection.send, b"")

    def test_an_abort_reaches_the_peer(self):
        self.out.abort()
        self.assertRaises(mprud.ConnectionLostError, self.back.receive, PATIENCE)
        self.assertRaisesRegex(mprud.ClosedError, "aborted", self.out.receive, PATIENCE)

    def test_a_stopped_peer_holds_up_nobody_else_and_may_come_back(self):
        process, connection, remote = self.stopped_peer()
        local = self.here.register(noise(100))
        stuck = connection.write(local, remote, MANY)
        self.assertRaises(TimeoutError, stuck.result, 0.01)
        self.assertRaisesRegex(TimeoutError, "not answer", self.here.connect, connection.peer, 0.01)
        self.assertFalse(stuck.cancel())
        self.out.write(local, self.offer(bytearray(100)), MANY).result(PATIENCE)
        process.send_signal(signal.SIGCONT)
        stuck.result(PATIENCE)

    def test_a_peer_that_dies_fails_all_that_is_open(self):
        process, connection, remote = self.stopped_peer()
        local = self.here.register(noise(100))
        transfers = [connection.write(local, remote, MANY, notify=b"") for _ in range(2)]
        process.kill()
        for wait in (*(transfer.result for transfer in transfers), connection.receive):
            self.assertRaisesRegex(mprud.ConnectionLostError, connection.peer, wait, PATIENCE)
        self.assertEqual(self.here._driver._room, self.there._driver._room)

    def test_a_silent_peer_times_out(self):
        _, connection, _ = self.stopped_peer(self.open(peer_timeout=1))
        self.assertRaises(mprud.PeerTimeoutError, connection.send(b"").result, PATIENCE)

    def test_an_exception_takes_a_region_back_at_once(self):
        _, connection, remote = self.stopped_peer()
        with self.assertRaises(KeyError), self.here.register(noise(100)) as local:
            transfer = connection.read(local, remote, MANY)
            raise KeyError
        self.assertRaisesRegex(mprud.ClosedError, "mid-transfer", transfer.result, PATIENCE)

    def test_closing_an_endpoint_ends_every_wait(self):
        _, connection, remote = self.stopped_peer()
        transfer = connection.write(self.here.register(noise(100)), remote, MANY)
        self.here.listen()
        closer = threading.Timer(0.05, self.here.close, [0.01])
        closer.start()
        for wait in (self.here.accept, connection.receive, transfer.result):
            self.assertRaisesRegex(mprud.ClosedError, "endpoint has been closed", wait, PATIENCE)
        closer.join()
        for call in (self.here.counters, self.here.explain, connection.paths, connection.explain):
            self.assertRaises(mprud.ClosedError, call)
        self.assertRaises(mprud.ClosedError, self.here.register, b"1")

    def test_a_signal_ends_a_wait(self):
        self.addCleanup(signal.signal, signal.SIGALRM, signal.SIG_DFL)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with self.assertRaises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            self.back.receive()

    def test_a_callback_that_would_wait_is_told(self):
        process, connection, _ = self.stopped_peer()

        def wait(_):
            try:
                connection.receive()
            except RuntimeError as error:
                self.out.send(str(error).encode())

        connection.send(b"").add_done_callback(wait)
        process.send_signal(signal.SIGCONT)
        self.assertIn(b"must not wait", self.back.receive(PATIENCE))

    def test_unread_messages_have_a_limit(self):
        for _ in range(5):
            self.out.send(bytes(15 << 20)).exception(PATIENCE)
        for _ in range(4):
            self.assertEqual(len(self.back.receive(PATIENCE)), 15 << 20)
        self.assertRaisesRegex(mprud.ConnectionLostError, "64 MiB", self.back.receive, PATIENCE)

    def test_a_forked_child_leaves_its_parent_alone(self):
        script = """if True:
            import os, sys, mprud
            endpoint = mprud.Endpoint()
            region, connection = endpoint.register(b"1"), endpoint.connect(sys.argv[1])
            if os.fork() == 0:
                for call in (connection.receive, lambda: connection.send(b"")):
                    try:
                        call()
                    except mprud.ClosedError as error:
                        print(error)
                for inherited in (region, connection, endpoint):
                    inherited.close()
                mprud.Endpoint().connect(sys.argv[1]).send(b"child").result()
                sys.exit()
            assert os.wait()[1] == 0
            connection.send(b"parent").result()
        """
        command = [sys.executable, "-Wignore", "-c", script, self.there.address]
        said = subprocess.check_output(command, stderr=subprocess.STDOUT, timeout=PATIENCE)
        line = f"the endpoint belongs to the parent process; open another{os.linesep}"
        self.assertEqual(said.decode(), 2 * line)
        self.assertEqual(
            [self.there.accept(PATIENCE).receive(PATIENCE) for _ in "ab"], [b"parent", b"child"]
        )
