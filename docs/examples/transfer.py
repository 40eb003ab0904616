#!/usr/bin/env python3
"""Moves an array to another process, page by page as for a KV cache, and checks it there.

Any contiguous tensor of NumPy or PyTorch can take the array's place.
"""

import multiprocessing
import sys
from array import array

import mprud

PAGES = 256
PAGE_BYTES = 32768
PAGE_ITEMS = PAGE_BYTES // 4
PATIENCE = 60  # Seconds.


def produce(address: str) -> None:
    cache = array("i", range(PAGES * PAGE_ITEMS))
    with mprud.Endpoint("udp", addresses="127.0.0.1") as endpoint:
        region = endpoint.register(cache)
        with endpoint.connect(address, PATIENCE) as connection:
            remote = mprud.RemoteRegion.from_bytes(connection.receive(PATIENCE))
            # The consumer keeps the pages in the opposite order.
            blocks = mprud.pages(PAGE_BYTES, local=range(PAGES), remote=reversed(range(PAGES)))
            connection.write(region, remote, blocks, notify=b"request 1").result(PATIENCE)


def consume() -> int:
    cache = array("i", [-1]) * (PAGES * PAGE_ITEMS)
    with mprud.Endpoint("udp", addresses="127.0.0.1") as endpoint:
        region = endpoint.register(cache, remote_write=True)
        endpoint.listen()
        producer = multiprocessing.get_context("spawn").Process(
            target=produce, args=(endpoint.address,), daemon=True
        )
        producer.start()
        connection = endpoint.accept(PATIENCE)
        connection.send(region.remote.to_bytes())
        note = connection.receive(PATIENCE)  # All pages are in place now.
        producer.join()

    for page in range(PAGES):
        first = (PAGES - 1 - page) * PAGE_ITEMS
        found = cache[page * PAGE_ITEMS : (page + 1) * PAGE_ITEMS]
        if found != array("i", range(first, first + PAGE_ITEMS)):
            print(f"page {page} is wrong", file=sys.stderr)
            return 1
    print(f"{note.decode()}: {PAGES} pages of {PAGE_BYTES} bytes came from {connection.peer}")
    return 0 if producer.exitcode == 0 else 1


if __name__ == "__main__":
    sys.exit(consume())
