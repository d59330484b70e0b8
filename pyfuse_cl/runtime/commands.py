"""One ordered sequence of device commands: enqueueing, timing, and waiting."""

import contextlib
import ctypes
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl

from pyfuse_cl import events
from pyfuse_cl.errors import DeviceError
from pyfuse_cl.runtime import process
from pyfuse_cl.runtime.hardware import kind_of, nanoseconds_per_tick
from pyfuse_cl.runtime.threads import Latch, ThreadGroup

_SUBMITS_PER_CHECKPOINT = 8
_MOST_CHECKPOINTS = 8
_MOST_TRANSFERS_IN_FLIGHT = 256
_TRANSFERS_PER_CHECK = 8
_POLL_SECONDS = 0.001

_STATUS: Any = cl.event_info.COMMAND_EXECUTION_STATUS
_COMPLETE: Any = cl.command_execution_status.COMPLETE

# What `enqueue_copy` calls, after more Python than a small transfer takes in all.
_read_buffer: Callable[..., cl.Event] = cl._cl._enqueue_read_buffer
_write_buffer: Callable[..., cl.Event] = cl._cl._enqueue_write_buffer
_wait_for_events = getattr(ctypes.CDLL(cl._cl.__file__), "clWaitForEvents", None)


def is_out_of_memory(error: cl.Error) -> bool:
    return error.code in (
        cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
        cl.status_code.OUT_OF_RESOURCES,
        cl.status_code.OUT_OF_HOST_MEMORY,
    )


def is_finished(event: cl.Event) -> bool:
    """Whether the command has completed, or failed."""
    return bool(event.get_info(_STATUS) <= _COMPLETE)


def _finishes_by(event: cl.Event, deadline: float) -> bool:
    while not (finished := is_finished(event)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return finished


def _wait_in_driver(event: cl.Event) -> None:
    """A failure is left for `event.wait` to report.

    Python ends a thread that wakes while the interpreter exits. Under PyOpenCL's C++ frames that
    aborts the process, on the systems whose loader is found this way.
    """
    if _wait_for_events is not None:
        _wait_for_events(1, ctypes.byref(ctypes.c_void_p(event.int_ptr)))
    else:
        with contextlib.suppress(cl.Error):
            event.wait()


class Commands:
    """A context and its in-order queue.

    Drivers charge each launch for a queue's clock, so there are two OpenCL queues, one timed and
    one not. Only `current` takes commands, and it starts where the other stopped.
    """

    def __init__(
        self, hardware: cl.Device, device: object, given: cl.CommandQueue | cl.Context | None = None
    ) -> None:
        self.device = device  # what profiles know it as
        self.hardware = hardware
        self.name = hardware.name.strip()
        self.shared = isinstance(given, cl.CommandQueue)  # The user enqueues there too: it stays.
        if isinstance(given, cl.CommandQueue):
            self.context, self.current = given.context, given
        else:
            self.context = given or cl.Context([hardware])
            self.current = cl.CommandQueue(self.context, hardware)
        self.timed = False
        self.tick = nanoseconds_per_tick(hardware)
        self.launches = 0  # exact even after Ctrl-C, so that none is repeated or left out
        self.interrupted = False  # Ctrl-C may have left long work here
        self._other: cl.CommandQueue | None = None
        self._lock = threading.RLock()
        self._submits = 0
        self._lost_upload_status = 0
        self._checkpoints: deque[cl.Event] = deque()
        self._transfers: deque[cl.Event] = deque()
        # On a CPU device, a spinning host takes a core from the kernel. One with many can spare it.
        has_cores_to_spare = kind_of(hardware) == "gpu" or hardware.max_compute_units >= 8
        self._spin_seconds = 0.002 if has_cores_to_spare else 0.00005
        process.drained_at_exit.add(self)
        if events.open_records:
            self.set_timed(True)

    def set_timed(self, timed: bool) -> None:
        """Move to the other queue. The caller holds the lock under which launches are made."""
        if self.shared:
            self.timed = timed
            return
        if process.forked:
            raise process.fork_error()
        with self._lock:
            following = self._other or cl.CommandQueue(
                self.context, self.hardware, cl.command_queue_properties.PROFILING_ENABLE
            )
            cl.enqueue_barrier(following, wait_for=[self.marker()])
            self.current, self._other, self.timed = following, self.current, timed

    def enqueue(self, command: Callable[..., cl.Event], *arguments: Any, **named: Any) -> cl.Event:
        """Call one of PyOpenCL's `enqueue_` functions. Safe from any thread."""
        if process.forked:
            raise process.fork_error()
        with self._lock:
            return command(self.current, *arguments, **named)

    def transfer(self, destination: Any, source: Any, byte_offset: int) -> cl.Event:
        """Start a copy between a NumPy array and device memory."""
        to_device = not isinstance(destination, np.ndarray)
        memory, host = (destination, source) if to_device else (source, destination)
        command = _write_buffer if to_device else _read_buffer
        event = self.enqueue(command, memory, host, byte_offset, None, False)
        if events.open_records:
            events.transferred(to_device, host.nbytes, EventTimer(self, event))
        return event

    def send(self, memory: cl.Buffer, data: bytes) -> None:
        """Enqueue a write that a launch will follow, which starts it."""
        if process.forked:
            raise process.fork_error()
        with self._lock:
            self._transfers.append(_write_buffer(self.current, memory, data, 0, None, False))
        if not len(self._transfers) % _TRANSFERS_PER_CHECK:
            self._limit_transfers()

    def read_now(self, host: Any, memory: cl.Buffer, byte_offset: int) -> None:
        """Fill a NumPy array, and wait for that inside the driver."""
        if process.forked:
            raise process.fork_error()
        if events.open_records:
            with events.activity("wait"):
                event = _read_buffer(self.current, memory, host, byte_offset, None, True)
            events.transferred(False, host.nbytes, EventTimer(self, event))
        else:
            _read_buffer(self.current, memory, host, byte_offset, None, True)
        if self._transfers or self._lost_upload_status:
            self._check_uploads()

    def keep_until_finished(self, transfer: cl.Event) -> None:
        """Hold a transfer's event, which owns the host memory and would block if dropped."""
        self._transfers.append(transfer)
        if not len(self._transfers) % _TRANSFERS_PER_CHECK:
            self._limit_transfers()

    def _limit_transfers(self) -> None:
        self.forget_finished_transfers()
        if len(self._transfers) > _MOST_TRANSFERS_IN_FLIGHT:
            self.drain()

    def forget_finished_transfers(self) -> None:
        transfers: deque[Any] = self._transfers
        with self._lock:
            while transfers and (status := transfers[0].get_info(_STATUS)) <= _COMPLETE:
                if status < 0 and transfers[0].command_type == cl.command_type.WRITE_BUFFER:
                    self._lost_upload_status = status
                del transfers[0]

    def marker(self) -> cl.Event:
        """An event that finishes after everything enqueued so far, all of which is started."""
        try:
            event = self.enqueue(cl.enqueue_marker)
            self.current.flush()
        except cl.Error as error:
            raise self.failure(error) from error
        return event

    def flush(self) -> None:
        try:
            self.current.flush()
        except cl.Error as error:
            raise self.failure(error) from error

    def submit(self) -> None:
        """Start what is enqueued, and wait if the host has run too far ahead of the device."""
        if process.forked:
            raise process.fork_error()
        self._submits += 1
        if self._submits % _SUBMITS_PER_CHECKPOINT:
            self.flush()
            return
        with self._lock:
            self._checkpoints.append(self.marker())
            if len(self._checkpoints) <= _MOST_CHECKPOINTS:
                return
            oldest = self._checkpoints.popleft()
        self.wait(oldest)

    def drain(self) -> None:
        self.wait(self.marker())

    def is_idle_by(self, deadline: float) -> bool:
        """Whether all that is enqueued finishes by a time of the monotonic clock."""
        return _finishes_by(self.marker(), deadline)

    def wait(self, event: cl.Event) -> None:
        """Block until a flushed command finishes."""
        if process.forked:
            raise process.fork_error()
        try:
            if not is_finished(event):
                with events.activity("wait"):
                    # A driver's own wait ignores Ctrl-C, which only the main thread receives.
                    if threading.current_thread() is threading.main_thread():
                        self.interrupted = True
                        self._wait_interruptibly(event)
                        self.interrupted = False
                    else:
                        _wait_in_driver(event)
            event.wait()
        except cl.Error as error:
            raise self.failure(error) from error
        self._check_uploads()

    def _check_uploads(self) -> None:
        if self._transfers:
            self.forget_finished_transfers()
        if self._lost_upload_status:
            # Nobody waits for a small upload, and OpenCL lets later commands run without it.
            raise DeviceError(
                f"An upload to {self.name} failed with status {self._lost_upload_status} after it "
                "was accepted, so no result from this device can be trusted in this process"
            )

    def failure(self, error: cl.Error) -> Exception:
        if error.code == cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE:
            return MemoryError(f"{self.name} is out of memory: {error}")
        return DeviceError(f"A command failed on {self.name}: {error}")

    def _wait_interruptibly(self, event: cl.Event) -> None:
        """Spin for a short wait, and leave a long one to another thread.

        Polling throughout would not do: Intel's CPU runtime leaves a core idle until some thread
        is inside its wait.
        """
        deadline = time.perf_counter() + self._spin_seconds
        while time.perf_counter() < deadline:
            if is_finished(event):
                return
        done = Latch()

        def wait_in_driver() -> None:
            try:
                _wait_in_driver(event)
            finally:
                done.set()

        if ThreadGroup().start(wait_in_driver):
            done.wait(None)
        else:
            _finishes_by(event, math.inf)


class EventTimer:
    """Reads the device's clock for one command of the timed queue."""

    __slots__ = ("_commands", "_event")

    def __init__(self, commands: Commands, event: cl.Event) -> None:
        self._commands = commands
        self._event = event

    @property
    def device(self) -> object:
        return self._commands.device

    def finished(self) -> bool:
        return is_finished(self._event)

    def times(self) -> tuple[float, float, float]:
        if not self.finished():
            self._commands.drain()
        try:
            clock, tick = self._event.profile, self._commands.tick
            return clock.queued * tick, clock.start * tick, clock.end * tick
        except cl.Error:
            return math.nan, math.nan, math.nan  # The command failed, or the driver keeps no times.
