"""Batches, notifications and messages."""

import concurrent.futures
import math
import pickle
import threading
import time

import numpy as np
from pair import PATIENCE, Pair, noise

import mprud


class TransferTest(Pair):
    def test_whole_regions_of_many_sizes(self):
        for size in (1, 129, 16384, 16385, 1_000_003, 20 << 20):
            for zero_copy in (False, True):
                source, (target, copy) = noise(size, size), np.zeros((2, size), np.uint8)
                remote = pickle.loads(pickle.dumps(self.offer(target, zero_copy=zero_copy)))
                with self.here.register(source) as region:
                    self.out.write(region, remote).result(PATIENCE)
                with self.here.register(copy) as region:
                    self.out.read(region, remote).result(PATIENCE)
                self.assertTrue((source == target).all() and (source == copy).all(), size)

    def test_scattered_pages_are_in_place_at_the_notification(self):
        for count, size in ((1, 32768), (128, 32768), (129, 20001), (20000, 64)):
            source = noise(count * size).reshape(count, size)
            target = np.zeros((2 * count, size), np.uint8)
            table = np.random.default_rng(2).permutation(2 * count)[:count]
            expected = target.copy()
            expected[table] = source
            blocks = mprud.pages(size, range(count), table)
            self.out.write(self.here.register(source), self.offer(target), blocks, notify=b"in")
            self.assertEqual(self.back.receive(PATIENCE), b"in")
            self.assertTrue((target == expected).all(), count)

    def test_the_owner_may_reuse_its_layers_once_told_of_a_read(self):
        layers = noise(4 * 8 * 40000).reshape(4, 8, 40000)
        expected, copies = layers[:, [7, 2]].copy(), np.zeros((4, 2, 40000), np.uint8)
        blocks = np.array(mprud.pages(40000, [0, 1], [7, 2]))
        parts = [(self.here.register(copies[n]), self.offer(layers[n]), blocks) for n in range(4)]
        transfer = self.out.read_many(parts, notify=b"")
        self.assertEqual(self.back.receive(PATIENCE), b"")
        layers[:] = 0
        transfer.result(PATIENCE)
        self.assertTrue((copies == expected).all())

    def test_a_refused_part_fails_its_batch_which_notifies_nobody(self):
        source, target = noise(50000), np.zeros(50000, np.uint8)
        local, good = self.here.register(source), self.offer(target)
        with self.there.register(bytearray(50000), remote_write=True) as gone:
            pass
        no_right = self.there.register(bytearray(50000), remote_read=True).remote
        too_short = mprud.RemoteRegion(self.offer(bytearray(10)).key, 50000)
        for bad in (gone.remote, no_right, too_short):
            parts = [(local, bad, [(0, 0, 50000), (0, 0, 1)]), (local, good, None)]
            transfer = self.out.write_many(parts, notify=b"wrong" * 10000)
            self.out.send(b"next")
            with self.assertRaisesRegex(mprud.AccessError, "a write to udp://127"):
                transfer.result(PATIENCE)
            self.assertEqual(self.back.receive(PATIENCE), b"next")
        self.assertTrue((source == target).all())

    def test_peers_have_no_rights_by_default(self):
        local, remote = self.here.register(bytearray(8)), self.there.register(bytearray(8)).remote
        for move in (self.out.read, self.out.write):
            self.assertRaises(mprud.AccessError, move(local, remote).result, PATIENCE)

    def test_messages_and_notifications_keep_their_order(self):
        local, remote = self.here.register(noise(100000)), self.offer(bytearray(100000))
        sizes = [0, 1, 16384, 16385, 32768, 3_000_000] + [5] * 300
        messages = [noise(size, seed).tobytes() for seed, size in enumerate(sizes)]
        for index, message in enumerate(messages):
            if index % 2:
                last = self.out.send(message)
            else:
                last = self.out.write(local, remote, [(0, 0, 100000)] * (index % 3), notify=message)
        last.result(PATIENCE)  # Though nothing has been received yet.
        self.assertTrue([self.back.receive(PATIENCE) for _ in messages] == messages)
        self.assertRaises(TimeoutError, self.back.receive, 0.01)

    def test_a_message_is_copied_in_the_call(self):
        message = bytearray(b"x" * (1 << 20))
        self.out.send(message)
        message.clear()
        self.assertTrue(self.back.receive(PATIENCE) == b"x" * (1 << 20))

    def test_threads_share_a_connection(self):
        source, target = noise(8 * 50 * 20000), np.zeros(8 * 50 * 20000, np.uint8)
        local, remote = self.here.register(source), self.offer(target)

        def work(thread):
            for page in range(50 * thread, 50 * thread + 50):
                blocks = mprud.pages(20000, [page], [page])
                self.out.write(local, remote, blocks, notify=b"%d" % page).result(PATIENCE)

        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8)))
        self.assertEqual(
            sorted(int(self.back.receive(PATIENCE)) for _ in range(400)), list(range(400))
        )
        self.assertTrue((source == target).all())

    def test_other_threads_run_while_one_waits(self):
        threading.Timer(0.05, self.out.send, [b"from a thread"]).start()
        self.assertEqual(self.back.receive(PATIENCE), b"from a thread")

    def test_counters_and_paths(self):
        self.out.write(self.here.register(noise(70000)), self.offer(bytearray(70000))).result()
        self.assertGreaterEqual(sum(path.bytes_sent for path in self.out.paths()), 70000)
        self.assertEqual(self.out.counters()["bytes_sent"], 70000)
        self.assertEqual(self.there.counters()["bytes_received"], 70000)
        self.assertEqual(self.there.counters()["connections"], 1)
        self.assertEqual(self.back.peer, self.here.address)

    def test_the_sender_names_its_limit_and_each_path(self):
        endpoint = self.open(paths=64)
        self.assertEqual(endpoint.explain(), "Too little has been sent to name a limit.")
        connection, back = endpoint.connect(self.there.address), self.there.accept(PATIENCE)
        for _ in range(4):
            connection.send(bytes(4096)).result(PATIENCE)
            time.sleep(0.1)
        sentence, *paths = connection.explain().split("\n")
        self.assertRegex(sentence, "^Limited by the sender's program for ")
        self.assertEqual([line.split(":")[0] for line in paths], [f"path {i}" for i in range(64)])
        self.assertIn("the peer's account", back.explain())
        connection.close(PATIENCE)
        self.assertRaises(mprud.ClosedError, connection.explain)
        self.assertRegex(endpoint.explain(), "^Limited by the sender's program for ")

    def test_an_infinite_timeout_is_no_limit(self):
        connection = self.here.connect(self.there.address, math.inf)
        other_end = self.there.accept(math.inf)
        threading.Timer(0.05, connection.send, [b"late"]).start()
        self.assertEqual(other_end.receive(math.inf), b"late")
        connection.send(bytes(1 << 20)).result(math.inf)
        last = connection.send(bytes(1 << 20))
        connection.close(math.inf)
        last.result(0)
        self.here.close(math.inf)

    def test_arguments_of_a_wrong_kind_are_named_and_end_nothing(self):
        local, remote = self.here.register(bytearray(8)), self.offer(bytearray(8))
        for call, text in (
            (lambda: self.out.close("1"), "timeout must be a number of seconds, not str"),
            (lambda: self.here.close(math.nan), "timeout is nan"),
            (lambda: self.back.receive(math.nan), "timeout is nan"),
            (lambda: self.out.write(local, remote, notify=True), "must be bytes, not bool"),
            (lambda: self.out.write_many([(local, remote)]), "part 0 is not"),
            (lambda: self.out.write(local, remote, [(1, 0, 8)]), "outside the local"),
            (lambda: self.out.write(local, remote, [(0, 1, 8)]), "outside the remote"),
            (lambda: pickle.dumps(local), "region.remote"),
            (lambda: mprud.Endpoint(port="7000"), "port must be a whole number"),
            (lambda: mprud.Endpoint(settings="tclass=1"), "settings must be a dict"),
            (lambda: mprud.Endpoint(settings={"key_file": "my keys/k"}), "key_file cannot hold a"),
            (lambda: mprud.Endpoint(settings={"key": "a\tsesame"}), "^(?!.*sesame).*use key_file"),
            (lambda: mprud.Endpoint(settings={"sl=1 tclass": 1}), "no name of a setting"),
        ):
            with self.assertRaisesRegex((TypeError, mprud.InvalidError), text):
                call()
        self.out.write(local, remote).result(PATIENCE)

    def test_bad_arguments_are_named_and_nothing_is_sent(self):
        local, remote = self.here.register(bytearray(100)), self.offer(bytearray(200))
        for block, words in (
            ((1, 0, 100), "outside the local region of 100"),
            ((0, 150, 51), "outside the remote region of 200"),
            ((0, 0, 1 << 64), "outside the local"),
            ((-1, 0, 1), "negative"),
            ((0, 0, 1.0), "three whole numbers"),
            ((0, 0), "three whole numbers"),
            (7, "three whole numbers"),
        ):
            with self.assertRaisesRegex(mprud.InvalidError, f"block 1, .*{words}"):
                self.out.write(local, remote, [(0, 0, 1), block])
        for kind, words, call in (
            (ValueError, "100 bytes and the remote one 200", lambda: self.out.read(local, remote)),
            (ValueError, "another endpoint's", lambda: self.back.write(local, remote, [])),
            (ValueError, "read-only", lambda: self.out.read(self.here.register(b"1"), remote, [])),
            (ValueError, "2 local pages and 1", lambda: mprud.pages(1, [0, 1], [0])),
            (ValueError, "the most is", lambda: self.out.send(bytes((16 << 20) + 1))),
            (ValueError, "16 bytes, not 2", lambda: mprud.RemoteRegion.from_bytes(b"no")),
            (ValueError, "key is -1", lambda: mprud.RemoteRegion(-1, 1)),
            (TypeError, "register", lambda: self.out.write(bytearray(1), remote)),
            (TypeError, "region.remote", lambda: self.out.write(local, local)),
            (TypeError, "encode", lambda: self.out.write(local, remote, [(0, 0, 1)], notify="a")),
            (TypeError, "must be bytes", lambda: self.out.send(5)),
        ):
            self.assertRaisesRegex(kind, words, call)
        self.out.write(local, remote, []).result(0)
        self.out.send(b"").result(PATIENCE)
        self.assertEqual(self.out.counters()["messages_sent"], 1)
