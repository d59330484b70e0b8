"""Devices, memory, compiled kernels and launches. The only layer that uses PyOpenCL."""

from pyfuse_cl.runtime.compiled_kernel import CompiledKernel as CompiledKernel
from pyfuse_cl.runtime.device import Device as Device
from pyfuse_cl.runtime.device import devices as devices
from pyfuse_cl.runtime.device import driver_of as driver_of
from pyfuse_cl.runtime.device import find_device as find_device
from pyfuse_cl.runtime.device import key_of as key_of
from pyfuse_cl.runtime.device import take_gpu_in_turn as take_gpu_in_turn
from pyfuse_cl.runtime.device import tuning_file_of as tuning_file_of
from pyfuse_cl.runtime.device import with_target as with_target
from pyfuse_cl.runtime.disk_cache import DiskCache as DiskCache
from pyfuse_cl.runtime.mesa import LoopLimitError as LoopLimitError
from pyfuse_cl.runtime.pool import Buffer as Buffer
from pyfuse_cl.runtime.pool import collect_everywhere as collect_everywhere
from pyfuse_cl.runtime.process import AbandonedLock as AbandonedLock
from pyfuse_cl.runtime.queue import Queue as Queue
from pyfuse_cl.runtime.queue import queue_of as queue_of
from pyfuse_cl.runtime.staging import CHUNK_BYTES as CHUNK_BYTES
from pyfuse_cl.runtime.staging import Bytes as Bytes
from pyfuse_cl.runtime.staging import Staging as Staging
from pyfuse_cl.runtime.staging import StagingPool as StagingPool
from pyfuse_cl.runtime.staging import Upload as Upload
from pyfuse_cl.runtime.staging import chunks as chunks
from pyfuse_cl.runtime.threads import Latch as Latch
from pyfuse_cl.runtime.threads import ThreadGroup as ThreadGroup
