"""Moving bytes between host and device.

A GPU reads pinned host memory several times faster than ordinary memory, so large transfers pass
through pinned chunks. Several threads each move one chunk at a time, which overlaps the copies on
the host with one another and with the bus.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from pyfuse_cl import events
from pyfuse_cl.runtime.commands import Commands
from pyfuse_cl.runtime.pool import Buffer, Pool
from pyfuse_cl.runtime.threads import ThreadGroup

Bytes = NDArray[np.uint8]

CHUNK_BYTES = 4 * 2**20
_MOST_CHUNKS = 8
_SMALL_UPLOAD_BYTES = 256 * 2**10


def chunks(start: int, stop: int) -> Iterator[tuple[int, int]]:
    for first in range(start, stop, CHUNK_BYTES):
        yield first, min(first + CHUNK_BYTES, stop)


def pinned_memory(queue: cl.CommandQueue, nbytes: int) -> Bytes:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
    access: Any = cl.map_flags.READ | cl.map_flags.WRITE
    memory = cl.Buffer(queue.context, flags, nbytes)
    mapped: Any = cl.enqueue_map_buffer(queue, memory, access, 0, (nbytes,), np.dtype(np.uint8))
    block: Bytes = mapped[0]
    return block


class Transfer:
    """Something that the device is doing. A download's bytes are there only after `wait`."""

    __slots__ = ("_commands", "_event", "_finish", "_lock")

    def __init__(
        self, commands: Commands, event: cl.Event, finish: Callable[[], None] | None = None
    ) -> None:
        self._commands = commands
        self._event = event
        self._finish = finish
        self._lock = threading.Lock()

    def wait(self) -> None:
        """Block until it is done. May be called again, also after Ctrl-C."""
        self._commands.wait(self._event)
        with self._lock:
            if self._finish is not None:
                self._finish()
                self._finish = None


class _PinnedChunks:
    """A bounded pool of pinned host memory. A chunk that is never given back is replaced."""

    def __init__(self, commands: Commands) -> None:
        # Chunks move on a queue of their own, so they never wait behind later kernels.
        self.queue = cl.CommandQueue(commands.context, commands.hardware)
        self._idle: list[Bytes] = []
        self._alive: WeakValueDictionary[int, Bytes] = WeakValueDictionary()

    def take(self) -> Bytes | None:
        with contextlib.suppress(IndexError):
            return self._idle.pop()
        if len(self._alive) >= _MOST_CHUNKS:
            return None
        try:
            chunk = pinned_memory(self.queue, CHUNK_BYTES)
        except cl.Error:
            return None  # Pinned memory is scarce, and only makes a transfer faster.
        self._alive[id(chunk)] = chunk
        return chunk

    def give_back(self, chunk: Bytes) -> None:
        self._idle.append(chunk)


class Transfers:
    """The uploads and downloads of one queue."""

    def __init__(self, commands: Commands, pool: Pool, staged: bool) -> None:
        self._commands = commands
        self._pool = pool
        self._pinned = _PinnedChunks(commands) if staged else None

    def write(self, buffer: Buffer, host: Bytes) -> None:
        """Fill the start of a buffer. The caller may change `host` as soon as this returns."""
        commands = self._commands
        if host.size <= _SMALL_UPLOAD_BYTES:
            self._start(buffer.memory, host.copy())
        elif self._pinned is not None and host.size > CHUNK_BYTES:
            commands.drain()  # Earlier commands may still use this memory under its last owner.
            self._move_in_chunks(self._pinned, buffer, host, to_device=True)
        else:
            commands.wait(self._start(buffer.memory, host))

    def read(self, buffer: Buffer, byte_offset: int, out: Bytes) -> Transfer:
        """Start reading the bytes that the buffer holds at this point in the queue."""
        pinned = self._pinned
        if pinned is not None and out.size > CHUNK_BYTES:
            with contextlib.suppress(MemoryError):
                return self._read_large(pinned, buffer, byte_offset, out)
        elif pinned is not None and (chunk := pinned.take()) is not None:
            event = self._start(chunk[: out.size], buffer.memory, byte_offset)
            lent = [chunk]

            def finish() -> None:
                if lent:
                    out[:] = lent[0][: out.size]
                    pinned.give_back(lent.pop())

            return Transfer(self._commands, event, finish)
        return Transfer(self._commands, self._start(out, buffer.memory, byte_offset))

    def _start(self, destination: object, source: object, byte_offset: int = 0) -> cl.Event:
        commands = self._commands
        event = commands.transfer(destination, source, byte_offset)
        commands.current.flush()
        commands.keep_until_finished(event)
        return event

    def _read_large(
        self, pinned: _PinnedChunks, buffer: Buffer, byte_offset: int, out: Bytes
    ) -> Transfer:
        # The chunks move during `wait`, by when a later kernel may have overwritten the buffer.
        # A copy on the device costs little beside the bus.
        snapshot = self._pool.allocate(out.size, reported=False)
        self._commands.enqueue(
            cl.enqueue_copy,
            snapshot.memory,
            buffer.memory,
            byte_count=out.size,
            src_offset=byte_offset,
        )
        return Transfer(
            self._commands,
            self._commands.marker(),
            lambda: self._move_in_chunks(pinned, snapshot, out, to_device=False),
        )

    def _move_in_chunks(
        self, pinned: _PinnedChunks, buffer: Buffer, host: Bytes, to_device: bool
    ) -> None:
        def move_chunk(start: int) -> None:
            part = host[start : start + CHUNK_BYTES]
            chunk = pinned.take()
            staging = part if chunk is None else chunk[: part.size]
            if to_device:
                if chunk is not None:
                    np.copyto(staging, part)
                cl.enqueue_copy(pinned.queue, buffer.memory, staging, dst_offset=start).wait()
            else:
                cl.enqueue_copy(pinned.queue, staging, buffer.memory, src_offset=start)
                if chunk is not None:
                    np.copyto(part, staging)
            if chunk is not None:
                pinned.give_back(chunk)

        try:
            with events.transferring(self._commands.device, to_device, host.size):
                _share_among_threads(move_chunk, range(0, host.size, CHUNK_BYTES))
        except cl.Error as error:
            raise self._commands.failure(error) from error


def _share_among_threads(task: Callable[[int], None], items: range) -> None:
    """Run every task, and leave none running even after an error or Ctrl-C.

    The caller works too, since an executor would refuse work while the interpreter exits.
    """
    remaining = iter(items)
    failures: list[BaseException] = []

    def work() -> None:
        try:
            for item in remaining:
                if failures:
                    return
                task(item)
        except BaseException as error:
            failures.append(error)

    helpers = ThreadGroup()
    try:
        for _ in range(min(len(items) // 2, os.cpu_count() or 1, _MOST_CHUNKS) - 1):
            helpers.start(work)
        work()
        helpers.wait()
    except BaseException as interruption:
        failures.append(interruption)
        helpers.wait()
        raise
    if failures:
        raise max(failures, key=lambda failure: not isinstance(failure, Exception))
