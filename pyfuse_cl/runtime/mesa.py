"""Guards against two faults of Mesa's drivers, which would otherwise give wrong values.

Mesa 22.3 miscompiles `condition ? byte : constant`, so 8-bit constants are hidden from it.

llvmpipe gives a work-item 65,535 iterations for all its loops together, and from then on leaves
each loop after one. So a loop of two iterations, at the end of a kernel, tells whether it happened.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyopencl as cl

from pyfuse_cl.codegen.launch import Source
from pyfuse_cl.errors import DeviceError
from pyfuse_cl.runtime import process
from pyfuse_cl.runtime.compiled_kernel import CompiledKernel
from pyfuse_cl.runtime.pool import Buffer

_BYTE_CONSTANT = re.compile(r"\(\((u?char)\)(-?\d+)\)")
# The count comes from memory, so that no compiler can work the loop out.
_LAST_LOOP = """\
    uint pf_turns = 0;
    for (uint pf_left = pf_watch[0]; pf_left; pf_left >>= 1) pf_turns++;
    if (pf_turns != 2) pf_watch[1] = 1;
"""
_UNTRIPPED = np.array([2, 0], np.uint32)


class LoopLimitError(DeviceError):
    """A kernel ran, but not to its end: whatever it wrote is wrong."""


def guarded(name: str, text: str, watch_loops: bool) -> Source:
    """The kernel that ends `text`. With `watch_loops`, it reports a cut in a new first argument."""
    # Launches have one dimension, so this adds zero.
    text = _BYTE_CONSTANT.sub(r"((\1)(\2 + get_group_id(2)))", text)
    if watch_loops:
        head, signature, rest = text.rpartition(f"void {name}(")
        body, brace, tail = rest.rpartition("}")
        text = f"{head}{signature}__global uint *pf_watch, {body}{_LAST_LOOP}{brace}{tail}"
    return Source(name, text)


class WatchedKernel(CompiledKernel):
    """A kernel built with `watch_loops`. Each launch waits for its report."""

    __slots__ = ()
    _FIRST_BUFFER = 1

    def launch(
        self,
        buffers: Sequence[Buffer],
        constants: bytes,
        groups: int,
        group_size: int,
        label: str,
        bytes_moved: int,
    ) -> None:
        if process.forked:
            raise process.fork_error()
        commands, report = self._commands, _UNTRIPPED.copy()
        try:
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
            watch = cl.Buffer(commands.context, flags, hostbuf=report)
            self._kernel.set_arg(0, watch)
        except cl.Error as error:
            raise commands.failure(error) from error
        super().launch(buffers, constants, groups, group_size, label, bytes_moved)
        try:
            read = commands.enqueue(cl.enqueue_copy, report, watch, is_blocking=False)
            commands.keep_until_finished(read)
            commands.drain()
        except (cl.Error, DeviceError, MemoryError) as error:
            raise LoopLimitError(f"Cannot tell whether {label} ran to its end: {error}") from error
        if report[1]:
            raise LoopLimitError(
                f"{commands.name} stops a work-item after 65,535 loop iterations, and {label} "
                "needs more. Use smaller arrays, or install PoCL or the `cpu` extra."
            )
