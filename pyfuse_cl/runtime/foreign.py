"""Queues and memory that the user's own PyOpenCL code uses too."""

import importlib
import threading
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import pyopencl as cl

from pyfuse_cl.forking import free_in_children
from pyfuse_cl.runtime import process
from pyfuse_cl.runtime.device import Device
from pyfuse_cl.runtime.hardware import target_of
from pyfuse_cl.runtime.pool import Buffer, foreign_buffer
from pyfuse_cl.runtime.queue import Queue

_lock = free_in_children(threading.Lock())
_queues: WeakValueDictionary[int, Queue] = WeakValueDictionary()  # by OpenCL's handle


class ForeignArray(NamedTuple):
    """A PyOpenCL array. Its offset and strides count bytes."""

    device: Device
    buffer: Buffer | None  # None if it is empty
    writable: bool
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int


def _array_class() -> Any:
    # It loads Mako and Pygments, which would slow down every `import pyfuse_cl`.
    return importlib.import_module("pyopencl.array").Array


def _queue_around(given: cl.CommandQueue) -> Queue:
    if process.forked:
        raise process.fork_error()
    if given.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
        raise ValueError("the queue runs commands out of order: pass an in-order `queue`")
    with _lock:
        queue = _queues.get(given.int_ptr)
        if queue is None:
            process.drivers_loaded = True
            device = Device(given.device, target_of(given.device))
            queue = device._queue = Queue(device, given.device, device._target, given)
            _queues[given.int_ptr] = queue
    return queue


def borrow(array: Any, on: Any = None) -> ForeignArray:
    """Describes `array`. Commands on its device now wait for those that it is waiting for."""
    if not isinstance(array, _array_class()):
        raise TypeError(f"expected a pyopencl.array.Array, not {type(array).__name__}")
    given, memory = array.queue if on is None else on, array.base_data
    if not isinstance(given, cl.CommandQueue) or given.context != array.context:
        raise ValueError("pass a `queue` of the array's own context")
    if array.size and not isinstance(memory, cl.MemoryObjectHolder):
        raise TypeError("the array is in shared virtual memory, and only buffers can be shared")
    queue = _queue_around(given)
    if array.events:
        cl.enqueue_barrier(given, wait_for=array.events)
    buffer = foreign_buffer(memory) if array.size else None
    writable = not (array.size and memory.flags & cl.mem_flags.READ_ONLY)
    return ForeignArray(
        queue.device, buffer, writable, array.dtype, array.shape, array.strides, array.offset
    )


def lend(queue: Queue, described: ForeignArray) -> Any:
    """A PyOpenCL array over a buffer, which its pool will never hand out again."""
    _, buffer, _, dtype, shape, strides, offset = described
    given = queue.shared_queue()
    with _lock:
        _queues[given.int_ptr] = queue
    if buffer is None:
        return _array_class()(given, shape, dtype)
    queue.pool.disown(buffer)
    return _array_class()(given, shape, dtype, data=buffer.memory, offset=offset, strides=strides)


def memory_key(buffer: Buffer) -> int:
    """Equal for buffers around the same memory."""
    return buffer.memory.int_ptr
