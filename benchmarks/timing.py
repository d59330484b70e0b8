"""The one way that everything here is timed, and the copy that it is compared with."""

import statistics
import sys
import time
from types import SimpleNamespace

import numpy as np

_BATCH_SECONDS = 0.03
_COPY_SOURCE = """
kernel void copy_vectors(global const float4 *from, global float4 *to, int unused)
{
    to[get_global_id(0)] = from[get_global_id(0)];
}
"""


def settle():
    """Waits for pyfuse_cl's plans, in a process that uses it."""
    if stream := sys.modules.get("pyfuse_cl.stream"):
        stream.wait_for_plans()


def seconds_per_call(call, wait, settle=settle):
    """The median of five batches by the wall clock, warm. Calls over 0.2 s get three."""

    def batch(calls):
        start = time.perf_counter()
        for _ in range(calls - 1):
            call()
        wait(call())
        return (time.perf_counter() - start) / calls

    batch(1)
    settle()
    estimate = batch(1)
    if estimate > 0.2:
        return statistics.median(batch(1) for _ in range(3))
    estimate = batch(3)  # A tracing library replays only from its third call.
    estimate = batch(max(1, int(0.1 * _BATCH_SECONDS / estimate)))
    calls = max(2, int(_BATCH_SECONDS / estimate))
    return statistics.median(batch(calls) for _ in range(5))


def describe_device():
    """pyfuse_cl's default device, as plain data that other processes can be given."""
    # Imported here and below so that a peer's process does not load PyOpenCL.
    from pyfuse_cl.runtime import driver_of, find_device

    device = find_device(None)
    driver, target = driver_of(device)
    return {
        "name": device.name,
        "kind": device.kind,
        "driver": driver,
        "vendor": target.vendor,
        "compute_units": target.compute_units,
    }


def copy_bandwidth():
    """Bytes read plus bytes written a second: the better of the driver's copy and a kernel's."""
    from pyfuse_cl.runtime import find_device, queue_of

    queue = queue_of(find_device(None))
    size = 2**29 if queue.device.kind == "gpu" else 2**26
    size = min(size, queue.target.max_buffer_bytes // 2**20 * 2**20)
    buffers = [queue.upload(np.ones(size, np.uint8)), queue.allocate(size)]
    (kernel,) = queue.build([SimpleNamespace(name="copy_vectors", text=_COPY_SOURCE)], False)
    group = min(256, 2 ** (kernel.max_group_size.bit_length() - 1))
    copies = (
        lambda: queue.copy(*buffers, size),
        lambda: kernel.launch(buffers, bytes(4), size // 16 // group, group, "copy", 2 * size),
    )
    return 2 * size / min(seconds_per_call(c, lambda _: queue.marker().wait()) for c in copies)
