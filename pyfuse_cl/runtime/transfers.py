"""Moving bytes between host and device.

A GPU reads pinned host memory several times faster than ordinary memory, so large transfers pass
through pinned chunks. Several threads each move one chunk at a time, which overlaps the copies on
the host with one another and with the bus.
"""

import contextlib
import os
import threading
from collections.abc import Callable

import numpy as np
import pyopencl as cl

from pyfuse_cl import events
from pyfuse_cl.runtime.commands import Commands
from pyfuse_cl.runtime.pool import Buffer
from pyfuse_cl.runtime.staging import CHUNK_BYTES, Bytes, StagingPool
from pyfuse_cl.runtime.threads import ThreadGroup

_MOST_THREADS = 8
_SMALL_UPLOAD_BYTES = 256 * 2**10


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


class Transfers:
    """The uploads and downloads of one queue."""

    def __init__(self, staging: StagingPool) -> None:
        self._commands, self._pool, self._staging = staging.commands, staging.buffers, staging

    def write(self, buffer: Buffer, host: Bytes) -> None:
        """Fill the start of a buffer. The caller may change `host` as soon as this returns."""
        commands = self._commands
        if host.size <= _SMALL_UPLOAD_BYTES:
            self._start(buffer.memory, host.copy())
        elif self._staging.is_pinned and host.size > CHUNK_BYTES:
            commands.drain()  # Earlier commands may still use this memory under its last owner.
            self._move_in_chunks(buffer, host, to_device=True)
        else:
            commands.wait(self._start(buffer.memory, host))

    def read(self, buffer: Buffer, byte_offset: int, out: Bytes) -> Transfer:
        """Start reading the bytes that the buffer holds at this point in the queue."""
        if self._staging.is_pinned and out.size > CHUNK_BYTES:
            with contextlib.suppress(MemoryError):
                return self._read_large(buffer, byte_offset, out)
        elif self._staging.is_pinned:
            staging = self._staging.take(out.size)
            staging.transfers.append(event := self._start(staging.host, buffer.memory, byte_offset))
            return Transfer(self._commands, event, lambda: np.copyto(out, staging.host))
        return Transfer(self._commands, self._start(out, buffer.memory, byte_offset))

    def _start(self, destination: object, source: object, byte_offset: int = 0) -> cl.Event:
        commands = self._commands
        event = commands.transfer(destination, source, byte_offset)
        commands.current.flush()
        commands.keep_until_finished(event)
        return event

    def _read_large(self, buffer: Buffer, byte_offset: int, out: Bytes) -> Transfer:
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
            lambda: self._move_in_chunks(snapshot, out, to_device=False),
        )

    def _move_in_chunks(self, buffer: Buffer, host: Bytes, to_device: bool) -> None:
        queue = self._staging.side_queue

        def move_chunk(start: int) -> None:
            part, staging = host[start : start + CHUNK_BYTES], self._staging.take(CHUNK_BYTES)
            chunk = staging.host[: part.size]
            if to_device:
                np.copyto(chunk, part)
                cl.enqueue_copy(queue, buffer.memory, chunk, dst_offset=start).wait()
            else:
                cl.enqueue_copy(queue, chunk, buffer.memory, src_offset=start)
                np.copyto(part, chunk)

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
        for _ in range(min(len(items) // 2, os.cpu_count() or 1, _MOST_THREADS) - 1):
            helpers.start(work)
        work()
        helpers.wait()
    except BaseException as interruption:
        failures.append(interruption)
        helpers.wait()
        raise
    if failures:
        raise max(failures, key=lambda failure: not isinstance(failure, Exception))
