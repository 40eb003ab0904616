"""The same from coroutines."""

import asyncio
import signal

import numpy as np
from pair import PATIENCE, Pair, noise

import mprud


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE))


class AsyncioTest(Pair):
    def test_one_loop_runs_a_server_and_its_clients(self):
        source, target = noise(5 * 300000).reshape(5, -1), np.zeros((5, 300000), np.uint8)

        async def serve(endpoint, region):
            async with await endpoint.accept_async() as connection:
                await connection.send(region.remote.to_bytes())
                row = (await connection.receive_async())[0]
                self.assertTrue((target[row] == source[row]).all())
                return row

        async def call(address, row):
            async with await self.here.connect_async(address) as connection:
                remote = mprud.RemoteRegion.from_bytes(await connection.receive_async())
                blocks = mprud.pages(300000, [0], [row])
                with self.here.register(source[row]) as region:
                    await connection.write(region, remote, blocks, notify=bytes([row]))

        async def main():
            async with mprud.Endpoint() as server:
                server.listen()
                region = server.register(target, remote_write=True)
                rows = asyncio.gather(*(serve(server, region) for _ in range(5)))
                await asyncio.gather(*(call(server.address, row) for row in range(5)))
                return await rows

        self.assertEqual(sorted(run(main())), list(range(5)))

    def test_a_cancelled_receive_loses_no_message(self):
        async def main():
            waiting = asyncio.create_task(self.back.receive_async())
            await asyncio.sleep(0)
            self.out.send(b"kept").result(PATIENCE)
            waiting.cancel()
            return await self.back.receive_async()

        self.assertEqual(run(main()), b"kept")

    def test_a_transfer_outlives_a_wait_and_its_loop(self):
        process, connection, _ = self.stopped_peer()
        transfer = connection.send(b"")
        with self.assertRaises(asyncio.TimeoutError):
            run(asyncio.wait_for(transfer, 0.01))
        process.send_signal(signal.SIGCONT)
        run(asyncio.wait_for(transfer, PATIENCE))

    def test_failures_are_raised(self):
        async def main():
            with self.assertRaises(mprud.RejectedError):
                await self.there.connect_async(self.here.address)
            with self.assertRaises(mprud.AccessError):
                await self.out.write(self.here.register(b"1"), mprud.RemoteRegion(1, 1))
            asyncio.get_running_loop().call_later(0.01, self.out.abort)
            with self.assertRaises(mprud.ConnectionLostError):
                await self.back.receive_async()

        run(main())
