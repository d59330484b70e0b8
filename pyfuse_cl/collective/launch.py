"""Starts ranks, as processes under MPI or as threads, and ends them together."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from pyfuse_cl import config
from pyfuse_cl.collective.calls import error_text
from pyfuse_cl.collective.communicator import Communicator
from pyfuse_cl.collective.progress import Group, Progress
from pyfuse_cl.collective.transport import Inbox, ThreadTransport
from pyfuse_cl.errors import CollectiveError
from pyfuse_cl.forking import free_in_children
from pyfuse_cl.runtime import Device, find_device, take_gpu_in_turn
from pyfuse_cl.stream import Stream
from pyfuse_cl.stream.context import begin_rank, current, forbid_replay
from pyfuse_cl.stream.waiting import gate, wait_for_rank

if TYPE_CHECKING:
    from pyfuse_cl.collective.mpi import MpiTransport

_Result = TypeVar("_Result")
_LONGEST_TIMER = 1e6

_process_world: Communicator | None = None
_over_mpi: list[Progress] = []  # of `world` and `from_mpi4py`, all of which end with the process
_lock = free_in_children(threading.Lock())


def _whole_group(transport: ThreadTransport | MpiTransport, device: Device) -> Communicator:
    members = range(transport.size)
    shared = transport.share_device(members)
    group = Group((), members, transport.rank, config.collective_timeout(), shared)
    return Communicator(Progress(transport), group, device)


def world() -> Communicator:
    """Every process that `mpiexec` started; inside `run`, its threads; otherwise, one rank.

    Under MPI the first call waits for every rank, and makes this rank's GPU the default device.
    """
    global _process_world
    own: Communicator | None = current.get().rank
    if own is not None:
        return own
    with _lock:
        if _process_world is None:
            launched = config.launched_ranks()
            if launched is None or launched == 1:
                device = find_device(None)
                _process_world = _whole_group(ThreadTransport([Inbox(device)], 0), device)
            else:
                _process_world = gate(
                    lambda: _wait_for_every_rank_to_call_world(launched), every_thread=True
                )
        return _process_world


def _wait_for_every_rank_to_call_world(launched: int) -> Communicator:
    timeout = config.collective_timeout()
    # MPI starts with Python's lock held, and waits for ever for a rank that has already exited.
    # Only faulthandler's timer can run then. It prints this frame and ends the process.
    faulthandler.dump_traceback_later(min(timeout, _LONGEST_TIMER), file=2, exit=True)
    try:
        from pyfuse_cl.collective import mpi

        mpi.start()
    except (ImportError, RuntimeError) as error:  # mpi4py raises the latter if it finds no MPI.
        raise CollectiveError(
            f"an MPI launcher started this process, but mpi4py cannot be used ({error}), so each "
            'copy would run alone. Install it with: pip install "pyfuse_cl[mpi]"'
        ) from error
    finally:
        faulthandler.cancel_dump_traceback_later()
    atexit.register(mpi.abort)  # If joining fails here, the others would wait for this rank.
    transport = mpi.MpiTransport(mpi.everybody(), timeout, "world")
    if launched and transport.size != launched:
        raise CollectiveError(
            f"the launcher started {launched} processes, but MPI sees {transport.size}: "
            "mpiexec and mpi4py belong to different MPI installations"
        )
    take_gpu_in_turn(transport.rank_on_node)
    communicator = _whole_group(transport, find_device(None))
    atexit.unregister(mpi.abort)
    _end_with_process(communicator._progress)
    return communicator


def from_mpi4py(comm: Any, device: Device | str | None = None) -> Communicator:
    """The ranks of an mpi4py communicator, all of which make this call. It lasts as `comm` does.

    `device` is for results that have no input, and for host data. It defaults to the current
    device, which is chosen as by `world` if `comm` has every process of the job.
    """
    if "mpi4py.MPI" not in sys.modules:  # Importing it would start MPI.
        raise TypeError(f"from_mpi4py takes an mpi4py communicator, not a {type(comm).__name__}")
    from pyfuse_cl.collective import mpi

    mpi.check_adoptable(comm)
    chosen, key = None if device is None else find_device(device), mpi.attribute_key(_freed)
    made: Communicator | None = comm.Get_attr(key)
    if made is None:
        forbid_replay("it makes a communicator")
        transport: ThreadTransport | MpiTransport
        if comm.Get_size() == 1:
            transport = ThreadTransport([Inbox(find_device(chosen))], 0)
        else:
            limit = config.collective_timeout()
            transport = joined = gate(
                lambda: mpi.MpiTransport(comm, limit, "from_mpi4py"), every_thread=True
            )
            if joined.size == mpi.everybody().Get_size():
                take_gpu_in_turn(joined.rank_on_node)
        made = _whole_group(transport, find_device(chosen or current.get().device))
        if mpi.everybody().Get_size() > 1:
            _end_with_process(made._progress)
        comm.Set_attr(key, made)
    if chosen not in (None, made.device):
        raise ValueError(f"from_mpi4py was first given this communicator for {made.device.name}")
    return made


def _freed(communicator: Communicator) -> None:
    communicator._progress.start_leaving()


def _end_with_process(progress: Progress) -> None:
    from pyfuse_cl.collective import mpi

    if not _over_mpi:
        process, rank = os.getpid(), mpi.everybody().Get_rank()
        leave = mpi.before_finalize(lambda: _end_process(rank, mpi.abort))
        atexit.register(lambda: leave() if os.getpid() == process else None)
    _over_mpi[:] = [*[own for own in _over_mpi if own.is_running], progress]


def _end_process(rank: int, abort: Callable[[], None]) -> None:
    """Complete what is queued. If this rank failed, tell the others why, and then end them."""
    error = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
    if error is None:
        try:
            wait_for_rank()
        except BaseException as unread:
            print(f"rank {rank}, at exit: {error_text(unread)}", file=sys.stderr)
            error = unread
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    # Leaving waits for the others, which may be waiting for this rank in another communicator.
    for progress in _over_mpi:
        if error is not None:
            progress.fail(error_text(error))
        progress.start_leaving()
    for progress in _over_mpi:
        progress.leave()
    if error is not None or any(progress.is_stuck for progress in _over_mpi):
        abort()


def run(
    function: Callable[[Communicator], _Result], devices: Iterable[Device | str]
) -> list[_Result]:
    """Call `function(comm)` on a thread for each device, and return the results in rank order.

    A device may be listed twice. If a rank raises, the others' collectives fail, and its exception
    is raised here.
    """
    if isinstance(devices, str | Device):
        raise TypeError("devices must be a list, with one entry for each rank")
    inboxes = [Inbox(find_device(device)) for device in devices]
    if not inboxes:
        raise ValueError("devices is empty, so there would be no rank")
    forbid_replay("it starts ranks")
    communicators = [
        _whole_group(ThreadTransport(inboxes, rank), inbox.device)
        for rank, inbox in enumerate(inboxes)
    ]
    fuse, reorder, fast_math, _ = current.get().options
    results: dict[int, _Result] = {}
    failures: list[BaseException] = []

    def be_rank(communicator: Communicator) -> None:
        begin_rank(communicator)
        try:
            with Stream(communicator.device, fuse=fuse, reorder=reorder, fast_math=fast_math):
                results[communicator.rank] = function(communicator)
            wait_for_rank()
        except BaseException as error:
            failures.append(error)
            communicator._progress.fail(error_text(error))
            error.add_note(f"This was raised on rank {communicator.rank} of {communicator.size}.")
        communicator._progress.leave()
        with contextlib.suppress(Exception):  # What else failed here follows from the first error.
            wait_for_rank()

    threads = [
        threading.Thread(target=be_rank, args=[own], name=f"rank {own.rank}", daemon=True)
        for own in communicators
    ]
    try:
        for thread in threads:
            thread.start()
        _join(threads, failures, min(own.timeout for own in communicators))
    except BaseException as interruption:
        for own in communicators:
            own._progress.fail(error_text(interruption))
        raise
    if failures:
        raise failures[0]
    return [results[rank] for rank in range(len(communicators))]


def _join(threads: list[threading.Thread], failures: list[BaseException], limit: float) -> None:
    """A thread cannot be ended from outside, so after a failure it is waited for only so long."""
    deadline = float("inf")
    for thread in threads:
        while thread.is_alive() and time.monotonic() < deadline:
            thread.join(0.1)
            if failures:
                deadline = min(deadline, time.monotonic() + limit)
