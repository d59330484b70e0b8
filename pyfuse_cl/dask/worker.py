"""Fits a worker of `dask.distributed` to one device."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import locket
from dask.utils import parse_bytes
from distributed import Worker, WorkerPlugin
from distributed.threadpoolexecutor import ThreadPoolExecutor

from pyfuse_cl import config
from pyfuse_cl.dask import results
from pyfuse_cl.dask.spilling import DeviceStore
from pyfuse_cl.handle import Array
from pyfuse_cl.runtime import Device, driver_of, find_device
from pyfuse_cl.runtime import devices as all_devices

DEVICE_SHARE = 0.5  # of its memory for results; the rest is for the task that is running
HOST_SHARE = 0.25  # of the worker's, if that is where the device's memory comes from


def text_for(device: Device) -> str:
    """What means the same device in another process on this machine."""
    namesakes = [own for own in all_devices() if own.name.lower() == device.name.lower()]
    if device not in namesakes:
        raise ValueError(f"{device!r} is not one of pyfuse_cl.devices(), so no worker can open it")
    return f"{device.name}:{namesakes.index(device)}"


def usual_devices() -> list[Device]:
    """The GPUs of the best driver, or else the default device."""
    best = find_device(None)
    if best.kind != "gpu" or config.default_device():
        return [best]
    driver = driver_of(best)[0]
    return [own for own in all_devices() if own.kind == "gpu" and driver_of(own)[0] == driver]


def parse_limit(limit: int | str | None) -> int | None:
    if limit is None:
        return None
    nbytes: int = parse_bytes(limit)
    if nbytes < 1024:
        raise ValueError(
            f"device_memory_limit is a number of bytes, such as '4 GiB', not {limit!r}"
        )
    return nbytes


class _SubmittingThreadPoolExecutor(ThreadPoolExecutor):
    """Plans and compiles on the task's thread, since the event loop must go on answering.

    The worker knows a pool of threads by the name of its class.
    """

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        def run() -> Any:
            outcome = results.replaced(fn(*args, **kwargs), Array, results.compact)
            results.submit(outcome)
            return outcome

        return super().submit(run)  # type: ignore[no-untyped-call]


class DevicePlugin(WorkerPlugin):
    """Gives each worker a device, submits each task's result, and spills results to the host.

    The workers of a machine take `devices` in turn; by default, the GPUs of its best driver.
    `device_memory_limit` is the bytes of results that each keeps on its device.
    """

    name = "pyfuse_cl"
    idempotent = True

    def __init__(
        self,
        devices: Sequence[Device | str] | None = None,
        device_memory_limit: int | str | None = None,
    ) -> None:
        if isinstance(devices, str | Device):
            raise TypeError("devices must be a list, with one entry for each worker")
        if devices is not None and not devices:
            raise ValueError("devices is empty, so there would be no worker")
        self._devices = [own if isinstance(own, str) else text_for(own) for own in devices or ()]
        self._limit = parse_limit(device_memory_limit)

    def setup(self, worker: Worker) -> None:
        if isinstance(worker.data, DeviceStore):
            return
        devices = [find_device(text) for text in self._devices] or usual_devices()
        device = devices[_turn_of(worker) % len(devices)]
        # Tasks, transfers and spills run on different threads, so a `Stream` would not do.
        os.environ["PYFUSE_DEVICE"] = text_for(device)
        limit = driver_of(device)[1].memory_bytes * DEVICE_SHARE / devices.count(device)
        if device.kind == "cpu" and worker.memory_manager.memory_limit:
            limit = min(limit, worker.memory_manager.memory_limit * HOST_SHARE)
        limit = self._limit or int(limit)
        worker.memory_manager.data = worker.state.data = DeviceStore(worker.data, limit)
        _bound_transfers(worker, limit)
        usual = worker.executors["default"]
        worker.executors["default"] = _SubmittingThreadPoolExecutor(  # type: ignore[no-untyped-call]
            worker.state.nthreads, thread_name_prefix="Dask-Default-Threads"
        )
        usual.shutdown(wait=False)


def _bound_transfers(worker: Worker, limit: int) -> None:
    """All the chunks of a message are on the device at once, beside those that the store keeps."""
    state = worker.state
    state.transfer_message_bytes_limit = min(state.transfer_message_bytes_limit, limit // 16)
    state.transfer_incoming_bytes_limit = min(state.transfer_incoming_bytes_limit, limit // 8)
    worker.transfer_outgoing_count_limit = min(worker.transfer_outgoing_count_limit or 2, 2)


_held: list[object] = []


def _turn_of(worker: Worker) -> int:
    """Its number in its cluster, or else the first that no living worker here has locked."""
    if isinstance(worker.name, int):
        return worker.name
    folder = Path(worker.local_directory).parent
    for turn in itertools.count():
        lock = locket.lock_file(folder / f"pyfuse_cl-turn-{turn}.lock", timeout=0)
        try:
            lock.acquire()
        except locket.LockError:
            continue
        _held.append(lock)
        break
    return turn
