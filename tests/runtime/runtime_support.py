"""A small kernel written by hand, so that the runtime is tested without the layers below it."""

import dataclasses
import os
import struct
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from pyfuse_cl.runtime import find_device, queue_of, with_target


def source(name, statement="to[i] = from[i] + c.amount;"):
    text = f"""
    typedef struct {{ float amount; int steps; }} {name}_constants;
    kernel void {name}(global const float *from, global float *to, {name}_constants c)
    {{
        size_t i = get_global_id(0);
        {statement}
    }}
    """
    return SimpleNamespace(name=name, text=text)


ADD = source("add")
SLOW = source(
    "slow", "float x = from[i]; for (int s = 0; s < c.steps; s++) x = sin(x) + 1; to[i] = x;"
)


def fresh_queue(**limits):
    """A queue with an empty pool and an empty memory cache."""
    device = find_device(None)
    return queue_of(with_target(device, dataclasses.replace(queue_of(device).target, **limits)))


def many_steps(queue):
    return 10**4 if "llvmpipe" in queue.device.name else 10**6  # It cuts long loops short.


def launch(kernel, buffers, count, amount=0.0, steps=0):
    group = 16 if count % 16 == 0 else 1
    kernel.launch(buffers, struct.pack("fi", amount, steps), count // group, group, "k", 8 * count)


def read(queue, buffer, count, dtype=np.float32, byte_offset=0):
    out = np.empty(count, dtype)
    queue.download(buffer, byte_offset, out).wait()
    return out


def added(queue, kernel, amount, values=(1, 2, 3)):
    buffer = queue.upload(np.float32(values))
    launch(kernel, [buffer, buffer], len(values), amount)
    return read(queue, buffer, len(values)).tolist()


def start_python(code, **variables):
    """Start a script that can use everything in this module."""
    here = Path(__file__).parent
    path = [str(here), str(here.parent.parent), os.environ.get("PYTHONPATH", "")]
    return subprocess.Popen(
        [sys.executable, "-c", "from runtime_support import *\n" + textwrap.dedent(code)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, path)), **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    try:
        output, errors = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, f"status {process.returncode}\n{output}\n{errors}"
    return output.strip()
