"""Everything that the other layers ask of one device."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from pyfuse_cl import config, events
from pyfuse_cl.codegen.launch import Source
from pyfuse_cl.errors import DeviceError
from pyfuse_cl.forking import free_in_children
from pyfuse_cl.runtime import process
from pyfuse_cl.runtime.commands import Commands, EventTimer
from pyfuse_cl.runtime.compiled_kernel import CompiledKernel
from pyfuse_cl.runtime.device import Device
from pyfuse_cl.runtime.hardware import vendor_of
from pyfuse_cl.runtime.pool import Buffer, PoisoningPool, Pool, foreign_buffer
from pyfuse_cl.runtime.programs import Programs
from pyfuse_cl.runtime.staging import Bytes, StagingPool
from pyfuse_cl.runtime.transfers import Transfer, Transfers
from pyfuse_cl.target import Target

_MOST_WRITTEN_ZEROS = 2**16
_MOST_FILLED_BYTES = 2**30  # NVIDIA's driver hangs or faults on a fill of 2 GiB
_MOST_FETCHED_BYTES = 2**18
BRIEF_SECONDS = 0.005  # by estimate, which may be many times too low

_lock = free_in_children(threading.Lock())


class Queue:
    """Memory, kernels, and commands that run in the order in which they were enqueued.

    The caller serialises `copy` and kernel launches with one lock. All else is thread-safe.
    """

    def __init__(
        self,
        device: Device,
        hardware: cl.Device,
        target: Target,
        given: cl.CommandQueue | cl.Context | None = None,
    ) -> None:
        self.device = device
        self.target = target
        self.user: Any = None  # what stream/ keeps for this device, for as long as it lives
        self.is_mesa = vendor_of(hardware) == "mesa"
        self.shares_memory = target.kind == "cpu" or target.shares_memory
        try:
            self.commands = Commands(hardware, device, given)
            self.pool = (PoisoningPool if config.is_checked() else Pool)(self.commands, target)
            self.staging = StagingPool(self.commands, self.pool, pinned=not self.shares_memory)
        except cl.Error as error:
            raise DeviceError(f"Cannot open {device.name}: {error}") from error
        self._backlog = self._ahead = 0.0
        self._mark: Transfer | None = None
        self._unused: Buffer | None = None
        self._programs = Programs(self.commands, self.pool, target.max_group_size)
        self._transfers = Transfers(self.staging)
        # Bound here because every plan calls them, and a forwarding method would double their cost.
        self.allocate: Callable[[int], Buffer] = self.pool.allocate
        self.submit: Callable[[], None] = self.commands.submit

    def build(
        self, sources: Sequence[Source], fast_math: bool, keeps: bool = True
    ) -> list[CompiledKernel]:
        """A kernel for each source. Those in neither cache are compiled as one program, which it
        `keeps` on disk."""
        return self._programs.build(sources, fast_math, keeps)

    def upload(self, host: NDArray[Any]) -> Buffer:
        """A new buffer with the bytes that a C-contiguous array holds now."""
        data = _bytes_of(host)
        buffer = self.allocate(data.size)
        if data.size:
            self.pool.attempt(lambda: self._transfers.write(buffer, data))
            events.count("bytes_to_device", data.size)
        return buffer

    def send(self, code: bytes) -> Buffer:
        """A new buffer with a few bytes that are no array's, and so are not counted."""
        buffer = self.pool.allocate(len(code), reported=False)
        try:
            self.commands.send(buffer.memory, code)
        except cl.Error:
            self.pool.attempt(lambda: self.commands.send(buffer.memory, code))
        return buffer

    def around(self, host: NDArray[Any]) -> Buffer:
        """A buffer whose memory is the host's own, if the driver can do that."""
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        return foreign_buffer(cl.Buffer(self.commands.context, flags, hostbuf=host))

    def write(self, buffer: Buffer, byte_offset: int, host: NDArray[Any]) -> None:
        """Fill part of a buffer. The array must stay as it is until that is done."""
        data = _bytes_of(host)
        _check_range(buffer, byte_offset, data.size)
        if data.size:
            self.pool.attempt(lambda: self.commands.transfer(buffer.memory, data, byte_offset))
            events.count("bytes_to_device", data.size)

    def unused_buffer(self) -> Buffer:
        """For a kernel's spare arguments, which then need no setting."""
        self._unused = self._unused or self.pool.allocate(1, reported=False)
        return self._unused

    def expect(self, seconds: float) -> None:
        """Say how long the launches that follow should take. Call it under the launches' lock."""
        self._backlog += seconds

    def keep_close(self, seconds: float) -> None:
        """Before launches that should take so long: waits until the device is not far behind."""
        self._ahead += seconds
        if self._ahead > BRIEF_SECONDS and not self.commands.shared:
            earlier, self._mark, self._ahead = self._mark, self.marker(), 0.0
            if earlier is not None:
                with events.activity("synchronize"):
                    earlier.wait()

    def fetch(self, buffer: Buffer, byte_offset: int, out: NDArray[Any]) -> Transfer | None:
        """`download` of a flat array, under the launches' lock. None if it is done already.

        A driver's own wait is the quickest but ignores Ctrl-C, so it is used only if it is brief.
        """
        backlog, self._backlog = self._backlog, 0.0
        commands = self.commands
        is_unknown = commands.shared or commands.interrupted
        if backlog > BRIEF_SECONDS or is_unknown or out.nbytes > _MOST_FETCHED_BYTES:
            return self.download(buffer, byte_offset, out)
        _check_range(buffer, byte_offset, out.nbytes)
        try:
            commands.read_now(out, buffer.memory, byte_offset)
        except cl.Error:
            return self.download(buffer, byte_offset, out)  # which can tell why, or try again
        events.count("bytes_to_host", out.nbytes)
        return None

    def download(self, buffer: Buffer, byte_offset: int, out: NDArray[Any]) -> Transfer:
        """Start filling a C-contiguous array. Commands enqueued later do not affect it."""
        data = _bytes_of(out)
        if not data.size:
            return self.marker()
        _check_range(buffer, byte_offset, data.size)
        transfer = self.pool.attempt(lambda: self._transfers.read(buffer, byte_offset, data))
        events.count("bytes_to_host", data.size)
        return transfer

    def lend(self, buffer: Buffer, byte_offset: int, like: NDArray[Any]) -> tuple[Any, Transfer]:
        """A read-only view of device memory, with the shape and dtype of `like`, and what to wait
        for. The buffer must stay unwritten while the view is in use."""
        _check_range(buffer, byte_offset, like.nbytes)
        mapping = (buffer.memory, cl.map_flags.READ, byte_offset, like.shape, like.dtype)
        view, event = self.pool.attempt(
            lambda: cl.enqueue_map_buffer(self.commands.current, *mapping, is_blocking=False)
        )
        view.flags.writeable = False
        return view, Transfer(self.commands, event)

    def copy(self, source: Buffer, destination: Buffer, nbytes: int, byte_offset: int = 0) -> None:
        """Copy the start of one buffer into another. Counts as a launch."""
        if not nbytes:
            return
        _check_range(source, 0, nbytes)
        _check_range(destination, byte_offset, nbytes)
        commands = self.commands
        timed = bool(events.open_records)
        if commands.timed is not timed:
            self.pool.attempt(lambda: commands.set_timed(timed))
        event = self.pool.attempt(
            lambda: commands.enqueue(
                cl.enqueue_copy,
                destination.memory,
                source.memory,
                byte_count=nbytes,
                dst_offset=byte_offset,
            )
        )
        if timed:
            events.launched("copy", 2 * nbytes, EventTimer(commands, event))

    def clear(self, buffer: Buffer, nbytes: int) -> None:
        """Zero the start of a buffer: a few bytes by a write from the host, and more by a fill."""
        _check_range(buffer, 0, nbytes)
        if nbytes > _MOST_WRITTEN_ZEROS:
            fill = partial(
                self.commands.enqueue, cl.enqueue_fill_buffer, buffer.memory, np.uint8(0)
            )
            for start in range(0, nbytes, _MOST_FILLED_BYTES):
                self.pool.attempt(partial(fill, start, min(nbytes - start, _MOST_FILLED_BYTES)))
                events.count("launches")
        elif nbytes:
            self.pool.attempt(lambda: self._transfers.write(buffer, np.zeros(nbytes, np.uint8)))

    def start_clock(self) -> None:
        """Time transfers from now on, as well as launches. Call it under the launches' lock."""
        if not self.commands.timed:
            self.commands.set_timed(True)

    def shared_queue(self) -> cl.CommandQueue:
        """The OpenCL queue that takes every command from now on. Call it under the launch lock."""
        self.start_clock()  # Profiles must go on working.
        self.commands.shared = True
        return self.commands.current

    def marker(self) -> Transfer:
        """Something to wait on for everything enqueued so far."""
        return Transfer(self.commands, self.commands.marker())


def queue_of(device: Device) -> Queue:
    """The device's queue, made on first use."""
    if process.forked:
        raise process.fork_error()
    queue: Queue | None = device._queue
    if queue is None:
        context = queue_of(device._lender).commands.context if device._lender else None
        with _lock:
            queue = device._queue or Queue(device, device._hardware, device._target, context)
            device._queue = queue
    return queue


def _bytes_of(array: NDArray[Any]) -> Bytes:
    if not array.flags.c_contiguous:
        raise ValueError("a transfer needs a C-contiguous array")
    return np.asarray(array).reshape(-1).view(np.uint8)


def _check_range(buffer: Buffer, byte_offset: int, nbytes: int) -> None:
    """The driver knows only the rounded capacity, so it would miss a small overrun."""
    if byte_offset < 0 or byte_offset + nbytes > buffer.nbytes:
        raise ValueError(
            f"bytes {byte_offset} to {byte_offset + nbytes} lie outside a buffer of {buffer.nbytes}"
        )
