"""One side of a stream of batches in Python. It takes side.c's arguments from BYTES on."""

import contextlib
import sys
import time
from collections import deque

import mprud


def stream(endpoint: mprud.Endpoint, region: mprud.Region, arguments: list[str]) -> float:
    block, batch, depth = map(int, arguments[1:4])
    seconds, pages = float(arguments[4]), region.nbytes // block
    connection = endpoint.connect(arguments[5])
    remote = mprud.RemoteRegion(int(arguments[6]), region.nbytes)
    move = connection.read if arguments[0] == "read" else connection.write
    table = [page * 7 % pages for page in range(pages)]
    transfers: deque[mprud.Transfer] = deque()
    page, start = 0, time.monotonic()
    while time.monotonic() - start < seconds:
        first = page % pages
        blocks = mprud.pages(block, range(first, first + batch), table[first : first + batch])
        transfers.append(move(region, remote, blocks))
        page += batch
        if len(transfers) == depth:
            transfers.popleft().result()
    for transfer in transfers:
        transfer.result()
    return 8e-9 * page * block / (time.monotonic() - start)


def main() -> None:
    with mprud.Endpoint() as endpoint:
        memory = bytearray(b"\1") * int(sys.argv[1])
        region = endpoint.register(memory, remote_read=True, remote_write=True)
        if len(sys.argv) > 2:
            print(stream(endpoint, region, sys.argv[2:]))
            return
        endpoint.listen()
        print(endpoint.address, region.remote.key, flush=True)
        with contextlib.suppress(mprud.ClosedError):
            endpoint.accept().receive()


if __name__ == "__main__":
    main()
