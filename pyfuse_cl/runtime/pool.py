"""Device memory, kept for reuse because a fresh buffer costs far more than a launch."""

import gc
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
import pyopencl as cl

from pyfuse_cl.events import memory_changed, open_records
from pyfuse_cl.runtime import process
from pyfuse_cl.runtime.commands import Commands, is_out_of_memory
from pyfuse_cl.runtime.hardware import kind_of
from pyfuse_cl.target import Target

_Result = TypeVar("_Result")

_SMALLEST_CAPACITY = 256
_POISON = np.uint32(0xFFFFFFFF)  # NaN in every float
_MOST_POISONED_BYTES = 2**28


@lru_cache(maxsize=1024)
def _capacity_for(nbytes: int) -> int:
    """Eight capacities to each doubling: few lists, and at most an eighth wasted."""
    if nbytes <= _SMALLEST_CAPACITY:
        return _SMALLEST_CAPACITY
    return ((nbytes - 1) | ((1 << (nbytes.bit_length() - 4)) - 1)) + 1


class _Allocation:
    """Memory that a pool owns. Once it is released, this only stands for it."""

    __slots__ = ("capacity", "give_back", "memory", "nbytes", "watch")

    def __init__(self, memory: cl.Buffer, capacity: int, returned: "deque[_Allocation]") -> None:
        self.memory: Any = memory
        self.capacity, self.nbytes = capacity, 0
        self.give_back: Any = partial(returned.append, self)
        self.watch: object = None


class Buffer:
    """Device memory that returns to its pool with its last reference.

    Commands that use it may still be waiting then. That is safe, because whatever uses the memory
    next is enqueued behind them.
    """

    __slots__ = ("__weakref__", "_give_back", "memory", "nbytes", "serial")

    _give_back: Callable[[], None]
    memory: cl.Buffer
    nbytes: int
    serial: Any  # stands for the memory, and does not keep it alive

    # It runs no Python: a Ctrl-C that arrived inside a finalizer would be swallowed.
    __del__: Any = property(attrgetter("_give_back"))


def foreign_buffer(memory: cl.Buffer) -> Buffer:
    """Memory that belongs to no pool."""
    buffer = Buffer()
    buffer.memory, buffer.nbytes, buffer.serial = memory, memory.size, object()
    return buffer


def collect_everywhere() -> None:
    """Brings the open profiles' count of memory up to date."""
    for reference in _pools.copy():
        if (pool := reference()) is not None:
            pool.collect()


_pools: "set[weakref.ref[Pool]]" = set()


class Pool:
    """Idle buffers by capacity.

    There is no lock, because the garbage collector can return a buffer at any moment, on any
    thread. A block changes hands with no call in between, which is where another thread or a
    Ctrl-C could come in.
    """

    def __init__(self, commands: Commands, target: Target) -> None:
        hardware = commands.hardware
        self._commands = commands
        self._on_cpu = kind_of(hardware) == "cpu"
        self._largest_buffer = min(target.max_buffer_bytes, hardware.max_mem_alloc_size)
        self._memory_bytes = min(target.memory_bytes, hardware.global_mem_size)
        self._most_idle_bytes = self._memory_bytes // (8 if self._on_cpu else 4)
        # The capacities that were last in short supply come last, and are released last.
        self._idle: OrderedDict[int, list[_Allocation]] = OrderedDict()
        self._returned: deque[_Allocation] = deque()  # and not counted as idle yet
        self._released_bytes = 0
        self.idle_bytes = 0
        self.owned_bytes = 0
        _pools.add(weakref.ref(self, _pools.discard))

    def allocate(self, nbytes: int, reported: bool = True) -> Buffer:
        """Uninitialised memory. Unless `reported`, profiles do not see it, and its size reads 0."""
        capacity = _capacity_for(nbytes)
        if capacity > self._largest_buffer:
            capacity = self._capacity_near_limit(nbytes)
        if open_records:
            collect_everywhere()
        elif self._returned:
            self.collect()
        buffer = Buffer()
        idle = self._idle.get(capacity)
        if idle:
            block = idle[-1]
            del idle[-1]
            self.idle_bytes -= capacity
        else:
            block = self._create(capacity, nbytes)
            self.owned_bytes += capacity
        buffer._give_back, buffer.memory, buffer.serial = block.give_back, block.memory, block
        buffer.nbytes = block.nbytes = nbytes if reported else 0
        if self.owned_bytes > self._most_idle_bytes:  # The surplus goes back to the driver at once.
            block.watch = weakref.ref(buffer, self.collect)
        if open_records:
            memory_changed(buffer.nbytes)
        return buffer

    def collect(self, _: object = None) -> None:
        """Counts the buffers that have been dropped."""
        returned = self._returned
        while returned:
            block = returned[0]
            del returned[0]
            self._idle[block.capacity] += (block,)
            self.idle_bytes += block.capacity
            if open_records:
                memory_changed(-block.nbytes)
        if self.idle_bytes > self._most_idle_bytes:
            self._release_down_to(self._most_idle_bytes)

    def disown(self, buffer: Buffer) -> None:
        """Leave the memory to the driver's own count of references, since others hold it too."""
        if hasattr(buffer, "_give_back"):
            block = buffer.serial
            del buffer._give_back
            block.memory = block.give_back = block.watch = None
            self.owned_bytes -= block.capacity
            if open_records:
                memory_changed(-buffer.nbytes)

    def release_idle(self) -> None:
        """Give the driver back all that no array uses."""
        gc.collect()
        self.collect()
        self._release_down_to(0)
        self._wait_for_releases()

    def attempt(self, command: Callable[[], _Result]) -> _Result:
        """Calls the driver, a second time if memory was short, and translates its errors."""
        if process.forked:  # Even mapping memory for a transfer would wait for ever.
            raise process.fork_error()
        try:
            try:
                return command()
            except cl.Error as error:
                return self.retry_without_idle(error, command)
        except cl.Error as error:
            raise self._commands.failure(error) from error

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

    def _create(self, capacity: int, nbytes: int) -> _Allocation:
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
        self._idle.setdefault(capacity, [])
        self._idle.move_to_end(capacity)
        return _Allocation(memory, capacity, self._returned)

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
        for capacity, idle in list(self._idle.items()):
            while idle and self.idle_bytes > idle_bytes:
                block = idle[-1]
                del idle[-1]
                self.idle_bytes -= capacity
                self.owned_bytes -= capacity
                self._released_bytes += capacity
                block.memory = block.give_back = block.watch = None

    def _wait_for_releases(self) -> None:
        """A driver frees a released buffer only after the commands that use it."""
        self._commands.drain()
        self._released_bytes = 0


class PoisoningPool(Pool):
    """For the checked mode: what a freed buffer held is never seen again, so that no luck hides a
    read of it. The poison goes in as it changes hands, when no other thread can have it."""

    def allocate(self, nbytes: int, reported: bool = True) -> Buffer:
        buffer, commands = super().allocate(nbytes, reported), self._commands
        count = min(buffer.serial.capacity, _MOST_POISONED_BYTES) // 4 * 4
        if not commands.shared:  # See `_try_to_create`.
            fill = partial(commands.enqueue, cl.enqueue_fill_buffer, buffer.memory, _POISON)
            self.attempt(partial(fill, 0, count))
        return buffer
