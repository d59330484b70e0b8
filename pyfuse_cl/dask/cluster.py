"""A worker for each device, by `local_cluster` or by `dask worker --preload` of this module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click
import dask
from distributed import LocalCluster, Worker

from pyfuse_cl.dask.worker import DevicePlugin, parse_limit, text_for, usual_devices
from pyfuse_cl.runtime import Device, find_device

__all__ = ["DevicePlugin", "local_cluster"]


def local_cluster(
    devices: Sequence[Device | str] | None = None,
    *,
    device_memory_limit: int | str | None = None,
    **options: Any,
) -> LocalCluster:
    """A `distributed.LocalCluster` with a process for each device, which may be listed twice.

    By default those are the GPUs of the best driver, or else the default device. `options` are
    passed on. Unless they say otherwise, each worker has one thread, and there is no dashboard.
    """
    DevicePlugin(devices, device_memory_limit)  # A worker would only log what is wrong with these.
    chosen = usual_devices() if devices is None else [find_device(own) for own in devices]
    if not options.get("processes", True):
        raise ValueError("each device needs a process of its own, so `processes` must be true")
    if (method := dask.config.get("distributed.worker.multiprocessing-method")) != "spawn":
        raise ValueError(
            "OpenCL does not survive a fork: distributed.worker.multiprocessing-method must be "
            f"'spawn', and is {method!r}"
        )
    arguments = [f"--device={text_for(device)}" for device in chosen]
    if device_memory_limit is not None:
        arguments.append(f"--device-memory-limit={parse_limit(device_memory_limit)}")
    theirs = options.pop("preload", None) or dask.config.get("distributed.worker.preload")
    theirs = [theirs] if isinstance(theirs, str) else theirs
    given = options.pop("preload_argv", None) or dask.config.get("distributed.worker.preload-argv")
    if not given or isinstance(given[0], str):
        given = [given] * len(theirs)
    usual = {"n_workers": len(chosen), "threads_per_worker": 1, "dashboard_address": None}
    return LocalCluster(
        **usual | options, preload=[__name__, *theirs], preload_argv=[arguments, *given]
    )


def _checked_devices(_: object, __: object, texts: tuple[str, ...]) -> tuple[str, ...]:
    """`dask worker` parses the options before it starts, and only then can it refuse them."""
    try:
        return tuple([text_for(find_device(text)) for text in texts])
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.option("--device", multiple=True, callback=_checked_devices, help="may be repeated")
@click.option("--device-memory-limit", type=parse_limit, help="such as 4GiB")
def dask_setup(worker: Worker, device: tuple[str, ...], device_memory_limit: int | None) -> None:
    """Dask calls it in each worker that preloads this module."""
    DevicePlugin(device or None, device_memory_limit).setup(worker)
