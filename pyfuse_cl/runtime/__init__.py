"""Devices, memory, compiled kernels and launches. The only layer that uses PyOpenCL."""

from pyfuse_cl.runtime.device import Device, devices, driver_of, find_device, queue_of, with_target
from pyfuse_cl.runtime.disk_cache import DiskCache
from pyfuse_cl.runtime.kernel import Kernel
from pyfuse_cl.runtime.pool import Buffer
from pyfuse_cl.runtime.programs import KernelSource
from pyfuse_cl.runtime.queue import Queue
from pyfuse_cl.runtime.transfers import Transfer

__all__ = [
    "Buffer",
    "Device",
    "DiskCache",
    "Kernel",
    "KernelSource",
    "Queue",
    "Transfer",
    "devices",
    "driver_of",
    "find_device",
    "queue_of",
    "with_target",
]
