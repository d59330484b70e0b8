"""Staying safe across `fork` and at exit, neither of which the drivers allow for."""

import atexit
import contextlib
import ctypes
from typing import Protocol
from weakref import WeakSet

from pyfuse_cl.errors import DeviceError, ForkError
from pyfuse_cl.forking import in_every_child


class Drainable(Protocol):
    def drain(self) -> None: ...


drivers_loaded = False
forked = False
drained_at_exit: WeakSet[Drainable] = WeakSet()


def fork_error() -> ForkError:
    return ForkError(
        "OpenCL cannot be used in a process that was forked after its parent first used a device. "
        "Start workers with multiprocessing.get_context('spawn'), or fork before the first use."
    )


class AbandonedLock:
    """In a child, takes the place of a lock whose thread is gone, with its work half done."""

    def __enter__(self) -> None:
        raise fork_error()

    def __exit__(self, *raised: object) -> None: ...


def _after_fork_in_child() -> None:
    global forked
    forked = drivers_loaded
    # Releasing a queue or a transfer waits for driver threads that the child does not have.
    for queue in drained_at_exit:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(queue))
    drained_at_exit.clear()


@atexit.register
def _drain_every_queue() -> None:
    """Drivers crash if they are unloaded, or host memory is freed, under running commands."""
    for queue in list(drained_at_exit):
        with contextlib.suppress(DeviceError, MemoryError):
            queue.drain()


in_every_child(_after_fork_in_child)
