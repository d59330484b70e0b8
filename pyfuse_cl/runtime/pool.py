"""Device memory, kept for reuse because a fresh buffer costs far more than a launch."""

import gc
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import pyopencl as cl

from pyfuse_cl.events import memory_changed, open_records
from pyfuse_cl.runtime import process
from pyfuse_cl.runtime.commands import Commands, is_out_of_memory
from pyfuse_cl.runtime.hardware import kind_of
from pyfuse_cl.target import Target

_Result = TypeVar("_Result")

_SMALLEST_CAPACITY = 256


@lru_cache(maxsize=1024)
def _capacity_for(nbytes: int) -> int:
    """Eight capacities to each doubling: few lists, and at most an eighth wasted."""
    if nbytes <= _SMALLEST_CAPACITY:
        return _SMALLEST_CAPACITY
    return ((nbytes - 1) | ((1 << (nbytes.bit_length() - 4)) - 1)) + 1


class Buffer:
    """Device memory that returns to its pool with its last reference.

    Commands that use it may still be waiting then. That is safe, because whatever uses the memory
    next is enqueued behind them.
    """

    __slots__ = ("__weakref__", "_capacity", "_pool", "memory", "nbytes", "serial")

    def __init__(
        self,
        pool: "Pool | None",
        memory: cl.Buffer,
        capacity: int,
        nbytes: int,
        serial: object = None,
    ) -> None:
        self.serial = serial or object()  # stands for the memory, and does not keep it alive
        if pool is not None:
            self._pool = pool
        self._capacity = capacity
        self.nbytes = nbytes
        self.memory = memory

    def __del__(self) -> None:
        try:
            pool, memory = self._pool, self.memory
        except AttributeError:
            return  # It has no pool, or Ctrl-C arrived inside __init__.
        pool._idle[self._capacity].append((memory, self.serial))
        pool.idle_bytes += self._capacity
        if pool.idle_bytes > pool._most_idle_bytes:
            pool._release_down_to(pool._most_idle_bytes)
        if open_records:
            memory_changed(-self.nbytes)


class Pool:
    """Idle buffers by capacity.

    There is no lock, because the garbage collector can return a buffer at any moment, on any
    thread. A buffer changes hands only through `list.pop` and `list.append`, which are atomic.
    """

    def __init__(self, commands: Commands, target: Target) -> None:
        hardware = commands.hardware
        self._commands = commands
        self._on_cpu = kind_of(hardware) == "cpu"
        self._largest_buffer = min(target.max_buffer_bytes, hardware.max_mem_alloc_size)
        self._memory_bytes = min(target.memory_bytes, hardware.global_mem_size)
        self._most_idle_bytes = self._memory_bytes // (8 if self._on_cpu else 4)
        # The capacities that were last in short supply come last, and are released last.
        self._idle: OrderedDict[int, list[tuple[cl.Buffer, object]]] = OrderedDict()
        self._released_bytes = 0
        self.idle_bytes = 0
        self.owned_bytes = 0

    def allocate(self, nbytes: int, reported: bool = True) -> Buffer:
        """Uninitialised memory. Unless `reported`, profiles do not see it, and its size reads 0."""
        capacity = _capacity_for(nbytes)
        if capacity > self._largest_buffer:
            capacity = self._capacity_near_limit(nbytes)
        try:
            memory, serial = self._idle[capacity].pop()
            self.idle_bytes -= capacity
        except LookupError:
            memory, serial = self._create(capacity, nbytes), None
        if not reported:
            nbytes = 0
        elif open_records:
            memory_changed(nbytes)
        return Buffer(self, memory, capacity, nbytes, serial)

    def disown(self, buffer: Buffer) -> None:
        """Leave the memory to the driver's own count of references, since others hold it too."""
        if hasattr(buffer, "_pool"):
            del buffer._pool
            self.owned_bytes -= buffer._capacity
            if open_records:
                memory_changed(-buffer.nbytes)

    def release_idle(self) -> None:
        """Give the driver back all that no array uses."""
        gc.collect()
        self._release_down_to(0)
        self._wait_for_releases()

    def retry_without_idle(self, error: cl.Error, attempt: Callable[[], _Result]) -> _Result:
        """Repeat a command that failed, if a lack of memory may have been the cause."""
        if not is_out_of_memory(error):
            raise error
        self.release_idle()
        return attempt()

    def _capacity_near_limit(self, nbytes: int) -> int:
        if nbytes > self._largest_buffer:
            raise MemoryError(
                f"Cannot allocate {nbytes:,} bytes on {self._commands.name}: "
                f"its largest buffer is {self._largest_buffer:,} bytes"
            )
        return self._largest_buffer

    def _create(self, capacity: int, nbytes: int) -> cl.Buffer:
        if process.forked:
            raise process.fork_error()
        if self._released_bytes > self._most_idle_bytes:
            self._wait_for_releases()
        memory = self._try_to_create(capacity)
        if memory is None:
            self.release_idle()
            memory = self._try_to_create(capacity)
        if memory is None:
            raise MemoryError(
                f"Cannot allocate {nbytes:,} bytes on {self._commands.name}: "
                f"arrays hold {self.owned_bytes:,} of its {self._memory_bytes:,} bytes"
            )
        self.owned_bytes += capacity
        self._idle.setdefault(capacity, [])
        self._idle.move_to_end(capacity)
        return memory

    def _try_to_create(self, capacity: int) -> cl.Buffer | None:
        """Create a buffer so that a shortage shows now, not at its first use."""
        if self.owned_bytes + capacity > self._memory_bytes:
            return None
        commands, flags = self._commands, cl.mem_flags
        try:
            if self._on_cpu:
                # Without this flag PoCL allocates at first use, and crashes if it cannot.
                placement = flags.READ_WRITE | flags.ALLOC_HOST_PTR
                return cl.Buffer(commands.context, placement, capacity)
            memory = cl.Buffer(commands.context, flags.READ_WRITE, capacity)
            # NVIDIA's driver allocates only when a command needs the buffer. It crashes if this
            # one waits behind a user event, which only a queue shared with the user can hold.
            if not commands.shared:
                undefined = cl.mem_migration_flags.CONTENT_UNDEFINED
                commands.enqueue(cl.enqueue_migrate_mem_objects, [memory], undefined)
        except cl.Error as error:
            if is_out_of_memory(error):
                return None
            raise commands.failure(error) from error
        return memory

    def _release_down_to(self, idle_bytes: int) -> None:
        for capacity in list(self._idle):
            while self.idle_bytes > idle_bytes:
                try:
                    self._idle[capacity].pop()
                except IndexError:
                    break
                self.idle_bytes -= capacity
                self.owned_bytes -= capacity
                self._released_bytes += capacity

    def _wait_for_releases(self) -> None:
        """A driver frees a released buffer only after the commands that use it."""
        self._commands.drain()
        self._released_bytes = 0
