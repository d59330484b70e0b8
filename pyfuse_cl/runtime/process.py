"""Staying safe across `fork` and at exit, neither of which the drivers allow for."""

import contextlib
import ctypes
import sys
import time
from collections.abc import Iterable
from typing import Protocol
from weakref import WeakSet

from pyfuse_cl.deferring import last_at_exit
from pyfuse_cl.errors import DeviceError, ForkError
from pyfuse_cl.forking import in_every_child
from pyfuse_cl.runtime.threads import wait_for_every_thread

_PATIENCE_SECONDS = 0.25  # for the devices, at an exit that follows Ctrl-C


class Drainable(Protocol):
    interrupted: bool

    def drain(self) -> None: ...

    def is_idle_by(self, deadline: float) -> bool: ...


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

    def _is_owned(self) -> bool:
        return False


def _after_fork_in_child() -> None:
    global forked
    forked = drivers_loaded
    # Releasing a queue or a transfer waits for driver threads that the child does not have.
    _keep_for_ever(drained_at_exit)
    drained_at_exit.clear()


def _keep_for_ever(queues: Iterable[Drainable]) -> None:
    """With a queue go its device's memory, kernels and transfers, none of which is released."""
    for queue in queues:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(queue))


def _drain_every_queue() -> None:
    """Drivers crash if they are unloaded, or host memory is freed, under running commands."""
    queues, deadline = list(drained_at_exit), time.monotonic() + _PATIENCE_SECONDS
    last_error = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
    hurries = isinstance(last_error, KeyboardInterrupt) or any(own.interrupted for own in queues)
    try:
        for queue in queues:
            with contextlib.suppress(DeviceError, MemoryError):
                if not hurries:
                    queue.drain()
                elif not queue.is_idle_by(deadline):
                    return _abandon(queues)
        wait_for_every_thread()  # The interpreter must not end under a call to a driver.
    except BaseException:
        _abandon(queues)
        raise


def _abandon(queues: Iterable[Drainable]) -> None:
    """OpenCL cannot cancel a kernel. So Python ends as usual, but the drivers never learn of it."""
    _keep_for_ever(queues)
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "on_exit"):
        # The last to be registered runs first, so the drivers' handlers are never reached.
        libc.on_exit(libc._exit, None)  # which is passed the exit status
        libc["__cxa_atexit"](libc.fflush, None, None)


in_every_child(_after_fork_in_child)
last_at_exit(_drain_every_queue)
