"""Devices, memory, compiled kernels and launches. The only layer that uses PyOpenCL."""

from pyfuse_cl.runtime.compiled_kernel import CompiledKernel
from pyfuse_cl.runtime.device import (
    Device,
    devices,
    driver_of,
    find_device,
    queue_of,
    take_gpu_in_turn,
    tuning_file_of,
    with_target,
)
from pyfuse_cl.runtime.disk_cache import DiskCache
from pyfuse_cl.runtime.mesa import LoopLimitError
from pyfuse_cl.runtime.pool import Buffer, collect_everywhere
from pyfuse_cl.runtime.process import AbandonedLock
from pyfuse_cl.runtime.programs import KernelSource
from pyfuse_cl.runtime.queue import Queue
from pyfuse_cl.runtime.staging import Staging
from pyfuse_cl.runtime.threads import ThreadGroup
from pyfuse_cl.runtime.transfers import CHUNK_BYTES, Bytes, Transfer

__all__ = [
    "CHUNK_BYTES",
    "AbandonedLock",
    "Buffer",
    "Bytes",
    "CompiledKernel",
    "Device",
    "DiskCache",
    "KernelSource",
    "LoopLimitError",
    "Queue",
    "Staging",
    "ThreadGroup",
    "Transfer",
    "collect_everywhere",
    "devices",
    "driver_of",
    "find_device",
    "queue_of",
    "take_gpu_in_turn",
    "tuning_file_of",
    "with_target",
]
