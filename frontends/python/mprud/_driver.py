"""An endpoint of the library with one queue: posts runs as there is room, and handles events.

The library's engine moves the bytes. The driver's thread sleeps until a run has ended or a message
has come. One lock guards the queue and all links, and transfers are finished outside it.
"""

import ctypes
import functools
import itertools
import mmap
import select
import threading
from collections.abc import Callable
from ctypes import byref, c_void_p

from . import _c
from ._batch import ENDS_RUN, Run
from ._errors import (
    ClosedError,
    ConnectionLostError,
    Error,
    again,
    check,
    of_call,
    of_event,
)
from ._link import MAX_UNREAD, Link
from ._mailbox import Mailbox
from ._transfer import EventThread, Transfer

_OPERATIONS = 8192
_RECEIVES = 64
_EVENTS = 64
_BACKLOG = 1024  # Connections that accept() has not yet returned.
# So that silent peers do not hold up others, a connection has this many operations at the most,
# and only one run while less than the reserve is free.
_WINDOW = 1024
_RESERVE = _OPERATIONS // 2
_FLAGS = _c.SHARE_RECEIVES | _c.WHOLE_BUFFERS
_VERBS = {_c.SEND: "a message to", _c.WRITE: "a write to", _c.READ: "a read from"}


class Driver:
    def __init__(self, options: _c.EndpointOptions) -> None:
        self.lock = threading.RLock()
        self.endpoint = c_void_p()
        self.links: dict[int, Link] = {}
        self.callers: Mailbox[Link] = Mailbox("a connection")
        self.failure: Error | None = None
        self.is_inherited = False
        self._queue = c_void_p()
        self._room = _OPERATIONS - _RECEIVES
        self._held_up: dict[Link, None] = {}
        self._due: list[Callable[[], None]] = []
        self._operation = _c.Operation()
        self._slots = mmap.mmap(-1, _RECEIVES * _c.MAX_INJECT, flags=mmap.MAP_PRIVATE)
        self._slots_address = ctypes.addressof(ctypes.c_char.from_buffer(self._slots))
        options.max_operations = _OPERATIONS
        check(_c.endpoint_open(byref(options), byref(self.endpoint)))
        try:
            self._thread = self._start()
        except BaseException:
            _c.endpoint_close(self.endpoint)
            raise

    def _start(self) -> EventThread:
        region, descriptor = c_void_p(), ctypes.c_int()
        check(_c.queue_open(self.endpoint, _OPERATIONS, byref(self._queue)))
        check(_c.queue_descriptor(self._queue, byref(descriptor)))
        size = len(self._slots)
        check(_c.region_register(self.endpoint, self._slots_address, size, None, byref(region)))
        self._receive = _c.Operation(
            kind=_c.RECEIVE, buffer_length=_c.MAX_INJECT, buffer_region=region
        )
        for slot in range(_RECEIVES):
            self._post_receive(slot)
        thread = EventThread(target=self._run, args=(descriptor.value,), name="mprud", daemon=True)
        thread.start()
        return thread

    def require_open(self) -> None:
        if self.failure is not None:
            raise again(self.failure)

    def listen(self) -> None:
        with self.lock:
            self.require_open()
            check(_c.listen(self._queue))

    def connect(self, address: bytes, priority: int) -> Link:
        number = ctypes.c_uint64()
        options = _c.ConnectionOptions(flags=_FLAGS, priority=priority)
        with self.lock:
            self.require_open()
            check(_c.connect(self._queue, address, byref(options), byref(number)))
            link = self.links[number.value] = Link(number.value, address.decode())
            return link

    def submit(self, link: Link, runs: list[Run]) -> None:
        """The caller holds the lock."""
        self.require_open()
        if link.failure is not None:
            raise again(link.failure)
        if link.is_closing:
            raise ClosedError(f"the connection to {link.peer} has been closed")
        link.waiting.extend(runs)
        self._advance(link)

    def disconnect(self, link: Link) -> None:
        with self.lock:
            if self.failure is None and not link.is_closing:
                link.is_closing = True
                self._advance(link)

    def abort(self, link: Link, cause: Error) -> None:
        """Its transfers fail when the library tells of the end."""
        with self.lock:
            if self.failure is None and link.failure is None:
                link.failure = cause
                _c.abort(self.endpoint, link.number)

    def users_of(self, region: int) -> dict[Transfer, Link]:
        with self.lock:
            return {
                run.batch.transfer: link
                for link in self.links.values()
                for run in (*link.posted, *link.waiting)
                if run.region == region
            }

    def stop(self) -> None:
        """The first step of closing, which any thread but the driver's own takes once."""
        with self.lock:
            self.failure = self.failure or ClosedError("the endpoint has been closed")
            _c.queue_wake(self._queue)
        self._thread.join()

    def close(self) -> None:
        """Afterwards nothing touches any buffer, so end_all() may tell the transfers."""
        _c.endpoint_close(self.endpoint)
        self._slots.close()

    def end_all(self) -> None:
        with self.lock:
            assert self.failure is not None
            for link in list(self.links.values()):
                self._end(link, self.failure, is_graceful=False)
        self.callers.end(self.failure)
        self._finish_due()

    def disown(self) -> None:
        """In a forked child, which has none of the threads that may hold its locks."""
        self.lock = threading.RLock()
        self.is_inherited = True
        self.failure = ClosedError("the endpoint belongs to the parent process; open another")

    def counters(self, connection: int) -> dict[str, int]:
        values: dict[str, int] = {}
        value = ctypes.c_uint64()
        with self.lock:
            self.require_open()
            for index in itertools.count():
                name = _c.counter_name(index)
                if name is None:
                    break
                status = _c.counter(self.endpoint, connection, name, byref(value))
                if status != _c.ERR_NOT_FOUND:  # Some are of only one of the two.
                    check(status)
                    values[name.decode()] = value.value
        return values

    def explain(self, connection: int) -> str:
        text = ctypes.create_string_buffer(_c.MAX_EXPLANATION)
        with self.lock:
            self.require_open()
            check(_c.explain(self.endpoint, connection, text, len(text)))
        return text.value.decode().rstrip("\n")

    def _advance(self, link: Link) -> None:
        while link.waiting and link.failure is None:
            run = link.waiting[0]
            count = len(run.lengths)
            if count > self._room or (
                link.posted
                and (
                    run.is_notification
                    or link.operations + count > _WINDOW
                    or self._room - count < _RESERVE
                )
            ):
                self._held_up[link] = None
                return
            if run.is_notification and run.batch.error is not None:
                while run.batch.runs_left:
                    self._count_off(link.waiting.popleft())
            else:
                self._post(link, count)
        self._held_up.pop(link, None)
        if link.is_closing and link.failure is None:
            _c.disconnect(self.endpoint, link.number)

    def _post(self, link: Link, count: int) -> None:
        # Half a run has no event to end it, so only the connection's end can.
        try:
            run = link.waiting.popleft()
            link.posted.append(run)
            link.operations += count
            self._room -= count
            if status := run.post(self._queue, link.number, self._operation):
                self.abort(link, of_call(status))
        except BaseException:
            self.abort(link, ClosedError(f"a transfer with {link.peer} was interrupted"))
            raise

    def _post_receive(self, slot: int) -> None:
        self._receive.context = slot
        self._receive.buffer_data = self._slots_address + slot * _c.MAX_INJECT
        check(_c.post(self._queue, byref(self._receive)))

    def _run(self, descriptor: int) -> None:
        events = (_c.Event * _EVENTS)()
        poller = select.poll()
        poller.register(descriptor, select.POLLIN)
        try:
            while True:
                with self.lock:
                    if self.failure is not None:
                        return
                    count = check(_c.poll(self._queue, events, _EVENTS, _c.AT_ONCE))
                    for index in range(count):
                        self._handle(events[index])
                    if count:
                        for link in list(self._held_up):
                            self._advance(link)
                if count:
                    self._finish_due()
                else:
                    poller.poll()
        except Error as error:  # The library's endpoint has stopped.
            self.failure = self.failure or error
            self.end_all()

    def _finish_due(self) -> None:
        """Only one thread ever adds to them or calls this: the driver's, and then the closer."""
        due, self._due = self._due, []
        for finish in due:
            finish()

    def _handle(self, event: _c.Event) -> None:
        kind, link = event.kind, self.links.get(event.connection)
        if kind == _c.CONNECT_REQUEST:
            self._on_request(event.connection)
        elif kind in _VERBS:
            if link is not None:
                self._on_operation(link, event)
        elif kind == _c.CONNECTED:
            if link is not None:
                self._due.append(functools.partial(link.opened.set_result, None))
        elif kind == _c.CLOSED:
            if link is not None:
                self._on_closed(link, event)
        else:
            self._on_message(link, event)

    def _on_request(self, number: int) -> None:
        peer = ctypes.create_string_buffer(_c.MAX_ADDRESS)
        if (
            self.callers.weight >= _BACKLOG
            or _c.peer_address(self.endpoint, number, peer) != _c.OK
            or _c.accept(self._queue, number, byref(_c.ConnectionOptions(flags=_FLAGS))) != _c.OK
        ):
            _c.reject(self.endpoint, number, None, 0)
            return
        self.links[number] = Link(number, peer.value.decode())
        self.callers.put(self.links[number])

    def _on_operation(self, link: Link, event: _c.Event) -> None:
        run = link.posted[0]  # Operations end in the order posted.
        if event.status != _c.OK and run.batch.error is None:
            run.batch.error = (
                again(link.failure)
                if link.failure is not None
                else of_event(event.status, f"{_VERBS[event.kind]} {link.peer}")
            )
        if event.context == ENDS_RUN:
            link.posted.popleft()
            link.operations -= len(run.lengths)
            self._room += len(run.lengths)
            self._count_off(run)

    def _count_off(self, run: Run) -> None:
        run.batch.runs_left -= 1
        if not run.batch.runs_left:
            self._due.append(run.batch.finish)

    def _on_message(self, link: Link | None, event: _c.Event) -> None:
        if link is not None and link.failure is None and event.kind == _c.RECEIVE:
            fault = None
            if event.status == _c.ERR_TRUNCATED:
                fault = f"{link.peer} sent more than {_c.MAX_INJECT} bytes in one piece"
            elif event.status == _c.OK:
                first = event.context * _c.MAX_INJECT
                piece = self._slots[first : first + event.length]
                if not link.deliver(piece, has_more=bool(event.flags & _c.IMMEDIATE)):
                    fault = f"{MAX_UNREAD >> 20} MiB of messages from {link.peer} were not received"
            if fault:
                self.abort(link, ConnectionLostError(fault))
        if event.status != _c.ERR_DEVICE or event.connection:  # Or else the endpoint has stopped.
            self._post_receive(event.context)

    def _on_closed(self, link: Link, event: _c.Event) -> None:
        subject = f"the connection to {link.peer}"
        if event.status == _c.OK:
            self._end(link, ClosedError(f"{subject} has been closed"), is_graceful=True)
        else:
            cause = of_call(event.status) if event.value else of_event(event.status, subject)
            self._end(link, cause, is_graceful=False)

    def _end(self, link: Link, cause: Error, is_graceful: bool) -> None:
        failure = link.failure = link.failure or cause
        del self.links[link.number]
        self._held_up.pop(link, None)
        self._room += link.operations
        for runs in (link.posted, link.waiting):
            while runs:
                runs[0].batch.error = runs[0].batch.error or again(failure)
                self._count_off(runs.popleft())

        def tell() -> None:
            link.inbox.end(failure)
            if not link.opened.done():
                link.opened.set_exception(again(failure))
            if is_graceful:
                link.ended.set_result(None)
            else:
                link.ended.set_exception(again(failure))

        self._due.append(tell)
